import assert from "node:assert/strict";
import { test } from "node:test";

import { formatBytes, formatDuration, formatMoment, formatPercent } from "../src/ui/format.js";
import { View } from "../src/ui/view.js";

function liveView(seconds) {
  const view = new View(() => {});
  view.track({ from: 0, to: seconds }, true);
  return view;
}

const shown = (view) => [view.from, view.to];

test("a live view fills from the left, then follows, then shows all", () => {
  const view = liveView(4);
  assert.deepEqual(shown(view), [0, 30]);
  view.track({ from: 0, to: 100 }, true);
  assert.deepEqual(shown(view), [70, 100]);
  view.track({ from: 0, to: 101 }, false);
  assert.deepEqual(shown(view), [0, 101]);
});

test("a paused view moves only when its time is dropped", () => {
  const view = liveView(100);
  view.follow(false);
  view.track({ from: 50, to: 500 }, true);
  assert.deepEqual(shown(view), [70, 100]);
  view.track({ from: 200, to: 900 }, true);
  assert.deepEqual(shown(view), [200, 230]);
});

test("zoom and pan stop at the recording's edges and at a few microseconds", () => {
  const view = liveView(100);
  for (let i = 0; i < 60; i++) view.zoom(0.5, 80);
  assert.ok(view.width > 1e-6 && view.from <= 80 && view.to >= 80);
  view.pan(-1e6);
  assert.equal(view.from, 0);
  for (let i = 0; i < 60; i++) view.zoom(2, 0);
  assert.deepEqual(shown(view), [0, 100]);
});

test("going live from one inference widens the view", () => {
  const view = liveView(100);
  view.show(80, 80.001);
  view.follow(true);
  assert.deepEqual(shown(view), [70, 100]);
});

test("figures round into the next unit, and the unknown is not 0", () => {
  assert.deepEqual([0.0009996, 0.99996, 119.6, 3725].map(formatDuration), [
    "1.00 ms",
    "1.00 s",
    "2 min",
    "1 h 2 min",
  ]);
  assert.deepEqual([formatMoment(59.9996), formatMoment(3661, 1)], ["1:00.000", "1:01:01"]);
  assert.deepEqual([0, 1536, null].map(formatBytes), ["0 B", "1.50 KiB", "–"]);
  assert.deepEqual([0, NaN].map(formatPercent), ["0%", "–"]);
});
