"""A million trades, from the file to the figures, beside pandas with empyrical."""

import json
import math
import random
import statistics
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from common import INFERSPY, ROOT, WORKLOADS, Bench, Row, output_of, spread

TRADES = 1_000_000
PANDAS_PYTHON = ROOT / ".deps" / "tools" / "bin" / "python"


def write_trades(path: Path) -> None:
    chance, when = random.Random(1), datetime(2020, 1, 1)
    with path.open("w") as file:
        file.write("strategy,pnl,pnl_percent,exit_time\n")
        for _ in range(TRADES):
            when += timedelta(seconds=chance.randrange(1, 200))
            percent = chance.gauss(0.0002, 0.1)
            file.write(f"model-{chance.randrange(10)},{percent * 1000:.2f},{percent:.4f},{when}\n")


def timed(*command: object) -> tuple[float, Any]:
    start = time.perf_counter()
    output = output_of(*command)
    return time.perf_counter() - start, json.loads(output)


def agree(ours: Any, theirs: Any) -> bool:
    pairs = [(ours["strategies"][name], other) for name, other in theirs["strategies"].items()]
    return all(
        math.isclose(own[key], value, rel_tol=1e-6)
        for own, other in [*pairs, (ours["overall"], theirs["overall"])]
        for key, value in other.items()
    )


def measure(bench: Bench) -> Iterator[Row]:
    path = bench.folder / "trades.csv"
    write_trades(path)
    own, whole, work, same = [], [], [], True
    for _ in range(bench.rounds):
        seconds, ours = timed(INFERSPY, "trades", path, "--json")
        own.append(seconds)
        seconds, theirs = timed(PANDAS_PYTHON, WORKLOADS / "score_with_pandas.py", path)
        whole.append(seconds)
        work.append(theirs["seconds"])
        same &= agree(ours, theirs)
    for name, peer in [("with", whole), ("without", work)]:
        ratios = [other / mine for other, mine in zip(peer, own, strict=True)]
        yield Row(
            f"1M trades, times pandas' speed, {name} start-up",
            spread(ratios, 1),
            "at least 3",
            same and statistics.median(ratios) >= 3,
            f"{statistics.median(own):.2f} s against {statistics.median(peer):.2f} s; "
            f"the figures {'agree' if same else 'DIFFER'}",
        )
