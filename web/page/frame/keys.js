// The keyboard's shortcuts.

import { byId, h } from "../core/dom.js";
import { address, refine } from "../core/route.js";
import { inform } from "../parts/dialog.js";
import { joined } from "../parts/text.js";
import { VIEWS } from "../views/index.js";
import { toggleTheme } from "./theme.js";

/** @param {string} selector */
const inView = (selector) => /** @type {HTMLElement[]} */ ([...byId("view").querySelectorAll(selector)]);

/** @type {{ keys: string[], does: string, act: (index: number) => unknown }[]} */
const SHORTCUTS = [
  {
    keys: VIEWS.map((_, index) => String(index + 1)),
    does: VIEWS.map(({ title }) => title).join(", "),
    act: (index) => (location.hash = address(VIEWS[index]?.id ?? "")),
  },
  { keys: ["/"], does: "Search. Enter goes to the first result, and Esc leaves the field", act: search },
  {
    keys: ["j", "k"],
    does: "Next and previous row. Enter opens it, and Tab reaches its actions",
    act: (index) => step(index ? -1 : 1),
  },
  { keys: ["[", "]"], does: "Previous and next page", act: (index) => turn(index ? "next" : "prev") },
  { keys: ["t"], does: "Light or dark", act: toggleTheme },
  { keys: ["?"], does: "This list", act: listShortcuts },
];

export function listShortcuts() {
  const rows = SHORTCUTS.map(({ keys, does }) => [
    h(
      "dt",
      null,
      joined(
        keys.map((key) => h("kbd", null, key)),
        " ",
      ),
    ),
    h("dd", null, does),
  ]);
  inform("Keyboard shortcuts", h("dl.facts", null, rows));
}

/** A view with no search of its own leads to that of services. */
function search() {
  const [field] = inView("input[type=search]");
  if (field) field.focus();
  else location.hash = address("services", { part: "search" });
}

/** @param {1 | -1} direction */
export function step(direction) {
  const rows = inView("tbody tr, li, .box").filter((row) => row.matches("a, :has(a, button)"));
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  const row = rows[at < 0 ? 0 : at + direction];
  (row?.querySelector(/** @type {"a"} */ ("a, button")) ?? row)?.focus();
}

/** @param {"next" | "prev"} way */
function turn(way) {
  const links = inView(`a[rel=${way}]`);
  (links.find((link) => link.closest(".panel")?.contains(document.activeElement)) ?? links[0])?.click();
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const { key, target } = event;
  const isChord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isChord || event.isComposing || document.querySelector("dialog[open]")) return;
  if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
    if (target.type !== "search" || !["Enter", "ArrowDown", "Escape"].includes(key)) return;
    event.preventDefault();
    if (key === "Escape") byId("view").focus({ preventScroll: true });
    else if (byId("view").ariaBusy) refine({ part: "results" });
    else step(1);
    return;
  }
  const shortcut = SHORTCUTS.find(({ keys }) => keys.includes(key));
  if (!shortcut) return;
  event.preventDefault();
  shortcut.act(shortcut.keys.indexOf(key));
}
