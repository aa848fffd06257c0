import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc", "createContextualFragment"];

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-eval": "error", "no-implied-eval": "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["daemon/web/**"],
    rules: {
      "no-restricted-syntax": [
        "error",
        { selector: `Identifier[name=/^(${markup.join("|")})$/]`, message: "Build nodes with h(), so that an agent's text stays text." },
      ],
    },
  },
  { files: ["daemon/web/js/**"], languageOptions: { globals: globals.browser } },
  { files: ["daemon/web/sw.js"], languageOptions: { globals: globals.serviceworker } },
  { files: ["scripts/npm/**"], languageOptions: { globals: globals.node } },
  { files: ["tests/browser/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
