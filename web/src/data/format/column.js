// Reads a column of 64-bit numbers into doubles.

import { malformed } from "./cursor.js";

/** @import { Cursor } from "./cursor.js" */

const CONSTANT = 0;
const ZERO = 1;
const SAME_STEP = 3;
/** Sums of two numbers below this are exact. */
const EXACT = 2 ** 52;

/**
 * `origin` is taken from the first `timeCount` values before they are rounded, so that times stay
 * exact however long the machine has been up.
 * @param {Cursor} input @param {Float64Array} values @param {number} count
 */
export function readColumn(input, values, count, origin = 0n, timeCount = count) {
  if (!count) return;
  const start = input.at;
  if (origin < EXACT && readSmall(input, values, count)) {
    const small = Number(origin);
    if (small) for (let i = 0; i < timeCount; i++) values[i] -= small;
    return;
  }
  input.at = start;
  readLarge(input, values, count, origin, timeCount);
}

/** @param {number} zigzag */
const unzigzag = (zigzag) => (zigzag & 1 ? -(zigzag + 1) / 2 : zigzag / 2);

/**
 * False if a number is too large for doubles.
 * @param {Cursor} input @param {Float64Array} values @param {number} count
 */
function readSmall(input, values, count) {
  const value = unzigzag(input.varint());
  const coding = count > 1 ? input.varint() : CONSTANT;
  if (Math.abs(value) >= EXACT || coding >= EXACT) return false;
  const predictor = coding & 3;
  const scale = (coding - predictor) / 4;
  if (predictor === CONSTANT) {
    values.fill(value, 0, count);
    return true;
  }
  values[0] = value;
  readResiduals(input, values, count);
  return addPredictions(values, count, predictor, scale);
}

/**
 * Most of a recording's bytes pass through here, so numbers of up to four bytes are read in place.
 * @param {Cursor} input @param {Float64Array} values @param {number} count
 */
function readResiduals(input, values, count) {
  const { bytes, end } = input;
  let { at } = input;
  for (let i = 1; i < count; i++) {
    const start = at;
    let zigzag = 0;
    let byte = 128;
    for (let shift = 0; byte > 127 && shift < 28 && at < end; shift += 7) {
      byte = bytes[at++];
      zigzag |= (byte & 127) << shift;
    }
    if (byte < 128 && zigzag) {
      values[i] = (zigzag >> 1) ^ -(zigzag & 1);
      continue;
    }
    input.at = start;
    values[i] = unzigzag(input.varint());
    if (!values[i]) {
      const zeros = input.varint();
      if (zeros >= count - i) malformed("column");
      for (const last = i + zeros; i < last;) values[++i] = 0;
    }
    at = input.at;
  }
  input.at = at;
}

/**
 * @param {Float64Array} values the first, then residuals
 * @param {number} count @param {number} predictor @param {number} scale
 */
function addPredictions(values, count, predictor, scale) {
  let value = values[0];
  let step = 0;
  for (let i = 1; i < count; i++) {
    const residual = values[i] * scale;
    step = predictor === SAME_STEP ? step + residual : residual;
    value = predictor === ZERO ? step : value + step;
    if (Math.abs(residual) >= EXACT || Math.abs(value) >= EXACT) return false;
    values[i] = value;
  }
  return true;
}

/**
 * @param {Cursor} input @param {Float64Array} values @param {number} count @param {bigint} origin
 * @param {number} timeCount
 */
function readLarge(input, values, count, origin, timeCount) {
  let value = input.bigSigned();
  const coding = count > 1 ? input.bigVarint() : 0n;
  const predictor = Number(coding & 3n);
  const scale = coding >> 2n;
  for (let i = 0, step = 0n, zeros = 0; i < count; i++) {
    if (i && predictor !== CONSTANT) {
      let residual = 0n;
      if (zeros) zeros--;
      else if (!(residual = input.bigSigned()) && (zeros = input.varint()) >= count - i)
        malformed("column");
      step = BigInt.asIntN(64, (predictor === SAME_STEP ? step : 0n) + residual * scale);
      value = predictor === ZERO ? step : BigInt.asIntN(64, value + step);
    }
    values[i] = Number(i < timeCount ? value - origin : value);
  }
}

/**
 * True if a time that was read against `origin` lies in [0, 2^62).
 * @param {number} time @param {number} origin
 */
export const isTimeSince = (time, origin) => time + origin >= 0 && time + origin < 2 ** 62;
