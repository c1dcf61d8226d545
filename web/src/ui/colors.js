// Which colour of styles/theme.css a line gets, the same in plots and in tables.

/** @import { Resource } from "../data/index.js" */

const PALETTE = ["cpu", "power", "npu", "gpu", "memory", "io"];

/** @type {Record<Resource["key"], string>} */
const FIRST_COLORS = {
  cpu: "cpu",
  gpu: "gpu",
  npu: "npu",
  memory: "memory",
  "device-memory": "gpu",
  io: "io",
  power: "power",
  temperature: "danger",
  cores: "cpu",
  threads: "cpu",
};

/**
 * @param {string} first
 * @param {number} index
 */
function nthColor(first, index) {
  const others = PALETTE.filter((color) => color !== first);
  return index ? others[(index - 1) % others.length] : first;
}

/**
 * The whole machine or device is grey behind the program's own share.
 * @param {Resource} resource
 * @param {number} index of a series
 */
export function seriesColor({ key, series }, index) {
  if (key === "cores" || key === "threads") return FIRST_COLORS[key];
  if (index === 1 && series[0].isOwn && !series[1].isOwn) return "context";
  return nthColor(FIRST_COLORS[key], index);
}
