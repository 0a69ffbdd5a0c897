// The bar above every view, and the warnings under it.

import { byId, h } from "../core/dom.js";
import { clock, moment } from "../core/format.js";
import { address, currentRoute } from "../core/route.js";
import { session, setToken } from "../core/session.js";
import { notice } from "../parts/layout.js";
import { link, name, quiet, sentence, state } from "../parts/text.js";
import { VIEWS } from "../views/index.js";
import { listShortcuts } from "./keys.js";
import { toggleTheme } from "./theme.js";

export function bar() {
  const { view } = currentRoute();
  const isLocked = session.link === "locked";
  const tabs = VIEWS.map(({ id, title }) =>
    h("a", { href: address(id), "aria-current": id === view && "page" }, title),
  );
  const halfMoon = [h("circle", { cx: 8, cy: 8, r: 6 }), h("path", { d: "M8 2a6 6 0 0 1 0 12z" })];
  const tools = [
    !isLocked && h("span.link-state", null, linkState()),
    roots(),
    account(),
    iconButton("Light or dark", toggleTheme, h("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, halfMoon)),
    iconButton("Keyboard shortcuts", listShortcuts, "?"),
  ];
  return [
    h("button.button.skip", { onclick: () => byId("view").focus() }, "Skip to the content"),
    h(
      "div.bar",
      null,
      h("a.brand", { href: address("overview") }, h("img", { src: "icon.svg", alt: "" }), "Rollcall"),
      !isLocked && h("nav", { "aria-label": "Views" }, tabs),
      h("div.tools", null, tools),
    ),
    h("div.warnings", { role: "alert" }, warnings()),
  ];
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {Content} icon
 */
const iconButton = (label, onclick, icon) =>
  h("button.button.icon", { "aria-label": label, title: label, onclick }, icon);

function linkState() {
  const { link, status, isHeld } = session;
  if (link === "disconnected") return state("bad", "Disconnected");
  if (!status) return state("plain", "Connecting");
  if (status.stale) return state("warn", "Stale");
  if (isHeld) return state("note", "Held", "No row moves while the pointer is on one");
  return state("good", "Live", `Member ${status.member}, Rollcall ${status.version}`);
}

function roots() {
  const { view, query } = currentRoute();
  const known = session.status?.roots ?? [];
  const root = query.root ?? known[0] ?? "";
  const all = [...new Set([...known, root])];
  /** @param {{ target: HTMLSelectElement }} event */
  const onchange = ({ target: { value } }) => (location.hash = address(view, { root: value !== known[0] && value }));
  const options = all.map((value) => h("option", { key: value, value }, value));
  return all.length > 1 && h("select", { "aria-label": "Root", value: root, onchange }, options);
}

function account() {
  const { token, may_act } = session.status ?? {};
  if (!token) return null;
  return [
    h("span.account", null, name(token, 24), quiet(may_act ? " operator" : " viewer")),
    h("button.button", { onclick: () => setToken(null) }, "Sign out"),
  ];
}

function warnings() {
  const { link: connection, status, trouble } = session;
  if (connection === "disconnected") {
    const since = status && ` What you see is from ${clock(status.time_ms)}.`;
    return notice("bad", "Disconnected.", sentence(trouble), since, " Trying again…");
  }
  if (!status) return null;
  const { stale, member, insecure, expiry_paused_until_ms: until } = status;
  const cluster = link(address("cluster"), "See the cluster");
  return [
    stale &&
      notice(
        "warn",
        "Stale.",
        `Member ${member} is out of touch with a quorum, and shows the last that it knew. `,
        cluster,
      ),
    until != null &&
      notice("warn", `Expiry is paused until ${moment(until)}.`, "Providers that die stay listed. ", cluster),
    insecure && notice("warn", "Insecure.", "Anyone who can reach this server may read and change everything."),
  ];
}
