// Dialogs. They stand outside the view, so a refresh leaves them alone.

import { explain } from "../core/api.js";
import { byId, h, render } from "../core/dom.js";
import { reload } from "../core/screen.js";
import { notice } from "./layout.js";
import { sentence } from "./text.js";

const TOAST_MS = 6000;
let toastTimer = 0;

export const clearToast = () => render(byId("toast"), null);

/** @param {Content} content */
function toast(content) {
  render(byId("toast"), h("div", null, content));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(clearToast, TOAST_MS);
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

/**
 * @param {Content} title
 * @param {Content} body
 */
export function inform(title, body) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.setAttribute("aria-labelledby", "dialog-title");
  dialog.onclose = () => dialog.remove();
  fill(dialog, title, body);
  dialog.showModal();
  return dialog;
}

/**
 * @param {HTMLDialogElement} dialog
 * @param {Content} title
 * @param {Content} body
 * @param {{ dismiss?: string, submit?: Content, onsubmit?: (event: SubmitEvent) => unknown }} [form]
 */
function fill(dialog, title, body, { dismiss = "Close", submit, onsubmit } = {}) {
  const close = h("button.button.dismiss", { type: "button", onclick: () => dialog.close() }, dismiss);
  const parts = [
    h("h2", { id: "dialog-title" }, title),
    h("div.body", null, body),
    h("div.tools", null, close, submit),
  ];
  render(dialog, h("form", { onsubmit }, parts));
}

/**
 * Asks before an order is given, and stays to show a refusal or a report.
 * @param {object} question
 * @param {Content} question.title
 * @param {Content} question.body What will happen, and any fields
 * @param {string} question.verb
 * @param {boolean} [question.isGrave]
 * @param {string} [question.waiting] Shown while the order is carried out
 * @param {(fields: FormData) => Promise<{ done: Content, report?: Content }>} question.act
 */
export function confirm({ title, body, verb, isGrave = false, waiting = "Waiting for the registry…", act }) {
  const dialog = inform(title, null);
  let isBusy = false;
  const focus = () => /** @type {HTMLElement} */ (dialog.querySelector("input, select, .dismiss")).focus();

  /** @param {Content} news */
  function ask(news) {
    const attributes = { "data-tone": isGrave ? "bad" : "note", "aria-disabled": isBusy && "true" };
    const submit = h("button.button.primary", attributes, verb);
    fill(dialog, title, [body, h("div", { role: "alert" }, news)], {
      dismiss: isBusy ? "Close" : "Cancel",
      submit,
      onsubmit,
    });
  }

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    const fields = new FormData(/** @type {HTMLFormElement} */ (event.target));
    isBusy = true;
    ask(h("p.quiet", null, waiting));
    try {
      const { done, report } = await act(fields);
      if (report && dialog.open) {
        fill(dialog, done, report);
        focus();
      } else {
        dialog.close();
        toast([done, report]);
      }
    } catch (error) {
      isBusy = false;
      const failure = notice("bad", `${verb} failed.`, sentence(explain(error)));
      if (dialog.open) ask(failure);
      else toast(failure);
    }
    reload();
  }

  ask(null);
  focus();
}
