// A plot with no axes. It is SVG, so it follows the theme and its parent's width by itself.

const NAMESPACE = "http://www.w3.org/2000/svg";
const HEIGHT = 100;

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
export function svg(tag, attributes) {
  const element = document.createElementNS(NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return /** @type {SVGElement} */ (element);
}

/**
 * The outline of each stretch of known values, and the area under it.
 * @param {number[]} values
 * @param {number} top
 */
function outlines(values, top) {
  let [line, area, stretch] = ["", "", ""];
  let start = 0;
  [...values, NaN].forEach((value, x) => {
    if (Number.isFinite(value)) {
      const y = (HEIGHT * (1 - value / top)).toFixed(1);
      if (!stretch) [start, stretch] = [x, `${x} ${y}`];
      stretch += ` ${x + 0.5} ${y}`;
      if (!Number.isFinite(values[x + 1])) stretch += ` ${x + 1} ${y}`;
    } else if (stretch) {
      line += `M${stretch}`;
      area += `M${stretch}V${HEIGHT}H${start}z`;
      stretch = "";
    }
  });
  return { line, area };
}

/**
 * Lines of evenly spaced values, such as a Plot's `mean`, on one scale from 0. NaN is a gap.
 * @param {{values: ArrayLike<number>, color: string}[]} lines the first is in front; a colour is a
 *   variable of styles/theme.css, such as "cpu"
 * @param {{label: string, top?: number}} options `top` is the least that the scale reaches
 */
export function smallPlot(lines, { label, top = 0 }) {
  const all = lines.map(({ values }) => Array.from(values));
  const highest = all.flat().reduce((most, value) => (value > most ? value : most), top) || 1;
  const width = Math.max(1, ...all.map((values) => values.length));
  const viewBox = `0 -4 ${width} ${HEIGHT + 8}`;
  const plot = svg("svg", {
    class: "small-plot",
    viewBox,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": label,
  });
  lines.forEach(({ color }, i) => {
    const { line, area } = outlines(all[i], highest);
    const group = svg("g", {});
    group.style.color = `var(--${color})`;
    group.append(svg("path", { class: "area", d: area }), svg("path", { class: "line", d: line }));
    plot.prepend(group);
  });
  return plot;
}
