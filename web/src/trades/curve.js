// One figure over the count of closed trades. It is SVG, so it follows the theme and the width.

import { h, setText } from "../ui/dom.js";
import { formatCount, formatCounted } from "../ui/format.js";
import { svg } from "../ui/small_plot.js";
import { formatTime } from "./figures.js";

/** @import { Point } from "./figures.js" */

const SIDE = 1000;

/** Round values that enclose these and zero, highest first. @param {number[]} values */
function levelsOver(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  if (low === high) return [0];
  const rough = (high - low) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const [top, bottom] = [Math.ceil(high / step), Math.floor(low / step)];
  return Array.from({ length: top - bottom + 1 }, (_, i) => (top - i) * step);
}

/**
 * @param {Point[]} points two or more
 * @param {{title: string, kind: "equity" | "drawdown", value: (point: Point) => number, format: (value: number) => string}} options
 */
export function curveFigure(points, { title, kind, value, format }) {
  const last = points[points.length - 1];
  const levels = levelsOver(points.map(value));
  const span = levels[0] - levels[levels.length - 1] || 1;
  const x = (/** @type {Point} */ point) => (SIDE * point.trades) / last.trades;
  const y = (/** @type {number} */ level) => ((SIDE * (levels[0] - level)) / span).toFixed(1);
  const line = `M${points.map((point) => `${x(point).toFixed(1)} ${y(value(point))}`).join(" ")}`;
  const cursor = svg("path", { class: "cursor" });
  const plot = svg("svg", {
    class: `small-plot ${kind}`,
    viewBox: `0 0 ${SIDE} ${SIDE}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `${title} over ${formatCounted(last.trades, "trade")}`,
  });
  plot.append(
    svg("path", { class: "levels", d: levels.map((level) => `M0 ${y(level)}H${SIDE}`).join("") }),
    svg("path", { class: "area", d: `${line}V${y(0)}H0z` }),
    svg("path", { class: "line", d: line }),
    cursor,
  );

  const reading = h("span", { class: "muted number" });
  /** @param {Point} point */
  function read(point) {
    const time = point.time ? `, ${formatTime(point.time)} UTC` : "";
    const when = point.trades ? `after trade ${formatCount(point.trades)}${time}` : "at the start";
    setText(reading, `${format(value(point))} ${when}`);
    cursor.setAttribute("d", point === last ? "" : `M${x(point)} 0V${SIDE}`);
  }
  plot.addEventListener("pointermove", ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    const away = (/** @type {Point} */ point) =>
      Math.abs(x(point) - (SIDE * (clientX - left)) / width);
    read(points.reduce((best, point) => (away(point) < away(best) ? point : best)));
  });
  plot.addEventListener("pointerleave", () => read(last));
  read(last);

  /** @param {string} side @param {string[]} texts */
  const axis = (side, texts) =>
    h("div", { class: side, "aria-hidden": "true" }, ...texts.map((text) => h("span", {}, text)));
  return h(
    "figure",
    { class: "curve" },
    h("figcaption", { class: "row wrapping" }, h("h3", { class: "grow" }, title), reading),
    axis("levels", levels.map(format)),
    plot,
    axis("ends", ["start", `trade ${formatCount(last.trades)}`]),
  );
}
