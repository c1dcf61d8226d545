// A track that plots values: a line through each bucket's mean, in a band from its least to its most.

import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";

import { fill, h, setText } from "../dom.js";
import { FORMATS } from "../format.js";
import { isDark, themed } from "../theme.js";
import { swatch } from "../widgets.js";

/** @import { Plot, Span } from "../../data/index.js" */
/** @import { Frame } from "./canvas.js" */
/** @import { Reading, Track } from "./tracks.js" */

/**
 * @typedef {object} Line
 * @property {string} label
 * @property {string} color
 * @property {(from: number, to: number, buckets: number) => Plot} plot
 * @property {(time: number, slack: number) => number | null} valueAt
 */

/**
 * @typedef {object} PlotSpec
 * @property {string} title
 * @property {string} [note]
 * @property {keyof typeof FORMATS} unit
 * @property {Line[]} lines the first is in front
 * @property {(time: number, slack: number) => Span | null} [spanAt] for a plot of spans
 * @property {"bars" | "compact"} [style] bars suit events; a compact track has one line, in percent
 */

const BUCKET_PIXELS = 2;

/**
 * A round number for the top of the scale.
 * @param {number} highest
 * @param {PlotSpec["unit"]} unit
 */
function scaleTop(highest, unit) {
  // Jitter puts a busy thread a little over 100%, which should not double the scale.
  if (unit === "%") return 100 * Math.max(1, Math.ceil(highest / 100 - 0.08));
  if (!(highest > 0)) return unit.startsWith("bytes") ? 1024 : 1;
  if (unit.startsWith("bytes")) {
    const power = 2 ** Math.floor(Math.log2(highest));
    return highest <= 1.5 * power ? 1.5 * power : 2 * power;
  }
  const power = 10 ** Math.floor(Math.log10(highest));
  return power * ([1, 1.5, 2, 3, 4, 6, 8].find((step) => step * power >= highest) ?? 10);
}

/**
 * uPlot takes null for a gap.
 * @param {Float64Array} values
 * @param {boolean} isLine a lone value is then repeated, since a line of one point would not show
 */
function withGaps(values, isLine) {
  return Array.from(values, (value, i) => {
    if (!Number.isNaN(value)) return value;
    return isLine && Number.isFinite(values[i - 1]) && !Number.isFinite(values[i - 2])
      ? values[i - 1]
      : null;
  });
}

/**
 * A line's three series: its most, its least and its mean.
 * @param {Line} line
 * @param {boolean} isBars
 * @param {boolean} isFilled
 * @returns {uPlot.Series[]}
 */
function seriesOf({ color }, isBars, isFilled) {
  const solid = themed(color);
  const points = { show: false };
  if (isBars) {
    const paths = uPlot.paths.bars?.({ size: [1, Infinity, 1] });
    const bars = { paths, points, width: 0 };
    return [{ ...bars, fill: `${solid}70` }, { show: false }, { ...bars, fill: solid }];
  }
  return [
    { points, stroke: `${solid}${color === "context" ? "40" : "70"}`, width: 1 },
    { points, stroke: `${solid}00`, width: 1 },
    {
      points,
      stroke: solid,
      width: color === "context" ? 1 : 1.25,
      fill: isFilled ? `${solid}1a` : undefined,
    },
  ];
}

/** @implements {Track} */
export class PlotTrack {
  #title = h("h2", { class: "track-title clipped" });
  #note = h("small", { class: "clipped" });
  #legend = h("ul", { class: "legend" });
  #scale = h("span", { class: "scale number" });
  #body = h("div", { class: "track-body" }, this.#scale);
  /** @type {HTMLElement[]} */
  #values = [];
  /** @type {uPlot | null} */
  #plot = null;
  /** What `#plot` was made for. */
  #look = "";
  /** @type {Frame | null} */
  #frame = null;
  #top = 1;

