// A recording's stack samples, and the call tree of any part of them.

import { Images } from "./images.js";
import { InFlight } from "./in_flight.js";
import { firstAtLeast, Table } from "./table.js";
import { NS_PER_MS, toNs } from "./time.js";

/** @import { StackBlock, StackFrame } from "./format/stacks.js" */
/** @import { Session } from "./session.js" */

/**
 * @typedef {object} StackFilter
 * @property {number} from
 * @property {number} to
 * @property {"native" | "python"} language both cover the same time, so they are never summed
 * @property {"anywhere" | "inside" | "outside"} place as to inferences
 * @property {Session | null} session takes its inferences, or with "outside" the rest of its process
 */

/**
 * A function as it was reached by one path. The root has the id 0 and no parent.
 * @typedef {object} Call
 * @property {number} id the same in every tree of a recording, until old samples are dropped
 * @property {StackFrame} frame the same object wherever that function is
 * @property {Call | null} parent
 * @property {Call[]} children in order of their names, so that they hold still
 * @property {number} samples with those of its children
 * @property {number} ms likewise
 * @property {number} selfMs
 */

/** @typedef {{frame: StackFrame, selfMs: number, ms: number}} HotFunction */

const NATIVE = 0;
const PYTHON = 1;
const ADDRESSES = 2;
/** What Windows samples at, unless a trace says otherwise. */
const USUAL_INTERVAL_NS = NS_PER_MS;
const MAX_PATHS = 1 << 20;
const ROOT = { kind: "root", name: "All", module: "", file: "" };

const makeSamples = () =>
  new Table((n) => ({
    time: new Float64Array(n),
    weight: new Float64Array(n),
    pid: new Int32Array(n),
    tid: new Int32Array(n),
    path: new Int32Array(n),
    family: new Uint8Array(n),
  }));

/** Stacks with their common starts shared. Each path is numbered after its parent. */
class Paths {
  parents = [0];
  frames = [ROOT];
  /** True once a stack has lost its innermost frames for lack of room. */
  isFull = false;
  /** @type {Map<string, {number: number, frame: StackFrame}>} */
  #functions = new Map();
  /** @type {WeakMap<StackFrame, {number: number, frame: StackFrame}>} */
  #seen = new WeakMap();
  /** @type {Map<number, number>} */
  #byEdge = new Map();

  /** @param {number} parent @param {StackFrame} frame */
  below(parent, frame) {
    const known = this.#seen.get(frame) ?? this.#functionOf(frame);
    const edge = known.number * MAX_PATHS + parent;
    let path = this.#byEdge.get(edge);
    if (path === undefined) {
      this.#byEdge.set(edge, (path = this.parents.push(parent) - 1));
      this.frames.push(known.frame);
    }
    return path;
  }

  /** @param {StackFrame[]} stack outermost first */
  add(stack) {
    let path = 0;
    for (const frame of stack) {
      if (this.parents.length < MAX_PATHS) path = this.below(path, frame);
      else this.isFull = true;
    }
    return path;
  }

  /** @param {StackFrame} frame */
  #functionOf(frame) {
    const { kind, module } = frame;
    const name = frame.name || "[unknown]";
    // A native function's lines may come from many files, through inlining.
    const file = kind === "python" ? frame.file : "";
    const key = [kind, name, module, file].join("\0");
    const known = this.#functions.get(key) ?? {
      number: this.#functions.size,
      frame: { kind, name, module, file },
    };
    this.#functions.set(key, known);
    this.#seen.set(frame, known);
    return known;
  }
}

export class Stacks {
  images = new Images();
  /** How many samples it holds. */
  counts = { native: 0, python: 0 };
  /** Goes up when the calls get new ids. */
  generation = 0;
  #samples = makeSamples();
  #paths = new Paths();
  #isSorted = true;

  get length() {
    return this.#samples.length;
  }

  /** True if some stacks lack their innermost frames. */
  get isCut() {
    return this.#paths.isFull;
  }

