// The blocks of which views are made.

import { h } from "../core/dom.js";
import { amended, currentRoute, refine } from "../core/route.js";

/**
 * @param {Content} title
 * @param {Content} subtitle
 * @param {Content[]} tools
 */
export const heading = (title, subtitle, ...tools) =>
  h("div.heading", null, h("div", null, h("h1", null, title), h("p", null, subtitle)), h("div.tools", null, tools));

/**
 * @param {string} title
 * @param {{ note?: Content, tools?: Content }} head
 * @param {Content[]} body
 */
export const panel = (title, { note, tools }, ...body) =>
  h(
    "section.panel",
    { key: title, "aria-label": title },
    h("div.panel-head", null, h("h2", null, title), h("span.quiet", null, note), h("div.tools", null, tools)),
    body,
  );

/** @param {[label: string, value: Content, note?: Content][]} items */
export const totals = (items) =>
  h(
    "dl.totals",
    null,
    items.map(([label, value, note]) =>
      h("div", null, h("dt", null, label), h("dd", null, value, note && h("small", null, note))),
    ),
  );

/** @param {[label: string, value: Content][]} items */
export const facts = (items) =>
  h(
    "dl.facts",
    null,
    items.map(([label, value]) => [h("dt", null, label), h("dd", null, value)]),
  );

/**
 * @param {Content} title
 * @param {Content} [advice]
 * @param {string} [command] One to try
 */
export const empty = (title, advice, command) =>
  h("div.empty", null, h("strong", null, title), advice && h("p", null, advice), command && h("code", null, command));

/**
 * @param {import("./text.js").Tone} tone
 * @param {Content} title
 * @param {Content[]} detail
 */
export const notice = (tone, title, ...detail) =>
  h("p.notice", { "data-tone": tone }, h("strong", null, title), " ", detail);

/** @param {string} text */
export const listing = (text) => h("pre", { tabindex: 0 }, text);

/**
 * A field that filters the view as one types.
 * @param {string} label
 */
export const searchBox = (label, parameter = "q") =>
  h("input", {
    type: "search",
    name: parameter,
    "aria-label": label,
    placeholder: label,
    autocomplete: "off",
    spellcheck: "false",
    maxlength: 1000,
    value: currentRoute().query[parameter] ?? "",
    oninput: (event) => refine({ [parameter]: event.target.value }),
  });

/**
 * Links that set a parameter of the view.
 * @param {string} label
 * @param {string} parameter
 * @param {Record<string, string>} options The label of each value
 */
export function choice(label, parameter, options) {
  const chosen = currentRoute().query[parameter] ?? "";
  const links = Object.entries(options).map(([value, text]) =>
    h("a", { href: amended({ [parameter]: value, before: null }), "aria-current": value === chosen && "true" }, text),
  );
  return h("div.choice", { role: "group", "aria-label": label }, links);
}
