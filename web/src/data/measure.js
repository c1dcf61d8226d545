// A track's statistics over a range, as src/analysis/measure.c takes them for the report.

import { firstAtLeast } from "./table.js";
import { NS_PER_MS } from "./time.js";

/** @import { Track } from "./track.js" */

/** Shorter windows would show the jitter between reading a value and reading the clock. */
export const SHORTEST_WINDOW_NS = 9 * NS_PER_MS;
const FEWEST_STEPS_FOR_A_RATE = 4;

/** In the track's own unit; for a counter, in that unit each nanosecond. */
export class Measure {
  /** A counter's growth, or the area under a gauge. */
  total = 0;
  /** The time that `total` stands for. */
  covered = 0;
  min = Infinity;
  max = -Infinity;
  #last = NaN;
  #windowGrowth = 0;
  #windowLength = 0;
  #window;
  #step;
  #from;
  #to;

  /** @param {Track} track @param {number} from ns @param {number} to ns */
  constructor(track, from, to) {
    const { time, value, gap } = track.samples.columns;
    const { length } = track.samples;
    const { isCounter } = track;
    this.#from = from;
    this.#to = to;
    this.#window = track.window(SHORTEST_WINDOW_NS);
    this.#step = isCounter ? track.step : 0;
    for (let i = firstAtLeast(time, from, 0, length); i < length; i++) {
      if (i && isCounter) this.#grow(time[i - 1], time[i], value[i] - value[i - 1], gap[i]);
      else if (i && !gap[i]) this.#slide(time[i - 1], time[i], value[i - 1], value[i]);
      if (time[i] >= to) break;
      if (!isCounter) this.#observe(value[i]);
    }
    if (!length) return;
    const [lastTime, lastValue] = [time[length - 1], value[length - 1]];
    if (track.standsStill) {
      if (isCounter) this.#grow(lastTime, track.end, 0, 0);
      else this.#slide(lastTime, track.end, lastValue, lastValue);
    } else if (!isCounter && lastTime < from && from < track.end) {
      this.#observe(lastValue);
    }
  }

  /** NaN if nothing is known, or the range is too short for a counter that moves in steps. */
  get mean() {
    if (this.covered < FEWEST_STEPS_FOR_A_RATE * this.#step) return NaN;
    return this.covered > 0 ? this.total / this.covered : this.#last;
  }

  /** @param {number} value */
  #observe(value) {
    if (value < this.min) this.min = value;
    if (value > this.max) this.max = value;
    this.#last = value;
  }

  /** @param {number} start @param {number} end @param {number} growth @param {number} gap */
  #grow(start, end, growth, gap) {
    const inside = Math.min(end, this.#to) - Math.max(start, this.#from);
    const whole = inside === end - start;
    if (!whole && inside <= 0) return;
    if (growth < 0 || gap) {
      this.#windowGrowth = this.#windowLength = 0;
      // Across a gap the growth is known, but not when it came.
      if (growth < 0 || !whole) return;
    } else {
      if (!whole) growth *= inside / (end - start);
      this.#windowGrowth += growth;
      this.#windowLength += inside;
      if (this.#windowLength >= this.#window && this.#windowLength > 0) {
        this.#observe(this.#windowGrowth / this.#windowLength);
        this.#windowGrowth = this.#windowLength = 0;
      }
    }
    this.total += growth;
    this.covered += inside;
  }

  /** @param {number} start @param {number} end @param {number} before @param {number} after */
  #slide(start, end, before, after) {
    const from = Math.max(start, this.#from);
    const to = Math.min(end, this.#to);
    if (to <= from) return;
    const slope = (after - before) / (end - start);
    const first = before + slope * (from - start);
    const last = after - slope * (end - to);
    this.#observe(first);
    this.#observe(last);
    this.total += ((first + last) / 2) * (to - from);
    this.covered += to - from;
  }
}