  /** @param {StackBlock<StackFrame>} block */
  addNamed(block) {
    const paths = block.stacks.map((stack) => this.#paths.add(stack));
    for (let i = 0; i < block.count; i++) {
      const number = block.stack[i];
      const isPython = block.stacks[number].at(-1)?.kind === "python";
      this.#add(block, i, paths[number], isPython ? PYTHON : NATIVE);
    }
  }

  /** @param {StackBlock<bigint>} block @param {bigint} origin the clock at time 0 */
  addAddresses(block, origin) {
    /** @type {Map<string, number>} */
    const paths = new Map();
    for (let i = 0; i < block.count; i++) {
      const [pid, clock] = [block.pid[i], BigInt(block.time[i]) + origin];
      const key = `${pid} ${block.stack[i]} ${clock < this.images.latestLoad ? clock : ""}`;
      const addresses = block.stacks[block.stack[i]];
      const path =
        paths.get(key) ??
        this.#paths.add(addresses.map((address) => this.images.frameAt(pid, address, clock)));
      paths.set(key, path);
      this.#add(block, i, path, ADDRESSES);
    }
  }

  /** Forgets older samples, and the paths that only they took. @param {number} time ns */
  dropBefore(time) {
    const count = this.#firstFrom(time);
    if (!count) return;
    this.#samples.dropFirst(count);
    const { path, family } = this.#samples.columns;
    const [old, kept] = [this.#paths, new Paths()];
    const renumbered = new Int32Array(old.parents.length);
    /** @param {number} at @returns {number} */
    const keep = (at) =>
      at && (renumbered[at] ||= kept.below(keep(old.parents[at]), old.frames[at]));
    this.counts = { native: 0, python: 0 };
    for (let i = 0; i < this.length; i++) {
      path[i] = keep(path[i]);
      this.counts[family[i] === PYTHON ? "python" : "native"]++;
    }
    kept.isFull = old.isFull && this.length > 0;
    this.#paths = kept;
    this.generation++;
  }

  /**
   * @param {StackFilter} filter @param {Session[]} sessions all of the recording's
   * @returns {Map<number, Call>} by id, each after its parent; empty if no sample passes
   */
  tree({ from, to, language, place, session }, sessions) {
    const [low, high] = [this.#firstFrom(toNs(from)), this.#firstFrom(toNs(to))];
    const { time, weight, pid, tid, path, family } = this.#samples.columns;
    const wantsPython = language === "python";
    // Addresses stand in for native stacks only where there are none.
    const native = family.subarray(low, high).includes(NATIVE) ? NATIVE : ADDRESSES;
    const wanted = wantsPython ? PYTHON : native;
    const inFlight =
      low < high && (session || place !== "anywhere")
        ? new InFlight(sessions, session ? [session] : sessions, time[low], time[high - 1] + 1)
        : null;
    const { parents, frames } = this.#paths;
    const [samples, self] = [0, 1].map(() => new Float64Array(parents.length));
    for (let i = low; i < high; i++) {
      if (family[i] !== wanted || (session && session.definition.pid !== pid[i])) continue;
      if (inFlight?.has(pid[i], tid[i], time[i], wantsPython) === (place === "outside")) continue;
      samples[path[i]]++;
      self[path[i]] += weight[i];
    }
    const total = self.slice();
    for (let id = parents.length - 1; id > 0; id--) {
      samples[parents[id]] += samples[id];
      total[parents[id]] += total[id];
    }

    /** @type {Map<number, Call>} */
    const calls = new Map();
    for (let id = 0; id < parents.length; id++) {
      if (!samples[id]) continue;
      const parent = calls.get(parents[id]) ?? null;
      const [ms, selfMs] = [total[id] / NS_PER_MS, self[id] / NS_PER_MS];
      const call = {
        id,
        frame: frames[id],
        parent,
        children: [],
        samples: samples[id],
        ms,
        selfMs,
      };
      calls.set(id, call);
      parent?.children.push(call);
    }
    for (const { children } of calls.values())
      children.sort((a, b) => +(a.frame.name > b.frame.name) - +(a.frame.name < b.frame.name));
    return calls;
  }

  /** @param {StackBlock<unknown>} block @param {number} i @param {number} path @param {number} family */
  #add(block, i, path, family) {
    const at = this.#samples.add();
    const to = this.#samples.columns;
    if (at && block.time[i] < to.time[at - 1]) this.#isSorted = false;
    to.time[at] = block.time[i];
    to.weight[at] =
      family === ADDRESSES && block.weight[i] <= 0 ? USUAL_INTERVAL_NS : block.weight[i];
    to.pid[at] = block.pid[i];
    to.tid[at] = block.tid[i];
    to.path[at] = path;
    to.family[at] = family;
    this.counts[family === PYTHON ? "python" : "native"]++;
  }

  /** @param {number} time ns */
  #firstFrom(time) {
    const samples = this.#samples;
    if (!this.#isSorted) samples.sortBy(samples.columns.time);
    this.#isSorted = true;
    return firstAtLeast(samples.columns.time, time, 0, samples.length);
  }
}

/**
 * The functions at and below a call, by their own time. Recursion counts once.
 * @param {Call} top @returns {HotFunction[]}
 */
export function hottestFunctions(top) {
  /** @type {Map<StackFrame, HotFunction & {depth: number}>} */
  const found = new Map();
  /** @param {Call} call */
  function visit({ frame, ms, selfMs, children }) {
    const hot = found.get(frame) ?? { frame, selfMs: 0, ms: 0, depth: 0 };
    found.set(frame, hot);
    hot.selfMs += selfMs;
    if (!hot.depth++) hot.ms += ms;
    children.forEach(visit);
    hot.depth--;
  }
  visit(top);
  return [...found.values()].filter(({ selfMs }) => selfMs).sort((a, b) => b.selfMs - a.selfMs);
}
