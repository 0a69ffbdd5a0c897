// Which applications call which.

import { read } from "../core/api.js";
import { count, whole } from "../core/format.js";
import { address, rowsOf } from "../core/route.js";
import { diagram } from "../parts/diagram.js";
import { empty, heading, panel, searchBox } from "../parts/layout.js";
import { pager, table } from "../parts/table.js";
import { applicationLink, few, link, name, quiet, serviceLink, state } from "../parts/text.js";

/** A drawing of more than this is a thicket. */
const [MOST_APPLICATIONS, MOST_NEIGHBOURS, MOST_ARROWS] = [40, 20, 120];

/** @type {import("../parts/table.js").Column<Api["Application"]>[]} */
const APPLICATION_COLUMNS = [
  { title: "Application", style: ".wide.lead", cell: (row) => applicationLink(row.name) },
  { title: "Services provided", style: ".number", cell: (row) => whole(row.provides) },
  { title: "Services used", style: ".number", cell: (row) => whole(row.consumes) },
  {
    title: "Used without a provider",
    style: ".number",
    cell: (row) => (row.lacks ? state("bad", whole(row.lacks)) : quiet("0")),
  },
];

/** @type {import("../parts/table.js").Column<Api["Dependency"]>[]} */
const DEPENDENCY_COLUMNS = [
  { title: "Caller", style: ".lead", cell: (row) => applicationLink(row.consumer) },
  { title: "Calls", style: ".lead", cell: (row) => applicationLink(row.provider) },
  { title: "Through", style: ".wide", cell: (row) => few(row.services, serviceLink, 3, row.services_total) },
];

/** @type {View} */
export async function graph({ query: { application, q, page } }, signal) {
  const rows = rowsOf(page, application ? MOST_NEIGHBOURS : MOST_APPLICATIONS);
  const graph = await read("/graph", { application, q, ...rows }, signal);
  const { applications, applications_total: total, dependencies } = graph;
  const links = [
    link(address("services", { q: application }), "its services"),
    " · ",
    link(address("graph"), "all applications"),
  ];
  const head = application
    ? heading(name(application, 200), [count(total, "neighbour"), " · ", links], searchBox("Search its neighbours"))
    : heading("Dependencies", count(total, "application"), searchBox("Search applications"));
  if (applications.length === 0 && total === 0) return [head, panel("Graph", {}, nothing(Boolean(application || q)))];
  if (applications.length === 0 || (!application && (total > rows.limit || dependencies.length > MOST_ARROWS))) {
    const list = table(APPLICATION_COLUMNS, applications, (row) => row.name);
    const note = "too many to draw at once: search, or choose one to see its neighbours";
    return [head, panel("Applications", { note }, list, pager(rows, total))];
  }
  const note = "arrows point from the caller, and a dashed one closes a cycle";
  const calls = table(DEPENDENCY_COLUMNS, dependencies, (row) => JSON.stringify([row.consumer, row.provider]));
  return [
    head,
    panel("Graph", { note }, diagram(graph, application), pager(rows, total)),
    dependencies.length > 0 && panel("Calls", { note: whole(dependencies.length) }, calls),
  ];
}

/** @param {boolean} isNarrowed */
const nothing = (isNarrowed) =>
  isNarrowed
    ? empty("No application matches")
    : empty(
        "No application is known",
        "Providers and consumers name theirs in their URLs:",
        "rollcall register 'http://127.0.0.1:8080/com.example.Hello?application=hello'",
      );
