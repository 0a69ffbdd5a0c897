// Tables, and moving through their pages.

import { h } from "../core/dom.js";
import { whole } from "../core/format.js";
import { amended, currentRoute } from "../core/route.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Content} cell
 * @property {string} [style] Its classes: `.number`, `.wide` to take spare room, `.minor` to go on a narrow window
 * @property {string} [sort] The view's `sort` parameter that orders the rows by it
 * @property {(row: Row) => number} [span] How many columns the cell covers; 0 if another covers it
 */

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} key
 */
export function table(columns, rows, key) {
  /** @param {Row} row */
  const cells = (row) =>
    columns.map(
      ({ cell, style = "", span }) => span?.(row) !== 0 && h(`td${style}`, { colspan: span?.(row) }, cell(row)),
    );
  const body = rows.map((row) => h("tr", { key: key(row) }, cells(row)));
  const head = h("thead", null, h("tr", null, columns.map(header)));
  return h("div.scroller", null, h("table", null, head, h("tbody", null, body)));
}

/** @param {Pick<Column<never>, "title" | "style" | "sort">} column */
function header({ title, style = "", sort }) {
  const isSorted = sort === (currentRoute().query.sort ?? "");
  const content = sort === undefined ? title : h("a", { href: amended({ sort, page: null }) }, title);
  return h(`th${style}`, { scope: "col", "aria-sort": isSorted && (sort ? "descending" : "ascending") }, content);
}

/**
 * @param {{ offset: number, limit: number }} rows
 * @param {number} total
 */
export function pager({ offset, limit }, total, parameter = "page") {
  if (offset === 0 && total <= limit) return null;
  const [page, last] = [offset / limit + 1, Math.max(1, Math.ceil(total / limit))];
  const to = (/** @type {number} */ number) => amended({ [parameter]: number > 1 && number });
  const range = offset < total ? `${whole(offset + 1)}–${whole(Math.min(total, offset + limit))}` : "Past the last";
  return steps(
    `${range} of ${whole(total)}`,
    ["Previous", page > 1 && to(Math.min(last, page - 1))],
    ["Next", page < last && to(page + 1)],
  );
}

/**
 * @param {string} place
 * @param {[label: string, href: string | false][]} ways Back, and on
 */
export function steps(place, ...ways) {
  const links = ways.map(([label, href], index) =>
    h("a.button", { href, rel: index ? "next" : "prev", role: "link", "aria-disabled": !href && "true" }, label),
  );
  return h("div.pager", null, h("span.quiet", null, place), links);
}
