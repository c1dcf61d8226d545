"""The tracker's metrics, through Python and C, against empyrical and figures worked out by hand."""

import datetime
import math
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import empyrical
import numpy as np
import pandas as pd
import pytest
from pytest import approx

from harness import ROOT, execute

BUILD = ROOT / "build"
ENVIRONMENT = {
    "PYTHONPATH": str(ROOT / "python"),
    "INFERSPY_LIBRARY": str(BUILD / "libinferspy.so"),
}
DAY = 86400
START = 1_600_000_000
NEED_RETURNS = {"total_return_percent", "sharpe_ratio", "sortino_ratio", "max_drawdown"}


@pytest.fixture(scope="module")
def new_tracker():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ENVIRONMENT["PYTHONPATH"])
        patch.setenv("INFERSPY_LIBRARY", ENVIRONMENT["INFERSPY_LIBRARY"])
        import inferspy

        inferspy.version()
    return inferspy.Tracker


@pytest.fixture
def track(new_tracker):
    """track(percents, **options) has one trade a day from day 1, each with a stake of 100."""

    def make(percents, **options):
        tracker = new_tracker(**options)
        for day, percent in enumerate(percents, 1):
            tracker.record_trade("a", percent, percent, exit_time=START + day * DAY)
        return tracker

    return make


def check(metrics, **expected):
    for key, value in expected.items():
        assert metrics[key] == (None if value is None else approx(value, rel=1e-9, abs=1e-12)), key


def empyricals(returns, periods=1, rate=0.0):
    return {
        "total_return_percent": 100 * empyrical.cum_returns_final(returns),
        "sharpe_ratio": empyrical.sharpe_ratio(returns, rate, annualization=periods),
        "sortino_ratio": empyrical.sortino_ratio(returns, rate, annualization=periods),
        "max_drawdown": empyrical.max_drawdown(returns),
    }


@pytest.mark.parametrize("seed", range(12))
def test_each_strategy_matches_empyrical_whatever_the_order_of_recording(new_tracker, seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(90, 900))
    periods, risk_free = [None, 252, 12][seed % 3], [0, 0.3][seed % 2]
    capital = 1e6 if seed >= 6 else None
    returns = random.standard_t(5, count).clip(-20, 20) * 0.02 + 0.001
    profits = returns * random.uniform(100, 9000, count)
    names = random.choice(["a", "b", "c"], count)
    times = np.cumsum(random.integers(1, 40 * DAY, count)) - 10**9
    tracker = new_tracker(capital=capital, periods_per_year=periods, risk_free_percent=risk_free)
    for i in random.permutation(count):
        tracker.record_trade(names[i], profits[i], 100 * returns[i], exit_time=times[i])

    for name in None, "a", "b", "c":
        chosen = names == name if name else slice(None)
        own, running = profits[chosen], np.append(0, np.cumsum(profits[chosen]))
        series = own / (capital + running[:-1]) if capital else returns[chosen]
        check(
            tracker.get_metrics(name),
            **empyricals(series, periods or 1, risk_free / 100 / (periods or 1)),
            trades=len(own),
            total_pnl=own.sum(),
            win_rate=(own > 0).mean(),
            avg_win=own[own > 0].mean(),
            avg_loss=own[own < 0].mean(),
            profit_factor=own[own > 0].sum() / -own[own < 0].sum(),
            max_drawdown_pnl=(running - np.maximum.accumulate(running)).min(),
        )


@pytest.mark.parametrize("periods", [None, 252])
@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("kind", ["prices", "returns_percent"])
def test_a_benchmark_matches_empyrical(track, kind, timed, periods):
    random = np.random.default_rng(7)
    market = random.normal(0.0004, 0.01, 300)
    returns = 0.0005 + 1.3 * market + random.normal(0, 0.004, 300)
    tracker = track(100 * returns, periods_per_year=periods, risk_free_percent=0.02)
    values = 50 * np.cumprod(np.append(1, 1 + market)) if kind == "prices" else 100 * market
    times = START + DAY * np.arange(301 - len(values), 301)
    # With times, newest first is as good.
    tracker.set_benchmark(
        **{kind: values[::-1] if timed else values}, times=times[::-1] if timed else None
    )
    year = periods or 1
    alpha, beta = empyrical.alpha_beta(returns, market, 0.0002 / year, annualization=year)
    own, theirs = (100 * empyrical.cum_returns_final(series) for series in (returns, market))
    check(
        tracker.get_metrics(),
        alpha=alpha,
        beta=beta,
        benchmark_return_percent=theirs,
        excess_return_percent=own - theirs,
    )


