// Reads the basic types of docs/format.md.

/** The bytes are not what the format allows. */
export class FormatError extends Error {}

const TEXT_MAX = 4096;
const TIME_LIMIT = 1n << 62n;
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** @param {string} what @returns {never} */
export function malformed(what) {
  throw new FormatError(`malformed ${what}`);
}

/** False if the work met malformed bytes. @param {() => void} work */
export function isWellFormed(work) {
  try {
    work();
    return true;
  } catch (error) {
    if (error instanceof FormatError) return false;
    throw error;
  }
}

/** @param {bigint} time */
export const isTime = (time) => time >= 0n && time < TIME_LIMIT;

export class Cursor {
  /** @param {Uint8Array} bytes */
  constructor(bytes, at = 0, end = bytes.length) {
    this.bytes = bytes;
    this.at = at;
    this.end = end;
  }

  get left() {
    return this.end - this.at;
  }

  /** Exact only below 2^53. */
  varint() {
    let value = 0;
    for (let weight = 1, size = 0; size < 10 && this.at < this.end; weight *= 128, size++) {
      const byte = this.bytes[this.at++];
      value += (byte & 127) * weight;
      if (byte < 128) return value;
    }
    return malformed("number");
  }

  bigVarint() {
    const start = this.at;
    const value = this.varint();
    if (value <= Number.MAX_SAFE_INTEGER) return BigInt(value);
    let big = 0n;
    for (let i = this.at - 1; i >= start; i--) big = (big << 7n) | BigInt(this.bytes[i] & 127);
    return BigInt.asUintN(64, big);
  }

  bigSigned() {
    const zigzag = this.bigVarint();
    return (zigzag >> 1n) ^ -(zigzag & 1n);
  }

  signed() {
    return Number(this.bigSigned());
  }

  /** Nanoseconds since `origin`. @param {bigint} origin */
  time(origin) {
    return this.timeIfKnown(origin) ?? malformed("time");
  }

  /** @param {bigint} origin */
  timeIfKnown(origin) {
    const time = this.bigSigned();
    if (time === -1n) return null;
    return isTime(time) ? Number(time - origin) : malformed("time");
  }

  text() {
    const bytes = this.bytes.subarray(this.at, Math.min(this.end, this.at + TEXT_MAX + 1));
    const length = bytes.indexOf(0);
    if (length < 0) malformed("text");
    this.at += length + 1;
    try {
      return utf8.decode(bytes.subarray(0, length));
    } catch {
      return malformed("text");
    }
  }

  block() {
    const size = this.varint();
    if (size > this.left) malformed("block");
    return new Cursor(this.bytes, this.at, (this.at += size));
  }
}
