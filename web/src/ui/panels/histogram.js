import { h } from "../dom.js";
import { formatCounted, formatMs } from "../format.js";

/** @import { ModelFigures } from "../../data/index.js" */

const LABELS = 5;

/**
 * Latencies on a logarithmic scale. A bar of one run is still tall enough to see.
 * @param {ModelFigures["histogram"]} bars
 */
export function histogram(bars) {
  const tallest = Math.max(...bars.map(({ count }) => count));
  const columns = bars.map(({ fromMs, toMs, count }) => {
    const bar = h("div");
    bar.style.height = count ? `max(3px, ${(100 * count) / tallest}%)` : "0";
    return h(
      "div",
      { title: `${formatMs(fromMs)} to ${formatMs(toMs)}: ${formatCounted(count, "run")}` },
      bar,
    );
  });
  const [low, high] = [bars[0].fromMs, bars[bars.length - 1].toMs];
  const labels = Array.from({ length: LABELS }, (_, i) =>
    h("span", {}, formatMs(low * (high / low) ** (i / (LABELS - 1)))),
  );
  const label = `Latency histogram, from ${formatMs(low)} to ${formatMs(high)}`;
  return h(
    "figure",
    { class: "stack tight" },
    h("div", { class: "histogram", role: "img", "aria-label": label }, ...columns),
    h("div", { class: "histogram-scale number", "aria-hidden": "true" }, ...labels),
  );
}
