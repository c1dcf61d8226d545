// A session's operators: what to draw of them, and their ranking.

import { firstAtLeast, Table } from "./table.js";
import { NS_PER_MS, toNs, toSeconds } from "./time.js";

/** @import { OperatorBlock } from "./format/operators.js" */
/** @import { Session, Span } from "./session.js" */

/** A node of a model's graph. What is not known is "". @typedef {{name: string, type: string, provider: string}} GraphNode */

/**
 * A box to draw: one operator, or those that share a pixel, of which `node` is the longest.
 * @typedef {{node: GraphNode, row: number, start: number, end: number, count: number, tid: number}} OperatorBox
 */

/** Its time leaves out that of its subgraphs' operators. @typedef {GraphNode & {calls: number, ms: number}} Ranked */

/**
 * Each list has the slowest first. A type that ran on two providers is listed for each.
 * @typedef {{runs: number, ms: number, nodes: Ranked[], types: Ranked[], providers: Ranked[]}} Ranking
 */

/** More operators at once than this overlap in the last row. */
const MAX_ROWS = 8;

export class Operators {
  table = new Table((n) => ({
    start: new Float64Array(n),
    duration: new Float64Array(n),
    own: new Float64Array(n),
    runStart: new Float64Array(n),
    tid: new Int32Array(n),
    node: new Int32Array(n),
    opensRun: new Uint8Array(n),
    row: new Uint8Array(n),
  }));
  /** @type {GraphNode[]} */
  nodes = [];
  /** @type {Map<string, number>} */
  #numbers = new Map();
  /** A record's texts, and its nodes by their texts' numbers. */
  #recent = { texts: [""], numbers: new Map() };
  #longest = 0;
  #isSorted = true;
  /** How many have a row, and where each row ends so far. */
  #placed = { count: 0, ends: [-Infinity] };

  /** A subgraph's operators lie below their own, and so do those that ran at once. */
  get rowCount() {
    this.#settle();
    return this.#placed.ends.length;
  }

  /** @param {OperatorBlock} block @param {number} i */
  add(block, i) {
    const at = this.table.add();
    const to = this.table.columns;
    if (at && block.start[i] < to.start[at - 1] + to.duration[at - 1]) this.#isSorted = false;
    this.#longest = Math.max(this.#longest, block.duration[i]);
    to.start[at] = block.start[i];
    to.duration[at] = block.duration[i];
    to.own[at] = block.duration[i] - block.nested[i];
    to.runStart[at] = block.runStart[i];
    to.tid[at] = block.tid[i];
    to.opensRun[at] = +(block.opensRun[i] !== 0);
    to.node[at] = this.#numberOf(block, i);
  }

  /** @param {number} time ns */
  dropBefore(time) {
    const count = this.#firstFrom(time);
    this.table.dropFirst(count);
    this.#placed.count -= count;
  }

