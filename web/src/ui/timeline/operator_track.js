// A session's operators, under its inferences.

import { h } from "../dom.js";
import { formatCounted, formatDuration, providerNames } from "../format.js";
import { themed } from "../theme.js";
import { hueOf } from "../tints.js";
import { blankContext } from "./canvas.js";

/** @import { OperatorBox, Operators, Session } from "../../data/index.js" */
/** @import { Frame } from "./canvas.js" */
/** @import { Track } from "./tracks.js" */

const PADDING = 5;
const ROW_HEIGHT = 20;

/** @implements {Track} */
export class OperatorTrack {
  #canvas = h("canvas", { role: "img" });
  #body = h("div", { class: "track-body" }, this.#canvas);
  element = h(
    "section",
    { class: "track lane operators" },
    h("div", { class: "track-head" }, h("small", {}, "Operators")),
    this.#body,
  );
  /** @type {OperatorBox[]} */
  #boxes = [];

  /** @param {{session: Session, operators: Operators}} spec */
  constructor(spec) {
    this.spec = spec;
  }

  /** @param {Frame} frame */
  draw(frame) {
    const { session, operators } = this.spec;
    const height = 2 * PADDING + operators.rowCount * ROW_HEIGHT;
    this.element.ariaLabel = `Operators of ${session.definition.model}`;
    this.#body.style.height = `${height}px`;
    const context = blankContext(this.#canvas, frame.width, height);
    frame.drawGrid(context, height);
    this.#boxes = operators.boxes(frame.from, frame.to, frame.width);
    for (const box of this.#boxes) this.#drawBox(context, frame, box);
    const count = this.#boxes.reduce((sum, box) => sum + box.count, 0);
    this.#canvas.ariaLabel = `${formatCounted(count, "operator")} in view`;
  }

  /** Its inference is what gets picked. @param {Frame} frame @param {MouseEvent} pointer */
  spanUnder(frame, pointer) {
    const box = this.#boxUnder(frame, pointer);
    if (!box) return null;
    const { session } = this.spec;
    const time = (box.start + box.end) / 2;
    const spans = session.rows.flatMap((_, row) => session.spanAt(time, 0, row) ?? []);
    return (
      spans.find(({ tid }) => tid === box.tid) ?? spans[0] ?? session.spanAt(time, frame.slack)
    );
  }

  /** @param {Frame} frame @param {MouseEvent} pointer */
  tipUnder(frame, pointer) {
    const box = this.#boxUnder(frame, pointer);
    if (!box) return null;
    if (box.count > 1)
      return { title: formatCounted(box.count, "operator"), detail: "Zoom in to tell them apart" };
    const { name, type, provider } = box.node;
    return {
      title: `${type || "Operator"} · ${formatDuration(box.end - box.start)}`,
      detail: [...providerNames(provider), name].filter(Boolean).join(" · "),
    };
  }

  /** @param {Frame} frame @param {MouseEvent} pointer */
  #boxUnder(frame, { clientX, clientY }) {
    const { left, top } = this.#body.getBoundingClientRect();
    const row = Math.floor((clientY - top - PADDING) / ROW_HEIGHT);
    const time = frame.time(clientX - left);
    const distance = (/** @type {OperatorBox} */ { start, end }) =>
      Math.max(start - time, time - end, 0);
    return this.#boxes
      .filter((box) => box.row === row && distance(box) <= frame.slack)
      .sort((a, b) => distance(a) - distance(b))[0];
  }

  /** @param {CanvasRenderingContext2D} context @param {Frame} frame @param {OperatorBox} box */
  #drawBox(context, frame, { node, row, start, end }) {
    const [left, right] = [Math.max(frame.x(start), 0), Math.min(frame.x(end), frame.width)];
    const [width, top] = [right - left, PADDING + row * ROW_HEIGHT];
    context.fillStyle = `hsl(${hueOf(node.type)} ${themed("tint")})`;
    context.fillRect(left, top, Math.max(width > 3 ? width - 1 : width, 1), ROW_HEIGHT - 1);
    if (width < 24) return;
    const label = [`${node.type} · ${node.name}`, node.type].find(
      (text) => context.measureText(text).width + 7 <= width,
    );
    context.fillStyle = themed("text");
    if (label) context.fillText(label, left + 3, top + ROW_HEIGHT / 2);
  }
}
