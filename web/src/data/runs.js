// One row of a session's lane: inferences in order of their start, which as a rule do not overlap.

import { firstAtLeast, Table } from "./table.js";

/** @import { SpanBlock } from "./format/spans.js" */

/** Latencies are counted in bins that are each 0.8% wider than the last. */
export const BINS_PER_E = 128;
export const BIN_COUNT = 44 * BINS_PER_E;

export class Runs {
  table = new Table((n) => ({
    start: new Float64Array(n),
    duration: new Float64Array(n),
    threadCpu: new Float64Array(n),
    poolCpu: new Float64Array(n),
    threadWait: new Float64Array(n),
    poolWait: new Float64Array(n),
    tid: new Int32Array(n),
    inputs: new Int32Array(n),
    error: new Int32Array(n),
    bin: new Uint16Array(n),
    outcome: new Uint8Array(n),
    attribution: new Uint8Array(n),
    call: new Uint8Array(n),
  }));
  /** The latest end, in ns. */
  end = -Infinity;
  #longest = 0;
  #overlaps = false;
  #isSorted = true;

  /** @param {SpanBlock} block @param {number} i @param {Int32Array} texts the ids of its texts */
  add(block, i, texts) {
    const at = this.table.add();
    const to = this.table.columns;
    const start = block.start[i];
    const duration = block.duration[i];
    if (start < this.end) {
      this.#overlaps = true;
      this.#isSorted = false;
    }
    this.end = Math.max(this.end, start + duration);
    this.#longest = Math.max(this.#longest, duration);
    to.start[at] = start;
    to.duration[at] = duration;
    to.threadCpu[at] = block.threadCpu[i];
    to.poolCpu[at] = block.poolCpu[i];
    to.threadWait[at] = block.threadWait[i];
    to.poolWait[at] = block.poolWait[i];
    to.tid[at] = block.tid[i];
    to.inputs[at] = texts[block.inputs[i]];
    to.error[at] = texts[block.error[i]];
    to.bin[at] = Math.log(Math.max(duration, 1)) * BINS_PER_E;
    to.outcome[at] = block.outcome[i];
    to.attribution[at] = block.attribution[i];
    to.call[at] = block.call[i];
  }

  /** The index of the first that starts at `time` or later. @param {number} time ns */
  firstFrom(time) {
    const { table } = this;
    if (!this.#isSorted) table.sortBy(table.columns.start);
    this.#isSorted = true;
    return firstAtLeast(table.columns.start, time, 0, table.length);
  }

  /** The index of the first that ends at `time` or later. @param {number} time ns */
  firstReaching(time) {
    let at = this.#overlaps
      ? this.firstFrom(time - this.#longest)
      : Math.max(this.firstFrom(time) - 1, 0);
    const { start, duration } = this.table.columns;
    while (at < this.table.length && start[at] + duration[at] < time) at++;
    return at;
  }
}
