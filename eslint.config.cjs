// CommonJS, so that NODE_PATH can point at the packages in .deps/web.

const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: [".deps/", "build/", "build-*/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["**/*.{cjs,mjs}", "web/test/**"], languageOptions: { globals: globals.node } },
  { files: ["web/src/**"], languageOptions: { globals: globals.browser } },
];
