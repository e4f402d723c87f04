import { createRequire } from "node:module";

// The tools are installed under build/, where an import from here would not look.
const require = createRequire(new URL("../../build/frontend/", import.meta.url));

export default [
  require("@eslint/js").configs.recommended,
  {
    rules: {
      // tsc checks this, and knows the browser's globals.
      "no-undef": "off",
      eqeqeq: "error",
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "max-lines-per-function": ["error", { max: 60 }],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Names must stay text: use dom.js.",
        })),
      ],
    },
  },
];
