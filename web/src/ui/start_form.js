// Chooses what to record: the next session, a running program, or one that is named.

import { arrange, fill, h, keyedParts, refill } from "./dom.js";
import { icon } from "./icons.js";
import { failureNotice, section } from "./widgets.js";

/** @import { App } from "./app.js" */
/** @typedef {{pid: number, name: string, label: string, path: string}} Program */

const REFRESH_MS = 3000;

/**
 * @param {string} title
 * @param {string} detail
 * @param {string | null} tag
 * @param {() => unknown} onclick
 */
function choice(title, detail, tag, onclick) {
  const text = h(
    "span",
    { class: "grow" },
    h("strong", { class: "clipped" }, title),
    h("span", { class: "clipped muted" }, detail),
  );
  return h(
    "button",
    { type: "button", class: "choice", onclick },
    icon("record"),
    text,
    tag && h("span", { class: "tag" }, tag),
  );
}

/**
 * Call `open` each time that it comes into sight.
 * @param {App} app
 * @param {() => void} [started]
 */
export function createStartForm(app, started) {
  const problem = h("div", { hidden: true });
  let isStarting = false;
  let timer = 0;

  /** @param {{next: true} | {target: string}} what */
  async function start(what) {
    if (isStarting) return;
    isStarting = problem.hidden = true;
    element.ariaBusy = "true";
    try {
      await app.source.start(what);
      started?.();
    } catch (failure) {
      fill(problem, failureNotice(failure));
      problem.hidden = false;
    }
    isStarting = false;
    element.ariaBusy = "false";
  }

  const list = h("div", { class: "programs stack tight" });
  const placeholder = h("p", { class: "placeholder" }, "Looking…");
  const rowsOf = keyedParts(
    (/** @type {Program} */ { pid, label }) => `${pid} ${label}`,
    ({ pid, name, label, path }) => ({
      element: choice(label.replace(` (pid ${pid})`, "") || name, path, `pid ${pid}`, () =>
        start({ target: String(pid) }),
      ),
    }),
  );

  async function refresh() {
    // Finding them reads every process's libraries, so it is not done for nobody.
    if (!element.getClientRects().length) return;
    if (!document.hidden) {
      try {
        const rows = rowsOf(await app.source.processes()).map((row) => row.element);
        refill(placeholder, "None is running now. This list keeps itself up to date.");
        arrange(list, rows.length ? rows : [placeholder]);
      } catch (failure) {
        refill(placeholder, `They cannot be listed: ${/** @type {Error} */ (failure).message}.`);
        arrange(list, [placeholder]);
      }
    }
    clearTimeout(timer);
    timer = window.setTimeout(refresh, REFRESH_MS);
  }

  const words = "Process id, name or path";
  const target = h("input", {
    class: "field grow",
    placeholder: words,
    "aria-label": words,
    required: true,
    pattern: ".*\\S.*",
    spellcheck: "false",
  });
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    start({ target: target.value.trim() });
  }

  const element = h(
    "div",
    { class: "start-form stack" },
    choice("The next session", "Waits for any program to load a model.", null, () =>
      start({ next: true }),
    ),
    section("Running with ONNX Runtime loaded", list),
    section(
      "Another program",
      h("form", { class: "row", onsubmit }, target, h("button", { class: "button" }, "Record")),
    ),
    problem,
  );
  return {
    element,
    open() {
      problem.hidden = true;
      arrange(list, [placeholder]);
      refill(placeholder, "Looking…");
      refresh();
    },
  };
}
