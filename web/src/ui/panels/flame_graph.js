// Draws a call tree with its root on top, and lets the mouse and the keys walk and zoom it.

import { arrange, h, keyedParts, setText } from "../dom.js";
import { formatCounted, formatMs, formatPercent } from "../format.js";
import { hueOf } from "../tints.js";

/** @import { Call, StackFrame } from "../../data/index.js" */

/** `left` and `width` are parts of the whole width. @typedef {{call: Call, depth: number, left: number, width: number}} Box */

const ROW_HEIGHT = 19;
const NARROWEST = 1 / 500;
const MAX_BOXES = 4000;

/** @param {StackFrame} frame */
export const placeOf = ({ file, module }) => file || module;

/** A stripped frame's offset would be cut off behind a long file name. @param {StackFrame} frame */
export const shortNameOf = ({ name, module }) =>
  module && name.startsWith(`${module}+0x`)
    ? module.replace(/\.(cp|pypy)[^.]*\.(so|pyd)$/, "") + name.slice(module.length)
    : name;

/** The zoomed call fills the width, below its callers. @param {Call} top */
export function layOut(top) {
  /** @type {Call[]} */
  const path = [];
  for (let /** @type {Call | null} */ call = top; call; call = call.parent) path.unshift(call);
  for (let narrowest = NARROWEST; ; narrowest *= 2) {
    /** @type {Box[]} */
    const boxes = path.map((call, depth) => ({ call, depth, left: 0, width: 1 }));
    /** @param {Call} parent @param {number} depth @param {number} left */
    const place = (parent, depth, left) => {
      for (const call of parent.children) {
        const width = top.ms ? call.ms / top.ms : call.samples / top.samples;
        if (width >= narrowest && boxes.length <= MAX_BOXES) {
          boxes.push({ call, depth, left, width });
          place(call, depth + 1, left);
        }
        left += width;
      }
    };
    place(top, path.length, 0);
    if (boxes.length <= MAX_BOXES) return boxes;
  }
}

/** Where an arrow key leads. @param {Box[]} boxes @param {Box} from @param {string} key */
function stepFrom(boxes, from, key) {
  const row = boxes.filter(({ depth }) => depth === from.depth);
  if (key === "ArrowLeft") return row[row.indexOf(from) - 1];
  if (key === "ArrowRight") return row[row.indexOf(from) + 1];
  if (key === "ArrowUp") return boxes.find(({ call }) => call === from.call.parent);
  return boxes.filter(({ call }) => call.parent === from.call).sort((a, b) => b.width - a.width)[0];
}

/** @param {(top: Call) => void} onShown is told the call that fills the width */
export function createFlameGraph(onShown) {
  const sheet = h("div", { class: "flame-sheet" });
  const label = "Flame graph. Arrows move, Enter zooms in, and Escape zooms out.";
  const graph = h("div", { class: "flame", tabindex: 0, role: "tree", "aria-label": label }, sheet);
  const caption = h("p", { class: "flame-caption clipped", "data-testid": "frame" });
  /** @type {Map<number, Call>} */
  let calls = new Map();
  /** @type {Box[]} */
  let boxes = [];
  /** @type {(frame: StackFrame) => boolean} */
  let isFound = () => false;
  /** Calls' ids, which outlast a tree. */
  let [zoomed, current] = [0, 0];

  const partsFor = keyedParts(
    (/** @type {Box} */ { call }) => call.id,
    ({ call: { id } }) => {
      const onclick = () => zoom((current = id));
      const onpointerenter = () => describe(id);
      return { element: h("div", { id: `call-${id}`, role: "treeitem", onclick, onpointerenter }) };
    },
  );

  /** @param {Call} call */
  function figuresOf({ ms, selfMs, samples }) {
    const share = formatPercent((100 * ms) / (calls.get(0)?.ms ?? NaN));
    return `${share} · ${formatMs(ms)} · ${formatCounted(samples, "sample")} · self ${formatMs(selfMs)}`;
  }

  /** @param {number} id */
  function describe(id) {
    const call = calls.get(id);
    const parts = call ? [figuresOf(call), call.frame.name, placeOf(call.frame)] : [];
    setText(caption, (caption.title = parts.filter(Boolean).join(" · ")));
  }

  /** @param {HTMLElement} element @param {Box} box @param {number} topDepth */
  function paintBox(element, { call, depth, left, width }, topDepth) {
    const { frame } = call;
    setText(element, shortNameOf(frame));
    element.title = frame.name;
    element.ariaLabel = `${frame.name}, ${figuresOf(call)}`;
    element.ariaLevel = `${depth + 1}`;
    element.ariaSelected = String(call.id === current);
    element.className = isFound(frame) ? "found" : depth < topDepth || !depth ? "" : "tinted";
    element.style.setProperty("--hue", `${hueOf(placeOf(frame))}`);
    element.style.top = `${depth * ROW_HEIGHT}px`;
    element.style.left = `${100 * left}%`;
    element.style.width = `${100 * width}%`;
  }

  function draw() {
    const top = calls.get(zoomed) ?? calls.get(0);
    boxes = top ? layOut(top) : [];
    if (!boxes.some(({ call }) => call.id === current)) current = top?.id ?? 0;
    const topDepth = boxes.findIndex(({ call }) => call === top);
    const elements = partsFor(boxes).map(({ element }) => element);
    elements.forEach((element, i) => paintBox(element, boxes[i], topDepth));
    arrange(sheet, elements);
    sheet.style.height = `${(Math.max(0, ...boxes.map(({ depth }) => depth)) + 1) * ROW_HEIGHT}px`;
    graph.setAttribute("aria-activedescendant", `call-${current}`);
    if (!sheet.matches(":hover")) describe(current);
    if (top) onShown(top);
  }

  /** @param {number} id */
  function zoom(id) {
    zoomed = id;
    draw();
    describe(current);
  }

  graph.addEventListener("pointerleave", () => describe(current));
  graph.addEventListener("keydown", (event) => {
    const { key } = event;
    const from = boxes.find(({ call }) => call.id === current);
    if (!from || event.ctrlKey || event.altKey || event.metaKey) return;
    if (key.startsWith("Arrow")) current = (stepFrom(boxes, from, key) ?? from).call.id;
    else if (key === "Enter" || key === " ") zoomed = current;
    else if (key === "Home") zoomed = current = 0;
    else if (key === "Escape" && zoomed) zoomed = 0;
    else return;
    event.preventDefault();
    zoom(zoomed);
    sheet.querySelector(`#call-${current}`)?.scrollIntoView({ block: "nearest" });
  });

  return {
    element: h("div", { class: "stack tight" }, graph, caption),
    /** For when the calls get new ids. */
    reset: () => void (zoomed = current = 0),
    /** @param {Map<number, Call>} tree @param {(frame: StackFrame) => boolean} matches */
    paint(tree, matches) {
      [calls, isFound] = [tree, matches];
      draw();
    },
  };
}
