// A track as it is drawn: a gauge's readings joined by lines, or a counter's rates as steps.

import { SHORTEST_WINDOW_NS } from "./measure.js";
import { Pyramid } from "./pyramid.js";
import { firstAtLeast, Table } from "./table.js";

/** @import { Track } from "./track.js" */

/**
 * A point ends the piece that leads to it from the point before. `value` is NaN, or `joined` is 0,
 * where that piece is unknown. `area` and `covered` are running sums over the known pieces.
 */
const makePoints = () =>
  new Table((n) => ({
    time: new Float64Array(n),
    value: new Float64Array(n),
    joined: new Uint8Array(n),
    area: new Float64Array(n),
    covered: new Float64Array(n),
  }));

export class Curve {
  /** The answer of the last `measure`: all NaN if nothing is known. */
  min = NaN;
  mean = NaN;
  max = NaN;
  #area = 0;
  #covered = 0;

  #track;
  #isStepped;
  #points = makePoints();
  #pyramid = new Pyramid();
  /** Indexes of samples: the next one to take, and the one that began the window under way. */
  #next = 0;
  #windowStart = 0;
  #dropped = 0;
  /** What follows the last point: the value from there to the track's end, or NaN. */
  #tailValue = NaN;
  #tailEnd = 0;

  /** @param {Track} track */
  constructor(track) {
    this.#track = track;
    this.#isStepped = track.isCounter;
  }

  /** Catches up with the track. Goes before any `measure`. */
  update() {
    const track = this.#track;
    if (this.#dropped !== track.dropped) {
      this.#points = makePoints();
      this.#pyramid = new Pyramid();
      this.#next = this.#windowStart = 0;
      this.#dropped = track.dropped;
    }
    const { time, value, gap } = track.samples.columns;
    const { length } = track.samples;
    // Above 100 Hz, each sample still gets its own rate.
    const window = track.window(Math.min(SHORTEST_WINDOW_NS, 0.9 * track.definition.resolution_ns));
    for (let i = this.#next; i < length; i++) {
      if (this.#isStepped) this.#takeCount(i, window);
      else this.#add(time[i], value[i], i > 0 && !gap[i]);
    }
    this.#next = length;
    this.#pyramid.extend(this.#points.columns.value, this.#points.length);

    this.#tailEnd = track.end;
    if (!length) this.#tailValue = NaN;
    else if (!this.#isStepped) this.#tailValue = value[length - 1];
    else if (!track.standsStill) this.#tailValue = NaN;
    else {
      const start = this.#windowStart;
      this.#tailValue = (value[length - 1] - value[start]) / (this.#tailEnd - time[start]);
    }
  }

  /** Of the time from `from` to `to`, in ns. @param {number} from @param {number} to */
  measure(from, to) {
    const { time, value, area, covered } = this.#points.columns;
    const { length } = this.#points;
    // The points in [low, high) lie inside, and so do the pieces between them.
    const low = firstAtLeast(time, from, 0, length);
    const high = firstAtLeast(time, to, low, length);
    this.#area = this.#covered = 0;
    this.#pyramid.measure(this.#isStepped ? Math.min(low + 1, high) : low, high);
    this.min = this.#pyramid.min;
    this.max = this.#pyramid.max;
    this.#takePiece(low, from, to);
    if (high > low) {
      this.#area += area[high - 1] - area[low];
      this.#covered += covered[high - 1] - covered[low];
      this.#takePiece(high, from, to);
    }
    if (this.min > this.max) this.min = this.mean = this.max = NaN;
    else if (!this.#covered) this.mean = value[low];
    else this.mean = Math.min(Math.max(this.#area / this.#covered, this.min), this.max);
  }

  /**
   * Takes what lies inside of the piece before a point.
   * @param {number} at @param {number} from @param {number} to
   */
  #takePiece(at, from, to) {
    const { time, value, joined } = this.#points.columns;
    const isTail = at === this.#points.length;
    if (!at || (isTail ? Number.isNaN(this.#tailValue) : !joined[at])) return;
    const start = time[at - 1];
    const end = isTail ? this.#tailEnd : time[at];
    from = Math.max(from, start);
    to = Math.min(to, end);
    if (to <= from) return;
    const after = isTail ? this.#tailValue : value[at];
    const slope = this.#isStepped ? 0 : (after - value[at - 1]) / (end - start);
    const first = after - slope * (end - from);
    const last = after - slope * (end - to);
    this.min = Math.min(this.min, first, last);
    this.max = Math.max(this.max, first, last);
    this.#area += ((first + last) / 2) * (to - from);
    this.#covered += to - from;
  }

  /** @param {number} i a sample's index @param {number} window */
  #takeCount(i, window) {
    const { time, value, gap } = this.#track.samples.columns;
    if (!i || gap[i] || value[i] < value[i - 1]) {
      this.#add(time[i], NaN, false);
      this.#windowStart = i;
      return;
    }
    const length = time[i] - time[this.#windowStart];
    if (length < window || length <= 0) return;
    this.#add(time[i], (value[i] - value[this.#windowStart]) / length, true);
    this.#windowStart = i;
  }

  /** @param {number} when @param {number} level @param {boolean} isJoined */
  #add(when, level, isJoined) {
    const at = this.#points.add();
    const { time, value, joined, area, covered } = this.#points.columns;
    time[at] = when;
    value[at] = level;
    joined[at] = +isJoined;
    if (!at) return;
    const length = isJoined ? when - time[at - 1] : 0;
    const height = this.#isStepped ? level : (level + value[at - 1]) / 2;
    area[at] = area[at - 1] + (isJoined ? height * length : 0);
    covered[at] = covered[at - 1] + length;
  }
}
