// The tables of a service's providers and consumers.

import { h } from "../core/dom.js";
import { latency, duration, moment, whole } from "../core/format.js";
import { address, amended, currentRoute } from "../core/route.js";
import { session } from "../core/session.js";
import { callColumns, sparkline } from "./calls.js";
import { inform } from "./dialog.js";
import { empty, facts, listing, panel } from "./layout.js";
import { orderButtons } from "./orders.js";
import { pager, table } from "./table.js";
import { age, applicationLink, badge, link, name, optional, quiet, state } from "./text.js";

/** @typedef {{ offset: number, limit: number }} Rows */
/** @template Row @typedef {import("./table.js").Column<Row>} Column */

/** @satisfies {Record<string, Column<Api["Registration"]>>} */
const SHARED = {
  address: {
    title: "Address",
    style: ".lead",
    cell: (row) => h("button.link", { "aria-haspopup": "dialog", onclick: () => describe(row) }, name(row.address, 48)),
  },
  application: { title: "Application", style: ".minor", cell: (row) => applicationLink(row.application) },
  version: {
    title: "Version",
    style: ".minor",
    cell: (row) => [optional(row.version), row.group && quiet([" in ", name(row.group, 32)])],
  },
  age: { title: "Age", style: ".number.figure", cell: (row) => age(row.since_ms) },
};

/**
 * Where Dubbo keeps a service, whose name it encodes as a form's field.
 * @param {string} service
 */
export const servicePath = (service) =>
  `${currentRoute().query.root ?? "/dubbo"}/${new URLSearchParams({ "": service }).toString().slice(1)}`;

/** @param {Api["Registration"]} registration */
const describe = ({ address: at, url, session, since_ms }) =>
  inform(name(at), [
    facts([
      ["Registered", since_ms == null ? "unknown" : moment(since_ms)],
      ["Session", session ?? "none"],
      ["History", link(address("history", { address: at }), "All that happened at this address")],
    ]),
    listing(url.replace(/[?&]/g, "\n  $&")),
  ]);

/** @param {Api["Provider"]} provider */
const standing = ({ enabled, persistent, instance_only }) => [
  enabled ? state("good", "enabled") : state("warn", "disabled"),
  persistent && [" ", badge("plain", "persistent", "No session owns it, so it stays listed even if it is dead")],
  instance_only && [" ", badge("plain", "instance", "It is registered only at application level")],
];

/** @param {Api["Provider"]} provider */
const weight = ({ weight, registered_weight: own }) => [weight !== own && quiet(`${whole(own)} → `), whole(weight)];

/** @param {Api["Provider"]} provider */
const trend = ({ series, address }) =>
  series &&
  h(
    "a",
    { href: amended({ provider: address, part: "Calls" }), "aria-label": `Chart the calls to ${address}` },
    sparkline(series),
  );

/**
 * @param {Api["Service"]} service
 * @param {Rows} rows
 */
export function providers({ summary, providers, providers_total: total }, rows) {
  /** @param {Api["Provider"]} provider */
  function orders(provider) {
    // An order covers all that is at the address.
    const isLast = providers.some((other) => other.address === provider.address && other.last_enabled);
    return orderButtons({ service: summary.service, provider, isLast });
  }
  /** @type {Column<Api["Provider"]>[]} */
  const columns = [
    SHARED.address,
    { title: "State", cell: standing },
    SHARED.application,
    { title: "Protocol", style: ".minor", cell: (row) => optional(row.protocol) },
    SHARED.version,
    { title: "Weight", style: ".number", cell: weight },
    SHARED.age,
    ...callColumns(),
  ];
  if (summary.calls) columns.push({ title: "Last 5 min", style: ".minor", cell: trend });
  if (session.status?.may_act) columns.push({ title: "Actions", style: ".actions", cell: orders });
  const nothing =
    summary.providers > 0
      ? empty("No provider matches")
      : empty("No provider is registered", "The history below says why the last one left, if there was one.");
  const body = total > 0 ? table(columns, providers, (row) => row.url) : nothing;
  return panel("Providers", { note: share(total, summary.providers) }, body, pager(rows, total));
}

/** @type {Record<Api["Standing"], [import("./text.js").Tone, string, string]>} */
const LAGS = {
  current: ["good", "current", "It has the latest list"],
  told: ["good", "told", "A ZooKeeper client that has been heard from since the last change"],
  behind: ["warn", "behind", "It has not taken up the latest list"],
  disconnected: ["bad", "disconnected", "Its session lives, but no member has its connection"],
  unknown: ["plain", "unknown", "It follows the list in no way that a member can see"],
};

/** @param {Api["Consumer"]} consumer */
function lag({ lag, behind_ms: ms }) {
  const [tone, label, meaning] = LAGS[lag];
  return state(tone, ms == null ? label : `${ms < 1000 ? latency(ms) : duration(ms)} ${label}`, meaning);
}

/**
 * @param {Api["Service"]} service
 * @param {Rows} rows
 */
export function consumers({ summary, consumers, consumers_total: total }, rows) {
  /** @type {Column<Api["Consumer"]>[]} */
  const columns = [
    SHARED.address,
    { title: "List", cell: lag },
    { ...SHARED.application, style: "" },
    { ...SHARED.version, style: "" },
    SHARED.age,
  ];
  const nothing = empty(summary.consumers > 0 ? "No consumer matches" : "No consumer is registered");
  const body = total > 0 ? table(columns, consumers, (row) => row.url) : nothing;
  return panel("Consumers", { note: share(total, summary.consumers) }, body, pager(rows, total, "consumers"));
}

/**
 * @param {number} matches
 * @param {number} all
 */
const share = (matches, all) => (matches === all ? whole(all) : `${whole(matches)} of ${whole(all)}`);
