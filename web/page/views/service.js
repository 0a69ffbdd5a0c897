// One service.

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { whole } from "../core/format.js";
import { address, amended, rowsOf } from "../core/route.js";
import { MEASURES, callColumns, chart, figure } from "../parts/calls.js";
import { choice, empty, heading, listing, notice, panel, searchBox, totals } from "../parts/layout.js";
import { consumers, providers, servicePath } from "../parts/registrations.js";
import { table } from "../parts/table.js";
import { age, applicationLink, few, joined, link, name, quiet } from "../parts/text.js";
import { timeline } from "../parts/timeline.js";
import { health } from "./services.js";

const PAGE = 25;
const EVENTS = 10;

/** @type {View} */
export async function service({ name: service, query }, signal) {
  const [providerRows, consumerRows] = [rowsOf(query.page, PAGE), rowsOf(query.consumers, PAGE)];
  const { q, provider, method } = query;
  const span = query.span === "hour" ? "hour" : "minutes";
  const [all, series, events] = await Promise.all([
    read(
      "/services/{name}",
      { name: service, q, ...providerRows, consumer_offset: consumerRows.offset, charts: true },
      signal,
    ),
    read("/services/{name}/series", { name: service, provider, method, span }, signal),
    read("/history", { service, limit: EVENTS }, signal),
  ]);
  const { summary, faults } = all;
  const owners = summary.applications.length > 0 && ["provided by ", few(summary.applications, applicationLink, 4)];
  const inTree = link(address("tree", { path: servicePath(service) }), "nodes in the tree");
  return [
    heading(
      name(service, 200),
      joined([health(summary), owners, inTree], " · "),
      searchBox("Filter providers and consumers"),
    ),
    totals([
      ["Providers", whole(summary.providers), summary.disabled > 0 && `${whole(summary.disabled)} disabled`],
      ["Consumers", whole(summary.consumers), summary.unserved > 0 && `${whole(summary.unserved)} unserved`],
      ...MEASURES.map((measure) => /** @type {[string, Content]} */ ([measure.title, figure(measure, summary.calls)])),
    ]),
    faults.length > 0 &&
      panel(
        "Faults",
        { note: "consumers skip these", tools: link(address("tree", { path: servicePath(service) }), "Open the tree") },
        faults.map((fault) => notice("warn", null, name(fault, 600))),
      ),
    Boolean(series || summary.calls || provider || method || query.span) && calls(series, provider, method),
    providers(all, providerRows),
    h("div.pair", null, consumers(all, consumerRows), methods(all.methods)),
    rules(all.rules),
    panel(
      "History",
      { tools: link(address("history", { service }), "All its history") },
      events.length > 0 ? timeline(events, service) : empty("No event of this service is kept"),
    ),
  ];
}

/**
 * @param {Api["Series"] | null} series
 * @param {string | undefined} provider
 * @param {string | undefined} method
 */
function calls(series, provider, method) {
  const narrowed = [method && ["of ", h("b", null, name(method))], provider && ["to ", h("b", null, name(provider))]];
  const note = (provider || method) && [
    joined(narrowed, " "),
    " · ",
    link(amended({ provider: null, method: null }), "show all"),
  ];
  const charts = series && MEASURES.map((measure) => chart(measure, series));
  return panel(
    "Calls",
    { note, tools: choice("Span", "span", { "": "5 minutes", hour: "1 hour" }) },
    charts ? h("div.charts", null, charts) : empty("Not reported", "No client has reported such calls in this time."),
  );
}

/** @param {Api["Method"][]} methods */
function methods(methods) {
  /** @type {import("../parts/table.js").Column<Api["Method"]>} */
  const first = {
    title: "Method",
    style: ".wide",
    cell: (row) => (row.name ? link(amended({ method: row.name, part: "Calls" }), name(row.name)) : quiet("unnamed")),
  };
  const nothing = empty("Not reported", "Rollcall’s SDK reports calls by method. Java clients report none.");
  return panel(
    "Methods",
    {},
    methods.length > 0 ? table([first, ...callColumns()], methods, (row) => row.name) : nothing,
  );
}

/** @param {Api["Rule"][]} rules */
function rules(rules) {
  const items = rules.map((rule) => {
    const changed = rule.changed_ms != null && quiet(["changed ", age(rule.changed_ms, " ago")]);
    return h(
      "div.rule",
      { key: rule.name },
      h("h3", null, name(rule.name, 600), " ", changed),
      rule.text && listing(rule.text),
    );
  });
  const nothing = empty("No rule applies", "Disabling or weighing a provider writes one, as Dubbo Admin does.");
  return panel("Rules", {}, items.length > 0 ? items : nothing);
}
