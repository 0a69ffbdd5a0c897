// Small pieces that stand in a line of text.

import { h } from "../core/dom.js";
import { duration, moment, shortened } from "../core/format.js";
import { address } from "../core/route.js";
import { now } from "../core/session.js";

/** @typedef {"good" | "warn" | "bad" | "note" | "plain"} Tone */

/**
 * Text from a client. It keeps its direction to itself, and cannot grow without bound.
 * @param {string} text
 */
export const name = (text, length = 72) =>
  h("bdi", { title: text.length > length && shortened(text, 1000) }, shortened(text, length));

/** @param {Content} content */
export const quiet = (content) => h("span.quiet", null, content);

/** @param {string | null | undefined} text */
export const optional = (text) => (text ? name(text, 32) : quiet("–"));

/** @param {Content[]} items */
export const joined = (items, separator = ", ") =>
  items.filter(Boolean).map((item, index) => [index > 0 && separator, item]);

/**
 * @param {string[]} names
 * @param {(name: string) => Content} show
 */
export function few(names, show, most = 2, total = names.length) {
  if (total === 0) return quiet("–");
  return [joined(names.slice(0, most).map((one) => show(one))), total > most && quiet(` +${total - most} more`)];
}

/**
 * @param {string} href
 * @param {Content} content
 */
export const link = (href, content) => h("a", { href }, content);

/** @param {string} service */
export const serviceLink = (service) => link(address("services", {}, service), name(service));

/** @param {string | null | undefined} application */
export const applicationLink = (application) =>
  application ? link(address("graph", { application }), name(application, 32)) : quiet("–");

/**
 * @param {Tone} tone
 * @param {Content} content
 * @param {string} [title]
 */
export const badge = (tone, content, title) => h("span.badge", { "data-tone": tone, title }, content);

/**
 * @param {Tone} tone
 * @param {Content} content
 * @param {string} [title]
 */
export const state = (tone, content, title) => h("span.state", { "data-tone": tone, title }, content);

/** @param {number | null | undefined} ms */
export const age = (ms, suffix = "") =>
  ms == null ? quiet("–") : h("span.age", { title: moment(ms) }, duration(now() - ms) + suffix);

/** @param {string} text */
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