def test_the_benchmark_is_taken_over_each_trades_own_period(new_tracker):
    days = pd.date_range("2024-01-01", periods=9)
    prices = pd.Series([1, 100, 110, 121, 100, 95, 200, 204, 999], index=days)
    tracker = new_tracker()
    tracker.set_benchmark(prices=prices)
    for name, percent, entry, leave in ("a", 43, 1, 3), ("a", -9, 4, 5), ("b", 5, 6, 7):
        evening = days[leave] + pd.Timedelta(hours=20)
        tracker.record_trade(name, 1, percent, entry_time=days[entry], exit_time=evening)
    check(tracker.get_metrics(), benchmark_return_percent=104, beta=2, alpha=0.01)
    check(tracker.get_metrics("a"), benchmark_return_percent=-5, beta=2)
    check(tracker.get_metrics("b"), benchmark_return_percent=2, excess_return_percent=3, beta=None)

    tracker.record_trade("b", 1, 50, entry_time=days[8], exit_time="2024-03-01")
    overall = tracker.get_report()["overall"]
    check(overall, benchmark_return_percent=None, beta=2, paired_trades=3)
    assert "does not cover" in overall["undefined"]["excess_return_percent"]


def test_a_benchmark_that_cannot_be_used_says_why(track):
    tracker = track([1, -2, 3])
    assert tracker.get_metrics()["undefined"]["beta"] == "there is no benchmark"
    tracker.set_benchmark(prices=[1, 2, 3])
    assert "one more price than trades" in tracker.get_metrics()["undefined"]["beta"]
    tracker.set_benchmark(prices=[100 * 1.01**i for i in range(4)])
    check(tracker.get_metrics(), benchmark_return_percent=3.0301, alpha=None, beta=None)
    assert "the same over every trade" in tracker.get_metrics()["undefined"]["beta"]


def test_the_start_is_a_peak(track):
    check(track([-10, 5]).get_metrics(), max_drawdown=-0.1, max_drawdown_pnl=-10)
    check(track([-10, 5], capital=50).get_metrics(), max_drawdown=-0.2, total_return_percent=-10)


@pytest.mark.parametrize(
    ("percents", "options", "key", "reason"),
    [
        ([1], {}, "sharpe_ratio", "two trades"),
        ([0.1] * 7, {}, "sharpe_ratio", "do not vary"),
        ([1, 0, 2], {}, "sortino_ratio", "below zero"),
        ([1, 2], {"risk_free_percent": 1}, "sortino_ratio", "below the risk-free rate"),
        ([1, 0, 2], {}, "profit_factor", "no trade lost"),
        ([-1, 0], {}, "avg_win", "no trade won"),
        ([-150, -150], {}, "total_return_percent", "does not compound"),
        ([-100, 5, 5], {"capital": 100}, "sharpe_ratio", "capital was lost"),
        ([1e29] * 20, {}, "total_return_percent", "too large"),
    ],
)
def test_an_undefined_figure_has_its_reason(track, percents, options, key, reason):
    metrics = track(percents, **options).get_metrics()
    assert metrics[key] is None and reason in metrics["undefined"][key]
    assert set(metrics["undefined"]) == {name for name, value in metrics.items() if value is None}


def test_extreme_series_keep_their_precision(track):
    check(track([100] * 1100 + [-50] * 1099).get_metrics(), total_return_percent=100)
    check(track([10, -100, 10]).get_metrics(), total_return_percent=-100, max_drawdown=-1)
    assert track([1e16, 1, -1e16]).get_metrics()["total_pnl"] == 1


def test_a_zero_is_neither_win_nor_loss(track):
    check(track([3, 0, -1, 0]).get_metrics(), wins=1, losses=1, win_rate=0.25, avg_loss=-1)
    check(track([-1, -2]).get_metrics(), profit_factor=0)


