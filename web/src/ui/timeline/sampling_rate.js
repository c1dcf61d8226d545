// The sampling rate over time, for a recording in which it adapted.

import { emptyPlot } from "../../data/series.js";

/** @import { Store } from "../../data/index.js" */
/** @import { PlotSpec } from "./plot_track.js" */

/** @param {Store} store */
export const rateChanges = ({ notes }) => notes.filter(({ kind }) => kind === "rate_change");

/** @param {Store} store @returns {PlotSpec | null} null while the rate has not changed */
export function samplingRatePlot(store) {
  const changes = rateChanges(store);
  if (!changes.length) return null;
  const wanted = store.about?.hz ?? NaN;
  // The changes before the first may have left the ring, so it says what it came from.
  const first = Number(/^from (\d+) Hz/.exec(changes[0].text)?.[1] ?? wanted);
  /** @param {number} time */
  const valueAt = (time) =>
    time < store.start || time > store.end
      ? null
      : (changes.findLast((change) => change.time <= time)?.value ?? first);
  /** @param {number} from @param {number} to @param {number} buckets */
  function plot(from, to, buckets) {
    const { time } = emptyPlot(from, to, buckets);
    const mean = time.map((moment) => valueAt(moment) ?? NaN);
    return { time, min: mean, mean, max: mean };
  }
  return {
    title: "Sampling rate",
    note: `Set to ${wanted} Hz; lowered to keep inferspy's cost down`,
    unit: "Hz",
    lines: [{ label: "inferspy", color: "context", plot, valueAt }],
  };
}
