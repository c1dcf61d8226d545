// One row of a session's lane: inferences in order of their start, which as a rule do not overlap.

import { ASYNC, NO_ATTRIBUTION, readDetails } from "./format/spans.js";
import { firstAtLeast, Table } from "./table.js";

/** @import { SpanBlock } from "./format/spans.js" */

/** Latencies are counted in bins that are each 0.8% wider than the last. */
export const BINS_PER_E = 128;
export const BIN_COUNT = 44 * BINS_PER_E;

export class Runs {
  table = new Table((n) => ({
    start: new Float64Array(n),
    duration: new Float64Array(n),
    /** Of its thread and its pool; negative if it is not known. */
    cpu: new Float64Array(n),
    /** The thread that it blocked; -1 if the call was asynchronous. */
    caller: new Int32Array(n),
    bin: new Uint16Array(n),
    outcome: new Uint8Array(n),
    /** Where its details are: an index into `#records`, and its place in that record. */
    record: new Int32Array(n),
    place: new Uint16Array(n),
  }));
  /** The latest end, in ns. */
  end = -Infinity;
  /** @type {Uint8Array[]} */
  #records = [];
  #longest = 0;
  #overlaps = false;
  #isSorted = true;

  /** @param {SpanBlock} block @param {number} i */
  add(block, i) {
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
    const hasCpu =
      block.attribution[i] < NO_ATTRIBUTION && block.threadCpu[i] >= 0 && block.poolCpu[i] >= 0;
    to.cpu[at] = hasCpu ? block.threadCpu[i] + block.poolCpu[i] : -1;
    to.caller[at] = block.call[i] === ASYNC ? -1 : block.tid[i];
    to.bin[at] = Math.log(Math.max(duration, 1)) * BINS_PER_E;
    to.outcome[at] = block.outcome[i];
    if (!at || this.#records[this.#records.length - 1] !== block.bytes)
      this.#records.push(block.bytes);
    to.record[at] = this.#records.length - 1;
    to.place[at] = i;
  }

  /** @param {number} index */
  details(index) {
    const { record, place } = this.table.columns;
    return readDetails(this.#records[record[index]], place[index]);
  }

  /** @param {number} time ns */
  dropBefore(time) {
    this.table.dropFirst(this.firstReaching(time));
    const record = this.table.columns.record.subarray(0, this.table.length);
    const unused = record.reduce((least, one) => Math.min(least, one), this.#records.length);
    this.#records.splice(0, unused);
    for (let i = 0; i < record.length; i++) record[i] -= unused;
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
