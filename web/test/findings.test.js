import assert from "node:assert/strict";
import { test } from "node:test";

import { Findings } from "../src/data/findings.js";

/** A live source whose server takes `costMs` over each report. */
function watched(t, costMs) {
  t.mock.method(globalThis, "setTimeout", () => undefined);
  const world = { ms: 0, asked: 0, fails: false, held: "a" };
  const request = async () => {
    world.ms += costMs;
    world.asked++;
    if (world.fails) throw new Error("lost");
    const body = JSON.stringify({ findings: [{ id: `answer ${world.asked}` }] });
    return new Response(body, { headers: { "X-Inferspy-Recording": world.held } });
  };
  const source = {
    api: { request },
    recording: "a",
    report: null,
    link: "connected",
    status: { state: "recording" },
    store: { sequence: 0 },
  };
  let answered = () => {};
  const findings = new Findings(
    source,
    () => answered(),
    () => world.ms,
  );
  async function paint(afterMs) {
    world.ms += afterMs;
    source.store.sequence++;
    const before = world.asked;
    findings.refresh();
    if (world.asked > before) await new Promise((resolve) => (answered = resolve));
  }
  return { world, source, findings, paint };
}

test("dear reports are asked for so seldom that they take under 1% of the time", async (t) => {
  const { world, paint } = watched(t, 1000);
  for (let i = 0; i < 1000; i++) await paint(1000);
  assert.equal(world.asked, 5);
});

test("the end of a recording is asked about at once, and once", async (t) => {
  const { world, source, findings, paint } = watched(t, 1000);
  await paint(0);
  source.status.state = "stopped";
  await paint(1);
  await paint(1e6);
  assert.deepEqual([world.asked, findings.items], [2, [{ id: "answer 2" }]]);
});

test("a failure keeps the findings, and another recording's are never shown", async (t) => {
  const { world, source, findings, paint } = watched(t, 1);
  await paint(0);
  world.fails = true;
  await paint(5000);
  await paint(1);
  assert.deepEqual([world.asked, findings.items], [2, [{ id: "answer 1" }]]);
  world.fails = false;
  source.recording = "b";
  await paint(1);
  assert.deepEqual([world.asked, findings.items], [3, []]);
});
