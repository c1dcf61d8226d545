// Reads the two records that hold stacks: of named frames, and of bare addresses.

import { isTimeSince, readColumn } from "./column.js";
import { malformed } from "./cursor.js";

/** @import { Cursor } from "./cursor.js" */
/** @import { Decoder } from "./decoder.js" */

/** @typedef {{kind: string, name: string, module: string, file: string}} StackFrame */

/**
 * `stack` indexes `stacks`, whose frames come outermost first.
 * @template Frame
 * @typedef {{count: number, stacks: Frame[][]}
 *   & Record<"time" | "pid" | "tid" | "weight" | "stack", Float64Array>} StackBlock
 */

const FRAME_KINDS = ["native", "python", "kernel"];
const RECORD_MAX = { samples: 1024, frames: 16384, texts: 49152, depths: 65536 };
const CHUNK_MAX_SAMPLES = 65536;
const MAX_DEPTH = 512;
const MAX_WEIGHT_NS = 60e9;

/** @param {Cursor} input @param {number} most */
function readUpTo(input, most) {
  const number = input.varint();
  return number <= most ? number : malformed("stacks");
}

/** @template Item @param {Cursor} input @param {number} most @param {() => Item} read */
const readList = (input, most, read) => Array.from({ length: readUpTo(input, most) }, read);

/** @template Item @param {Cursor} input @param {Item[]} items */
const readOneOf = (input, items) => items[readUpTo(input, items.length - 1)];

/** @template Frame @param {Cursor} input @param {number} most @param {() => Frame} readFrame */
function readStacks(input, most, readFrame) {
  let room = RECORD_MAX.depths;
  return readList(input, most, () => {
    const stack = readList(input, Math.min(MAX_DEPTH, room), readFrame);
    room -= stack.length;
    return stack.length ? stack : malformed("stacks");
  });
}

/**
 * @template Frame
 * @param {Cursor} input @param {Decoder} decoder @param {number} count @param {Frame[][]} stacks
 * @param {boolean} hasCpu
 * @returns {StackBlock<Frame>}
 */
function readColumns(input, decoder, count, stacks, hasCpu) {
  const next = (origin = 0n) => {
    const values = new Float64Array(count);
    readColumn(input, values, count, origin);
    return values;
  };
  const [time, pid, tid] = [next(decoder.origin), next(), next()];
  if (hasCpu) next();
  const [weight, stack] = [next(), next()];
  const origin = Number(decoder.origin);
  for (let i = 0; i < count; i++)
    if (!isTimeSince(time[i], origin) || !stacks[stack[i]]) malformed("stacks");
  return { count, stacks, time, pid, tid, weight, stack };
}

/** @param {Cursor} input @param {Decoder} decoder @returns {StackBlock<StackFrame>} */
export function readStackSamples(input, decoder) {
  const count = readUpTo(input, RECORD_MAX.samples);
  decoder.count("stack samples", count, CHUNK_MAX_SAMPLES);
  const texts = readList(input, RECORD_MAX.texts, () => input.text());
  const frames = readList(input, RECORD_MAX.frames, () => {
    const kind = FRAME_KINDS[input.varint()] ?? "unknown";
    const [name, module, file] = [0, 1, 2].map(() => readOneOf(input, texts));
    input.varint(); // its line: a flame graph joins all the lines of a function
    return { kind, name, module, file };
  });
  const stacks = readStacks(input, count, () => readOneOf(input, frames));
  const block = readColumns(input, decoder, count, stacks, false);
  if (block.weight.some((ns) => ns < 0 || ns > MAX_WEIGHT_NS)) malformed("stacks");
  return block;
}

/** @param {Cursor} input @param {Decoder} decoder @returns {StackBlock<bigint>} */
export function readCpuSamples(input, decoder) {
  const count = readUpTo(input, RECORD_MAX.samples);
  decoder.count("CPU samples", count, CHUNK_MAX_SAMPLES);
  const stacks = readStacks(input, count, () => input.bigSigned());
  for (const stack of stacks)
    for (let i = 0; i < stack.length; i++)
      stack[i] = BigInt.asUintN(64, stack[i] + (stack[i - 1] ?? 0n));
  return readColumns(input, decoder, count, stacks, true);
}
