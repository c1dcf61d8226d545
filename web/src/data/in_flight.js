// Whether a thread was inside an inference, by the rule of src/analysis/stack_filter.h.

import { firstAtLeast } from "./table.js";
import { toNs } from "./time.js";

/** @import { Session } from "./session.js" */

/** @typedef {{starts: number[], ends: number[]}} Stretches */

/** Pids and tids have 32 bits, so a key of both would not be exact in a double. */
const threadKey = (/** @type {number} */ pid, /** @type {number} */ tid) => `${pid}/${tid}`;

/** The threads that make blocking calls. @param {Session} session */
function callersOf({ rows, running }) {
  const blocking = running.filter(({ kind, call }) => kind === "inference" && call !== "async");
  const tids = new Set(blocking.map(({ tid }) => tid));
  for (const { table } of rows) {
    const { caller } = table.columns;
    for (let i = 0, last = NaN; i < table.length; i++)
      if (caller[i] !== last && caller[i] >= 0) tids.add((last = caller[i]));
  }
  return tids;
}

export class InFlight {
  /** @type {Set<string>} */
  #callers = new Set();
  /**
   * The sorted starts and ends of inferences, for each process and each calling thread.
   * @type {Map<string, Float64Array[]>}
   */
  #edges = new Map();

  /**
   * @param {Session[]} sessions all of them
   * @param {Session[]} wanted those whose inferences count
   * @param {number} from ns @param {number} to ns
   */
  constructor(sessions, wanted, from, to) {
    for (const session of sessions)
      for (const tid of callersOf(session))
        this.#callers.add(threadKey(session.definition.pid, tid));

    /** @type {Map<string, Stretches>} */
    const found = new Map();
    /** @param {string} key @param {number} start @param {number} end */
    function add(key, start, end) {
      const stretches = found.get(key) ?? { starts: [], ends: [] };
      if (stretches.starts.push(start) === 1) found.set(key, stretches);
      stretches.ends.push(end);
    }
    for (const { rows, running, definition } of wanted) {
      const process = `${definition.pid}`;
      for (const runs of rows) {
        const [first, last] = [runs.firstReaching(from), runs.firstFrom(to)];
        const { start, duration, caller } = runs.table.columns;
        for (let i = first, thread = ""; i < last; i++) {
          if (i === first || caller[i] !== caller[i - 1])
            thread = threadKey(definition.pid, caller[i]);
          add(process, start[i], start[i] + duration[i]);
          if (caller[i] >= 0) add(thread, start[i], start[i] + duration[i]);
        }
      }
      for (const { kind, call, tid, start } of running) {
        if (kind !== "inference") continue;
        add(process, toNs(start), Infinity);
        if (call !== "async") add(threadKey(definition.pid, tid), toNs(start), Infinity);
      }
    }
    for (const [key, { starts, ends }] of found)
      this.#edges.set(key, [Float64Array.from(starts).sort(), Float64Array.from(ends).sort()]);
  }

  /** @param {number} pid @param {number} tid @param {number} time ns @param {boolean} isPython */
  has(pid, tid, time, isPython) {
    const thread = threadKey(pid, tid);
    const isCaller = this.#callers.has(thread);
    const edges = isCaller || !isPython ? this.#edges.get(isCaller ? thread : `${pid}`) : null;
    if (!edges) return false;
    const [begun, ended] = edges.map((times) => firstAtLeast(times, time + 1, 0, times.length));
    return begun > ended;
  }
}
