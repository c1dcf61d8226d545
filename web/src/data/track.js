// A track's samples as recorded. What counts as a gap follows src/analysis/measure.c.

import { firstAtLeast, Table } from "./table.js";
import { NS_PER_MS } from "./time.js";

/** @import { TrackDefinition } from "./format/definitions.js" */

/**
 * How far the recording has got. `gapAt` is a time within the latest stretch that was lost.
 * @typedef {{end: number, gapAt: number}} Progress
 */

const LATENESS_NS = 400 * NS_PER_MS;
const STEPS_IN_WINDOW = 20;

export class Track {
  /** `gap` is 1 where a straight line from the sample before would be made up. */
  samples = new Table((n) => ({
    time: new Float64Array(n),
    value: new Float64Array(n),
    gap: new Uint8Array(n),
  }));
  /** How many samples have been dropped from the front. */
  dropped = 0;
  /** @type {number | null} */
  retiredAt = null;
  #gapAtRetirement = -Infinity;
  #progress;

  /** @param {TrackDefinition} definition @param {Progress} progress */
  constructor(definition, progress) {
    this.definition = definition;
    this.#progress = progress;
  }

  get isCounter() {
    return this.definition.kind === "counter";
  }

  get isOfDevice() {
    return this.definition.scope === "device" || this.definition.scope === "device_share";
  }

  /** A busy time with a step is a sum of the driver's averages, which does not move in steps. */
  get isSmooth() {
    return this.isOfDevice && this.definition.name === "busy_time" && !this.definition.instance;
  }

  get step() {
    return this.isSmooth ? 0 : Math.max(this.definition.step_ns, 0);
  }

  /** The shortest time that a rate is taken over. @param {number} floor for an exact counter */
  window(floor) {
    return this.isSmooth ? 0 : Math.max(STEPS_IN_WINDOW * this.step, floor);
  }

  /** @param {Float64Array} times @param {Float64Array} values @param {number} count */
  append(times, values, count) {
    const { samples } = this;
    let lastTime = samples.length ? samples.columns.time[samples.length - 1] : NaN;
    let lastValue = samples.length ? samples.columns.value[samples.length - 1] : NaN;
    const patience = this.#patience;
    for (let i = 0; i < count; i++) {
      const time = times[i];
      const value = values[i];
      if (value < 0 || time < lastTime) continue;
      const at = samples.add();
      samples.columns.time[at] = time;
      samples.columns.value[at] = value;
      if (time - lastTime > patience && this.#isGap(lastTime, time, value !== lastValue))
        samples.columns.gap[at] = 1;
      lastTime = time;
      lastValue = value;
    }
  }

  /** @param {number | null} time null if it is not known */
  retire(time) {
    this.retiredAt = time ?? this.#knownUntil;
    this.#gapAtRetirement = this.#progress.gapAt;
  }

  /** The time up to which its last value holds, since no other was stored. */
  get end() {
    const last = this.#lastTime;
    // A device's readings are all stored, so silence means that its driver did not answer.
    return this.isOfDevice ? last : Math.max(this.retiredAt ?? this.#knownUntil, last);
  }

  /** True if readings were due after the last sample, so that it must have stood still. */
  get standsStill() {
    const [last, end] = [this.#lastTime, this.end];
    return end - last > this.#patience && !this.#isGap(last, end, false);
  }

  /** Keeps one sample before `time`, for the line that leads from it. @param {number} time */
  dropBefore(time) {
    const { samples } = this;
    const count = Math.max(firstAtLeast(samples.columns.time, time, 0, samples.length) - 1, 0);
    samples.dropFirst(count);
    this.dropped += count;
  }

  get #lastTime() {
    return this.samples.length ? this.samples.columns.time[this.samples.length - 1] : -Infinity;
  }

  /** It may have ended, or moved on, in a chunk that was lost. */
  get #knownUntil() {
    return this.#lastTime < this.#progress.gapAt ? this.#lastTime : this.#progress.end;
  }

  get #patience() {
    return 2 * Math.max(this.definition.resolution_ns, 0) + LATENESS_NS;
  }

  /**
   * For samples that lie too far apart.
   * @param {number} from @param {number} to @param {boolean} changed
   */
  #isGap(from, to, changed) {
    const gapAt = this.retiredAt === null ? this.#progress.gapAt : this.#gapAtRetirement;
    const chunksMissing = from < gapAt && gapAt < to;
    if (!changed) return chunksMissing && !this.isCounter;
    return chunksMissing || this.definition.resolution_ns > 0;
  }
}
