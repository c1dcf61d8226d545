// The spans that a program marked through the library, as lanes show them.

/** @import { Mark } from "../../data/index.js" */
/** @import { LaneBlock } from "./lane_track.js" */

/** @type {WeakMap<Mark[], {seen: number, byName: Map<string, Mark[]>}>} */
const grouped = new WeakMap();

/**
 * Each name's marks, in the order of their ends. Only those added since the last call are read.
 * @param {Mark[]} marks
 */
export function marksByName(marks) {
  const group = grouped.get(marks) ?? { seen: 0, byName: new Map() };
  grouped.set(marks, group);
  for (; group.seen < marks.length; group.seen++) {
    const mark = marks[group.seen];
    if (mark.kind !== "user") continue;
    const named = group.byName.get(mark.name) ?? [];
    group.byName.set(mark.name, named);
    named.push(mark);
  }
  return group.byName;
}

/** @param {Mark[]} marks @param {number} time @param {number} slack */
export const markAt = (marks, time, slack) =>
  marks.find(({ start, end }) => start <= time + slack && end >= time - slack) ?? null;

/**
 * Marks that are too narrow to tell apart become one block.
 * @param {Mark[]} marks
 * @param {{from: number, to: number, width: number}} frame
 */
export function markBlocks(marks, { from, to, width }) {
  const pixel = (to - from) / width;
  /** @type {LaneBlock[]} */
  const blocks = [];
  for (const { kind, start, end } of marks) {
    if (start > to || end < from) continue;
    const last = blocks.at(-1);
    if (last && start >= last.start && end - last.start < 2 * pixel) {
      const busyTime = last.busy * (last.end - last.start) + (end - start);
      last.end = Math.max(last.end, end);
      last.busy = Math.min(1, busyTime / (last.end - last.start) || 1);
      last.count++;
    } else {
      blocks.push({ kind, start, end, row: 0, outcome: "ok", count: 1, busy: 1 });
    }
  }
  return blocks;
}
