// A session's lane: its creation, its inferences and its release.

import {
  ATTRIBUTIONS,
  CALLS,
  INFERENCE,
  OUTCOMES,
  readDetails,
  SPAN_KINDS,
} from "./format/spans.js";
import { Runs } from "./runs.js";
import { firstAtLeast } from "./table.js";
import { NS_PER_MS, toMsIfKnown, toNs, toSeconds } from "./time.js";

/** @import { SessionDefinition } from "./format/definitions.js" */
/** @import { SpanBlock } from "./format/spans.js" */
/** @import { Operators } from "./operators.js" */

/**
 * @typedef {object} Span
 * @property {Session} session
 * @property {number} row of the session's lane
 * @property {string} kind "session_creation", "inference" or "session_release"
 * @property {string} outcome "ok", "failed", "unfinished", or "running" while the recording goes on
 * @property {string} attribution of its CPU time: "exact", "shared", "estimated" or "none"
 * @property {string} call "sync", "async" or "bound"
 * @property {number} tid the calling thread
 * @property {number} start
 * @property {number} end
 * @property {number} latencyMs
 * @property {number | null} threadCpuMs
 * @property {number | null} poolCpuMs
 * @property {number | null} threadWaitMs waiting for a CPU
 * @property {number | null} poolWaitMs
 * @property {string} inputs such as "input_ids[1,128] mask[1,128]", or ""
 * @property {string} error
 */

/**
 * A box to draw: one span, or the inferences that share a pixel.
 * @typedef {object} Block
 * @property {number} row
 * @property {string} kind as a span's
 * @property {string} outcome as a span's; of several, one that is not "ok" if there is any
 * @property {number} start
 * @property {number} end
 * @property {number} count
 * @property {number} busy the part of its time that its spans fill, from 0 to 1
 * @property {number} longestMs
 */

/** More runs at once than this overlap in their rows. */
const MAX_ROWS = 64;

/** @param {string[]} names @param {number} value */
const nameOf = (names, value) => names[value] ?? "unknown";

export class Session {
  /** Inferences that ran at once lie in different rows. @type {Runs[]} */
  rows = [];
  /** Its creation and its release. @type {Span[]} */
  lifecycle = [];
  /** In flight at the latest flush. @type {Span[]} */
  running = [];
  /** Null unless it was profiled. @type {Operators | null} */
  operators = null;
  /** When it was first and last heard of. The end is Infinity while it lives. */
  start;
  end = Infinity;

  /** @param {SessionDefinition} definition @param {number} start */
  constructor(definition, start) {
    this.id = definition.id;
    /** Its model, providers, pid and thread settings, named as in the JSONL export. */
    this.definition = definition;
    this.start = start;
  }

  get rowCount() {
    return this.running.reduce((count, { row }) => Math.max(count, row + 1), this.rows.length || 1);
  }

  get inferenceCount() {
    return this.rows.reduce((count, runs) => count + runs.table.length, 0);
  }