  /** @param {PlotSpec} spec */
  constructor(spec) {
    this.spec = spec;
    const head = h("div", { class: "track-head" }, this.#title, this.#note, this.#legend);
    const style = spec.style === "compact" ? "compact" : "plot";
    this.element = h("section", { class: `track ${style}` }, head, this.#body);
  }

  /** @param {Frame} frame */
  draw(frame) {
    const { lines, unit, style } = this.spec;
    // Edges that are fixed in time keep the line from shimmering as the view moves.
    const bucket = frame.secondsPerPixel * BUCKET_PIXELS;
    const from = (Math.floor(frame.from / bucket) - 1) * bucket;
    const count = Math.ceil(frame.width / BUCKET_PIXELS) + 3;
    const plots = lines.map((line) => line.plot(from, from + count * bucket, count));
    const highest = plots.reduce(
      (all, { max }) => max.reduce((most, value) => (value > most ? value : most), all),
      0,
    );
    this.#frame = frame;
    this.#top = scaleTop(highest, unit);
    setText(this.#scale, style === "compact" ? "" : FORMATS[unit](this.#top));

    const columns = plots.toReversed().flatMap(({ max, min, mean }) => [max, min, mean]);
    // In pixels, since uPlot rounds a scale that is very narrow.
    const x = plots[0].time.map((time) => frame.x(time));
    const plot = this.#plotFor(frame.width);
    plot.setData([x, ...columns.map((values) => withGaps(values, style !== "bars"))]);
  }

  /** @param {Reading} reading */
  read(reading) {
    const slack = this.#frame?.slack ?? 0;
    this.spec.lines.forEach((line, i) => {
      const value =
        typeof reading === "number"
          ? line.valueAt(reading, slack)
          : line.plot(reading.from, reading.to, 1).mean[0];
      setText(this.#values[i], FORMATS[this.spec.unit](value));
    });
  }

  /**
   * @param {Frame} frame
   * @param {MouseEvent} pointer
   */
  spanUnder(frame, { clientX }) {
    const time = frame.time(clientX - this.#body.getBoundingClientRect().left);
    return this.spec.spanAt?.(time, frame.slack) ?? null;
  }

  destroy() {
    this.#plot?.destroy();
  }

  /** @param {number} width */
  #plotFor(width) {
    const { title, note, lines } = this.spec;
    const look = JSON.stringify([
      isDark(),
      title,
      note,
      lines.map(({ label, color }) => [label, color]),
    ]);
    if (!this.#plot || look !== this.#look) {
      this.#look = look;
      this.#writeHead();
      this.destroy();
      this.#plot = new uPlot(this.#options(width), undefined, this.#body);
    }
    if (this.#plot.width !== width) this.#plot.setSize({ width, height: this.#plot.height });
    return this.#plot;
  }

  #writeHead() {
    const { title, note = "", lines, style } = this.spec;
    this.element.ariaLabel = title;
    this.#title.hidden = style === "compact";
    setText(this.#title, title);
    setText(this.#note, note);
    this.#values = lines.map(() => h("span", { class: "number" }));
    const entries = lines.map(({ label, color }, i) =>
      h(
        "li",
        { title: label },
        swatch(color),
        h("span", { class: "clipped" }, label),
        this.#values[i],
      ),
    );
    fill(this.#legend, ...entries);
  }

  /** @param {number} width @returns {uPlot.Options} */
  #options(width) {
    const { lines, style } = this.spec;
    const backFirst = lines.toReversed();
    const isBars = style === "bars";
    const bands = backFirst.map(({ color }, i) => ({
      series: /** @type {[number, number]} */ ([3 * i + 1, 3 * i + 2]),
      fill: `${themed(color)}${color === "context" ? "1c" : "30"}`,
    }));
    return {
      width,
      height: this.#body.clientHeight,
      padding: [style === "compact" ? 5 : 20, 0, style === "compact" ? 3 : 6, 0],
      pxAlign: 0,
      legend: { show: false },
      cursor: { show: false },
      axes: [{ show: false }, { show: false }],
      scales: {
        x: { time: false, range: () => [0, this.#frame?.width ?? width] },
        y: { range: () => [0, this.#top] },
      },
      series: [{}, ...backFirst.flatMap((line) => seriesOf(line, isBars, line === lines[0]))],
      bands: isBars ? [] : bands,
      hooks: { drawClear: [(plot) => this.#drawGrid(plot)] },
    };
  }

  /** @param {uPlot} plot */
  #drawGrid({ ctx, bbox, height }) {
    ctx.save();
    ctx.scale(uPlot.pxRatio, uPlot.pxRatio);
    this.#frame?.drawGrid(ctx, height);
    for (const part of this.spec.style === "compact" ? [] : [0, 0.5, 1]) {
      ctx.fillRect(0, Math.round((bbox.top + part * bbox.height) / uPlot.pxRatio), bbox.width, 1);
    }
    ctx.restore();
  }
}
