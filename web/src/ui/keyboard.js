// The profiling page's keys, and the dialog that lists them.

import { h } from "./dom.js";
import { pickNeighbour } from "./spans.js";
import { clamp } from "./view.js";
import { dialog } from "./widgets.js";

/** @import { App } from "./app.js" */

/** @param {App} app @param {number} step */
function moveCursor({ view }, step) {
  const time =
    view.cursor === null ? view.from + view.width / 2 : view.cursor + (step * view.width) / 50;
  view.follow(false);
  view.setCursor(clamp(time, view.from, view.to));
}

/** @param {App} app @param {number} step */
function setSelectionEdge({ view }, step) {
  const { from, to } = view.selection ?? view;
  if (step < 0) view.select(view.cursor ?? view.from, to);
  else view.select(from, view.cursor ?? view.to);
}

/** @param {App} app @param {number} step */
function goToEdge({ view }, step) {
  if (step > 0 && view.live) view.follow(true);
  else view.pan(step * (view.bounds.to - view.bounds.from));
}

/**
 * Of two keys, the first acts with the step -1 and the second with 1. `also` has other keys for the same.
 * @type {{keys: string[], also?: string[], does: string, act: (app: App, step: 1 | -1) => unknown}[]}
 */
const SHORTCUTS = [
  {
    keys: [" "],
    does: "Pause, or follow the live recording",
    act: ({ view }) => view.live && view.follow(!view.following),
  },
  {
    keys: ["-", "+"],
    also: ["s", "w"],
    does: "Zoom out, zoom in",
    act: ({ view }, step) => view.zoom(2 ** -step),
  },
  {
    keys: ["ArrowLeft", "ArrowRight"],
    also: ["a", "d"],
    does: "Pan",
    act: ({ view }, step) => view.pan((step * view.width) / 5),
  },
  { keys: ["Home", "End"], does: "Go to the start, the end", act: goToEdge },
  { keys: ["0"], does: "Show the whole recording", act: ({ view }) => view.setWidth(Infinity) },
  { keys: ["p", "n"], does: "Pick the previous, the next inference", act: pickNeighbour },
  { keys: [",", "."], does: "Move the cursor", act: moveCursor },
  { keys: ["[", "]"], does: "Begin, end the selection at the cursor", act: setSelectionEdge },
  {
    keys: ["f"],
    does: "Zoom to what is picked or selected",
    act: ({ view }) => view.marked && view.frame(view.marked),
  },
  { keys: ["Escape"], does: "Clear what is picked or selected", act: ({ view }) => view.dismiss() },
];

const GESTURES = [
  ["Wheel", "Zoom at the pointer"],
  ["Drag", "Select a range"],
  ["Shift + drag", "Pan; so does dragging the time axis or the overview"],
  ["Click", "Pick an inference"],
  ["Double click", "Zoom to it, or else show the whole recording"],
];

/** @type {Record<string, string>} */
const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };

/** @param {KeyboardEvent} event */
function isForOthers({ target, ctrlKey, metaKey, altKey, defaultPrevented }) {
  // Some layouts type brackets with AltGr, which arrives as Ctrl and Alt together.
  if (defaultPrevented || metaKey || ctrlKey !== altKey) return true;
  return target instanceof Element && target.closest("input, textarea, select, dialog") !== null;
}

/**
 * @param {App} app
 * @param {() => boolean} isActive
 */
export function listenForKeys(app, isActive) {
  addEventListener("keydown", (event) => {
    if (!isActive() || isForOthers(event)) return;
    if (
      event.key === " " &&
      event.target instanceof Element &&
      event.target.closest("button, summary")
    )
      return;
    const key =
      event.key === "=" ? "+" : event.key.length === 1 ? event.key.toLowerCase() : event.key;
    for (const { keys, also = [], act } of SHORTCUTS) {
      const place = Math.max(keys.indexOf(key), also.indexOf(key));
      if (place < 0) continue;
      event.preventDefault();
      act(app, place ? 1 : -1);
    }
  });
}

/** The key ? opens it too. */
export function createShortcutsDialog() {
  const caps = (/** @type {string[]} */ keys) =>
    keys.map((key) => h("kbd", {}, KEY_NAMES[key] ?? key));
  const keys = SHORTCUTS.flatMap(({ keys, also = [], does }) => [
    h("dt", {}, ...caps(keys), also.length > 0 && "or", ...caps(also)),
    h("dd", {}, does),
  ]);
  const gestures = GESTURES.flatMap(([name, does]) => [h("dt", {}, name), h("dd", {}, does)]);
  const element = dialog(
    "Keyboard and mouse",
    h("dl", { class: "facts shortcuts" }, ...keys, ...gestures),
  );
  addEventListener("keydown", (event) => {
    if (event.key === "?" && !isForOthers(event)) element.showModal();
  });
  return element;
}
