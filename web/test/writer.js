// Writes small recordings byte by byte, so that tests can make what the recorder never would.

import { xxh32 } from "../src/data/format/xxh32.js";
import { Store } from "../src/data/index.js";

export const MS = 1e6;
export const S = 1e9;
export const FILE_HEADER = [0x89, 0x49, 0x53, 0x50, 0x59, 0x0d, 0x0a, 0x1a, 1, 0, 0, 0];

export function varint(number) {
  const bytes = [];
  let rest = BigInt(number);
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return [...bytes, Number(rest)];
}

export const signed = (number) =>
  varint(number < 0 ? -2n * BigInt(number) - 1n : 2n * BigInt(number));
export const text = (string) => [...new TextEncoder().encode(string), 0];
export const block = (bytes) => [...varint(bytes.length), ...bytes];
export const record = (kind, ...parts) => [kind, ...block(parts.flat())];

export function column([first, ...others]) {
  const residuals = others.flatMap((value) => (value ? signed(value) : [0, 0]));
  return [...signed(first), ...(others.length ? [5, ...residuals] : [])];
}

export function define(kind, id, ...fields) {
  const stored = fields.flatMap((field) =>
    typeof field === "string" ? text(field) : signed(field),
  );
  return record(1, kind, varint(id), stored);
}

export const machine = define(0, 1, "0.1.0", "Linux", "", "x86_64", 4, 0, 100, 7);
export const session = (id, model = "a.onnx") => define(4, id, 7, model);
export const retire = (id, time) => record(5, varint(id), signed(time));
export const memoryTrack = (id) => define(3, id, "rss", "bytes", 0, 2, 0, 0, 0, "", 10 * MS, 0);
export const cpuTrack = (id, resolution = 10 * MS) =>
  define(3, id, "cpu_time", "ns", 1, 2, 0, 0, 0, "", resolution, 0);

/** `points` are [time, value]. */
export function samples(id, points) {
  const times = [...varint(points.length), ...column(points.map(([time]) => time))];
  const tracks = [1, ...column([id]), ...column([points.length])];
  const indexes = block(column(points.map((_, i) => i)));
  return record(2, times, tracks, indexes, column(points.map(([, value]) => value)));
}

/** `runs` are [start, end, outcome], and become inferences with these inputs. */
export function spans(id, runs, { kind = 3, inputs = "x[1]" } = {}) {
  const each = (value) => column(runs.map(value));
  const all = (value) => each(() => value);
  const head = [...varint(runs.length), 1, ...text(inputs)];
  const who = [all(1), each((run) => run[2] ?? 0), all(0), all(0), all(id), all(7)];
  const when = [each(([start], i) => start - (runs[i - 1]?.[1] ?? 0)), each(([a, b]) => b - a)];
  return record(
    kind,
    head,
    ...who,
    ...when,
    all(1),
    all(0),
    all(0),
    all(-1),
    all(0),
    all(0),
    all(1),
    all(0),
  );
}

function literalsOnly(bytes) {
  if (bytes.length < 15) return [bytes.length << 4, ...bytes];
  const rest = bytes.length - 15;
  return [0xf0, ...Array(Math.floor(rest / 255)).fill(255), rest % 255, ...bytes];
}

/** The first chunk is a whole segment's start, unless `flags` say otherwise. */
export function chunk(sequence, now, records, { flags = sequence ? 0 : 3, since = 0 } = {}) {
  const payload = records.flat();
  const bytes = Uint8Array.from([
    0xc9,
    0x53,
    0x43,
    0x4b,
    ...Array(64).fill(0),
    ...literalsOnly(payload),
  ]);
  const view = new DataView(bytes.buffer);
  [flags, sequence, bytes.length - 68, payload.length].forEach((n, i) =>
    view.setUint32(4 + 4 * i, n, true),
  );
  [since, now, since, now, now].forEach((n, i) => view.setBigInt64(20 + 8 * i, BigInt(n), true));
  view.setUint32(60, xxh32(bytes.subarray(68)), true);
  view.setUint32(64, xxh32(bytes.subarray(0, 64)), true);
  return bytes;
}

export const file = (...chunks) => Buffer.concat([Uint8Array.from(FILE_HEADER), ...chunks]);

/** A live store whose one chunk was flushed at `now`. */
export function storeOf(now, ...records) {
  const store = new Store();
  store.feed(chunk(0, now, [machine, ...records]));
  return store;
}

/** The same numbers on every run: each call gives one in [0, limit). */
export function randomNumbers(state = 1) {
  return (limit) => (state = (state * 48271) % 2147483647) % limit;
}
