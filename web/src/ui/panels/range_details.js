// The statistics of a range of time.

import { formatCount, formatDuration, formatMs } from "../format.js";
import { rowName, section, table, tiles } from "../widgets.js";
import { busiestThreads, usageSection } from "./usage.js";

/** @import { Store } from "../../data/index.js" */
/** @import { Range } from "../view.js" */

const MODELS_SHOWN = 6;

/**
 * @param {Store} store
 * @param {Range} range
 */
export function rangeDetails(store, range) {
  const { from, to } = range;
  const models = store.models
    .map((model) => ({ name: model.name, ...model.figures(from, to) }))
    .filter(({ inferences }) => inferences)
    .sort((a, b) => b.inferences - a.inferences);
  const rows = models
    .slice(0, MODELS_SHOWN)
    .map(({ name, inferences, latencyMs }) => [
      rowName(name),
      formatCount(inferences),
      formatMs(latencyMs?.p50),
      formatMs(latencyMs?.p95),
    ]);
  const cpu = store.resources.find(({ key }) => key === "cpu")?.series.find(({ isOwn }) => isOwn);
  // With no session seen, inferences may have run that could not be captured.
  const count = store.models.length
    ? models.reduce((sum, { inferences }) => sum + inferences, 0)
    : null;
  const threads = busiestThreads(store, range);
  return [
    tiles(
      ["Length", formatDuration(to - from)],
      ["Inferences", formatCount(count)],
      ["CPU time", formatDuration(cpu?.figures(from, to)?.total)],
    ),
    rows.length > 0 && section("Latency", table(["Model", "runs", "p50", "p95"], rows)),
    usageSection("Resources", store, range),
    threads && section("Threads", threads),
  ];
}
