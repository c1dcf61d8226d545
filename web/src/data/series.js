// One line of a plot: a track in the unit that people read.

import { Curve } from "./curve.js";
import { Measure } from "./measure.js";
import { NS_PER_S, toNs } from "./time.js";

/** @import { Track } from "./track.js" */

/** @typedef {"%" | "bytes" | "bytes/s" | "W" | "°C"} Unit */

/**
 * A range cut into equal buckets. `time` is each one's middle, and is the same for every series. A
 * spike of one sample shows in `max` at any zoom. A bucket of which nothing is known is NaN.
 * @typedef {{time: Float64Array, min: Float64Array, mean: Float64Array, max: Float64Array}} Plot
 */

/**
 * As the report has them. `total` is a counter's growth, in seconds, bytes or joules.
 * @typedef {{min: number, mean: number, max: number, total: number | null}} Figures
 */

/** For each stored unit: what gives seconds, bytes, joules, watts, percent or kelvin. */
const SCALES = new Map([
  ["ns", 1e-9],
  ["uJ", 1e-6],
  ["uW", 1e-6],
  ["0.01%", 0.01],
  ["mK", 1e-3],
]);
const ZERO_CELSIUS_K = 273.15;

/** @param {number} from @param {number} to @param {number} buckets @returns {Plot} all unknown */
export function emptyPlot(from, to, buckets) {
  const count = Math.max(Math.ceil(buckets), 1);
  const unknown = () => new Float64Array(count).fill(NaN);
  const time = new Float64Array(count).map((_, i) => from + ((i + 0.5) * (to - from)) / count);
  return { time, min: unknown(), mean: unknown(), max: unknown() };
}

export class Series {
  label = "";
  /** The most that it can be. Jitter between two readings could show more. */
  limit = Infinity;
  #curve;
  #totalScale;
  #scale;
  #offset;

  /** @param {Track} track @param {Unit} unit */
  constructor(track, unit) {
    this.track = track;
    this.unit = unit;
    /** Unique in its recording. */
    this.id = track.definition.id;
    this.#curve = new Curve(track);
    this.#totalScale = SCALES.get(track.definition.unit) ?? 1;
    const rateScale = NS_PER_S * (unit === "%" ? 100 : 1);
    this.#scale = this.#totalScale * (track.isCounter ? rateScale : 1);
    this.#offset = unit === "°C" ? -ZERO_CELSIUS_K : 0;
  }

  /** True if it is the watched program's, and not the whole machine's or device's. */
  get isOwn() {
    return !["system", "cgroup", "device"].includes(this.track.definition.scope);
  }

  /** Seconds between readings. Figures of a shorter range are those of the time around it. */
  get resolution() {
    const { resolution_ns, step_ns } = this.track.definition;
    return Math.max(resolution_ns, step_ns, 0) / NS_PER_S;
  }

  /** @param {number} from @param {number} to @param {number} buckets @returns {Plot} */
  plot(from, to, buckets) {
    const plot = emptyPlot(from, to, buckets);
    const curve = this.#curve;
    const start = toNs(from);
    const width = (toNs(to) - start) / plot.time.length;
    curve.update();
    for (let i = 0; i < plot.time.length; i++) {
      curve.measure(start + i * width, start + (i + 1) * width);
      plot.min[i] = this.#convert(curve.min);
      plot.mean[i] = this.#convert(curve.mean);
      plot.max[i] = this.#convert(curve.max);
    }
    return plot;
  }

  /** What the plot shows at one moment. @param {number} time @returns {number | null} */
  valueAt(time) {
    this.#curve.update();
    this.#curve.measure(toNs(time) - 1, toNs(time) + 1);
    return Number.isNaN(this.#curve.mean) ? null : this.#convert(this.#curve.mean);
  }

  /** @param {number} from @param {number} to @returns {Figures | null} */
  figures(from, to) {
    const { min, mean, max, total } = new Measure(this.track, toNs(from), toNs(to));
    if (Number.isNaN(mean)) return null;
    return {
      min: this.#convert(Math.min(min, mean)),
      mean: this.#convert(mean),
      max: this.#convert(Math.max(max, mean)),
      total: this.track.isCounter ? total * this.#totalScale : null,
    };
  }

  /** @param {number} value */
  #convert(value) {
    return Math.min(value * this.#scale + this.#offset, this.limit);
  }
}
