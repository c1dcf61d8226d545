// Finds the chunks of a .ispy file, as src/timeline/file.c does.

import { HEADER_SIZE, isIntact, MAGIC, readHeader } from "./chunk.js";
import { FormatError } from "./cursor.js";

export { FormatError };

const FILE_MAGIC = [0x89, 0x49, 0x53, 0x50, 0x59, 0x0d, 0x0a, 0x1a];
const FILE_HEADER_SIZE = 12;
const VERSION = 1;

/** @param {Uint8Array} bytes */
function checkFileHeader(bytes) {
  if (bytes.length < FILE_HEADER_SIZE || FILE_MAGIC.some((byte, i) => bytes[i] !== byte))
    throw new FormatError("it is not an inferspy recording");
  const version = new DataView(bytes.buffer, bytes.byteOffset).getUint32(FILE_MAGIC.length, true);
  if (version !== VERSION)
    throw new FormatError(
      `the recording has format version ${version}, and this page reads ${VERSION}`,
    );
}

/**
 * Each chunk with a sound header, and an empty one for each stretch without.
 * @param {Uint8Array} bytes @returns {Generator<Uint8Array>}
 */
export function* chunksOfFile(bytes) {
  checkFileHeader(bytes);
  let at = FILE_HEADER_SIZE;
  let expected = at; // where the last chunk said that it ends
  for (;;) {
    let header = null;
    while (bytes.length - at >= HEADER_SIZE && !(header = readHeader(bytes, at))) {
      const next = bytes.indexOf(MAGIC[0], at + 1);
      at = next < 0 ? bytes.length : next;
    }
    if (at > expected) yield new Uint8Array(0);
    if (!header) return;
    const end = at + HEADER_SIZE + header.storedSize;
    const chunk = bytes.subarray(at, end);
    const whole = end <= bytes.length;
    if (whole) yield chunk;
    // Bytes may be missing from a bad chunk, so the next may begin inside it. Looking only one deep
    // keeps the work linear.
    at = whole && (at < expected || isIntact(chunk, header)) ? end : at + HEADER_SIZE;
    expected = end;
  }
}
