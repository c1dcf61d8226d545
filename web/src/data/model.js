// The sessions of one model and provider list, and their inferences' statistics over a range.

import { OK, UNFINISHED } from "./format/spans.js";
import { BIN_COUNT, BINS_PER_E } from "./runs.js";
import { emptyPlot } from "./series.js";
import { firstAtLeast } from "./table.js";
import { NS_PER_MS, toNs } from "./time.js";

/** @import { SessionDefinition } from "./format/definitions.js" */
/** @import { Runs } from "./runs.js" */
/** @import { Plot } from "./series.js" */
/** @import { Session, Span } from "./session.js" */

/**
 * Of the inferences that began in a range. As in the report, all but the counts cover those that
 * succeeded, and percentiles are within 1%.
 * @typedef {object} ModelFigures
 * @property {number} inferences
 * @property {number} failed
 * @property {number} unfinished
 * @property {Record<"min" | "mean" | "p50" | "p95" | "p99" | "max", number> | null} latencyMs
 * @property {number | null} cpuMsPerInference
 * @property {{fromMs: number, toMs: number, count: number}[]} histogram even on a log scale
 * @property {Span[]} slowest slowest first
 */

const BATCH = 1024;
const FIGURES_KEPT = 4;

/** @param {number} bin may have a fraction */
const binMs = (bin) => Math.exp(bin / BINS_PER_E) / NS_PER_MS;

/**
 * The path is part of it, since many different models are called model.onnx.
 * @param {SessionDefinition} definition
 */
export const modelKey = ({ model, path, providers }) => JSON.stringify([model, path, providers]);

export class Model {
  /** @type {Session[]} */
  sessions = [];
  /** @type {Map<string, ModelFigures>} */
  #recent = new Map();

  /** @param {SessionDefinition} definition of one of its sessions */
  constructor(definition) {
    this.key = modelKey(definition);
    this.name = definition.model;
    this.path = definition.path;
    this.providers = definition.providers ? definition.providers.split(",") : [];
  }

  /** @param {number} from @param {number} to @returns {ModelFigures} */
  figures(from, to, { bars = 40, slowest = 10 } = {}) {
    // The page asks for the whole recording's again and again, while only its view moves.
    const held = this.sessions.reduce((count, session) => count + session.inferenceCount, 0);
    const key = [from, to, bars, slowest, held].join();
    const figures = this.#recent.get(key) ?? this.#tally(from, to, bars, slowest);
    this.#recent.delete(key);
    this.#recent = new Map([...this.#recent].slice(1 - FIGURES_KEPT)).set(key, figures);
    return figures;
  }

  /**
   * @param {number} from @param {number} to @param {number} bars @param {number} slowest
   * @returns {ModelFigures}
   */
  #tally(from, to, bars, slowest) {
    const tally = new Tally(slowest);
    for (const session of this.sessions)
      for (let row = 0; row < session.rows.length; row++)
        tally.add(session, row, toNs(from), toNs(to));
    const succeeded = tally.inferences - tally.failed - tally.unfinished;
    return {
      inferences: tally.inferences,
      failed: tally.failed,
      unfinished: tally.unfinished,
      latencyMs: succeeded ? tally.latency(succeeded) : null,
      cpuMsPerInference: tally.cpuCount ? tally.cpuSum / tally.cpuCount / NS_PER_MS : null,
      histogram: tally.histogram(bars),
      slowest: tally.slowest.map(({ session, row, index }) => session.inference(row, index)),
    };
  }

  /**
   * The latency, in ms, of the inferences that began in each bucket and succeeded.
   * @param {number} from @param {number} to @param {number} buckets
   * @returns {Plot & {count: Float64Array}}
   */
  plot(from, to, buckets) {
    const plot = emptyPlot(from, to, buckets);
    const count = new Float64Array(plot.time.length);
    const [first, last] = [toNs(from), toNs(to)];
    const width = (last - first) / count.length;
    for (const runs of this.sessions.flatMap((session) => session.rows)) {
      const end = runs.firstFrom(last);
      const { start } = runs.table.columns;
      for (let low = runs.firstFrom(first), high; low < end; low = high) {
        const at = Math.floor((start[low] - first) / width);
        high = firstAtLeast(start, first + (at + 1) * width, low + 1, end);
        addToBucket(runs, low, high, plot, count, at);
      }
    }
    count.forEach((n, at) => (plot.mean[at] /= n));
    return { ...plot, count };
  }
}

/**
 * Leaves a sum in the bucket's mean.
 * @param {Runs} runs @param {number} low @param {number} high
 * @param {Plot} plot @param {Float64Array} counts @param {number} at
 */
