// Keeps the current view loaded and painted, without getting in its reader's way.

import { byId, outline, render } from "./dom.js";
import { changeSession, session } from "./session.js";

/** @typedef {{ content: Content, onPainted?: () => void }} Picture */
/** @typedef {(signal: AbortSignal) => Promise<Picture | null>} Loader Null leaves the picture as it is */

/** Figures and ages change without any event. */
const SLOW_MS = 3000;
const QUICK_MS = 700;
const TYPING_MS = 100;
/** A slow server rests this many times as long as it took. */
const REST_FACTOR = 3;
/** How long a pointer that has stopped on a row may still be about to click. */
const AIM_MS = 4000;

const view = byId("view");
/** @type {Loader | null} */
let loader = null;
let loading = new AbortController();
let timer = 0;
/** When the next load may start; never, while one is under way. */
let restedAt = Infinity;
let hasNews = false;
let aimedAt = -Infinity;
let paintedOutline = "";
/** @type {Picture | null} */
let held = null;

/**
 * Loads at once, and then again and again.
 * @param {Loader | null} next Null stops it
 */
export function show(next) {
  loader = next;
  hold(null);
  loading.abort();
  view.ariaBusy = next && "true";
  [restedAt, hasNews] = [0, true];
  schedule(document.activeElement?.matches("[type=search]") ? TYPING_MS : 0);
}

export const reload = () => show(loader);

/** Something has changed, so the next load comes sooner. */
export function hurry() {
  if (!hasNews && restedAt !== Infinity) schedule(0);
  hasNews = true;
}

/** @param {number} delayMs */
function schedule(delayMs) {
  clearTimeout(timer);
  timer = setTimeout(load, Math.max(delayMs, restedAt - performance.now()));
}

async function load() {
  clearTimeout(timer);
  const { signal } = (loading = new AbortController());
  const started = performance.now();
  [restedAt, hasNews] = [Infinity, false];
  if (!loader) return;
  const picture = await loader(signal);
  if (signal.aborted) return;
  // What the reader has asked for is never held back.
  const isInTheWay = !view.ariaBusy && performance.now() - aimedAt < AIM_MS;
  view.ariaBusy = null;
  if (picture && isInTheWay && outline(picture.content) !== paintedOutline) hold(picture);
  else if (picture) paint(picture);
  restedAt = performance.now() + Math.max(QUICK_MS, REST_FACTOR * (performance.now() - started));
  schedule(hasNews ? 0 : SLOW_MS);
}

/** @param {Picture} picture */
export function paint({ content, onPainted }) {
  hold(null);
  paintedOutline = outline(content);
  render(view, content);
  onPainted?.();
}

/** @param {Picture | null} picture */
function hold(picture) {
  held = picture;
  if (session.isHeld !== Boolean(held)) changeSession({ isHeld: Boolean(held) });
}

for (const type of ["pointermove", "pointerdown"]) {
  addEventListener(type, ({ target }) => {
    const isAiming = target instanceof Element && target.closest("#view :is(tbody, li, a, button)");
    aimedAt = isAiming ? performance.now() : -Infinity;
    if (held && !isAiming) paint(held);
  });
}
