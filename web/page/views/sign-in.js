// What a secured server shows until it has a token.

import { h } from "../core/dom.js";
import { session, setToken } from "../core/session.js";
import { notice } from "../parts/layout.js";
import { sentence } from "../parts/text.js";

/** @param {SubmitEvent} event */
function onsubmit(event) {
  event.preventDefault();
  setToken(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")).trim());
}

/** A header can carry nothing but ASCII. */
const FIELD = { type: "password", name: "token", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "off" };

export const signIn = () =>
  h(
    "form.panel.sign-in",
    { onsubmit },
    h("h1", null, "Sign in"),
    h("p", null, "This registry asks for a viewer’s or an operator’s token. An operator issues one with:"),
    h("code", null, "rollcall token issue NAME --role viewer"),
    h("label", null, "Token", h("input", FIELD)),
    h("div", { role: "alert" }, session.trouble && notice("bad", sentence(session.trouble))),
    h("button.button.primary", { "data-tone": "note" }, "Sign in"),
    h("p.quiet", null, "It is kept in this tab only."),
  );