function addToBucket(runs, low, high, plot, counts, at) {
  const { duration, outcome } = runs.table.columns;
  let count = 0;
  let sum = 0;
  let min = Infinity;
  let max = 0;
  for (let i = low; i < high; i++) {
    if (outcome[i] !== OK) continue;
    count++;
    sum += duration[i];
    if (duration[i] < min) min = duration[i];
    if (duration[i] > max) max = duration[i];
  }
  if (!count) return;
  if (!counts[at]) [plot.min[at], plot.mean[at], plot.max[at]] = [Infinity, 0, 0];
  plot.min[at] = Math.min(plot.min[at], min / NS_PER_MS);
  plot.max[at] = Math.max(plot.max[at], max / NS_PER_MS);
  plot.mean[at] += sum / NS_PER_MS;
  counts[at] += count;
}

class Tally {
  inferences = 0;
  failed = 0;
  unfinished = 0;
  cpuSum = 0;
  cpuCount = 0;
  /** @type {{session: Session, row: number, index: number, duration: number}[]} */
  slowest = [];
  #slowestWanted;
  #bins = new Int32Array(BIN_COUNT);
  #sum = 0;
  #min = Infinity;
  #max = -Infinity;

  /** @param {number} slowestWanted */
  constructor(slowestWanted) {
    this.#slowestWanted = slowestWanted;
  }

  /** @param {Session} session @param {number} row @param {number} from ns @param {number} to ns */
  add(session, row, from, to) {
    const runs = session.rows[row];
    const end = runs.firstFrom(to);
    // Short calls get compiled sooner than one long loop.
    for (let low = runs.firstFrom(from); low < end; low += BATCH) {
      const high = Math.min(low + BATCH, end);
      if (this.#count(runs, low, high) > this.#barToRank) this.#rank(session, row, low, high);
    }
  }

  /** Gives the longest duration. @param {Runs} runs @param {number} low @param {number} high */
  #count(runs, low, high) {
    const { duration, outcome, cpu, bin } = runs.table.columns;
    const bins = this.#bins;
    let sum = 0;
    let min = Infinity;
    let max = -Infinity;
    let cpuSum = 0;
    let cpuCount = 0;
    for (let i = low; i < high; i++) {
      if (outcome[i] !== OK) {
        this.unfinished += +(outcome[i] === UNFINISHED);
        this.failed += +(outcome[i] !== UNFINISHED);
        continue;
      }
      bins[bin[i]]++;
      sum += duration[i];
      if (duration[i] < min) min = duration[i];
      if (duration[i] > max) max = duration[i];
      if (cpu[i] >= 0) {
        cpuSum += cpu[i];
        cpuCount++;
      }
    }
    this.inferences += high - low;
    this.cpuSum += cpuSum;
    this.cpuCount += cpuCount;
    this.#sum += sum;
    this.#min = Math.min(this.#min, min);
    this.#max = Math.max(this.#max, max);
    return max;
  }

  /** @param {Session} session @param {number} row @param {number} low @param {number} high */
  #rank(session, row, low, high) {
    const { duration, outcome } = session.rows[row].table.columns;
    for (let index = low, bar = this.#barToRank; index < high; index++) {
      if (duration[index] <= bar || outcome[index] !== OK) continue;
      const place = this.slowest.findLastIndex((other) => other.duration >= duration[index]) + 1;
      this.slowest.splice(place, 0, { session, row, index, duration: duration[index] });
      if (this.slowest.length > this.#slowestWanted) this.slowest.pop();
      bar = this.#barToRank;
    }
  }

  get #barToRank() {
    if (this.slowest.length < this.#slowestWanted) return -1;
    return this.slowest.at(-1)?.duration ?? Infinity;
  }

  /** @param {number} count of those that succeeded */
  latency(count) {
    const [min, max] = [this.#min / NS_PER_MS, this.#max / NS_PER_MS];
    /** @param {number} percent */
    const percentile = (percent) => {
      let bin = 0;
      for (let left = Math.ceil((percent * count) / 100); left > this.#bins[bin]; bin++)
        left -= this.#bins[bin];
      return Math.min(Math.max(binMs(bin + 0.5), min), max);
    };
    const mean = this.#sum / count / NS_PER_MS;
    return { min, mean, p50: percentile(50), p95: percentile(95), p99: percentile(99), max };
  }

  /** @param {number} most bars */
  histogram(most) {
    const first = this.#bins.findIndex((count) => count > 0);
    if (first < 0) return [];
    const spread = this.#bins.findLastIndex((count) => count > 0) + 1 - first;
    const width = Math.ceil(spread / most);
    return Array.from({ length: Math.ceil(spread / width) }, (_, bar) => {
      const low = first + bar * width;
      const count = this.#bins.subarray(low, low + width).reduce((a, b) => a + b);
      return { fromMs: binMs(low), toMs: binMs(low + width), count };
    });
  }
}
