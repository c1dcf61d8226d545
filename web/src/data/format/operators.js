// Reads a record of operators.

import { isTimeSince, readColumn } from "./column.js";
import { malformed } from "./cursor.js";

/** @import { Cursor } from "./cursor.js" */
/** @import { Decoder } from "./decoder.js" */

const RECORD_MAX = 4096;
const CHUNK_MAX = 65536;

const column = () => new Float64Array(RECORD_MAX);

/** Each record overwrites it. A run's start is NaN if it is not known. */
const block = {
  count: 0,
  /** `node`, `type` and `provider` are indexes into these. */
  texts: [""],
  session: column(),
  pid: column(),
  tid: column(),
  start: column(),
  duration: column(),
  nested: column(),
  runStart: column(),
  opensRun: column(),
  node: column(),
  type: column(),
  provider: column(),
};

/** @typedef {typeof block} OperatorBlock */

/** @param {Cursor} input @param {Decoder} decoder @returns {OperatorBlock} */
export function readOperators(input, decoder) {
  const count = (block.count = input.varint());
  const textCount = input.varint();
  if (count > RECORD_MAX || textCount > 3 * count) malformed("operators");
  decoder.count("operators", count, CHUNK_MAX);
  block.texts = ["", ...Array.from({ length: textCount }, () => input.text())];

  const { start, duration, nested, runStart } = block;
  for (const values of [block.session, block.pid, block.tid]) readColumn(input, values, count);
  readColumn(input, start, count, decoder.origin, 1);
  for (const values of [duration, nested]) readColumn(input, values, count);
  readColumn(input, runStart, count, decoder.origin);
  readColumn(input, block.opensRun, count);
  for (const numbers of [block.node, block.type, block.provider]) {
    readColumn(input, numbers, count);
    for (let i = 0; i < count; i++)
      if (numbers[i] < 0 || numbers[i] > textCount) malformed("operators");
  }

  const origin = Number(decoder.origin);
  const unknown = Number(-1n - decoder.origin);
  for (let i = 0, end = 0; i < count; i++) {
    start[i] += end;
    end = start[i] + duration[i];
    if (nested[i] < 0 || nested[i] > duration[i]) malformed("operators");
    if (!isTimeSince(start[i], origin) || !isTimeSince(end, origin)) malformed("time");
    if (runStart[i] === unknown) runStart[i] = NaN;
    else if (!isTimeSince(runStart[i], origin)) malformed("time");
  }
  return block;
}