  /**
   * What to draw of a range that is `pixels` wide: at most about two boxes a pixel in each row.
   * @param {number} from @param {number} to @param {number} pixels @returns {OperatorBox[]}
   */
  boxes(from, to, pixels) {
    const [first, last] = [this.#firstFrom(toNs(from) - this.#longest), this.#firstFrom(toNs(to))];
    const { start, duration, row, node, tid } = this.table.columns;
    const [fromNs, pixel] = [toNs(from), Math.max(toNs(to - from) / pixels, 1)];
    /** @type {{at: number, start: number, end: number, count: number}[]} */
    const found = [];
    /** @type {(typeof found[0] | null)[]} */
    const crowds = [];
    for (let i = first; i < last; i++) {
      const end = start[i] + duration[i];
      if (end < fromNs) continue;
      const crowd = duration[i] < pixel ? crowds[row[i]] : null;
      if (crowd && start[i] < crowd.start + pixel) {
        crowd.count++;
        crowd.end = Math.max(crowd.end, end);
        if (duration[i] > duration[crowd.at]) crowd.at = i;
        continue;
      }
      found.push({ at: i, start: start[i], end, count: 1 });
      crowds[row[i]] = duration[i] < pixel ? found[found.length - 1] : null;
    }
    return found.map(({ at, start, end, count }) => ({
      node: this.nodes[node[at]],
      row: row[at],
      tid: tid[at],
      start: toSeconds(start),
      end: toSeconds(end),
      count,
    }));
  }

  /** Those of the runs that began in a range. @param {number} from @param {number} to */
  tallyRange(from, to) {
    const [first, last] = [toNs(from), toNs(to)];
    const { start, runStart } = this.table.columns;
    return this.#tally(0, this.table.length, (i) => {
      const time = Number.isNaN(runStart[i]) ? start[i] : runStart[i];
      return time >= first && time < last;
    });
  }

  /** Those of one inference, among others that may have run at once. @param {Span} span */
  tallyInference(span) {
    const [from, to] = [toNs(span.start), toNs(span.end)];
    const [low, high] = [this.#firstFrom(from), this.#firstFrom(to + 1)];
    const { runStart, tid } = this.table.columns;
    // The runtime's own start of a run is not quite the call's, and in parallel mode the calling
    // thread may run none of its operators.
    let [own, nearest] = [Infinity, Infinity];
    for (let i = low; i < high; i++) {
      if (runStart[i] >= from && runStart[i] < nearest) nearest = runStart[i];
      if (tid[i] === span.tid && Math.abs(runStart[i] - from) < Math.abs(own - from))
        own = runStart[i];
    }
    const run = own === Infinity ? nearest : own;
    const isOurs = (/** @type {number} */ i) =>
      run === Infinity ? Number.isNaN(runStart[i]) && tid[i] === span.tid : runStart[i] === run;
    return this.#tally(low, high, isOurs);
  }

  /** @param {number} low @param {number} high @param {(index: number) => boolean} isWanted */
  #tally(low, high, isWanted) {
    const { own, node, opensRun } = this.table.columns;
    const [calls, ns] = [0, 1].map(() => new Float64Array(this.nodes.length));
    let runs = 0;
    for (let i = low; i < high; i++) {
      if (!isWanted(i)) continue;
      calls[node[i]]++;
      ns[node[i]] += own[i];
      runs += opensRun[i];
    }
    const nodes = this.nodes.flatMap((one, i) =>
      calls[i] ? [{ ...one, calls: calls[i], ms: ns[i] / NS_PER_MS }] : [],
    );
    return { runs, nodes };
  }

  /** @param {OperatorBlock} block @param {number} i */
  #numberOf({ texts, node, type, provider }, i) {
    if (this.#recent.texts !== texts) this.#recent = { texts, numbers: new Map() };
    const shortKey = (node[i] * texts.length + type[i]) * texts.length + provider[i];
    let number = this.#recent.numbers.get(shortKey);
    if (number !== undefined) return number;
    const named = { name: texts[node[i]], type: texts[type[i]], provider: texts[provider[i]] };
    number = this.#numbers.get(keyOf(named)) ?? this.nodes.push(named) - 1;
    this.#numbers.set(keyOf(named), number);
    this.#recent.numbers.set(shortKey, number);
    return number;
  }

  /** @param {number} time ns */
  #firstFrom(time) {
    this.#settle();
    return firstAtLeast(this.table.columns.start, time, 0, this.table.length);
  }

  /** Puts them in order of their start, and gives the new ones a row. */
  #settle() {
    const { table } = this;
    const { start, duration, row } = table.columns;
    if (!this.#isSorted) {
      table.sortWith((a, b) => start[a] - start[b] || duration[b] - duration[a]);
      this.#placed = { count: 0, ends: [-Infinity] };
      this.#isSorted = true;
    }
    const { count, ends } = this.#placed;
    for (let i = count; i < table.length; i++) {
      let free = 0;
      while (duration[i] && free < MAX_ROWS - 1 && ends[free] > start[i]) free++;
      row[i] = free;
      ends[free] = Math.max(ends[free] ?? -Infinity, start[i] + duration[i]);
    }
    this.#placed.count = table.length;
  }
}

/** @param {GraphNode} node */
const keyOf = ({ name, type, provider }) => `${name}\0${type}\0${provider}`;

/** @param {Ranked[]} nodes @param {Partial<GraphNode>} ignored */
function summed(nodes, ignored) {
  /** @type {Map<string, Ranked>} */
  const sums = new Map();
  for (const node of nodes) {
    const named = { ...node, ...ignored };
    const { calls = 0, ms = 0 } = sums.get(keyOf(named)) ?? {};
    sums.set(keyOf(named), { ...named, calls: calls + node.calls, ms: ms + node.ms });
  }
  return [...sums.values()].sort((a, b) => b.ms - a.ms);
}

/** @param {{runs: number, nodes: Ranked[]}[]} tallies @returns {Ranking} */
function rank(tallies) {
  const nodes = tallies.flatMap((tally) => tally.nodes);
  return {
    runs: tallies.reduce((sum, { runs }) => sum + runs, 0),
    ms: nodes.reduce((sum, { ms }) => sum + ms, 0),
    nodes: summed(nodes, {}),
    types: summed(nodes, { name: "" }),
    providers: summed(nodes, { name: "", type: "" }),
  };
}

/** @param {Session[]} sessions @param {number} from @param {number} to */
export const rankOperators = (sessions, from, to) =>
  rank(sessions.flatMap(({ operators }) => operators?.tallyRange(from, to) ?? []));

/** Null if its session was not profiled. @param {Span} span */
export function rankOperatorsOf(span) {
  const { operators } = span.session;
  return operators && rank([operators.tallyInference(span)]);
}
