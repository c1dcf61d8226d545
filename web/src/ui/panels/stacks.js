// Which code took the time: a flame graph of what is picked, selected or in view.

import { hottestFunctions } from "../../data/index.js";
import { arrange, h, keyedParts, refill, setText } from "../dom.js";
import { formatCounted, formatMs, formatPercent } from "../format.js";
import { spanTitle } from "../spans.js";
import { tintedSwatch } from "../tints.js";
import { notice, rowName, table } from "../widgets.js";
import { createFlameGraph, placeOf, shortNameOf } from "./flame_graph.js";
import { createStackButton } from "./stack_button.js";

/** @import { Call, Session, StackFrame } from "../../data/index.js" */
/** @import { App } from "../app.js" */

const HOTTEST_SHOWN = 8;
const SESSIONS_LISTED = 200;

/**
 * Buttons of which one is pressed.
 * @template {string} Value
 * @param {string} label @param {Record<Value, string>} names @param {() => void} onchange
 */
function createChoice(label, names, onchange) {
  const values = /** @type {Value[]} */ (Object.keys(names));
  const buttons = values.map((value) => {
    const onclick = () => {
      set(value);
      onchange();
    };
    return h("button", { type: "button", onclick }, names[value]);
  });
  const element = h("div", { class: "segmented", role: "group", "aria-label": label }, ...buttons);
  const choice = { element, value: values[0] };
  /** @param {Value} value */
  function set(value) {
    choice.value = value;
    buttons.forEach((button, i) => (button.ariaPressed = String(values[i] === value)));
  }
  set(values[0]);
  return choice;
}

/** @param {() => void} onchange */
function createSessionChoice(onchange) {
  const all = h("option", { value: "" }, "All sessions");
  const element = h("select", { class: "field", "aria-label": "Session", onchange }, all);
  const optionsFor = keyedParts(
    (/** @type {Session} */ { id, definition }) => `${id} ${definition.model}`,
    ({ id, definition: { model, pid } }) => ({
      element: h(
        "option",
        { value: id },
        `${model || "Unnamed model"} · session ${id} · pid ${pid}`,
      ),
    }),
  );
  /** Gives the one that is chosen. @param {Session[]} sessions */
  function paint(sessions) {
    const chosen = sessions.find(({ id }) => `${id}` === element.value) ?? null;
    const listed = sessions.filter(
      (session, i) => session === chosen || i >= sessions.length - SESSIONS_LISTED,
    );
    arrange(element, [all, ...optionsFor(listed).map((option) => option.element)]);
    element.value = `${chosen?.id ?? ""}`;
    element.hidden = !sessions.length;
    return chosen;
  }
  return { element, paint };
}

/** @param {App} app */
function rangeOf({ view, store }) {
  const { picked, marked } = view;
  if (marked)
    return {
      ...marked,
      words: picked ? `during this ${spanTitle(picked).toLowerCase()}` : "in the selection",
    };
  // The last sample may lie at the very end.
  return { from: view.from, to: view.to < store.end ? view.to : store.end + 1, words: "in view" };
}

/** @param {Call} top */
function hottestTable(top) {
  const rows = hottestFunctions(top)
    .slice(0, HOTTEST_SHOWN)
    .map(({ frame, selfMs, ms }) => [
      rowName(shortNameOf(frame), tintedSwatch(placeOf(frame))),
      h(
        "div",
        { class: "clipped muted", title: placeOf(frame) },
        placeOf(frame).replace(/^.*[\\/]/s, ""),
      ),
      formatMs(selfMs),
      formatPercent((100 * selfMs) / top.ms),
      formatPercent((100 * ms) / top.ms),
    ]);
  return table(["Hottest functions", "in", "self", "share", "with callees"], rows);
}

/**
 * The time at and below the functions that match.
 * @param {Call} call @param {(frame: StackFrame) => boolean} matches @returns {number}
 */
const matchedMs = (call, matches) =>
  matches(call.frame)
    ? call.ms
    : call.children.reduce((sum, child) => sum + matchedMs(child, matches), 0);

/** @param {App} app */
export function createStacks(app) {
  const starter = createStackButton(app);
  const language = createChoice("Language", { native: "Native", python: "Python" }, paint);
  const place = createChoice(
    "Inferences",
    { anywhere: "Any time", inside: "Inside inferences", outside: "Outside" },
    paint,
  );
  const session = createSessionChoice(paint);
  const search = h("input", {
    type: "search",
    class: "field",
    placeholder: "Find a function",
    "aria-label": "Find a function",
    oninput: paintGraph,
  });
  const matched = h("span", { class: "muted number", role: "status" });
  const scope = h("span", { class: "muted grow", "data-testid": "stack-scope" });
  const filters = h(
    "div",
    { class: "row wrapping" },
    language.element,
    place.element,
    session.element,
    search,
    matched,
  );
  const notices = h("div", { class: "stack tight" });
  const hottest = h("div", { class: "hottest" });
  const graph = createFlameGraph((top) => refill(hottest, hottestTable(top)));
  const body = h("div", { class: "stack" }, graph.element, hottest);
  const element = h(
    "section",
    { class: "stacks card padded stack", "aria-label": "Stacks", hidden: true },
    h("div", { class: "row wrapping" }, h("h2", {}, "Stacks"), scope, starter.element),
    starter.failure,
    notices,
    filters,
    body,
  );
  /** @type {Map<number, Call>} */
  let tree = new Map();
  let shown = { stacks: app.store.stacks, generation: 0 };

  function paintGraph() {
    const wanted = search.value.trim().toLowerCase();
    const matches = (/** @type {StackFrame} */ { kind, name }) =>
      wanted !== "" && kind !== "root" && name.toLowerCase().includes(wanted);
    const root = tree.get(0);
    const share = root && wanted && formatPercent((100 * matchedMs(root, matches)) / root.ms);
    setText(matched, share ? `${share} matches` : "");
    body.hidden = !root;
    graph.paint(tree, matches);
  }

  function paint() {
    const { stacks, sessions, unavailable } = app.store;
    const { counts, generation } = stacks;
    if (shown.stacks !== stacks || shown.generation !== generation) graph.reset();
    shown = { stacks, generation };
    refill(
      notices,
      ...unavailable
        .filter(({ what }) => /stack/i.test(what))
        .map(({ what, why, fix }) => notice("info", `${what}: ${why}`, fix)),
      stacks.isCut &&
        notice("warning", "there are too many different stacks, so some are cut short"),
    );
    notices.hidden = !notices.firstChild;
    filters.hidden = !stacks.length;
    language.element.hidden = !counts.native || !counts.python;
    place.element.hidden = !sessions.length;

    const { from, to, words } = rangeOf(app);
    const only = counts.python ? "python" : "native";
    tree = stacks.tree(
      {
        from,
        to,
        language: language.element.hidden ? only : language.value,
        place: sessions.length ? place.value : "anywhere",
        session: session.paint(sessions),
      },
      sessions,
    );
    const samples = formatCounted(tree.get(0)?.samples ?? 0, "sample");
    setText(scope, stacks.length ? `${samples} ${words}` : "None have been sampled yet");
    paintGraph();
  }

  // The button follows the server's status, which can change while the recording does not.
  app.onPaint(() => {
    starter.paint();
    element.hidden = starter.element.hidden && notices.hidden && !app.store.stacks.length;
  });
  return { element, paint };
}
