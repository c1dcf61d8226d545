// What the machine did in a range of time.

import { seriesColor } from "../colors.js";
import { h } from "../dom.js";
import {
  formatByteRate,
  formatBytes,
  formatMs,
  formatPercent,
  FORMATS,
  UNKNOWN,
} from "../format.js";
import { rowName, section, sentence, swatch, table } from "../widgets.js";

/** @import { Resource, Series, Store } from "../../data/index.js" */
/** @import { Range } from "../view.js" */

const ALWAYS_TOLD = ["cpu", "gpu", "npu", "memory"];
const THREADS_SHOWN = 6;

/**
 * A range that is too short for figures of its own gets those of the readings around it.
 * @param {Series} series
 * @param {Range} range
 */
function figuresOf(series, { from, to }) {
  const exact = series.figures(from, to);
  if (exact) return { ...exact, isRough: to - from < series.resolution };
  const [mean] = series.plot(from, to, 1).mean;
  return Number.isNaN(mean) ? null : { min: mean, mean, max: mean, isRough: true };
}

/** @param {Resource} resource @param {number} index of a series */
const nameOf = (resource, index) =>
  rowName(resource.series[index].label, swatch(seriesColor(resource, index)));

/**
 * @param {Resource} resource
 * @param {Range} range
 */
function transferTable(resource, { from, to }) {
  const rows = resource.series.map((series, i) => {
    const figures = series.figures(from, to);
    return [nameOf(resource, i), formatBytes(figures?.total), formatByteRate(figures?.max)];
  });
  return table([resource.title, "in all", "max"], rows);
}

/**
 * @param {Resource} resource
 * @param {Range} range
 */
function resourceTable(resource, range) {
  const { title, unit, series, unavailable } = resource;
  if (unavailable) {
    const element = h(
      "p",
      { class: "lack" },
      h("strong", {}, title),
      h("span", { class: "muted" }, sentence(unavailable.why)),
    );
    return { element, isRough: false };
  }
  if (unit === "bytes/s") return { element: transferTable(resource, range), isRough: false };
  const all = series.map((one) => figuresOf(one, range));
  const rows = all.map((figures, i) => {
    const name = nameOf(resource, i);
    if (!figures) return [name, UNKNOWN, UNKNOWN, UNKNOWN];
    if (figures.isRough) return [name, "", `≈ ${FORMATS[unit](figures.mean)}`, ""];
    return [name, ...[figures.min, figures.mean, figures.max].map(FORMATS[unit])];
  });
  return {
    element: table([title, "min", "mean", "max"], rows),
    isRough: all.some((figures) => figures?.isRough),
  };
}

/**
 * @param {string} title
 * @param {Store} store
 * @param {Range} range
 * @param {Resource["key"][]} leftOut
 */
export function usageSection(title, store, range, leftOut = []) {
  const tables = store.resources
    .filter(({ key }) => key !== "cores" && key !== "threads" && !leftOut.includes(key))
    .filter(({ key, unavailable }) => !unavailable || ALWAYS_TOLD.includes(key))
    .map((resource) => resourceTable(resource, range));
  const footnote =
    tables.some(({ isRough }) => isRough) &&
    h("p", { class: "footnote" }, "≈ From readings that cover more than this time.");
  return section(title, ...tables.map(({ element }) => element), footnote);
}

/**
 * @param {Store} store
 * @param {Range} range
 * @param {number | null} pid
 */
export function busiestThreads(store, { from, to }, pid = null) {
  const threads = store.threadsDuring(from, to, pid);
  if (!threads.length) return null;
  const rough = (to - from) * (store.about?.hz ?? 0) < 4 ? "≈ " : "";
  const rows = threads
    .slice(0, THREADS_SHOWN)
    .map(({ name, tid, cpuMs, percent }) => [
      h(
        "span",
        { class: "named" },
        h("span", { class: "clipped" }, name || "Thread"),
        h("span", { class: "muted" }, `\u00a0${tid}`),
      ),
      rough + formatMs(cpuMs),
      formatPercent(percent),
    ]);
  const title = threads.length > rows.length ? `Busiest of ${threads.length}` : "Busy threads";
  return table([title, "CPU", "of a core"], rows);
}
