// What the timeline's canvases share.

import { themed } from "../theme.js";

/**
 * Clears a canvas and sizes it for the screen. The context then counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function blankContext(canvas, width, height) {
  const [wide, high] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== wide) canvas.width = wide;
  if (canvas.height !== high) canvas.height = high;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.globalAlpha = 1;
  context.font = `11px ${themed("font")}`;
  context.textBaseline = "middle";
  return context;
}

/** The least of 1, 2 and 5 times a power of ten that is not below a value. @param {number} value */
export function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((step) => power * step >= value) ?? 10);
}

const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600];

/** The part of the timeline that is being drawn, the same for every track. */
export class Frame {
  /**
   * @param {import("../view.js").Range} range
   * @param {number} width in CSS pixels
   */
  constructor({ from, to }, width) {
    this.from = from;
    this.to = to;
    this.width = Math.max(1, Math.floor(width));
    this.secondsPerPixel = (to - from) / this.width;
    /** How far from a span a pointer may be and still mean it. */
    this.slack = 4 * this.secondsPerPixel;
    const least = this.secondsPerPixel * 96;
    if (least <= 10) this.tickStep = roundStep(least);
    else
      this.tickStep =
        CLOCK_STEPS.find((step) => step >= least) ?? 3600 * Math.ceil(roundStep(least / 3600));
    const first = Math.ceil(from / this.tickStep);
    const length = Math.floor(to / this.tickStep) - first + 1;
    this.ticks = Array.from({ length }, (_, i) => (first + i) * this.tickStep);
  }

  /** @param {number} time */
  x(time) {
    return (time - this.from) / this.secondsPerPixel;
  }

  /** @param {number} x */
  time(x) {
    return this.from + x * this.secondsPerPixel;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} height
   */
  drawGrid(context, height) {
    context.fillStyle = themed("grid");
    for (const tick of this.ticks) context.fillRect(Math.round(this.x(tick)), 0, 1, height);
  }
}
