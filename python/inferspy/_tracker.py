import array
import ctypes
import datetime
import math
import weakref
from collections.abc import Iterable
from ctypes import c_char_p, c_double, c_size_t, c_void_p
from typing import Any, TypedDict

from ._library import check, encode, library, read_report

Time = datetime.datetime | datetime.date | str | float


class TradeMetrics(TypedDict):
    """None is a figure that is undefined, and `undefined` says why, by the figure's name."""

    trades: int
    wins: int
    losses: int
    total_pnl: float
    total_return_percent: float | None
    sharpe_ratio: float | None
    sortino_ratio: float | None
    max_drawdown: float | None
    max_drawdown_pnl: float | None
    win_rate: float | None
    avg_win: float | None
    avg_loss: float | None
    profit_factor: float | None
    benchmark_return_percent: float | None
    excess_return_percent: float | None
    alpha: float | None
    beta: float | None
    undefined: dict[str, str]


# The keys above are in the order of inferspy.h's fields.
_COUNTS = list(TradeMetrics.__annotations__)[:3]
_FIGURES = list(TradeMetrics.__annotations__)[3:-1]


class _Options(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("capital", c_double),
        ("periods_per_year", c_double),
        ("risk_free_percent", c_double),
    ]


class _Trade(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("strategy", c_char_p),
        ("symbol", c_char_p),
        ("pnl", c_double),
        ("pnl_percent", c_double),
        ("entry_time", c_double),
        ("exit_time", c_double),
    ]


class _Figure(ctypes.Structure):
    _fields_ = [("value", c_double), ("undefined", c_char_p)]


class _Metrics(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        *((name, ctypes.c_uint64) for name in _COUNTS),
        *((name, _Figure) for name in _FIGURES),
    ]


def _seconds(time: Time | None) -> float:
    if getattr(getattr(time, "dtype", None), "kind", None) == "M":
        # As a number, NumPy's datetime64 is in a unit of its own.
        time = time.astype("datetime64[us]").item()  # type: ignore[union-attr]
    if time is None or time != time:  # NaN and pandas' NaT
        return math.nan
    if isinstance(time, str):
        time = datetime.datetime.fromisoformat(time.replace("Z", "+00:00"))
    if isinstance(time, datetime.datetime):
        return (time if time.tzinfo else time.replace(tzinfo=datetime.timezone.utc)).timestamp()
    if isinstance(time, datetime.date):
        return _seconds(datetime.datetime(time.year, time.month, time.day))
    return float(time)


def _trade_time(time: Time | None) -> float:
    """In C, 0 is no time. The library keeps milliseconds, so a nanosecond is as good as 0."""
    return _seconds(time) or 1e-9


def _above_zero(name: str, value: float | None) -> float:
    if value is not None and not value > 0:
        raise ValueError(f"{name} must be above 0, not {value}")
    return float(value or 0)


class Tracker:
    """Scores trading strategies from their closed trades. Any thread may use it.

    With `capital`, returns are profits on that capital, and not the trades' own percent returns.
    Ratios are per trade, unless `periods_per_year` says how many trades make a year.
    `risk_free_percent` is for a year in that case, and otherwise for one trade.

    A time is a datetime, a date, ISO 8601 text or seconds since 1970. With no zone it is UTC.
    """

    def __init__(
        self,
        *,
        capital: float | None = None,
        periods_per_year: float | None = None,
        risk_free_percent: float = 0,
    ) -> None:
        options = _Options(
            ctypes.sizeof(_Options),
            _above_zero("capital", capital),
            _above_zero("periods_per_year", periods_per_year),
            float(risk_free_percent),
        )
        self._library = library()
        self._handle = c_void_p()
        check(
            self._library.inferspy_tracker_create(ctypes.byref(options), ctypes.byref(self._handle))
        )
        destroy = weakref.finalize(self, self._library.inferspy_tracker_destroy, self._handle)
        # At exit, a daemon thread may still be in a call.
        destroy.atexit = False

    def __reduce__(self) -> Any:
        raise TypeError("a Tracker cannot be copied or pickled")

    def record_trade(
        self,
        strategy: str,
        pnl: float,
        pnl_percent: float | None = None,
        *,
        entry_time: Time | None = None,
        exit_time: Time | None = None,
        symbol: str | None = None,
    ) -> None:
        """Adds a closed trade. `pnl` is net of costs, and a `pnl_percent` of 5 is 5%."""
        trade = _Trade(
            ctypes.sizeof(_Trade),
            encode(strategy),
            None if symbol is None else encode(symbol),
            float(pnl),
            math.nan if pnl_percent is None else float(pnl_percent),
            _trade_time(entry_time),
            _trade_time(exit_time),
        )
        check(self._library.inferspy_tracker_record_trade(self._handle, ctypes.byref(trade)))

    def set_benchmark(
        self,
        *,
        prices: Iterable[float] | None = None,
        returns_percent: Iterable[float] | None = None,
        times: Iterable[Time] | None = None,
    ) -> None:
        """Sets the benchmark, in place of any other, from its prices or its percent returns.

        A pandas Series with dates as its index needs no `times`. With no times at all, give one
        return for each trade, or one more price than trades.
        """
        series = returns_percent if prices is None else prices
        if series is None or (prices is not None and returns_percent is not None):
            raise ValueError("give either prices or returns_percent")
        index: Any = getattr(series, "index", None)
        if times is None and getattr(index, "inferred_type", "").startswith("date"):
            times = index
        values = array.array("d", map(float, series))
        seconds = None if times is None else array.array("d", map(_seconds, times))
        if seconds is not None and len(seconds) != len(values):
            raise ValueError(f"the benchmark has {len(values)} values but {len(seconds)} times")
        check(
            self._library.inferspy_tracker_set_benchmark(
                self._handle,
                int(prices is None),
                values.buffer_info()[0],
                None if seconds is None else seconds.buffer_info()[0],
                len(values),
            )
        )

    def get_metrics(self, strategy: str | None = None) -> TradeMetrics:
        """Of one strategy, or of all trades. A strategy with no trade yet has empty metrics."""
        found = _Metrics(ctypes.sizeof(_Metrics))
        name = None if strategy is None else encode(strategy)
        check(self._library.inferspy_tracker_metrics(self._handle, name, ctypes.byref(found)))
        figures = {key: getattr(found, key) for key in _FIGURES}
        metrics: Any = {key: getattr(found, key) for key in _COUNTS}
        metrics |= {key: None if one.undefined else one.value for key, one in figures.items()}
        reasons = {key: one.undefined.decode() for key, one in figures.items() if one.undefined}
        result: TradeMetrics = metrics | {"undefined": reasons}
        return result

    def get_strategies(self) -> list[str]:
        """Their names, in the order of their first recorded trades."""
        names: list[str] = []
        while name := self._library.inferspy_tracker_strategy_at(self._handle, len(names)):
            names.append(name.decode())
        return names

    def get_report(self) -> dict[str, Any]:
        """What `inferspy trades --json` prints: every strategy's metrics, of one moment."""
        return read_report(self._library.inferspy_tracker_report, self._handle)
