// Call statistics, as figures and as charts.

import { h } from "../core/dom.js";
import { clock, latency, percent, rate } from "../core/format.js";
import { quiet } from "./text.js";

/** @typedef {Api["Figures"] | null | undefined} Calls */
/**
 * @typedef {object} Measure
 * @property {string} id
 * @property {string} title
 * @property {(figures: Api["Figures"]) => number | null | undefined} of
 * @property {(value: number) => string} format
 * @property {number} floor The least that a chart's axis spans
 */

/** @type {Measure} */
const RATE = { id: "rate", title: "Rate", of: (figures) => figures.rate, format: rate, floor: 1 };
/** @type {Measure[]} */
export const MEASURES = [
  RATE,
  {
    id: "errors",
    title: "Errors",
    of: (calls) => (calls.rate > 0 ? calls.error_rate : null),
    format: percent,
    floor: 0.01,
  },
  { id: "p99", title: "p99", of: (figures) => figures.p99_ms, format: latency, floor: 1 },
];
/** Shares of failed calls that stand out. */
const [NOTABLE, ALARMING] = [0.01, 0.05];
const [WIDTH, HEIGHT] = [600, 100];

/**
 * @param {Measure} measure
 * @param {Calls} calls
 */
export function figure(measure, calls) {
  if (!calls) return h("span.unreported", { title: "Only Rollcall’s SDK reports calls" }, "not reported");
  const value = measure.of(calls);
  if (value == null) return quiet("–");
  const tone = measure.id === "errors" && value >= NOTABLE && (value >= ALARMING ? "bad" : "warn");
  return h("span.toned", { "data-tone": tone }, measure.format(value));
}

/**
 * @param {{ sortable?: boolean }} [options]
 * @returns {import("./table.js").Column<{ calls?: Calls }>[]}
 */
export const callColumns = ({ sortable } = {}) =>
  MEASURES.map((measure, index) => ({
    title: measure.title,
    style: ".number.figure",
    sort: sortable ? measure.id : undefined,
    span: ({ calls }) => (calls ? 1 : index === 0 ? MEASURES.length : 0),
    cell: ({ calls }) => figure(measure, calls),
  }));

/**
 * The line and the area under it, with gaps where there is no value.
 * @param {(number | null | undefined)[]} values
 * @param {number} top
 */
function curve(values, top) {
  const x = (/** @type {number} */ index) => (((index + 0.5) * WIDTH) / values.length).toFixed(1);
  let [line, area] = ["", ""];
  values.forEach((value, index) => {
    if (value == null) return;
    const point = `${x(index)} ${(HEIGHT * (1 - value / top)).toFixed(1)}`;
    const isFirst = values[index - 1] == null;
    line += isFirst ? `M${point}h0` : `L${point}`;
    area += `${isFirst ? `M${x(index)} ${HEIGHT}` : ""}L${point}${values[index + 1] == null ? `V${HEIGHT}Z` : ""}`;
  });
  return [h("path.area", { d: area }), h("path.line", { d: line })];
}

/**
 * The values to draw. Before the first call nothing was reported, which is not a rate of zero.
 * @param {Measure} measure
 * @param {Api["Series"]} series
 */
function valuesOf(measure, { points }) {
  const first = points.findIndex((point) => point.rate > 0);
  const values = points.map((point, index) => (index < first ? null : measure.of(point)));
  return { values, peak: Math.max(0, ...values.map((value) => value ?? 0)) };
}

const CANVAS = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" };

/** @param {Api["Series"]} series */
export function sparkline(series) {
  const { values, peak } = valuesOf(RATE, series);
  return h(
    "svg.spark",
    { ...CANVAS, "aria-hidden": "true" },
    h("path.grid", { d: `M0 ${HEIGHT}H${WIDTH}` }),
    curve(values, Math.max(peak, RATE.floor)),
  );
}

/** @param {number} value Rounded up to one whose half is a round number too */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/**
 * @param {Measure} measure
 * @param {Api["Series"]} series
 */
export function chart(measure, series) {
  const { values, peak } = valuesOf(measure, series);
  const top = roundUp(Math.max(peak, measure.floor));
  const time = (/** @type {number} */ steps) => clock(series.end_ms - (values.length - steps) * series.step_ms);
  const width = WIDTH / values.length;
  const readings = values.map((value, index) => {
    const reading = h("title", null, `${time(index + 1)}  ${value == null ? "no calls" : measure.format(value)}`);
    return h("rect.reading", { x: index * width, width, height: HEIGHT }, reading);
  });
  const grid = h("path.grid", { d: [0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${WIDTH}`).join("") });
  const labels = (/** @type {string[]} */ texts) => texts.map((text) => h("span", null, text));
  const summary = `peak ${measure.format(peak)}`;
  return h(
    `figure.chart.${measure.id}`,
    null,
    h("figcaption", null, measure.title, quiet(summary)),
    h("div.values", { "aria-hidden": "true" }, labels([top, top / 2, 0].map(measure.format))),
    h(
      "svg",
      { ...CANVAS, role: "img", "aria-label": `${measure.title}, ${summary}` },
      grid,
      curve(values, top),
      readings,
    ),
    h("div.times", { "aria-hidden": "true" }, labels([0, values.length / 2, values.length].map(time))),
  );
}
