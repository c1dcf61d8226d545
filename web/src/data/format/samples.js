// Reads a record of samples.

import { isTimeSince, readColumn } from "./column.js";
import { malformed } from "./cursor.js";

/** @import { Cursor } from "./cursor.js" */
/** @import { Decoder } from "./decoder.js" */

const CHUNK_MAX_SAMPLES = 65536;

const [allTimes, ids, counts, times, values] = Array.from(
  { length: 5 },
  () => new Float64Array(CHUNK_MAX_SAMPLES),
);

/** @param {Cursor} input @param {Decoder} decoder */
export function readSamples(input, decoder) {
  const timeCount = input.varint();
  if (timeCount > CHUNK_MAX_SAMPLES) malformed("samples");
  readColumn(input, allTimes, timeCount, decoder.origin);
  const origin = Number(decoder.origin);
  for (let i = 0; i < timeCount; i++) if (!isTimeSince(allTimes[i], origin)) malformed("time");

  const trackCount = input.varint();
  if (trackCount > CHUNK_MAX_SAMPLES) malformed("samples");
  readColumn(input, ids, trackCount);
  readColumn(input, counts, trackCount);
  const indexes = trackCount ? input.block() : input;
  let total = 0;
  for (let track = 0; track < trackCount; track++) {
    const count = counts[track];
    if (count < 1) malformed("samples");
    decoder.count("samples", count, CHUNK_MAX_SAMPLES);
    total += count;
    readColumn(indexes, times, count);
    readColumn(input, values, count);
    for (let i = 0; i < count; i++) {
      if (times[i] < 0 || times[i] >= timeCount) malformed("samples");
      times[i] = allTimes[times[i]];
    }
    const definition = decoder.find(ids[track], "track");
    if (definition) decoder.consumer.samples(definition, times, values, count);
  }
  if (timeCount > total) malformed("samples");
}
