"""The whole collector beside other samplers and a loop that only wakes, and its start-up."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import WORKLOADS, Bench, Row, cpu_s, spread, words

HZ, FAST_HZ = 100, 1000
SECONDS = 3
SETTLE_S = 4.5  # PSS is read more often at first
PEER_SETTLE_S = 1.2
FEW_THREADS = 4
TIMES_LESS_THAN_PSUTIL = {FEW_THREADS: 6, 64: 20, 512: 100}
LAUNCHES = 5
TOOLS = Path(sys.executable).parent

# Percentages of a core, one for each round, by sampler and its rate or the service's threads.
Costs = dict[tuple[str, int], list[float]]


@contextmanager
def service(bench: Bench, threads: int, prefix: list[str]) -> Iterator[tuple[int, int]]:
    """Gives the pids of what was started and of the service itself."""
    command = words(*prefix, sys.executable, WORKLOADS / "threads.py", bench.convnet, threads)
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        yield process.pid, int(process.stdout.readline())


def steady_percent(pid: int, settle_s: float) -> float:
    time.sleep(settle_s)
    start_s, before_s = time.monotonic(), cpu_s(pid)
    time.sleep(SECONDS)
    return 100 * (cpu_s(pid) - before_s) / (time.monotonic() - start_s)


def inferspy_percent(bench: Bench, threads: int, hz: int) -> float:
    with service(bench, threads, [*bench.watched[:-1], f"--hz={hz}", "--"]) as (collector, _):
        return steady_percent(collector, SETTLE_S)


def peer_percent(*command: object) -> float:
    with subprocess.Popen(words(*command), stdout=subprocess.DEVNULL) as peer:
        try:
            percent = steady_percent(peer.pid, PEER_SETTLE_S)
            if peer.poll() is not None:
                raise RuntimeError(f"{peer.args!r} ended early, with {peer.returncode}")
            return percent
        finally:
            peer.kill()


def psutil_percent(pid: int, *flags: str) -> float:
    return peer_percent(sys.executable, WORKLOADS / "psutil_baseline.py", pid, HZ, *flags)


def may_trace_others() -> bool:
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    return os.geteuid() == 0 or not scope.exists() or scope.read_text().strip() == "0"


def other_tools(bench: Bench, pid: int) -> dict[tuple[str, int], list[object]]:
    """Those that can run here. pidstat takes no interval under a second."""
    log = bench.folder / "peer.log"
    psrecord = [TOOLS / "psrecord", pid, "--interval", 1 / HZ, "--include-io", "--log", log]
    tools: dict[tuple[str, int], list[object]] = {("psrecord", HZ): psrecord}
    if shutil.which("pidstat"):
        tools["pidstat", 1] = ["pidstat", "-p", pid, "-u", "-r", "-d", "-w", "-t", 1]
    if may_trace_others():
        spy = [TOOLS / "py-spy", "record", "--nonblocking", "--format", "raw"]
        tools["py-spy", HZ] = [*spy, "--rate", HZ, "--pid", pid, "-o", log]
    return tools


def take_round(bench: Bench, wake_only: Path, by_rate: Costs, by_threads: Costs) -> None:
    """One sampler at a time, so that none finds the caches warmed by another."""
    for hz in (HZ, FAST_HZ):
        by_rate["inferspy", hz].append(inferspy_percent(bench, FEW_THREADS, hz))
        with service(bench, FEW_THREADS, []):
            by_rate["waking alone", hz].append(peer_percent(wake_only, hz))
    with service(bench, FEW_THREADS, []) as (_, pid):
        by_threads["psutil", FEW_THREADS].append(psutil_percent(pid))
        for tool, command in other_tools(bench, pid).items():
            by_rate[tool].append(peer_percent(*command))
    by_threads["inferspy", FEW_THREADS] = by_rate["inferspy", HZ]
    for threads in list(TIMES_LESS_THAN_PSUTIL)[1:]:
        by_threads["inferspy", threads].append(inferspy_percent(bench, threads, HZ))
        with service(bench, threads, []) as (_, pid):
            by_threads["psutil", threads].append(psutil_percent(pid, "--threads"))


def ratio(above: list[float], below: list[float]) -> float:
    return statistics.median(a / b for a, b in zip(above, below, strict=True))


def cost_row(
    name: str, hz: int, percents: list[float], target: str, met: bool | None, detail: str
) -> Row:
    return Row(f"% of a core at {hz} Hz, {name}", spread(percents, 2), target, met, detail)


def own_rows(by_rate: Costs) -> Iterator[Row]:
    for hz, limit, most_times in [(HZ, 0.7, 2.5), (FAST_HZ, 3, None)]:
        ours, floor = by_rate["inferspy", hz], by_rate["waking alone", hz]
        percent, times = statistics.median(ours), ratio(ours, floor)
        detail = f"{percent * 1e4 / hz:.0f} µs a sample"
        yield cost_row("inferspy", hz, ours, f"under {limit}", percent < limit, detail)
        target, met = (f"at most {most_times}x", times <= most_times) if most_times else ("", None)
        yield cost_row("waking alone", hz, floor, target, met, f"inferspy takes {times:.2f}x that")


def peer_rows(by_rate: Costs, by_threads: Costs) -> Iterator[Row]:
    for threads, least in TIMES_LESS_THAN_PSUTIL.items():
        ours, theirs = by_threads["inferspy", threads], by_threads["psutil", threads]
        name = "psutil" if threads == FEW_THREADS else f"psutil on {threads} threads"
        times = ratio(theirs, ours)
        detail = f"inferspy takes {times:.1f}x less: {spread(ours, 2)}"
        yield cost_row(name, HZ, theirs, f"{least}x less", times >= least, detail)
    for name, hz, remark in [
        ("psrecord", HZ, "it sleeps a whole period after each, so takes fewer"),
        ("pidstat", 1, "that is its highest rate"),
        ("py-spy", HZ, "it reads Python stacks only"),
    ]:
        if theirs := by_rate[name, hz]:
            times = ratio(theirs, by_rate["inferspy", HZ]) * HZ / hz
            yield cost_row(name, hz, theirs, "", None, f"{times:.1f}x inferspy's sample; {remark}")
        else:
            yield Row(name, "not measured", "", None, "it is missing, or may not trace here")


def launch_ms(*command: object) -> tuple[float, float]:
    """To the program's first output, and to the end of everything."""
    pipe, start_s = subprocess.PIPE, time.monotonic()
    with subprocess.Popen(words(*command), stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        if not process.stdout.readline():
            raise RuntimeError(f"{process.args!r} printed nothing")
        started_s = time.monotonic()
    return (started_s - start_s) * 1e3, (time.monotonic() - start_s) * 1e3


def start_up(bench: Bench) -> Row:
    starts, wholes = [], []
    for _ in range(LAUNCHES * bench.rounds):
        alone, watched = launch_ms("echo"), launch_ms(*bench.watched, "echo")
        starts.append(watched[0] - alone[0])
        wholes.append(watched[1] - alone[1])
        time.sleep(1.2)  # the kernel's perf hooks stay on for a second, and would be found ready
    detail = f"with the ending and the report, {spread(wholes, 1)} ms"
    met = statistics.median(starts) < 20
    return Row("ms that run adds to a start", spread(starts, 1), "under 20", met, detail)


def measure(bench: Bench) -> Iterator[Row]:
    wake_only = bench.compile("wake_only")
    by_rate: Costs = defaultdict(list)
    by_threads: Costs = defaultdict(list)
    for _ in range(bench.rounds):
        take_round(bench, wake_only, by_rate, by_threads)
    yield from own_rows(by_rate)
    yield from peer_rows(by_rate, by_threads)
    yield start_up(bench)
