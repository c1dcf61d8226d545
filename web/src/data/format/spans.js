// Reads a record of spans.

import { isTimeSince, readColumn } from "./column.js";
import { malformed } from "./cursor.js";

/** @import { Cursor } from "./cursor.js" */
/** @import { Decoder } from "./decoder.js" */

export const SPAN_KINDS = ["session_creation", "inference", "session_release"];
export const OUTCOMES = ["ok", "failed", "unfinished"];
export const ATTRIBUTIONS = ["exact", "shared", "estimated", "none"];
export const CALLS = ["sync", "async", "bound"];
export const [INFERENCE, OK, UNFINISHED, NO_ATTRIBUTION] = [1, 0, 2, 3];

const RECORD_MAX_SPANS = 1024;
const CHUNK_MAX_SPANS = 65536;

const column = () => new Float64Array(RECORD_MAX_SPANS);
const multiples = column();

/** Each record overwrites it. A session is 0 where its definition is not known. */
const block = {
  count: 0,
  /** `inputs` and `error` are indexes into these. */
  texts: [""],
  kind: column(),
  outcome: column(),
  attribution: column(),
  call: column(),
  session: column(),
  tid: column(),
  start: column(),
  duration: column(),
  threadCpu: column(),
  poolCpu: column(),
  threadWait: column(),
  poolWait: column(),
  inputs: column(),
  error: column(),
};

/** @typedef {typeof block} SpanBlock */

/** @param {Cursor} input @param {Decoder} decoder @returns {SpanBlock} */
export function readSpans(input, decoder) {
  const count = (block.count = input.varint());
  const textCount = input.varint();
  if (count > RECORD_MAX_SPANS || textCount > 2 * count) malformed("spans");
  decoder.count("spans", count, CHUNK_MAX_SPANS);
  block.texts = ["", ...Array.from({ length: textCount }, () => input.text())];

  const { session, start, duration, inputs, error } = block;
  for (const values of [
    block.kind,
    block.outcome,
    block.attribution,
    block.call,
    session,
    block.tid,
  ])
    readColumn(input, values, count);
  readColumn(input, start, count, decoder.origin, 1);
  readColumn(input, duration, count);
  for (const cpu of [block.threadCpu, block.poolCpu]) {
    readColumn(input, multiples, count);
    readColumn(input, cpu, count);
    for (let i = 0; i < count; i++) cpu[i] += multiples[i] * duration[i];
  }
  for (const values of [block.threadWait, block.poolWait, inputs, error])
    readColumn(input, values, count);

  const origin = Number(decoder.origin);
  for (let i = 0, end = 0, known = 0; i < count; i++) {
    start[i] += end;
    end = start[i] + duration[i];
    if (duration[i] < 0 || !isTimeSince(start[i], origin) || !isTimeSince(end, origin))
      malformed("time");
    if (inputs[i] < 0 || inputs[i] > textCount || error[i] < 0 || error[i] > textCount)
      malformed("spans");
    if (session[i] !== known) session[i] = known = decoder.find(session[i], "session")?.id ?? 0;
  }
  return block;
}
