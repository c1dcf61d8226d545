// Why the picked inference was slow. The server works it out; a saved page holds the slowest runs'.

import { h } from "../dom.js";
import { formatMs, formatNumber } from "../format.js";
import { reason, rowName, section, swatch, table } from "../widgets.js";

/** @import { ApiError } from "../../data/api.js" */
/** @import { Span } from "../../data/index.js" */
/** @import { App } from "../app.js" */

/**
 * As docs/causes.md describes it.
 * @typedef {object} Explanation
 * @property {number} session
 * @property {number | null} tid
 * @property {number} at_s
 * @property {string | null} cause
 * @property {number} typical_ms
 * @property {number} excess_ms
 * @property {Record<string, number | null>} split_ms
 * @property {number | null} input_size_ratio
 * @property {{pid: number, name: string, cpu_percent: number}[]} rivals
 */

/** Each cause's name and colour. @type {Record<string, [string, string]>} */
const CAUSES = {
  "input-size": ["A larger input", "inference"],
  "cpu-contention": ["Waiting for a CPU", "danger"],
  "cpu-throttled": ["The cgroup's CPU limit", "npu"],
  "pool-contention": ["Another session's pool", "io"],
  paging: ["Page faults", "memory"],
  "device-busy": ["A busy device", "gpu"],
  "device-throttled": ["A throttled device", "power"],
  "cold-start": ["A cold session", "creation"],
  unexplained: ["Unexplained", "context"],
};
const LEAST_SHOWN_SHARE = 0.01;
/** Stepping through runs asks only about the one where it stops. */
const ASK_AFTER_MS = 100;
const SAME_MOMENT_S = 1e-6;

/** @param {string} text */
const remark = (text) => h("p", { class: "footnote" }, text);

/** @param {{ms: number, color: string}[]} parts */
function bar(parts) {
  const pieces = parts.map(({ ms, color }) => {
    const piece = h("span");
    piece.style.flexGrow = String(ms / parts[0].ms);
    piece.style.background = `var(--${color})`;
    return piece;
  });
  return h("div", { class: "split", "aria-hidden": "true" }, ...pieces);
}

/** @param {Explanation} why */
function describe({ cause, typical_ms, excess_ms, split_ms, input_size_ratio, rivals }) {
  const typical = formatMs(typical_ms);
  if (!cause) return [remark(`It was not slow: its model's typical run takes ${typical}.`)];
  const parts = Object.entries(CAUSES)
    .map(([id, [name, color]]) => ({ id, name, color, ms: split_ms[id] ?? 0 }))
    .filter(({ ms }) => ms >= LEAST_SHOWN_SHARE * excess_ms)
    .sort((a, b) => b.ms - a.ms);
  /** @param {string} id */
  const has = (id) => parts.some((part) => part.id === id);
  const busy = rivals.map(({ name, pid, cpu_percent }) => `${name} (${pid}) ${cpu_percent}%`);
  return [
    h("p", {}, `${formatMs(excess_ms)} more than its model's typical ${typical}.`),
    bar(parts),
    table(
      ["Cause", "time"],
      parts.map(({ name, color, ms }) => [rowName(name, swatch(color)), formatMs(ms)]),
    ),
    has("input-size") &&
      remark(`Its inputs are ${formatNumber(input_size_ratio)} times the typical size.`),
    has("cpu-contention") && busy.length > 0 && remark(`Busy meanwhile: ${busy.join(", ")}.`),
    split_ms["cpu-contention"] === null && remark("Waiting for a CPU was not measured."),
  ];
}

/**
 * Gives a function that makes a span's section, and calls `repaint` when the answer has come.
 * @param {App} app
 * @param {() => void} repaint
 */
export function createExplainer(app, repaint) {
  let key = "";
  /** Text stands in for an explanation. @type {Explanation | string} */
  let answer = "";
  let attempt = new AbortController();
  /** @type {Explanation[] | undefined} */
  let saved;

  /** @param {Span} span */
  function findSaved(span) {
    saved ??= JSON.parse(document.getElementById("explanations")?.textContent || "[]");
    const found = saved?.find(
      ({ session, tid, at_s }) =>
        session === span.session.id &&
        (tid ?? span.tid) === span.tid &&
        Math.abs(at_s - span.start) < SAME_MOMENT_S,
    );
    return found ?? "A saved page explains only the slowest runs. For any run, use inferspy view.";
  }

  /** @param {Span} span @param {AbortSignal} signal */
  async function ask(span, signal) {
    const route = `explain?session=${span.session.id}&at=${span.start.toFixed(9)}`;
    const result = await app.source.api
      ?.json(route, undefined, signal)
      .catch((/** @type {ApiError} */ failure) => reason(String(failure.message), failure.fix));
    if (signal.aborted) return;
    answer = result;
    repaint();
  }

  /** @param {Span} span */
  return (span) => {
    if (span.kind !== "inference" || span.outcome !== "ok") return null;
    const wanted = [app.source.recording, span.session.id, span.tid, span.start].join();
    if (wanted !== key) {
      key = wanted;
      attempt.abort();
      const { signal } = (attempt = new AbortController());
      answer = app.source.api ? "Working it out…" : findSaved(span);
      if (app.source.api) setTimeout(() => signal.aborted || ask(span, signal), ASK_AFTER_MS);
    }
    return section(
      "Why it took this long",
      ...(typeof answer === "string" ? [remark(answer)] : describe(answer)),
    );
  };
}
