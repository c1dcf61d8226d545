// A chunk's header and its checks.

import { isTime } from "./cursor.js";
import { xxh32 } from "./xxh32.js";

export const HEADER_SIZE = 68;
export const MAGIC = [0xc9, 0x53, 0x43, 0x4b];
export const STARTS_SEGMENT = 1;
export const ENDS_RESTATING = 2;
export const IS_LAST = 4;
export const FOLLOWS_LOSS = 8;
const MAX_RECORD_BYTES = 4 << 20;

/** @typedef {NonNullable<ReturnType<typeof readHeader>>} Header */

/** Null unless a sound header starts at `at`. @param {Uint8Array} bytes */
export function readHeader(bytes, at = 0) {
  if (bytes.length - at < HEADER_SIZE || MAGIC.some((byte, i) => bytes[at + i] !== byte))
    return null;
  const view = new DataView(bytes.buffer, bytes.byteOffset + at, HEADER_SIZE);
  if (view.getUint32(64, true) !== xxh32(bytes.subarray(at, at + 64))) return null;
  const [flags, sequence, storedSize, recordBytes, checksum] = [4, 8, 12, 16, 60].map((offset) =>
    view.getUint32(offset, true),
  );
  const times = [20, 28, 36, 44, 52].map((offset) => view.getBigInt64(offset, true));
  const [first, last, since, now, wall] = times;
  const lz4Bound = recordBytes + Math.floor(recordBytes / 255) + 16;
  if (
    recordBytes > MAX_RECORD_BYTES ||
    storedSize > lz4Bound ||
    !times.every(isTime) ||
    first > last
  )
    return null;
  return { flags, sequence, storedSize, recordBytes, checksum, first, last, since, now, wall };
}

/** Both the decoder and the reader of a file ask about each chunk. @type {WeakSet<Uint8Array>} */
const intact = new WeakSet();

/** @param {Uint8Array} chunk @param {Header} header */
export function isIntact(chunk, header) {
  if (intact.has(chunk)) return true;
  const isSound =
    chunk.length === HEADER_SIZE + header.storedSize &&
    xxh32(chunk.subarray(HEADER_SIZE)) === header.checksum;
  if (isSound) intact.add(chunk);
  return isSound;
}
