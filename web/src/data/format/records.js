// What each kind of record does. A new kind needs a reader here, and a method of the Consumer.

import { readDefinition } from "./definitions.js";
import { readOperators } from "./operators.js";
import { readSamples } from "./samples.js";
import { readSpans } from "./spans.js";
import { readCpuSamples, readStackSamples } from "./stacks.js";

/** @import { Cursor } from "./cursor.js" */
/** @import { Decoder } from "./decoder.js" */

/** @typedef {ReturnType<typeof readNote>} NoteRecord */
/** @typedef {ReturnType<typeof readMark>} MarkRecord */

export const DEFINITION = 1;
const NOTE_KINDS = [
  "dropped",
  "target_exit",
  "target_signal",
  "target_running",
  "target_gone",
  "profile_incomplete",
  "profile_repaired",
  "root_ended",
  "snapshot",
  "rate_change",
];
const MARK_KINDS = ["chat_response", "user"];

/** @param {Cursor} input @param {bigint} origin */
function readNote(input, origin) {
  return {
    kind: NOTE_KINDS[input.signed()] ?? "unknown",
    time: input.time(origin),
    pid: input.signed(),
    value: input.signed(),
    text: input.text(),
  };
}

/** @param {Cursor} input @param {bigint} origin */
function readMark(input, origin) {
  const kind = MARK_KINDS[input.signed()] ?? "unknown";
  const [start, end, pid] = [input.time(origin), input.time(origin), input.signed()];
  const [firstOutput, tokens] = [input.timeIfKnown(origin), input.signed()];
  return {
    kind,
    start,
    end,
    pid,
    firstOutput,
    tokens: tokens < 0 ? null : tokens,
    name: input.text(),
  };
}

/**
 * By kind. The others are skipped. A reader throws a FormatError if its record is malformed.
 * @type {Record<number, ((input: Cursor, decoder: Decoder) => void) | undefined>}
 */
export const READERS = {
  [DEFINITION]: (input, decoder) => decoder.define(readDefinition(input)),
  2: readSamples,
  3: (input, decoder) => decoder.consumer.spans(readSpans(input, decoder)),
  4: (input, decoder) => decoder.consumer.note(readNote(input, decoder.origin)),
  5: (input, decoder) => decoder.retire(input.varint(), input.timeIfKnown(decoder.origin)),
  6: (input, decoder) => decoder.keepOpenSpans(input),
  7: (input, decoder) => decoder.consumer.cpuSamples(readCpuSamples(input, decoder)),
  8: (input, decoder) => decoder.consumer.mark(readMark(input, decoder.origin)),
  9: (input, decoder) => decoder.consumer.operators(readOperators(input, decoder)),
  10: (input, decoder) => decoder.consumer.stackSamples(readStackSamples(input, decoder)),
};
