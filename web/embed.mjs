// node web/embed.mjs PAGE OUT: writes the built page as the C that src/export/dashboard.h declares.

import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";

if (process.argv.length !== 4) {
  console.error("usage: node web/embed.mjs PAGE OUT");
  process.exit(1);
}
const page = readFileSync(process.argv[2]);

// A browser hashes a script after it has made each line end a line feed.
const text = page.toString().replace(/\r\n?/g, "\n");
const hashes = [...text.matchAll(/<script[^>]*>(.*?)<\/script>/gs)].map(
  ([, script]) => `'sha256-${createHash("sha256").update(script).digest("base64")}'`,
);

const lines = [];
for (let at = 0; at < page.length; at += 32) lines.push(`${page.subarray(at, at + 32).join()},`);
writeFileSync(
  process.argv[3],
  `#include "export/dashboard.h"
const char dashboard_script_hashes[] = "${hashes.join(" ")}";
const size_t dashboard_page_size = ${page.length};
const unsigned char dashboard_page[] = {
${lines.join("\n")}
0};
`,
);
