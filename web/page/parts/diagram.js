// The drawing of which applications call which.

import { h } from "../core/dom.js";
import { count, shortened } from "../core/format.js";
import { address } from "../core/route.js";
import { layOut } from "./layers.js";

const [BOX_WIDTH, BOX_HEIGHT, MARGIN, HEAD] = [176, 48, 20, 7];
/** Few columns stand further apart, which keeps a fan of arrows legible. */
const [LEAST_GAP, ALL_GAPS] = [72, 480];
const LETTERS = 20;
/** A wider drawing scrolls, since its text would become too small. */
const MOST_COLUMNS_TO_SHRINK = 7;

/**
 * @param {number} column
 * @param {number} gap
 */
const leftOf = (column, gap) => MARGIN + column * (BOX_WIDTH + gap);

/**
 * @param {Api["Graph"]} graph
 * @param {string | undefined} focus
 */
export function diagram({ applications, dependencies }, focus) {
  const edges = dependencies.filter(({ consumer, provider }) => consumer !== provider);
  const names = applications.map(({ name }) => name);
  const { box, routes, columns, height } = layOut(names, edges);
  const gap = Math.max(LEAST_GAP, Math.round(ALL_GAPS / columns));
  const width = leftOf(columns, gap) - gap + MARGIN;
  const size = { width, height, viewBox: `0 0 ${width} ${height}`, "data-shrinks": columns <= MOST_COLUMNS_TO_SHRINK };
  const boxes = applications.map((application) => applicationBox(application, box(application.name), gap, focus));
  const drawing = h(
    "svg",
    { ...size, role: "group", "aria-label": "Applications" },
    routes.map((route) => arrow(route, gap)),
    boxes,
  );
  return h("div.diagram", null, drawing);
}

/**
 * @param {{ edge: Api["Dependency"], isBack: boolean, places: import("./layers.js").Place[] }} route
 * @param {number} gap
 */
function arrow({ edge, isBack, places }, gap) {
  // Arrows that point back run lower, so that two applications that call each other show both.
  const points = places.map(({ column, y, name }) => ({
    x: leftOf(column, gap),
    y: y + (isBack && name !== null ? 13 : 0),
  }));
  const legs = points.map(({ x, y }, index) => {
    const [before, isLast] = [points[index - 1], index === points.length - 1];
    if (!before) return `M${x + BOX_WIDTH} ${y}`;
    return `C${x - gap / 2} ${before.y} ${x - gap / 2} ${y} ${x - HEAD} ${y}h${isLast ? HEAD : HEAD + BOX_WIDTH}`;
  });
  const { x = 0, y = 0 } = points.at(isBack ? 0 : -1) ?? {};
  const head = `M${isBack ? x + BOX_WIDTH : x} ${y}l${isBack ? HEAD : -HEAD} -4v8z`;
  const title = `${shortened(edge.consumer, 72)} calls ${shortened(edge.provider, 72)}: ${count(edge.services_total, "service")}`;
  return h(
    "g.arrow",
    {
      key: JSON.stringify([edge.consumer, edge.provider]),
      "data-back": isBack,
      "data-ends": ends(edge.consumer, edge.provider),
    },
    h("title", null, title),
    h("path.shaft", { d: legs.join("") }),
    h("path.head", { d: head }),
  );
}

/** @param {string[]} names */
const ends = (...names) => names.map((name) => encodeURIComponent(name)).join(" ");

/**
 * @param {Api["Application"]} application
 * @param {import("./layers.js").Place} place
 * @param {number} gap
 * @param {string | undefined} focus
 */
function applicationBox({ name, provides, consumes, lacks }, { column, y }, gap, focus) {
  const [x, top] = [leftOf(column, gap), y - BOX_HEIGHT / 2];
  /** @param {Event} event */
  function highlight({ currentTarget, type }) {
    for (const arrow of /** @type {Element} */ (currentTarget).parentElement?.querySelectorAll(".arrow") ?? []) {
      const touches = arrow.getAttribute("data-ends")?.split(" ").includes(ends(name)) ?? false;
      arrow.toggleAttribute("data-lit", touches && (type === "focus" || type === "pointerenter"));
    }
  }
  const handlers = { onpointerenter: highlight, onpointerleave: highlight, onfocus: highlight, onblur: highlight };
  const note = lacks > 0 ? `lacks ${count(lacks, "service")}` : `provides ${provides} · uses ${consumes}`;
  const href = address("graph", { application: name });
  return h(
    "a.box",
    { key: name, href, "aria-current": name === focus && "true", "data-lacks": lacks > 0, ...handlers },
    h("title", null, shortened(name, 1000)),
    h("rect", { x, y: top, width: BOX_WIDTH, height: BOX_HEIGHT, rx: 7 }),
    // An inner drawing clips what is too wide for it.
    h(
      "svg",
      { x: x + 12, y: top, width: BOX_WIDTH - 18, height: BOX_HEIGHT },
      h("text.label", { y: 21 }, shortened(name, LETTERS)),
      h("text.note", { y: 37 }, note),
    ),
  );
}
