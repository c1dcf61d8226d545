// What GET /api/v1/trades answers (docs/trades.md), and its figures in words.

import { h } from "../ui/dom.js";
import { formatCount, UNKNOWN } from "../ui/format.js";
import { sentence } from "../ui/widgets.js";

/** @typedef {Record<string, number | null> & {undefined?: Record<string, string>}} Metrics */
/**
 * @typedef {object} Point
 * @property {number} trades
 * @property {string | null} time
 * @property {number} pnl
 * @property {number} drawdown_pnl
 * @property {number | null} return_percent
 * @property {number | null} drawdown
 */
/** @typedef {{strategy: string, symbol?: string, pnl: number, pnl_percent?: number, exit_time: string}} Trade */
/**
 * @typedef {object} Score
 * @property {Metrics} overall
 * @property {Record<string, Metrics>} strategies
 * @property {{periods_per_year: number | null, capital: number | null}} basis
 * @property {string[]} notes
 * @property {Point[]} curve
 * @property {Trade[]} latest
 */

const CENTS = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** A profit in coins can be far below a cent. @param {number} value */
export function formatAmount(value) {
  const size = Math.abs(value);
  if (size >= 1e12) return value.toExponential(2);
  return size && size < 0.01 ? value.toPrecision(3) : CENTS.format(value || 0);
}

/** @param {number} percent */
export const formatReturn = (percent) => `${formatAmount(percent)}%`;
/** @param {number} fraction */
export const formatFraction = (fraction) => formatReturn(100 * fraction);
/** @param {string} time in ISO 8601 */
export const formatTime = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)}`;

/** @typedef {{key: string, title: string, format: (value: number) => string, isSigned?: boolean}} Column */

/** @type {Column[]} */
export const COLUMNS = [
  { key: "trades", title: "Trades", format: formatCount },
  { key: "total_pnl", title: "Profit", format: formatAmount, isSigned: true },
  { key: "total_return_percent", title: "Return", format: formatReturn, isSigned: true },
  { key: "sharpe_ratio", title: "Sharpe", format: formatAmount },
  { key: "sortino_ratio", title: "Sortino", format: formatAmount },
  { key: "max_drawdown", title: "Max drawdown", format: formatFraction },
  { key: "win_rate", title: "Win rate", format: formatFraction },
  { key: "avg_win", title: "Average win", format: formatAmount },
  { key: "avg_loss", title: "Average loss", format: formatAmount },
  { key: "profit_factor", title: "Profit factor", format: formatAmount },
];

/** @param {number} value @param {(value: number) => string} format */
export const signed = (value, format) =>
  h("span", { class: value < 0 ? "danger" : value > 0 && "gain" }, format(value));

/** @param {Metrics} metrics @param {Column} column */
export function figure(metrics, { key, format, isSigned }) {
  const value = metrics[key];
  if (typeof value === "number") return isSigned ? signed(value, format) : format(value);
  const why = sentence(`undefined: ${metrics.undefined?.[key] ?? "it is too large"}`);
  return h("span", { class: "muted", title: why }, UNKNOWN, h("span", { class: "spoken" }, why));
}
