// All services, with a search.

import { readServices } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, whole } from "../core/format.js";
import { rowsOf } from "../core/route.js";

import { callColumns } from "../parts/calls.js";
import { empty, heading, notice, searchBox } from "../parts/layout.js";
import { pager, table } from "../parts/table.js";
import { applicationLink, few, optional, serviceLink, state } from "../parts/text.js";

const PAGE = 50;
const SORTS = /** @type {const} */ (["providers", "consumers", "rate", "errors", "p99"]);

/** @satisfies {Record<string, import("../parts/table.js").Column<Api["ServiceSummary"]>>} */
export const SERVICE_COLUMNS = {
  service: { title: "Service", style: ".wide.lead", sort: "", cell: (row) => serviceLink(row.service) },
  state: { title: "State", cell: health },
  applications: { title: "Application", style: ".minor", cell: (row) => few(row.applications, applicationLink, 1) },
  versions: { title: "Versions", style: ".minor", cell: (row) => few(row.versions, optional) },
  providers: { title: "Providers", style: ".number", sort: "providers", cell: (row) => whole(row.providers) },
  consumers: { title: "Consumers", style: ".number", sort: "consumers", cell: (row) => whole(row.consumers) },
};

/** @param {Api["ServiceSummary"]} summary */
export function health({ providers, disabled, unserved }) {
  if (providers === 0) return state(unserved > 0 ? "bad" : "plain", "no provider");
  if (unserved > 0) return state("bad", `${whole(unserved)} unserved`, "Consumers that match no enabled provider");
  return disabled > 0 ? state("warn", `${whole(disabled)} disabled`) : state("good", "available");
}

export const noServices = () =>
  empty(
    "No service is registered",
    "Point a Dubbo application at this registry, or register a provider by hand:",
    "rollcall register http://127.0.0.1:8080/com.example.Hello",
  );

/** @param {number} hidden */
export const hiddenServices = (hidden) =>
  hidden > 0 &&
  notice("note", `${count(hidden, "service is", "services are")} hidden by ACLs.`, "An operator’s token shows all.");

/** @type {View} */
export async function services({ query }, signal) {
  const rows = rowsOf(query.page, PAGE);
  const sort = SORTS.find((sort) => sort === query.sort);
  const { services, total, hidden } = await readServices({ q: query.q, sort, ...rows }, signal);

  const columns = [...Object.values(SERVICE_COLUMNS), ...callColumns({ sortable: true })];
  const nothing = query.q
    ? empty("No service matches", "Every word must be in its name, applications or addresses.")
    : noServices();
  return [
    heading(
      "Services",
      query.q ? count(total, "match", "matches") : count(total, "service"),
      searchBox("Search by service, application or address"),
    ),
    hiddenServices(hidden),
    h("div.panel", null, total > 0 ? table(columns, services, (row) => row.service) : nothing, pager(rows, total)),
  ];
}