def test_metrics_follow_each_trade_from_none(new_tracker):
    tracker = new_tracker()
    check(tracker.get_metrics(), trades=0, total_pnl=0, win_rate=None)
    assert tracker.get_report()["strategies"] == {}
    tracker.record_trade("with", 5, 1)
    check(tracker.get_metrics(), total_return_percent=1)
    assert tracker.get_metrics("other")["undefined"]["win_rate"] == "there are no trades"
    tracker.record_trade("without", -2)
    overall = tracker.get_metrics()
    check(overall, total_pnl=3, profit_factor=2.5, **dict.fromkeys(NEED_RETURNS))
    assert "some trades have no return" in overall["undefined"]["max_drawdown"]
    check(tracker.get_metrics("with"), total_return_percent=1)
    assert tracker.get_strategies() == ["with", "without"]


def test_ties_and_trades_without_times_keep_the_order_given(new_tracker):
    tracker = new_tracker()
    for pnl, time in (-4, 9), (-1, 0), (10, 0), (-2, 0):
        tracker.record_trade("a", pnl, exit_time=time)
    check(tracker.get_metrics(), max_drawdown_pnl=-6)
    tracker.record_trade("a", 0)
    check(tracker.get_metrics(), max_drawdown_pnl=-5)
    assert tracker.get_report()["basis"]["order"] == "as given"


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("2024-02-29T23:30:00-02:00", "2024-03-01T01:30:00Z"),
        (datetime.date(1900, 3, 1), "1900-03-01T00:00:00Z"),
        (datetime.datetime(2000, 12, 31, 23, 59, 59), "2000-12-31T23:59:59Z"),
        (np.datetime64("2024-02-29T12:00:00", "ns"), "2024-02-29T12:00:00Z"),
        (-1, "1969-12-31T23:59:59Z"),
        (pd.NaT, None),
    ],
)
def test_times_in_their_usual_forms(new_tracker, time, expected):
    tracker = new_tracker()
    tracker.record_trade("a", 1, exit_time=time)
    assert tracker.get_report()["overall"]["last_time"] == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.record_trade("b", math.nan), "profit must be a number"),
        (lambda t: t.record_trade("b", 1, math.inf), "return must be a number"),
        (lambda t: t.record_trade("b", 1, entry_time=2, exit_time=1), "before the entry"),
        (lambda t: t.record_trade("b", 1, exit_time=1.7e12), "years 1 to 9999"),
        (lambda t: t.record_trade("b" * 256, 1), "longer than 255 bytes"),
        (lambda t: t.set_benchmark(), "either prices or returns_percent"),
        (lambda t: t.set_benchmark(prices=[1, 0]), "value 2 of the benchmark is a price of zero"),
        (lambda t: t.set_benchmark(prices=[1, 2], times=[5, 5]), "two values for one time"),
        (lambda t: t.set_benchmark(prices=[1, 2], times=[5]), "2 values but 1 times"),
        (lambda t: type(t)(capital=0), "capital must be above 0"),
        (lambda t: type(t)(periods_per_year=math.inf), "periods per year"),
    ],
)
def test_a_bad_value_is_refused_and_changes_nothing(track, call, message):
    tracker = track([1, -2])
    before = tracker.get_report()
    with pytest.raises(ValueError, match=message):
        call(tracker)
    assert (tracker.get_report(), tracker.get_strategies()) == (before, ["a"])


def test_threads_record_and_read_at_once(new_tracker):
    tracker = new_tracker()

    def trade(name):
        for count in range(1, 501):
            tracker.record_trade(name, 1, 0.1, symbol=f"{name}{count}")
            if count % 10 == 0:
                assert tracker.get_metrics(name)["total_pnl"] == count

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(trade, "abcd"))
    assert tracker.get_metrics()["trades"] == 2000


def example(language):
    page = (ROOT / "docs" / "trades.md").read_text(encoding="utf-8")
    return re.search(f"```{language}\n(.*?)```", page.split("## From a program")[1], re.DOTALL)[1]


def test_the_examples_in_the_docs_run(compile_c):
    said = execute(sys.executable, "-c", example("python"), env=ENVIRONMENT, check=True).stdout
    assert said.startswith("170.0\nmomentum 0.364")
    flags = f"-I{ROOT / 'include'}", f"-L{BUILD}", "-linferspy", f"-Wl,-rpath,{BUILD}"
    said = execute(compile_c(example("c"), *flags), check=True).stdout
    assert said == "250\nno Sharpe ratio: it takes two trades\n"
