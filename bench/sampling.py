"""CPU per sample at 100 Hz: the whole collector, beside psutil and a loop that only wakes."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import WORKLOADS, Bench, Row, output_of, spread, words

HZ = 100
SECONDS = 4
SETTLE_S = 4.5  # PSS is read more often at first


@contextmanager
def service(bench: Bench, threads: int, prefix: list[str]) -> Iterator[tuple[int, int]]:
    """Gives the pids of what was started and of the service itself."""
    command = words(*prefix, sys.executable, WORKLOADS / "threads.py", bench.convnet, threads)
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        yield process.pid, int(process.stdout.readline())


def cpu_us(pid: int) -> float:
    """All threads' CPU time, as the kernel counts it."""
    files = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(file.read_text().split()[0]) for file in files) / 1e3


def inferspy_cost(bench: Bench, threads: int) -> float:
    with service(bench, threads, bench.watched) as (collector, _):
        time.sleep(SETTLE_S)
        before = cpu_us(collector)
        time.sleep(SECONDS)
        return (cpu_us(collector) - before) / (SECONDS * HZ)


def psutil_cost(pid: int, *flags: str) -> float:
    result = output_of(sys.executable, WORKLOADS / "psutil_baseline.py", pid, HZ, SECONDS, *flags)
    return float(json.loads(result)["cpu_us_per_sample"])


def against_psutil(measure: str, ours: list[float], theirs: list[float], times: int) -> Row:
    ratio = statistics.median(b / a for a, b in zip(ours, theirs, strict=True))
    detail = f"inferspy {spread(ours)} µs, psutil {spread(theirs)} µs"
    return Row(measure, f"{ratio:.1f}x less", f"{times}x less", ratio >= times, detail)


def measure(bench: Bench) -> Iterator[Row]:
    wake_only = bench.compile("wake_only")
    ours, theirs, floor = [], [], []
    for _ in range(bench.rounds):
        ours.append(inferspy_cost(bench, 4))
        with service(bench, 4, []) as (_, pid):
            theirs.append(psutil_cost(pid))
            floor.append(float(output_of(wake_only, HZ, SECONDS)))
    yield against_psutil("CPU per sample, against psutil", ours, theirs, 6)
    ratio = statistics.median(a / b for a, b in zip(ours, floor, strict=True))
    detail = f"waking alone {spread(floor)} µs"
    yield Row(
        "the same, against waking alone", f"{ratio:.2f}x", "at most 2.5x", ratio <= 2.5, detail
    )

    for threads, times in [(64, 20), (512, 100)]:
        ours, theirs = [], []
        for _ in range(bench.rounds):
            ours.append(inferspy_cost(bench, threads))
            with service(bench, threads, []) as (_, pid):
                theirs.append(psutil_cost(pid, "--threads"))
        yield against_psutil(f"the same with {threads} threads' data", ours, theirs, times)
