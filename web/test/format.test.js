// tests/e2e/test_page_data.py compares real recordings with the program's reading of them.

import assert from "node:assert/strict";
import { test } from "node:test";

import { readColumn } from "../src/data/format/column.js";
import { Cursor, FormatError } from "../src/data/format/cursor.js";
import { decompressBlock } from "../src/data/format/lz4.js";
import { xxh32 } from "../src/data/format/xxh32.js";
import { readRecording, Store } from "../src/data/index.js";
import * as w from "./writer.js";

const { MS, S } = w;

function columnOf(bytes, count, origin) {
  const values = new Float64Array(count);
  readColumn(new Cursor(Uint8Array.from(bytes)), values, count, origin);
  return [...values];
}

test("the format's own example of a column", () => {
  assert.deepEqual(columnOf([0xc8, 1, 0x52, 2, 0, 1, 1], 5), [100, 120, 120, 120, 100]);
});

test("times past 2^53 stay exact, and sums wrap round at 64 bits", () => {
  const origin = (1n << 61n) + 1n;
  const sameStep = [...w.signed(origin + 3n), 7, ...w.signed(5), 0, 1];
  assert.deepEqual(columnOf(sameStep, 4, origin), [3, 8, 13, 18]);
  const lowest = -(1n << 63n);
  assert.deepEqual(columnOf([...w.signed(lowest), 6, ...w.signed(lowest + 9n)], 2), [
    -(2 ** 63),
    9,
  ]);
});

test("a column that is cut short, or has too many zeros, is malformed", () => {
  assert.throws(() => columnOf([2, 6, 2], 3), FormatError);
  assert.throws(() => columnOf([2, 6, 0, 2], 3), FormatError);
  assert.throws(() => columnOf(Array(11).fill(0x80), 1), FormatError);
});

test("XXH32 of nothing is the published value", () => {
  assert.equal(xxh32(new Uint8Array(0)), 0x02cc5d05);
});

test("LZ4 repeats an overlapping match, and refuses what does not fit", () => {
  const output = new Uint8Array(23);
  assert.ok(decompressBlock(Uint8Array.of(0x2f, 1, 2, 2, 0, 1, 0x10, 9), output));
  assert.deepEqual([...output], [...Array(11).fill([1, 2]).flat(), 9]);
  for (const bad of [
    [],
    [0x20, 1],
    [0x10, 1, 2, 0, 0],
    [0x10, 1, 0, 0, 0],
    [0x1f, 1, 1, 0, 255],
    [0x10, 1],
  ])
    assert.equal(decompressBlock(Uint8Array.from(bad), output), false, `${bad}`);
});

test("what is not a recording, or is of a later version, is refused by name", () => {
  assert.throws(
    () => readRecording(Buffer.from("<html>hello</html>")),
    /not an inferspy recording/,
  );
  assert.throws(() => readRecording(Uint8Array.from(w.FILE_HEADER).fill(2, 8, 9)), /version 2/);
});

test("later kinds of record and definition, and trailing fields, are passed over", () => {
  const note = w.record(
    4,
    w.signed(0),
    w.signed(5),
    w.signed(7),
    w.signed(3),
    w.text("runs"),
    1,
    2,
  );
  const store = w.storeOf(S, w.record(99, 1, 2, 3), w.define(50, 9, "new"), w.session(2), note);
  assert.equal(store.losses.chunks, 0);
  assert.equal(store.dropped, 3);
  assert.deepEqual(
    [store.sessions[0].definition.path, store.sessions[0].definition.spinning],
    ["", -1],
  );
});

test("a chunk is read up to its fault, and counts as lost", () => {
  const faults = {
    "text that is not UTF-8": w.record(1, 1, 3, 0, 0, 0xff, 0),
    "a text past the limit": w.define(1, 3, 7, 1, "x".repeat(4097)),
    "an id that changes its kind": w.define(1, 2, 7, 1, "name"),
    "too many spans": w.record(3, w.varint(1025), 0),
    "too many samples": w.record(2, w.varint(65537)),
    "a span that ends before it starts": w.spans(2, [[5, 4]]),
    "a time before the clock began": w.samples(3, [[-5, 1]]),
  };
  for (const [what, fault] of Object.entries(faults)) {
    const store = w.storeOf(S, w.session(2), fault, w.session(4));
    assert.deepEqual([store.losses.chunks, store.sessions.length], [1, 1], what);
  }
});

test("no change to a chunk's records makes the store throw", () => {
  const points = [0, 1, 2, 3].map((i) => [i * 10 * MS, i * 1000]);
  const runs = [1, 2, 3].map((i) => [i * MS, i * MS + 500]);
  const records = [
    w.machine,
    w.session(2),
    w.cpuTrack(3),
    w.samples(3, points),
    w.spans(2, runs),
    w.spans(2, runs, { kind: 6 }),
    w.retire(3, S),
  ].flat();
  const random = w.randomNumbers();
  let lost = 0;
  for (let round = 0; round < 1500; round++) {
    const changed = [...records];
    for (let i = 0; i <= round % 3; i++) changed[random(changed.length)] = random(256);
    const store = readRecording(w.file(w.chunk(0, S, [changed])));
    lost += store.losses.chunks;
    for (const series of store.resources.flatMap((resource) => resource.series))
      series.plot(0, 1, 4);
    for (const session of store.sessions) session.blocks(0, 1, 4);
    for (const model of store.models) model.figures(0, 1);
  }
  assert.ok(lost > 0 && lost < 1500);
});

test("a recording may begin with any segment, whose sequence may wrap round", () => {
  const store = new Store();
  const last = 2 ** 32 - 1;
  store.feed(
    w.chunk(last, 61 * S, [w.machine, w.session(2), w.session(3)], { flags: 3, since: 60 * S }),
  );
  store.feed(w.chunk(0, 62 * S, [w.machine, w.session(3)], { since: 61 * S }));
  assert.deepEqual([store.start, store.end, store.sequence, store.losses.chunks], [60, 62, 0, 0]);
  assert.deepEqual(
    store.sessions.map(({ end }) => end),
    [62, Infinity],
  );
});
