import assert from "node:assert/strict";
import { test } from "node:test";

import * as w from "./writer.js";

const { MS, S } = w;
const storeOf = (runs) => w.storeOf(10 * S, w.session(2), w.spans(2, runs));
const inMs = (runs) => runs.map(([start, end, outcome]) => [start * MS, end * MS, outcome]);
const sum = (values) => values.reduce((a, b) => a + b, 0);

test("blocks hold every inference once, and a long or failed one stands out", () => {
  const runs = Array.from({ length: 1000 }, (_, i) => [i * MS, i * MS + MS / 2, i === 123 ? 1 : 0]);
  const [session] = storeOf([...runs, [999.6 * MS, 1900 * MS]]).sessions;
  const blocks = session.blocks(0, 2, 100);
  assert.equal(sum(blocks.map(({ count }) => count)), 1001);
  assert.equal(blocks.length, 51);
  assert.deepEqual(
    blocks.filter(({ outcome }) => outcome === "failed").map(({ start }) => start),
    [0.12],
  );
  assert.ok(Math.abs(blocks[0].busy - 0.5) < 0.02);
  assert.deepEqual([blocks.at(-1).count, blocks.at(-1).longestMs], [1, 900.4]);
  assert.deepEqual(
    session.blocks(1.5, 1.501, 100).map(({ end }) => end),
    [1.9],
  );
});

test("inferences that overlap take as few rows as will do", () => {
  const [session] = storeOf(
    inMs([
      [0, 2],
      [3, 4],
      [5, 6],
      [1, 7],
      [6, 8],
      [7, 9],
    ]),
  ).sessions;
  assert.equal(session.rowCount, 2);
  assert.equal(session.spanAt(0.0035, 0, 0).latencyMs, 1);
  assert.equal(session.spanAt(0.0035, 0, 1).latencyMs, 6);
});

test("more at once than there are rows are all still found", () => {
  const runs = Array.from({ length: 300 }, (_, i) => [300 - i, 301 + i]);
  const store = storeOf(inMs(runs));
  assert.equal(store.sessions[0].rowCount, 64);
  assert.equal(sum(store.sessions[0].blocks(0.3, 0.301, 10).map(({ count }) => count)), 300);
  assert.equal(store.models[0].figures(0.001, 0.101).inferences, 100);
  assert.equal(store.sessions[0].spanAt(0.5995).latencyMs, 599);
});

test("a pointer finds the span under it, or the longest of those too thin to aim at", () => {
  const [session] = storeOf(
    inMs([
      [10, 11],
      [12, 15],
      [16, 17],
    ]),
  ).sessions;
  assert.equal(session.spanAt(0.0109, 0.001).start, 0.01);
  assert.equal(session.spanAt(0.0105, 0.005).start, 0.012);
  assert.equal(session.spanAt(0.5, 0.005), null);
  const { threadCpuMs, poolCpuMs, inputs } = session.spanAt(0.013);
  assert.deepEqual([threadCpuMs, poolCpuMs, inputs], [3, null, "x[1]"]);
  assert.equal(session.spanAfter(0.012).start, 0.016);
  assert.equal(session.spanAfter(0.012, -1).start, 0.01);
  assert.equal(session.spanAfter(0.016), null);
});

test("a run in flight is running until it ends, and unfinished if the recording does first", () => {
  const open = (start, end) => w.spans(2, [[start, end]], { kind: 6 });
  const store = w.storeOf(S, w.session(2), open(MS, S));
  const outcomes = () =>
    store.sessions[0]
      .blocks(0, 9, 1000)
      .map(({ outcome }) => outcome)
      .sort();
  assert.deepEqual(outcomes(), ["running"]);
  assert.equal(store.models[0].figures(0, 9).inferences, 0);
  store.feed(w.chunk(1, 2 * S, [w.spans(2, [[MS, 1200 * MS]]), open(1500 * MS, 2 * S)]));
  assert.deepEqual(outcomes(), ["ok", "running"]);
  assert.equal(store.models[0].figures(0, 9).inferences, 1);
  store.finish();
  assert.deepEqual(outcomes(), ["ok", "unfinished"]);
  assert.ok(store.losses.cutShort);
});

test("a model's figures cover its sessions, with percentiles within 1%", () => {
  const runs = Array.from({ length: 1000 }, (_, i) => [i * S, i * S + (i + 1) * MS]);
  const sessions = [w.session(2), w.session(3), w.session(4, "b.onnx")];
  const store = w.storeOf(
    1000 * S,
    ...sessions,
    w.spans(2, runs.slice(0, 400)),
    w.spans(3, runs.slice(400)),
  );
  const [model, other] = store.models;
  const { latencyMs, histogram, slowest } = model.figures(0, 1000, { bars: 20, slowest: 3 });
  for (const [key, truth] of Object.entries({
    min: 1,
    mean: 500.5,
    p50: 500,
    p95: 950,
    p99: 990,
    max: 1000,
  }))
    assert.ok(Math.abs(latencyMs[key] / truth - 1) < 0.01, key);
  assert.deepEqual(
    slowest.map(({ start }) => start),
    [999, 998, 997],
  );
  assert.ok(histogram.length <= 20);
  for (const { fromMs, toMs, count } of histogram)
    assert.equal(count, runs.filter((_, i) => fromMs <= i + 1 && i + 1 < toMs).length);
  const plot = model.plot(0, 1500, 3);
  assert.deepEqual(
    [[...plot.count], [...plot.mean], [...plot.max]],
    [
      [500, 500, 0],
      [250.5, 750.5, NaN],
      [500, 1000, NaN],
    ],
  );
  assert.deepEqual(
    [other.figures(0, 1000).latencyMs, other.figures(0, 1000).histogram],
    [null, []],
  );
});
