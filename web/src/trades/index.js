// The trades page: how the strategies that post to `serve` are doing.

import { fill, h, refill } from "../ui/dom.js";
import { formatCount, UNKNOWN } from "../ui/format.js";
import { failureNotice, notice, rowName, table, tiles } from "../ui/widgets.js";
import { curveFigure } from "./curve.js";
import { COLUMNS, figure, formatAmount, formatFraction } from "./figures.js";
import { formatReturn, formatTime, signed } from "./figures.js";

/** @import { Api } from "../data/api.js" */
/** @import { App } from "../ui/app.js" */
/** @import { Metrics, Point, Score, Trade } from "./figures.js" */

const POLL_MS = 1000;
const ALL = "All strategies";

function invitation() {
  const command =
    `curl -H "Authorization: Bearer $INFERSPY_TOKEN" ${location.origin}/api/v1/trades ` +
    `--json '{"strategy": "momentum", "pnl": 125.5, "pnl_percent": 1.2}'`;
  return h(
    "section",
    { class: "welcome card stack" },
    h("h2", {}, "No trades yet"),
    h("p", {}, "Post each closed trade, with the token in this page's address, to have it scored:"),
    h("p", { class: "placeholder" }, h("code", {}, command)),
  );
}

/** @param {Point[]} points */
function curves(points) {
  if (points.length < 2) return [];
  const hasReturns = points.every(({ drawdown }) => drawdown !== null);
  return [
    curveFigure(points, {
      title: "Equity, as total profit",
      kind: "equity",
      value: ({ pnl }) => pnl,
      format: formatAmount,
    }),
    curveFigure(points, {
      title: hasReturns ? "Drawdown of the return" : "Drawdown of the profit",
      kind: "drawdown",
      value: (point) => (hasReturns ? (point.drawdown ?? 0) : point.drawdown_pnl),
      format: hasReturns ? formatFraction : formatAmount,
    }),
  ];
}

/** @param {Score} score */
function basis({ basis: { periods_per_year: periods, capital } }) {
  const ratios = periods ? `annualised at ${formatCount(periods)} trades a year` : "per trade";
  const returns = capital ? `on a capital of ${formatAmount(capital)}` : "compounded";
  return `Ratios are ${ratios}. Returns are ${returns}. Point at a dash to see why it is undefined.`;
}

/** @param {Score} score @param {string} chosen @param {(name: string) => void} choose */
function strategyTable({ overall, strategies }, chosen, choose) {
  /** @type {[string, Metrics][]} */
  const entries = [["", overall], ...Object.entries(strategies)];
  const rows = entries.map(([name, metrics]) => [
    h(
      "button",
      { "aria-pressed": String(name === chosen), value: name, onclick: () => choose(name) },
      rowName(name || ALL),
    ),
    ...COLUMNS.map((column) => figure(metrics, column)),
  ]);
  return table(["Strategy", ...COLUMNS.map(({ title }) => title)], rows);
}

/** @param {Trade[]} trades */
const latestTable = (trades) =>
  table(
    ["Latest trades", "Symbol", "Closed (UTC)", "Profit", "Return"],
    trades.map(({ strategy, symbol, exit_time, pnl, pnl_percent }) => [
      rowName(strategy),
      symbol ?? UNKNOWN,
      formatTime(exit_time),
      signed(pnl, formatAmount),
      pnl_percent === undefined ? UNKNOWN : signed(pnl_percent, formatReturn),
    ]),
  );

/** Gives the function that brings the page up to date. @param {HTMLElement} root @param {Api} api */
function mountScore(root, api) {
  let [chosen, shown, asked] = ["", "", 0];
  const failure = h("div", { class: "notices" });
  const content = h("div", { class: "stack" });
  fill(root, h("div", { class: "trades" }, failure, content));

  /** @param {string} name */
  function choose(name) {
    chosen = name;
    update();
  }

  /** @param {Score} score */
  function show(score) {
    const notes = score.notes.map((note) => notice("warning", note));
    if (!score.overall.trades) return fill(content, ...notes, invitation());
    const metrics = chosen ? score.strategies[chosen] : score.overall;
    const download = { class: "button", href: api.url("trades.csv"), download: true };
    /** @type {HTMLButtonElement | null} */
    const focused = content.querySelector("button:focus");
    fill(
      content,
      ...notes,
      h(
        "section",
        { class: "card padded stack", "aria-label": "Performance" },
        h(
          "div",
          { class: "row" },
          h("h2", { class: "grow" }, chosen || ALL),
          h("a", download, "Save all as CSV"),
        ),
        tiles(
          ...COLUMNS.map(
            (column) => /** @type {[string, Node]} */ ([column.title, figure(metrics, column)]),
          ),
        ),
        ...curves(score.curve),
      ),
      h(
        "section",
        { class: "card padded stack tight", "aria-label": "Strategies" },
        strategyTable(score, chosen, choose),
        h("p", { class: "muted" }, basis(score)),
      ),
      h(
        "section",
        { class: "card padded latest", "aria-label": "Latest trades" },
        latestTable(score.latest),
      ),
    );
    for (const button of content.querySelectorAll("button")) {
      if (button.value === focused?.value) button.focus({ preventScroll: true });
    }
  }

  async function update() {
    const turn = ++asked;
    try {
      /** @type {Score} */
      const score = await api.json(`trades${chosen && `?strategy=${encodeURIComponent(chosen)}`}`);
      if (turn !== asked) return;
      if (chosen && !Object.hasOwn(score.strategies, chosen)) return choose("");
      refill(failure);
      const text = chosen + JSON.stringify(score);
      if (text !== shown) show(score);
      shown = text;
    } catch (error) {
      if (turn === asked) refill(failure, failureNotice(error));
    }
  }
  return update;
}

/** @param {HTMLElement} root @param {App} app */
export function mountTrades(root, app) {
  /** @type {(() => Promise<void>) | null} */
  let update = null;
  let isPolling = false;
  // Nothing is painted in a tab that is out of sight, so nothing is asked for there.
  app.onPaint(async () => {
    if (root.hidden || isPolling || !app.source.api) return;
    isPolling = true;
    await (update ??= mountScore(root, app.source.api))();
    setTimeout(() => ((isPolling = false), app.repaint()), POLL_MS);
  });
}
