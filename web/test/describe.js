// Prints what the page's store makes of recordings, for tests/e2e/test_page_data.py to compare with
// the program's own reading. Takes [{path, ranges: [[from, to]]}] as JSON on stdin.

import { readFileSync } from "node:fs";

import { readRecording } from "../src/data/index.js";

const ns = (value, scale) => (value === null ? null : Math.round(value * scale));

function samplesOf(store) {
  return [...store.tracks].flatMap(([id, { samples }]) => {
    const { time, value } = samples.columns;
    return Array.from({ length: samples.length }, (_, i) => [id, time[i], value[i]]);
  });
}

function spansOf(session) {
  const inferences = session.rows.flatMap((runs, row) =>
    Array.from({ length: runs.table.length }, (_, i) => session.inference(row, i)),
  );
  return [...session.lifecycle, ...inferences].map((span) => ({
    session: session.id,
    name: span.kind,
    time_ns: ns(span.start, 1e9),
    duration_ns: ns(span.latencyMs, 1e6),
    tid: span.tid > 0 ? span.tid : null,
    outcome: span.outcome,
    call: span.kind === "inference" ? span.call : null,
    attribution: span.attribution,
    thread_cpu_ns: ns(span.threadCpuMs, 1e6),
    pool_cpu_ns: ns(span.poolCpuMs, 1e6),
    thread_wait_ns: ns(span.threadWaitMs, 1e6),
    pool_wait_ns: ns(span.poolWaitMs, 1e6),
    inputs: span.inputs || null,
    text: span.error || null,
  }));
}

function describeRange(store, [from, to]) {
  const series = store.resources.flatMap(({ key, series }) =>
    series.map((one) => [`${key}: ${one.label}`, one.figures(from, to)]),
  );
  const models = store.models.map((model) => {
    const figures = model.figures(from, to);
    const slowest = figures.slowest.map(({ start, latencyMs }) => [start, latencyMs]);
    return [model.name, { ...figures, slowest }];
  });
  const threads = store.threadsDuring(from, to);
  return { series: Object.fromEntries(series), models: Object.fromEntries(models), threads };
}

function describe({ path, ranges }) {
  const store = readRecording(readFileSync(path));
  return {
    end: store.end,
    wallStartMs: store.wallStartMs,
    losses: store.losses,
    marks: store.marks,
    notes: store.notes,
    samples: samplesOf(store),
    spans: store.sessions.flatMap(spansOf),
    sessions: store.sessions.map(({ definition, rowCount }) => ({ definition, rowCount })),
    resources: Object.fromEntries(
      store.resources.map(({ key, series, unavailable }) => {
        const peaks = series.map((one) => Math.max(...one.plot(0, store.end, 7).max));
        return [key, { peaks, unavailable }];
      }),
    ),
    ranges: ranges.map((range) => describeRange(store, range)),
  };
}

console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(describe)));
