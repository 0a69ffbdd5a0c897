// What needs attention, and then how things stand.

import { read, readServices } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, whole } from "../core/format.js";
import { address } from "../core/route.js";
import { callColumns } from "../parts/calls.js";
import { empty, heading, notice, panel, totals } from "../parts/layout.js";
import { table } from "../parts/table.js";
import { age, badge, link, name, quiet, serviceLink, state } from "../parts/text.js";
import { timeline } from "../parts/timeline.js";
import { SERVICE_COLUMNS, hiddenServices, noServices } from "./services.js";

const ROWS = 8;
const CONCERNS_OF_A_KIND = 4;

/** @typedef {[label: string, href: (service: string) => string]} Remedy */
/** @type {(label: string, part: string, q?: string) => Remedy} */
const inService = (label, part, q) => [label, (service) => address("services", { part, q }, service)];
/** @type {Remedy} */
const inHistory = ["See the history", (service) => address("history", { service, kind: "provider" })];

/** @type {Record<Api["Kind"], [title: string, tone: import("../parts/text.js").Tone, remedy: Remedy]>} */
const KINDS = {
  no_provider: ["No provider", "bad", inService("See the providers", "Providers")],
  mass_expiry: ["Mass expiry", "bad", inHistory],
  large_list: ["Large list", "warn", inService("See the providers", "Providers")],
  broken: ["Broken", "warn", inService("See the faults", "Faults")],
  flapping: ["Flapping", "warn", inHistory],
  lagging: ["Lagging", "warn", inService("See the consumers", "Consumers")],
  persistent: ["Persistent", "plain", inService("See which", "Providers", "persistent")],
};

/** @type {View} */
export async function overview({ query }, signal) {
  const [all, events] = await Promise.all([read("/overview", {}, signal), read("/history", { limit: ROWS }, signal)]);
  const { services } = await readServices({ sort: "rate", limit: ROWS }, signal);
  const isReported = services.some(({ calls }) => calls);
  const columns = [SERVICE_COLUMNS.service, SERVICE_COLUMNS.providers, ...callColumns()];
  return [
    heading("Overview", ["The registry under ", name(query.root ?? "/dubbo")]),
    hiddenServices(all.hidden_services),
    all.statistics_are_partial &&
      notice("warn", "Call figures are too low.", "Some reports were dropped for want of room."),
    attention(all, query.kind),
    totals([
      ["Services", link(address("services"), whole(all.services))],
      ["Providers", whole(all.providers), all.disabled > 0 && `${whole(all.disabled)} disabled`],
      ["Consumers", whole(all.consumers)],
      ["Applications", link(address("graph"), whole(all.applications))],
    ]),

    h(
      "div.pair",
      null,
      panel(
        isReported ? "Busiest services" : "Services",
        { tools: link(address("services", { sort: isReported && "rate" }), "All services") },
        services.length > 0
          ? table(
              columns.map((column) => ({ ...column, sort: undefined })),
              services,
              (row) => row.service,
            )
          : noServices(),
      ),
      panel(
        "Latest events",
        { tools: link(address("history"), "All history") },
        events.length > 0 ? timeline(events) : empty("Nothing has happened yet"),
      ),
    ),
  ];
}

/**
 * @param {Api["Overview"]} overview
 * @param {string | undefined} opened The kind of which all are shown
 */
function attention({ attention, attention_totals }, opened) {
  const total = Object.values(attention_totals).reduce((sum, one) => sum + one, 0);
  if (total === 0) {
    const checked = "No missing or flapping provider, mass expiry, lagging consumer, broken rule or oversized list.";
    return h("p.panel.calm", null, state("good", h("strong", null, "Nothing needs attention")), quiet(checked));
  }
  const rows = [...Map.groupBy(attention, (concern) => concern.kind)].map(([kind, concerns]) => {
    const shown = kind === opened ? concerns : concerns.slice(0, CONCERNS_OF_A_KIND);
    const rest = (attention_totals[kind] ?? 0) - shown.length;
    const more = `${whole(rest)} more of this kind`;
    const way = shown.length < concerns.length ? link(address("overview", { kind }), more) : quiet(more);
    return [shown.map(concern), rest > 0 && h("li.more", { key: kind }, way)];
  });
  return panel("Needs attention", { note: count(total, "item") }, h("ul.concerns", null, rows));
}

/** @param {Api["Concern"]} concern */
function concern({ kind, service, detail, time_ms }) {
  const [title, tone, [remedy, href]] = KINDS[kind];
  return h(
    "li",
    { key: `${kind} ${service}` },
    badge(tone, title),
    h(
      "span",
      null,
      h("b", null, serviceLink(service)),
      h("span.detail", null, name(detail, 300), time_ms != null && [" · ", age(time_ms, " ago")]),
    ),
    link(href(service), remedy),
  );
}
