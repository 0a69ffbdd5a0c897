// Ties the address, the event stream and the views together.

import { byId, h, printable, render } from "./core/dom.js";
import { shortened } from "./core/format.js";
import { amended, currentRoute } from "./core/route.js";
import { hurry, paint, show } from "./core/screen.js";
import { onSessionChange, session } from "./core/session.js";
import { follow } from "./core/stream.js";
import { bar } from "./frame/bar.js";
import { onKey, step } from "./frame/keys.js";
import { restoreTheme } from "./frame/theme.js";
import { clearToast, closeDialogs } from "./parts/dialog.js";
import { empty } from "./parts/layout.js";
import { VIEWS, load, subjectOf } from "./views/index.js";
import { signIn } from "./views/sign-in.js";

const view = byId("view");
let stream = new AbortController();
/** What the stream was opened for, what the view was loaded under, and what is on the screen. */
const last = { stream: "", standing: "", place: "", page: "" };

/** @type {import("./core/screen.js").Loader} */
async function loadView(signal) {
  const route = currentRoute();
  const place = JSON.stringify([route.view, subjectOf(route), route.query.root]);
  const content = await load(route, signal).catch((error) => {
    if (!signal.aborted && !isNetworkFailure(error)) reportError(error);
    return place === last.place ? null : empty("This view could not be loaded", "It will be tried again.");
  });
  return content ? { content: h("div.stack", { key: place }, content), onPainted: () => arrive(route, place) } : null;
}

/** @param {unknown} error */
const isNetworkFailure = (error) => error instanceof TypeError && /fetch|network|load failed/i.test(error.message);

/**
 * Puts the reader at the start of a new view or page, or at the part that the link named.
 * @param {import("./core/route.js").Route} route
 * @param {string} place
 */
function arrive({ name, query: { part, page, before } }, place) {
  const [isNew, pageNow] = [place !== last.place, `${page} ${before}`];
  if (isNew || (pageNow !== last.page && !name)) scrollTo(0, 0);
  if (isNew && last.place) view.focus({ preventScroll: true });
  [last.place, last.page] = [place, pageNow];
  if (!part) return;
  if (part === "search") view.querySelector("input")?.focus();
  else if (part === "results") step(1);
  else view.querySelector(`section[aria-label="${CSS.escape(part)}"]`)?.scrollIntoView({ block: "nearest" });
  history.replaceState(null, "", amended({ part: null }));
}

/** @param {boolean} hasMoved Whether the address has changed */
function update(hasMoved) {
  const { link, status } = session;
  const route = currentRoute();
  const title = link === "locked" ? "Sign in" : VIEWS.find(({ id }) => id === route.view)?.title;
  const alarm = link === "disconnected" ? "Disconnected" : status?.stale && "Stale";
  document.title = printable([alarm, shortened(subjectOf(route), 60), title, "Rollcall"].filter(Boolean).join(" · "));
  document.body.dataset.link = link;
  render(byId("frame"), bar());

  // A browser allows a server six connections, so hidden tabs must not hold any.
  const isWanted = link !== "locked" && !document.hidden;
  const wantedStream = isWanted ? `root ${route.query.root}` : "";
  if (wantedStream !== last.stream) {
    last.stream = wantedStream;
    stream.abort();
    stream = new AbortController();
    if (isWanted) void follow(stream.signal, hurry);
  }

  const standing = JSON.stringify([isWanted, link, status?.may_act, status?.stale, status?.expiry_paused_until_ms]);
  if (standing === last.standing && !hasMoved) return;
  last.standing = standing;
  // Without a status it is not yet known whether a token is needed.
  show(isWanted && status ? loadView : null);
  if (link === "locked") lock();
  else if (!status && link === "disconnected") paint({ content: empty("Waiting for the server") });
}

function lock() {
  closeDialogs();
  clearToast();
  last.place = "";
  paint({ content: signIn() });
  view.querySelector("input")?.select();
}

restoreTheme();
onSessionChange(() => update(false));
addEventListener("keydown", onKey);
addEventListener("hashchange", () => {
  closeDialogs();
  update(true);
});
document.addEventListener("visibilitychange", () => update(false));
update(true);
