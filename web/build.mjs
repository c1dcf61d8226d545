// node web/build.mjs OUT: writes the page as one file that loads nothing else.
// index.html's <script src> and <link rel="stylesheet"> are bundled in place. Styles that a script
// imports go at the end of <head>.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const web = dirname(fileURLToPath(import.meta.url));
const packages = join(web, "../.deps/web/node_modules");

/** @param {string} message @returns {never} */
function fail(message) {
  console.error(`web/build.mjs: ${message}`);
  process.exit(1);
}

/** @returns {typeof import("esbuild")} */
function loadEsbuild() {
  try {
    return createRequire(import.meta.url)(join(packages, "esbuild"));
  } catch {
    return fail("esbuild is not installed: run scripts/setup");
  }
}

/** esbuild escapes "</script" and "</style" in what it writes. @param {string} entry */
function bundle(entry) {
  const { outputFiles, warnings } = loadEsbuild().buildSync({
    absWorkingDir: web,
    entryPoints: [join(web, entry)],
    nodePaths: [packages],
    tsconfigRaw: {}, // its paths lead to type declarations
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    loader: { ".svg": "dataurl", ".png": "dataurl" },
    outdir: "out",
    write: false,
  });
  if (warnings.length) fail("warnings count as errors");
  /** @param {string} ending */
  const textOf = (ending) => outputFiles.find((file) => file.path.endsWith(ending))?.text ?? "";
  return { script: textOf(".js"), style: textOf(".css") };
}

function buildPage() {
  const licence = `/* uPlot\n\n${readFileSync(join(packages, "uplot/LICENSE"), "utf8")}*/\n`;
  let imported = "";
  const page = readFileSync(join(web, "index.html"), "utf8").replace(
    /<link\s[^>]*rel="stylesheet"[^>]*>|<script\s[^>]*src="[^>]*><\/script>/g,
    (tag) => {
      const { script, style } = bundle(/(?:src|href)="([^"]*)"/.exec(tag)?.[1] ?? "");
      if (tag.startsWith("<link")) return `<style>${style}</style>`;
      // In a script, this would change where the HTML parser thinks that it ends.
      if (script.includes("<!--")) fail('a script holds "<!--"');
      imported += style;
      return `<script type="module">${licence}${script}</script>`;
    },
  );
  if (page.split("<!--data-->").length !== 2) fail("index.html needs one <!--data-->");
  return imported ? page.replace("</head>", () => `<style>${imported}</style></head>`) : page;
}

if (process.argv.length !== 3) fail("usage: node web/build.mjs OUT");
loadEsbuild();
const page = buildPage();
mkdirSync(dirname(process.argv[2]), { recursive: true });
writeFileSync(process.argv[2], page);
