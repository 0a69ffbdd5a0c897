// What an operator can do to a provider, each behind a question.

import { order } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { confirm } from "./dialog.js";
import { notice } from "./layout.js";
import { few, name } from "./text.js";

/** @typedef {{ service: string, provider: Api["Provider"], isLast: boolean }} Target */

const MAX_WEIGHT = 2 ** 31 - 1;

/** @param {Target} target */
export function orderButtons(target) {
  const { enabled, address } = target.provider;
  const orders = { ...(enabled ? { Disable: disable } : { Enable: enable }), Weight: weigh, Drain: drain };
  return Object.entries(orders).map(([verb, ask]) =>
    h("button.button.small", { "aria-label": `${verb} ${address}`, onclick: () => ask(target) }, verb),
  );
}

/** @param {Target} target */
const where = ({ service, provider }) => ({ name: service, address: provider.address });

/** @param {Target} target */
const who = ({ provider }) => name(provider.address);

/** @param {Target} target */
const scope = ({ service }) => ["every version and group of ", h("b", null, name(service)), " at this address"];

/** @param {Target} target */
const lastWarning = ({ isLast }) =>
  isLast &&
  notice(
    "bad",
    "This is the last enabled provider",
    "of its version and group. Consumers may be left with none to call.",
  );

/**
 * @param {Target} target
 * @param {Api["Outcome"]} outcome
 * @param {string} result
 */
const told = (target, { changed }, result) => ({ done: [who(target), ` ${result}${changed ? "" : " already"}.`] });

/** @param {Target} target */
const disable = (target) =>
  confirm({
    title: ["Disable ", who(target), "?"],
    body: [
      h("p", null, "Consumers will stop calling ", scope(target), "."),
      h("p", null, "It stays registered, and stays disabled if it restarts, until you enable it."),
      lastWarning(target),
    ],
    verb: "Disable",
    isGrave: true,
    act: async () =>
      told(target, await order("/services/{name}/providers/{address}/disable", where(target)), "is disabled"),
  });

/** @param {Target} target */
const enable = (target) =>
  confirm({
    title: ["Enable ", who(target), "?"],
    body: h("p", null, "Consumers will again call ", scope(target), "."),
    verb: "Enable",
    act: async () =>
      told(target, await order("/services/{name}/providers/{address}/enable", where(target)), "is enabled"),
  });

/** @param {Target} target */
function weigh(target) {
  const { weight, registered_weight: own } = target.provider;
  const field = h("input", { name: "weight", type: "number", min: 0, max: MAX_WEIGHT, placeholder: own });
  confirm({
    title: ["Set the weight of ", who(target)],
    body: [
      h("p", null, "Consumers share out calls by weight. This sets it for ", scope(target), "."),
      h("label", null, `New weight (now ${weight})`, field),
      h("p.quiet", null, `Leave it empty to go back to its own weight, ${own}. A weight of 0 does not disable it.`),
    ],
    verb: "Set weight",
    act: async (fields) => {
      const weight = fields.get("weight") ? Number(fields.get("weight")) : null;
      const outcome = await order("/services/{name}/providers/{address}/weight", where(target), { weight });
      return told(target, outcome, weight === null ? "has its own weight" : `has the weight ${weight}`);
    },
  });
}

/** @param {Target} target */
const drain = (target) =>
  confirm({
    title: ["Drain ", who(target), "?"],
    body: [
      h("p", null, "This removes ", scope(target), ", and waits up to 30 s for consumers to finish their calls."),
      h("p", null, "It cannot be undone here: the provider comes back only with a new session, as after a restart."),
      lastWarning(target),
    ],
    verb: "Drain",
    isGrave: true,
    waiting: "Waiting for its consumers. Closing this does not stop the drain.",
    act: async () => {
      const drained = await order("/services/{name}/providers/{address}/drain", where(target));
      const result = drained.stragglers.length > 0 ? " is removed, but may still get calls" : " is drained";
      return { done: [who(target), result], report: report(drained) };
    },
  });

/** @param {Api["Drained"]} drained */
function report({ confirmed, unconfirmed, stragglers }) {
  /**
   * @param {import("./text.js").Tone} tone
   * @param {Api["Named"][]} consumers
   * @param {string} verdict
   */
  const group = (tone, consumers, verdict) => {
    const names = consumers.map(({ application, address }) => (application ? `${application} at ${address}` : address));
    return names.length > 0 && notice(tone, `${count(names.length, "consumer")} ${verdict}:`, few(names, name, 20));
  };
  return [
    h("p", null, `${count(confirmed, "consumer")} confirmed having finished with it.`),
    group("warn", unconfirmed, "cannot confirm, but had notice and time to settle"),
    group("bad", stragglers, "may still call it"),
  ];
}
