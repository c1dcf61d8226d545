"""Stack sampling: how true its shares are, and what it takes from the target beside its peers."""

import os
import re
import shutil
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from common import INFERSPY, WORKLOADS, Bench, Row, output_of, spread, words

SPLIT_S = 4
GAPS_S = 1.5


def share_row(bench: Bench) -> Row:
    program = bench.compile("split", "-fomit-frame-pointer")
    output_of(*bench.watched[:-1], "--stacks", "--", program, SPLIT_S)
    folded = output_of(INFERSPY, "export", bench.folder / "bench.ispy", "--format", "folded")
    weights: Counter[str] = Counter()
    for line in folded.splitlines():
        stack, _, weight = line.rpartition(" ")
        found = re.search(r";main;one_round;(seventy|thirty)", stack)
        weights[found[1] if found else "other"] += int(weight)
    high, low = (100 * weights[name] / weights.total() for name in ("seventy", "thirty"))
    return Row(
        "stacks: a 70/30 split with no frame pointers",
        f"{high:.1f}% and {low:.1f}%",
        "within 3 points",
        abs(high - 70) <= 3 and abs(low - 30) <= 3,
        f"{SPLIT_S} s at 100 Hz; only stacks that reach main count",
    )


def samplers(bench: Bench) -> dict[str, list[str]]:
    """Each goes before a command. A peer that is not installed is left out."""
    found = {"alone": [], "inferspy": words(*bench.watched[:-1], "--stacks", "--")}
    if perf := shutil.which("perf"):
        options = ["-q", "-N", "-B", "-e", "cpu-clock", "-F", 100, "--call-graph", "dwarf"]
        found["perf record"] = words(perf, "record", *options, "-o", bench.folder / "perf.data")
    folders = [Path(sys.executable).parent, os.environ["PATH"]]
    if py_spy := shutil.which("py-spy", path=os.pathsep.join(map(str, folders))):
        record = words(py_spy, "record", "-r", 100, "-f", "raw", "-o", bench.folder / "py-spy.txt")
        found["py-spy --native"] = [*record, "--native", "--"]
        found["py-spy --nonblocking"] = [*record, "--nonblocking", "--"]
    return found


def lost_percent(sampler: list[str]) -> float | None:
    command = words(*sampler, sys.executable, WORKLOADS / "gaps.py", GAPS_S)
    # With no PATH inferspy finds no py-spy, so its figure is that of native stacks.
    environment = {**os.environ, "PATH": ""}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    found = re.search(r"^lost (\S+)", done.stdout, re.MULTILINE)
    return float(found[1]) if found else None


def slowdown_row(bench: Bench) -> Row:
    commands = samplers(bench)
    lost: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(bench.rounds):
        for name, command in commands.items():
            if (percent := lost_percent(command)) is not None:
                lost[name].append(percent)
    alone = statistics.median(lost.pop("alone"))
    added = {name: [value - alone for value in values] for name, values in lost.items()}
    ours = added.pop("inferspy")
    peers = [
        f"{name} {statistics.median(added[name]):.2f}%" if added.get(name) else f"no {name}"
        for name in ("perf record", "py-spy --native", "py-spy --nonblocking")
    ]
    return Row(
        "stacks: slowdown at 100 Hz, %",
        spread(ours, 2),
        "under 1%",
        statistics.median(ours) < 1,
        f"{', '.join(peers)}; time taken from a busy thread, beyond {alone:.2f}% alone",
    )


def measure(bench: Bench) -> Iterator[Row]:
    yield share_row(bench)
    yield slowdown_row(bench)
