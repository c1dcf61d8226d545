"""Scores a CSV of trades with pandas and empyrical, and times that apart from its imports."""

import json
import sys
import time
from typing import Any

import empyrical
import pandas


def score(trades: Any) -> dict[str, float]:
    profits, returns = trades["pnl"].to_numpy(), trades["pnl_percent"].to_numpy() / 100
    wins, losses = profits[profits > 0], profits[profits < 0]
    return {
        "total_pnl": profits.sum(),
        "total_return_percent": 100 * empyrical.cum_returns_final(returns),
        "sharpe_ratio": empyrical.sharpe_ratio(returns, annualization=1),
        "sortino_ratio": empyrical.sortino_ratio(returns, annualization=1),
        "max_drawdown": empyrical.max_drawdown(returns),
        "win_rate": len(wins) / len(profits),
        "avg_win": wins.mean(),
        "avg_loss": losses.mean(),
        "profit_factor": wins.sum() / -losses.sum(),
    }


def main() -> None:
    start = time.perf_counter()
    trades = pandas.read_csv(sys.argv[1], parse_dates=["exit_time"])
    trades = trades.sort_values("exit_time", kind="stable")
    strategies = {name: score(group) for name, group in trades.groupby("strategy")}
    report = {"overall": score(trades), "strategies": strategies}
    print(json.dumps({**report, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
