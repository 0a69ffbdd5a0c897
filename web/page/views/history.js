// Who came and left, and why; and who did what.

import { read } from "../core/api.js";
import { h } from "../core/dom.js";
import { whole } from "../core/format.js";
import { address, amended } from "../core/route.js";
import { now } from "../core/session.js";
import { choice, empty, heading, searchBox } from "../parts/layout.js";
import { steps } from "../parts/table.js";
import { link } from "../parts/text.js";
import { timeline } from "../parts/timeline.js";

const PAGE = 50;
const KINDS = {
  "": "All",
  provider: "Providers",
  consumer: "Consumers",
  instance: "Instances",
  rule: "Rules",
  cluster: "Cluster",
};
const PERIODS = { "": "Any time", "5m": "5 minutes", "1h": "1 hour", "24h": "24 hours" };
const PERIOD_MS = new Map([
  ["5m", 300_000],
  ["1h", 3_600_000],
  ["24h", 86_400_000],
]);

/** @type {View} */
export async function history({ query }, signal) {
  const periodMs = PERIOD_MS.get(query.last ?? "");
  const filter = {
    service: query.service?.trim(),
    address: query.address?.trim(),
    kind: query.kind,
    since_ms: periodMs && now() - periodMs,
  };
  const before = Number(query.before) || undefined;
  // One more than a page tells whether there are older ones.
  const found = await read("/history", { ...filter, before, limit: PAGE + 1 }, signal);
  const events = found.slice(-PAGE);
  const [oldest, newest] = [events[0]?.number ?? 0, events.at(-1)?.number ?? 0];
  const hasOlder = found.length > PAGE;
  const nothing = Object.values(filter).some(Boolean)
    ? empty("No event matches", [
        "A name or address must be given in full. ",
        link(address("history"), "Clear the filters"),
      ])
    : empty("Nothing has happened yet", "Arrivals, departures and operators’ actions will be listed here.");
  const place = events.length > 0 ? `Events ${whole(newest)} to ${whole(oldest)}` : "";
  return [
    heading("History", "Newest first, in your time zone"),
    h(
      "div.tools.filters",
      null,
      searchBox("Service, in full", "service"),
      searchBox("Host, or host:port", "address"),
      choice("Kind", "kind", KINDS),
      choice("Period", "last", PERIODS),
    ),
    h(
      "div.panel",
      null,
      events.length > 0 ? timeline(events) : nothing,
      Boolean(before || hasOlder) &&
        steps(
          place,
          ["Newest", Boolean(before) && amended({ before: null })],
          ["Older", hasOlder && amended({ before: oldest })],
        ),
    ),
  ];
}
