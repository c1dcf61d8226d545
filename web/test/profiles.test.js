import assert from "node:assert/strict";
import { test } from "node:test";

import { hottestFunctions, rankOperators, rankOperatorsOf } from "../src/data/index.js";
import { readRecording } from "../src/data/index.js";
import { layOut } from "../src/ui/panels/flame_graph.js";
import { madeUpProfile, operators, stackSamples } from "./profile_writer.js";
import { chunk, MS, randomNumbers, record, S, session, spans, storeOf } from "./writer.js";

const EVERYTHING = { from: 0, to: 9, language: "native", place: "anywhere", session: null };
const rootOf = (store, filter) =>
  store.stacks.tree({ ...EVERYTHING, ...filter }, store.sessions).get(0);
const timesOf = (ranked) => ranked.map(({ name, type, calls, ms }) => [name || type, calls, ms]);

test("a subgraph's operators lie below their own, whose time leaves them out", () => {
  const { sessions } = readRecording(madeUpProfile());
  const boxes = sessions[0].operators.boxes(0.125, 0.25, 1000);
  assert.deepEqual(
    boxes.map(({ node, row }) => `${node.type} ${row}`),
    ["Loop 0", "Add 1", "QNN_1 0"],
  );
  const { types, runs } = rankOperators(sessions, 0.1, 0.11);
  assert.equal(runs, 1);
  assert.deepEqual(timesOf(types).sort(), [
    ["Add", 2, 20],
    ["Loop", 1, 20],
    ["QNN_1", 1, 60],
  ]);
});

test("operators that share a pixel are one box", () => {
  const list = Array.from({ length: 4000 }, (_, i) => [i * 1e3, i * 1e3 + 900, "n", "Add", "", {}]);
  const boxes = storeOf(S, session(2), operators(2, list)).sessions[0].operators.boxes(
    0,
    0.004,
    10,
  );
  assert.deepEqual(
    boxes.map(({ count }) => count),
    Array(10).fill(400),
  );
});

test("an inference has its own operators, and not those of one that ran at once", () => {
  const list = [
    [12 * MS, 20 * MS, "other", "Add", "", { run: 11 * MS, tid: 8 }],
    [21 * MS, 25 * MS, "ours", "Add", "", { run: 13 * MS }],
    [26 * MS, 28 * MS, "helped", "Add", "", { run: 13 * MS, tid: 9 }],
  ];
  const runs = spans(2, [
    [10 * MS, 30 * MS],
    [40 * MS, 50 * MS],
  ]);
  const [lane] = storeOf(S, session(2), runs, operators(2, list)).sessions;
  assert.deepEqual(timesOf(rankOperatorsOf(lane.inference(0, 0)).nodes), [
    ["ours", 1, 4],
    ["helped", 1, 2],
  ]);
  assert.deepEqual(rankOperatorsOf(lane.inference(0, 1)).nodes, []);
});

test("a recursive function's time counts once", () => {
  const hot = hottestFunctions(rootOf(readRecording(madeUpProfile())));
  const { selfMs, ms } = hot.find(({ frame }) => frame.name === "load");
  assert.deepEqual([selfMs, ms], [200, 200]);
});

test("samples of a run that is still in flight are inside it", () => {
  const samples = stackSamples([
    [5 * MS, 7, "before"],
    [15 * MS, 7, "during"],
  ]);
  const store = storeOf(S, session(2), samples, spans(2, [[10 * MS, S]], { kind: 6 }));
  const { children } = rootOf(store, { place: "inside" });
  assert.deepEqual(
    children.map(({ frame }) => frame.name),
    ["during"],
  );
});

test("dropping the past leaves the rest as it was", () => {
  const store = readRecording(madeUpProfile());
  const figures = () => [
    hottestFunctions(rootOf(store, { from: 0.25 })).map(({ frame, ms }) => `${frame.name} ${ms}`),
    rankOperators(store.sessions, 0.25, 9),
  ];
  const before = figures();
  store.dropBefore(0.25);
  assert.deepEqual(figures(), before);
  assert.equal(rootOf(store, { to: 0.25 }), undefined);
  assert.equal(store.sessions[0].operators.table.length, 4);
});

test("a zoomed call fills the width below its callers", () => {
  const main = rootOf(readRecording(madeUpProfile())).children[0];
  const boxes = layOut(main.children.find(({ frame }) => frame.name === "run"));
  assert.deepEqual(
    boxes.map(({ call, depth, left, width }) => [call.frame.name, depth, 3 * left, 3 * width]),
    [
      ["All", 0, 0, 3],
      ["main", 1, 0, 3],
      ["run", 2, 0, 3],
      ["conv", 3, 0, 1],
      ["gemm", 3, 1, 2],
    ],
  );
});

test("a malformed record costs its chunk, and never throws", () => {
  const random = randomNumbers();
  const sound = [
    operators(2, [
      [MS, 2 * MS, "n", "Add", "CPU", { run: 0 }],
      [2 * MS, 3 * MS, "m", "Mul", "CPU", {}],
    ]),
    stackSamples([
      [MS, 7, "a/b"],
      [2 * MS, 7, "a/py"],
    ]),
  ];
  let lost = 0;
  for (let i = 0; i < 1000; i++) {
    const [kind, , ...bytes] = sound[i % 2];
    bytes[random(bytes.length)] = random(256);
    const store = storeOf(S, session(2));
    store.feed(chunk(1, 2 * S, [record(i % 5 ? kind : 7, bytes)]));
    lost += store.losses.chunks;
    assert.ok((rootOf(store)?.samples ?? 0) <= store.stacks.length);
    assert.ok(rankOperators(store.sessions, 0, 9).ms >= 0);
  }
  assert.ok(lost > 200 && lost < 1000, `${lost} were lost`);
});