  /**
   * What to draw of a range that is `pixels` wide: at most about two blocks a pixel in each row.
   * @param {number} from @param {number} to @param {number} pixels @returns {Block[]}
   */
  blocks(from, to, pixels) {
    const blocks = this.#others(from, to).map(({ row, kind, outcome, start, end, latencyMs }) => {
      return { row, kind, outcome, start, end, count: 1, busy: 1, longestMs: latencyMs };
    });
    const pixel = Math.max(toNs(to - from) / pixels, 1);
    this.rows.forEach((runs, row) => {
      const last = runs.firstFrom(toNs(to));
      const { start, duration } = runs.table.columns;
      for (let i = runs.firstReaching(toNs(from)); i < last;) {
        // Edges that are fixed in time keep the blocks from shimmering as the view moves.
        const edge = (Math.floor(start[i] / pixel) + 1) * pixel;
        let next = duration[i] < pixel ? firstAtLeast(start, edge, i + 1, last) : i + 1;
        if (next > i + 1 && duration[next - 1] >= pixel) next--;
        blocks.push(merge(runs, row, i, next));
        i = next;
      }
    });
    return blocks;
  }

  /**
   * The span under a pointer. Of several within `slack` seconds it is the one at `time`, if that
   * is wide enough to aim at, and otherwise the longest.
   * @param {number} time @param {number} slack @param {number | null} row null for any
   * @returns {Span | null}
   */
  spanAt(time, slack = 0, row = null) {
    const near = this.#others(time - slack, time + slack);
    this.rows.forEach((runs, index) => {
      const last = runs.firstFrom(toNs(time + slack) + 1);
      const first = runs.firstReaching(toNs(time - slack));
      if (first >= last) return;
      const { duration } = runs.table.columns;
      let longest = first;
      for (let i = first; i < last; i++) if (duration[i] > duration[longest]) longest = i;
      const nearest = Math.min(runs.firstReaching(toNs(time)), last - 1);
      near.push(this.inference(index, longest), this.inference(index, nearest));
    });
    const isAimedAt = (/** @type {Span} */ { start, end }) =>
      +(start <= time && time <= end && end - start >= slack);
    return (
      near
        .filter((span) => row === null || span.row === row)
        .sort((a, b) => isAimedAt(b) - isAimedAt(a) || b.latencyMs - a.latencyMs)[0] ?? null
    );
  }

  /**
   * The first span that starts after `time`, or with direction -1 the last that starts before it.
   * @param {number} time @param {1 | -1} direction @returns {Span | null}
   */
  spanAfter(time, direction = 1) {
    const spans = this.#others(-Infinity, Infinity).filter(
      ({ start }) => direction * (start - time) > 0,
    );
    this.rows.forEach((runs, row) => {
      const at = direction > 0 ? runs.firstFrom(toNs(time) + 1) : runs.firstFrom(toNs(time)) - 1;
      if (at >= 0 && at < runs.table.length) spans.push(this.inference(row, at));
    });
    return spans.sort((a, b) => direction * (a.start - b.start))[0] ?? null;
  }

  /** @param {number} row @param {number} index in that row @returns {Span} */
  inference(row, index) {
    const runs = this.rows[row];
    return this.#describe(runs.table.columns, index, row, INFERENCE, runs.details(index));
  }

  /** @param {SpanBlock} block @param {number} i */
  add(block, i) {
    if (block.kind[i] === INFERENCE) this.#rowFor(block.start[i]).add(block, i);
    else
      this.lifecycle.push(this.#describe(block, i, 0, block.kind[i], readDetails(block.bytes, i)));
    if (toSeconds(block.start[i]) < this.start) this.start = toSeconds(block.start[i]);
  }

  /** @param {SpanBlock} block @param {number} i */
  addRunning(block, i) {
    let row = 0;
    const isTaken = (/** @type {Span} */ span) => span.row === row;
    while (
      row < MAX_ROWS - 1 &&
      (this.rows[row]?.end > block.start[i] || this.running.some(isTaken))
    )
      row++;
    const span = this.#describe(block, i, row, block.kind[i], readDetails(block.bytes, i));
    this.running.push({ ...span, outcome: "running" });
    this.start = Math.min(this.start, span.start);
  }

  /** @param {number} time ns */
  dropBefore(time) {
    this.operators?.dropBefore(time);
    for (const runs of this.rows) runs.dropBefore(time);
    this.rows = this.rows.filter((runs) => runs.table.length);
  }

  /**
   * Spans come in order of their end, so the row that was freed last leaves the fewest rows.
   * @param {number} start
   */
  #rowFor(start) {
    const { rows } = this;
    let best = null;
    for (let i = 0; i < rows.length; i++)
      if (rows[i].end <= start && (!best || rows[i].end > best.end)) best = rows[i];
    if (best) return best;
    if (rows.length < MAX_ROWS) rows.push(new Runs());
    return rows[rows.length - 1];
  }

  /** The spans that are kept as objects. @param {number} from @param {number} to */
  #others(from, to) {
    return [...this.lifecycle, ...this.running].filter(
      ({ start, end }) => start <= to && end >= from,
    );
  }

  /**
   * @param {SpanBlock | Runs["table"]["columns"]} from @param {number} i @param {number} row
   * @param {number} kind @param {ReturnType<typeof readDetails>} details @returns {Span}
   */
  #describe(from, i, row, kind, details) {
    return {
      session: this,
      row,
      kind: nameOf(SPAN_KINDS, kind),
      outcome: nameOf(OUTCOMES, from.outcome[i]),
      attribution: nameOf(ATTRIBUTIONS, details.attribution),
      call: nameOf(CALLS, details.call),
      tid: details.tid,
      start: toSeconds(from.start[i]),
      end: toSeconds(from.start[i] + from.duration[i]),
      latencyMs: from.duration[i] / NS_PER_MS,
      threadCpuMs: toMsIfKnown(details.threadCpu),
      poolCpuMs: toMsIfKnown(details.poolCpu),
      threadWaitMs: toMsIfKnown(details.threadWait),
      poolWaitMs: toMsIfKnown(details.poolWait),
      inputs: details.inputs,
      error: details.error,
    };
  }
}

/**
 * @param {Runs} runs @param {number} row @param {number} low @param {number} high @returns {Block}
 */
function merge(runs, row, low, high) {
  const { start, duration, outcome } = runs.table.columns;
  let sum = 0;
  let longest = 0;
  let worst = 0;
  for (let i = low; i < high; i++) {
    sum += duration[i];
    if (duration[i] > longest) longest = duration[i];
    if (outcome[i] > worst) worst = outcome[i];
  }
  const length = Math.max(start[high - 1] + duration[high - 1] - start[low], longest);
  return {
    row,
    kind: SPAN_KINDS[INFERENCE],
    outcome: nameOf(OUTCOMES, worst),
    start: toSeconds(start[low]),
    end: toSeconds(start[low] + length),
    count: high - low,
    busy: sum < length ? sum / length : 1,
    longestMs: longest / NS_PER_MS,
  };
}
