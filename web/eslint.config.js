// Run from the top of the repository, so that it covers the browser tests too.

import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Use h()." }));

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
  { files: ["tests/**"], languageOptions: { globals: globals.node } },
  { rules: { eqeqeq: ["error", "smart"], "prefer-const": "error", "no-restricted-properties": ["error", ...markup] } },
];
