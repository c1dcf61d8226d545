import assert from "node:assert/strict";
import { test } from "node:test";

import { Store } from "../src/data/index.js";
import { Pyramid } from "../src/data/pyramid.js";
import * as w from "./writer.js";

const { MS, S } = w;
const seriesOf = (store, key) => store.resources.find((one) => one.key === key).series[0];
const rounded = (values) => [...values].map((value) => Math.round(value));
const ticks = (count, value) => Array.from({ length: count }, (_, i) => [i * 10 * MS, value(i)]);

test("a pyramid that grows agrees with a plain search", () => {
  const random = w.randomNumbers();
  const values = Float64Array.from({ length: 40000 }, () => (random(9) ? random(1e9) : NaN));
  const pyramid = new Pyramid();
  for (let count = 1; count < values.length; count += random(800)) {
    pyramid.extend(values, count);
    const low = random(count);
    const known = values.subarray(low, count).filter((value) => !Number.isNaN(value));
    pyramid.measure(low, count);
    assert.deepEqual([pyramid.min, pyramid.max], [Math.min(...known), Math.max(...known)]);
  }
});

test("a spike of one sample shows at every zoom", () => {
  const memory = w.samples(
    2,
    ticks(20001, (i) => (i === 12345 ? 9000 : 100)),
  );
  const cpu = w.samples(
    3,
    ticks(20001, (i) => i * MS + (i >= 777 ? 29 * MS : 0)),
  );
  const store = w.storeOf(200 * S, w.memoryTrack(2), w.cpuTrack(3), memory, cpu);
  for (const buckets of [1, 3, 100, 1234]) {
    const plot = seriesOf(store, "memory").plot(0, 200, buckets);
    assert.equal(plot.max[Math.floor((123.45 / 200) * buckets)], 9000);
    assert.equal(Math.min(...plot.min), 100);
    assert.equal(Math.round(Math.max(...seriesOf(store, "cpu").plot(0, 200, buckets).max)), 300);
  }
  for (const series of [seriesOf(store, "cpu"), seriesOf(store, "memory")]) {
    const ratio = series.plot(3.333, 150.001, 1).mean[0] / series.figures(3.333, 150.001).mean;
    assert.ok(Math.abs(ratio - 1) < 1e-9);
  }
});

test("zoomed in, a gauge is a line and a counter is steps", () => {
  const memory = w.samples(
    2,
    ticks(3, (i) => [0, 100, 100][i]),
  );
  const cpu = w.samples(
    3,
    ticks(3, (i) => [0, 5, 25][i] * MS),
  );
  const store = w.storeOf(20 * MS, w.memoryTrack(2), w.cpuTrack(3), memory, cpu);
  assert.deepEqual(rounded(seriesOf(store, "memory").plot(0, 0.03, 6).mean), [
    25,
    75,
    100,
    100,
    100,
    NaN,
  ]);
  assert.deepEqual(rounded(seriesOf(store, "cpu").plot(0, 0.025, 5).max), [50, 50, 200, 200, NaN]);
  assert.equal(Math.round(seriesOf(store, "cpu").valueAt(0.015)), 200);
  assert.equal(seriesOf(store, "cpu").valueAt(0.5), null);
});

test("at 1000 Hz each sample has its own rate", () => {
  const points = [0, 0, 1, 1].map((used, i) => [i * MS, used * MS]);
  const store = w.storeOf(3 * MS, w.cpuTrack(3, MS), w.samples(3, points));
  assert.deepEqual(rounded(seriesOf(store, "cpu").plot(0, 0.003, 3).max), [0, 100, 0]);
});

test("missed readings are unknown, but a value that stood still is not", () => {
  const points = [
    [0, 0],
    [2 * S, 0],
    [4 * S, S],
    [4 * S + 10 * MS, S],
  ];
  const store = w.storeOf(6 * S, w.cpuTrack(3), w.samples(3, points));
  const cpu = seriesOf(store, "cpu");
  assert.deepEqual([...cpu.plot(0, 8, 4).mean], [0, NaN, 0, NaN]);
  assert.equal(cpu.figures(2.5, 3.5), null);
  assert.equal(cpu.figures(0, 6).total, 1);
});

test("a series follows its track as it grows, and ends where it is retired", () => {
  const store = w.storeOf(S, w.memoryTrack(2), w.samples(2, [[0, 5]]));
  const memory = seriesOf(store, "memory");
  assert.deepEqual([...memory.plot(0, 3, 3).max], [5, NaN, NaN]);
  store.feed(
    w.chunk(1, 2 * S, [
      w.samples(2, [
        [1500 * MS, 5],
        [1510 * MS, 8],
      ]),
      w.retire(2, 2 * S),
    ]),
  );
  store.feed(w.chunk(2, 3 * S, []));
  assert.equal(seriesOf(store, "memory"), memory);
  assert.deepEqual([...memory.plot(0, 3, 3).max], [5, 8, NaN]);
});

test("a plot without a series says why", () => {
  const why = (store, key) => store.resources.find((one) => one.key === key).unavailable;
  assert.match(why(new Store(), "cpu").why, /nothing has been recorded/);
  const store = w.storeOf(
    S,
    w.define(5, 2, "energy", "it needs root", "use sudo"),
    w.define(9, 3, "npu", "0", "Tiny NPU"),
    w.define(5, 4, "Tiny NPU (0)", "it is asleep", ""),
  );
  assert.deepEqual(why(store, "power"), { why: "it needs root", fix: "use sudo" });
  assert.equal(why(store, "npu").why, "it is asleep");
  assert.equal(why(store, "gpu").why, "no GPU was found");
});

test("past its limits the store drops its beginning, and says so", () => {
  const store = new Store({ spans: 100, samples: 1e6 });
  store.feed(
    w.chunk(0, 0, [
      w.machine,
      w.memoryTrack(2),
      w.session(3),
      w.session(4, "gone.onnx"),
      w.retire(4, 0),
    ]),
  );
  for (let i = 1; i <= 300; i++) {
    const run = w.spans(3, [[i * S - MS, i * S]], { inputs: `x[${i}]` });
    store.feed(
      w.chunk(i, i * S, [
        w.samples(2, [
          [i * S - 10 * MS, i - 1],
          [i * S, i],
        ]),
        run,
      ]),
    );
    assert.equal(seriesOf(store, "memory").plot(0, 400, 1).max[0], i);
  }
  const [session, ...others] = store.sessions;
  assert.ok(store.outgrewLimits && store.start > 200 && session.inferenceCount <= 100);
  assert.deepEqual([others, store.models.length], [[], 1]);
  assert.equal(seriesOf(store, "memory").valueAt(100), null);
  for (let span = session.spanAfter(0); span; span = session.spanAfter(span.start))
    assert.equal(span.inputs, `x[${span.end}]`);
});
