// Reads a record of spans. What only one span's description needs is read when that is asked for,
// which saves time and memory where there are a million.

import { isTimeSince, readColumn } from "./column.js";
import { Cursor, isWellFormed, malformed } from "./cursor.js";

/** @import { Decoder } from "./decoder.js" */

export const SPAN_KINDS = ["session_creation", "inference", "session_release"];
export const OUTCOMES = ["ok", "failed", "unfinished"];
export const ATTRIBUTIONS = ["exact", "shared", "estimated", "none"];
export const CALLS = ["sync", "async", "bound"];
export const INFERENCE = 1;
export const ASYNC = 1;
export const OK = 0;
export const UNFINISHED = 2;
export const NO_ATTRIBUTION = 3;

const RECORD_MAX_SPANS = 1024;
const CHUNK_MAX_SPANS = 65536;

const column = () => new Float64Array(RECORD_MAX_SPANS);
const multiples = column();

const makeBlock = () => ({
  count: 0,
  /** The record as stored. @type {Uint8Array} */
  bytes: new Uint8Array(0),
  texts: [""],
  kind: column(),
  outcome: column(),
  attribution: column(),
  call: column(),
  /** 0 where its definition is not known. */
  session: column(),
  tid: column(),
  start: column(),
  duration: column(),
  threadCpu: column(),
  poolCpu: column(),
});

/** @typedef {ReturnType<typeof makeBlock>} SpanBlock */

/** @param {Cursor} input @param {SpanBlock} block @param {bigint} origin */
function readMainColumns(input, block, origin) {
  const count = (block.count = input.varint());
  const textCount = input.varint();
  if (count > RECORD_MAX_SPANS || textCount > 2 * count) malformed("spans");
  block.texts = ["", ...Array.from({ length: textCount }, () => input.text())];
  const { kind, outcome, attribution, call, session, tid, duration } = block;
  for (const values of [kind, outcome, attribution, call, session, tid])
    readColumn(input, values, count);
  readColumn(input, block.start, count, origin, 1);
  readColumn(input, duration, count);
  for (const cpu of [block.threadCpu, block.poolCpu]) {
    readColumn(input, multiples, count);
    readColumn(input, cpu, count);
    for (let i = 0; i < count; i++) cpu[i] += multiples[i] * duration[i];
  }
}

const latest = makeBlock();
/** Ids that this block has named already, by their low bits. Sessions' spans come interleaved. */
const known = new Float64Array(64);

/** Each call overwrites the last one's block, but for its `bytes`. @param {Cursor} input @param {Decoder} decoder */
export function readSpans(input, decoder) {
  latest.bytes = input.bytes.slice(input.at, input.end);
  readMainColumns(input, latest, decoder.origin);
  const { count, session, start, duration } = latest;
  decoder.count("spans", count, CHUNK_MAX_SPANS);
  const origin = Number(decoder.origin);
  known.fill(0);
  for (let i = 0, end = 0; i < count; i++) {
    start[i] += end;
    end = start[i] + duration[i];
    if (duration[i] < 0 || !isTimeSince(start[i], origin) || !isTimeSince(end, origin))
      malformed("time");
    const slot = session[i] & (known.length - 1);
    if (session[i] !== known[slot])
      session[i] = known[slot] = decoder.find(session[i], "session")?.id ?? 0;
  }
  return latest;
}

const described = makeBlock();
const [threadWait, poolWait, inputs, error] = Array.from({ length: 4 }, column);

/** @param {Uint8Array} bytes a block's @param {number} i the span's place in it */
export function readDetails(bytes, i) {
  if (described.bytes !== bytes) {
    const input = new Cursor(bytes);
    described.bytes = bytes;
    readMainColumns(input, described, 0n);
    for (const values of [threadWait, poolWait, inputs, error])
      if (!isWellFormed(() => readColumn(input, values, described.count))) values.fill(-1);
  }
  return {
    attribution: described.attribution[i],
    call: described.call[i],
    tid: described.tid[i],
    threadCpu: described.threadCpu[i],
    poolCpu: described.poolCpu[i],
    threadWait: threadWait[i],
    poolWait: poolWait[i],
    inputs: described.texts[inputs[i]] ?? "",
    error: described.texts[error[i]] ?? "",
  };
}
