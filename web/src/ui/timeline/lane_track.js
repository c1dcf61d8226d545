// A track of spans: one session's, or the chat responses.

import { h, setText } from "../dom.js";
import { formatCounted, formatDuration } from "../format.js";
import { spanColor } from "../spans.js";
import { themed } from "../theme.js";
import { blankContext } from "./canvas.js";

/** @import { Block, Mark, Span } from "../../data/index.js" */
/** @import { Frame } from "./canvas.js" */
/** @import { Track } from "./tracks.js" */

/** @typedef {Omit<Block, "longestMs">} LaneBlock */

/**
 * @typedef {object} LaneSpec
 * @property {string} title
 * @property {string} note
 * @property {string} noun what it counts
 * @property {number} rows
 * @property {{start: number, end: number} | null} life
 * @property {(frame: Frame) => LaneBlock[]} blocks
 * @property {(time: number, slack: number, row: number) => Span | Mark | null} spanAt
 * @property {Span | Mark | null} picked if it lies in this lane
 */

const PADDING = 8;

/** @param {number} rows */
const rowHeight = (rows) => (rows === 1 ? 30 : Math.max(5, Math.min(18, Math.floor(160 / rows))));

/** @param {{kind: string, outcome: string, start: number, end: number}} block */
function labelsOf({ kind, outcome, start, end }) {
  const length = formatDuration(end - start);
  const word =
    outcome !== "ok" ? outcome : { session_creation: "Creation", session_release: "Release" }[kind];
  return word ? [`${word} · ${length}`, word] : [length];
}

/** @implements {Track} */
export class LaneTrack {
  #title = h("h2", { class: "track-title clipped" });
  #note = h("small", { class: "clipped" });
  #canvas = h("canvas", { role: "img" });
  body = h("div", { class: "track-body" }, this.#canvas);
  element = h(
    "section",
    { class: "track lane" },
    h("div", { class: "track-head" }, this.#title, this.#note),
    this.body,
  );

  /** @param {LaneSpec} spec */
  constructor(spec) {
    this.spec = spec;
  }

  /** @param {Frame} frame */
  draw(frame) {
    const { title, note, noun, rows, life, picked } = this.spec;
    const height = Math.max(46, 2 * PADDING + rows * rowHeight(rows));
    setText(this.#title, title);
    setText(this.#note, note);
    this.element.ariaLabel = this.#title.title = title;
    this.#note.title = note;
    this.body.style.height = `${height}px`;

    const context = blankContext(this.#canvas, frame.width, height);
    frame.drawGrid(context, height);
    if (life) {
      const { x, width } = this.#box(frame, { ...life, row: 0 });
      context.fillStyle = themed("hover");
      context.fillRect(x, PADDING, width, rows * rowHeight(rows) - 1);
    }
    const blocks = this.spec.blocks(frame);
    const isCrowd = (/** @type {LaneBlock} */ block) =>
      block.count > 1 || spanColor(block) === "inference";
    for (const block of blocks) {
      if (isCrowd(block))
        this.#drawBlock(
          context,
          frame,
          { ...block, outcome: block.count > 1 ? "ok" : block.outcome },
          1,
        );
    }
    // The rest goes on top, so that one failure shows among thousands.
    for (const block of blocks) {
      if (!isCrowd(block)) this.#drawBlock(context, frame, block, 2);
      else if (block.count > 1 && block.outcome !== "ok") this.#drawFlag(context, frame, block);
    }
    if (picked) {
      const { x, y, width, height } = this.#box(frame, { row: 0, ...picked });
      context.globalAlpha = 1;
      context.strokeStyle = themed("text");
      context.lineWidth = 2;
      context.strokeRect(x - 1, y - 1, Math.max(width, 1) + 2, height + 2);
    }
    const count = blocks.reduce(
      (sum, { kind, count }) => sum + (kind.startsWith("session") ? 0 : count),
      0,
    );
    this.#canvas.ariaLabel = `${formatCounted(count, noun)} in view`;
  }

  /**
   * @param {Frame} frame
   * @param {{clientX: number, clientY: number}} pointer
   */
  spanUnder(frame, { clientX, clientY }) {
    const { left, top } = this.body.getBoundingClientRect();
    const { rows } = this.spec;
    const row = Math.max(
      0,
      Math.min(rows - 1, Math.floor((clientY - top - PADDING) / rowHeight(rows))),
    );
    return this.spec.spanAt(frame.time(clientX - left), frame.slack, row);
  }

  /**
   * Cut to a little more than the canvas, whose coordinates lose precision far outside it.
   * @param {Frame} frame
   * @param {{start: number, end: number, row: number}} span
   */
  #box(frame, { start, end, row }) {
    const [x, right] = [start, end].map((time) =>
      Math.max(-8, Math.min(frame.width + 8, frame.x(time))),
    );
    const height = rowHeight(this.spec.rows);
    return { x, y: PADDING + row * height, width: right - x, height: height - 1 };
  }

  /**
   * Marks runs that share a pixel, of which some went wrong.
   * @param {CanvasRenderingContext2D} context
   * @param {Frame} frame
   * @param {LaneBlock} block
   */
  #drawFlag(context, frame, block) {
    const { x, y, height } = this.#box(frame, block);
    context.globalAlpha = 1;
    context.fillStyle = themed("danger");
    context.fillRect(Math.floor(x), y, 2, Math.ceil(height / 4));
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Frame} frame
   * @param {LaneBlock} block
   * @param {number} narrowest
   */
  #drawBlock(context, frame, block, narrowest) {
    const { x, y, width, height } = this.#box(frame, block);
    context.fillStyle = themed(spanColor(block));
    context.globalAlpha = block.outcome === "running" ? 0.7 : 1;
    if (width < 4) {
      if (narrowest === 1) context.globalAlpha = 0.55 + 0.45 * block.busy * Math.min(width, 1);
      context.fillRect(Math.floor(x), y, Math.max(narrowest, Math.round(width)), height);
      return;
    }
    // A pixel is left free, so that runs which follow at once can be told apart.
    context.beginPath();
    context.roundRect(x, y, width - 1, height, Math.min(3, width / 4));
    context.fill();
    if (width < 40 || height < 13 || block.count > 1) return;
    const left = Math.max(x, 0) + 6;
    const label = labelsOf(block).find(
      (text) => left + context.measureText(text).width + 4 <= x + width,
    );
    context.globalAlpha = 1;
    context.fillStyle = themed("on-accent");
    if (label) context.fillText(label, left, y + height / 2 + 0.5);
  }
}
