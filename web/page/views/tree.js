// The raw tree, a node at a time.

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes, moment, whole } from "../core/format.js";
import { address, rowsOf } from "../core/route.js";
import { empty, facts, heading, listing, panel, searchBox } from "../parts/layout.js";
import { pager, table } from "../parts/table.js";
import { badge, few, joined, link, name, quiet } from "../parts/text.js";

const PAGE = 50;
const MAX_INDENT = 12;
/** The server sends no more of a node's data. */
const SHOWN_BYTES = 64 << 10;

/**
 * @param {Api["Link"]} node
 * @param {number} length
 */
const nodeLink = (node, length) => link(address("tree", { path: node.path }), name(node.name, length));

/** @type {import("../parts/table.js").Column<Api["Link"]>[]} */
const COLUMNS = [
  {
    title: "Name",
    style: ".wide",
    cell: (row) => [nodeLink(row, 160), row.ephemeral && [" ", badge("plain", "ephemeral")]],
  },
  { title: "Children", style: ".number", cell: (row) => (row.children > 0 ? whole(row.children) : quiet("–")) },
];

/**
 * JSON is spread over lines without being parsed again, which would round its long numbers.
 * @param {string} text
 */
function indented(text) {
  if (!/^\{"[^\n]*\}$/.test(text)) return text;
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(Math.max(depth, 0), MAX_INDENT))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"?|\{\}|\[\]|[{}[\],]/g, (token) => {
    if (token === "{" || token === "[") depth += 1;
    else if (token === "}" || token === "]") depth -= 1;
    else if (token !== ",") return token;
    return "}]".includes(token) ? line() + token : token + line();
  });
}

/** @type {View} */
export async function tree({ query: { path, q, page } }, signal) {
  const rows = rowsOf(page, PAGE);
  const node = await read("/tree", { path, q, ...rows }, signal);
  const { trail, children, children_total: total, text } = node;
  const crumbs = joined([link(address("tree"), "top"), ...trail.map((step) => nodeLink(step, 48))], " / ");
  const fullName = trail.at(-1)?.name ?? "/";
  const list = total > 0 ? table(COLUMNS, children, (row) => row.path) : empty("No child matches");
  const about = facts([
    ["Name", name(fullName, 4000)],
    ["Owner", node.session ? `session ${node.session}` : "none: it is persistent"],
    ["Created", node.created_ms ? moment(node.created_ms) : "with the cluster"],
    ["Changed", node.version ? moment(node.changed_ms) : "never"],
    ["Children", q ? `${whole(total)} that match` : whole(total)],
    ["Version", whole(node.version)],
    ["ACL", few(node.acl, name, 20)],
  ]);
  const size = node.data_bytes > SHOWN_BYTES ? `the start of ${bytes(node.data_bytes)}` : bytes(node.data_bytes);
  const content = text ? listing(indented(text)) : empty(text === "" ? "It holds no data" : "Its data is not text");
  const data = panel("Data", { note: size }, content);
  const isLeaf = total === 0 && !q;
  return [
    heading("Tree", h("span", { role: "navigation", "aria-label": "Path" }, crumbs), searchBox("Search its children")),
    h(
      "div.pair.uneven",
      null,
      isLeaf ? data : panel("Children", { note: whole(total) }, list, pager(rows, total)),
      h("div.stack", null, panel("Node", {}, about), !isLeaf && data),
    ),
  ];
}
