// Everything that is known of one span.

import { h } from "../dom.js";
import {
  formatCount,
  formatCounted,
  formatDuration,
  formatMoment,
  formatMs,
  formatNumber,
  providerNames,
} from "../format.js";
import { facts, notice, rowName, section, table, tiles } from "../widgets.js";
import { operatorsSection } from "./operators.js";
import { busiestThreads, usageSection } from "./usage.js";

/** @import { Mark, Span, Store } from "../../data/index.js" */

/** @type {Record<string, string>} */
const ATTRIBUTIONS = {
  exact: "Exact, from context switches.",
  shared: "It overlapped other runs, which share the pool's time equally.",
  estimated: "Estimated, since context switches were not available.",
  none: "Its CPU time could not be measured.",
};

/** @type {Record<string, string>} */
const CALLS = { sync: "Synchronous", async: "Asynchronous", bound: "Through an I/O binding" };

/** @param {number | null} one @param {number | null} other */
const sum = (one, other) => (one === null || other === null ? null : one + other);

/** @param {Span} span */
function outcomeNotice({ outcome, error }) {
  if (outcome === "failed")
    return h("p", { class: "notice error" }, error ? `Failed: ${error}` : "It failed.");
  if (outcome === "unfinished")
    return notice("warning", "it was still running when its program or the recording ended");
  return outcome === "running" && notice("info", "it is still running");
}

/** @param {Span} span */
function inputsSection({ inputs }) {
  const shapes = inputs.split(/(?<=\]) /).map((shape) => h("code", {}, shape));
  return section(
    "Inputs",
    inputs
      ? h("div", { class: "shapes" }, ...shapes)
      : h("p", { class: "muted" }, "Their shapes were not captured."),
  );
}

/**
 * @param {Store} store
 * @param {Span} span
 */
function threadsSection(store, span) {
  const { pid, pool_threads } = span.session.definition;
  const caller = `Caller ${store.threadName(pid, span.tid)} (${span.tid})`;
  const pool = pool_threads >= 0 ? `Pool of ${formatCounted(pool_threads, "thread")}` : "Pool";
  const rows = [
    [rowName(caller), formatMs(span.threadCpuMs), formatMs(span.threadWaitMs)],
    [pool, formatMs(span.poolCpuMs), formatMs(span.poolWaitMs)],
  ];
  return section(
    "Threads",
    table(["Its own", "CPU", "waiting"], rows),
    span.outcome !== "running" && h("p", { class: "footnote" }, ATTRIBUTIONS[span.attribution]),
    busiestThreads(store, { from: span.start, to: span.end }, pid),
  );
}

/**
 * @param {Store} store
 * @param {Span} span
 * @param {Node | null} explanation
 */
export function spanDetails(store, span, explanation) {
  const { pid, providers, runtime_version } = span.session.definition;
  const isInference = span.kind === "inference";
  return [
    tiles(
      [
        span.outcome === "running" ? "So far" : isInference ? "Latency" : "Length",
        formatMs(span.latencyMs),
      ],
      ["CPU time", formatMs(sum(span.threadCpuMs, span.poolCpuMs))],
      ["Waiting for a CPU", formatMs(sum(span.threadWaitMs, span.poolWaitMs))],
    ),
    outcomeNotice(span),
    explanation,
    isInference && inputsSection(span),
    isInference && operatorsSection(span),
    threadsSection(store, span),
    usageSection("Meanwhile", store, { from: span.start, to: span.end }, ["io"]),
    facts(
      ["Began at", formatMoment(span.start, 1e-6)],
      ["Process", `${store.processName(pid)} (${pid})`],
      providers ? ["Providers", providerNames(providers).join(", ")] : null,
      runtime_version ? ["ONNX Runtime", runtime_version] : null,
      isInference && ["Call", CALLS[span.call] ?? span.call],
    ),
  ];
}

/**
 * @param {Store} store
 * @param {Mark} response
 */
export function responseDetails(store, { start, end, firstOutput, tokens, pid }) {
  const threads = busiestThreads(store, { from: start, to: end });
  const rate =
    tokens !== null && tokens > 1 && firstOutput !== null
      ? (tokens - 1) / (end - firstOutput)
      : null;
  return [
    tiles(
      ["Length", formatDuration(end - start)],
      ["First token", formatDuration(firstOutput === null ? null : firstOutput - start)],
      ["Tokens a second", formatNumber(rate)],
    ),
    usageSection("Meanwhile", store, { from: start, to: end }),
    threads && section("Threads", threads),
    facts(
      ["Began at", formatMoment(start)],
      ["Tokens", formatCount(tokens)],
      pid > 0 && ["Server", `${store.processName(pid)} (${pid})`],
    ),
  ];
}

/**
 * @param {Store} store
 * @param {Mark} mark
 */
export function markDetails(store, { start, end, pid }) {
  const threads = busiestThreads(store, { from: start, to: end });
  return [
    tiles(["Length", formatDuration(end - start)]),
    usageSection("Meanwhile", store, { from: start, to: end }),
    threads && section("Threads", threads),
    facts(["Began at", formatMoment(start)], pid > 0 && ["Marked by", `pid ${pid}`]),
  ];
}
