"""What being watched costs the program, and whether the report agrees with the program itself."""

import json
import signal
import statistics
import subprocess
import sys
from collections.abc import Iterator

from common import WORKLOADS, Bench, Row, output_of, words

TURNS = 20


def start(*command: object) -> "subprocess.Popen[bytes]":
    pipe = subprocess.PIPE
    return subprocess.Popen(words(*command), 0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


def take_turn(process: "subprocess.Popen[bytes]") -> float:
    assert process.stdin
    assert process.stdout
    process.stdin.write(b"\n")
    return float(process.stdout.readline().split()[0])


def paired(bench: Bench, *command: object) -> list[tuple[float, float]]:
    """µs a run, alone and watched. Short turns cancel out the machine's changing speed."""
    pairs = []
    for _ in range(2 * bench.rounds):
        with start(*command) as alone, start(*bench.watched, *command) as watched:
            take_turn(watched)
            for _ in range(TURNS):
                # The collector must not slow the unwatched side too.
                watched.send_signal(signal.SIGSTOP)
                try:
                    baseline = take_turn(alone)
                finally:
                    watched.send_signal(signal.SIGCONT)
                pairs.append((baseline, take_turn(watched)))
    return pairs


def quartiles(values: list[float], unit: str) -> str:
    low, _, high = statistics.quantiles(values)
    return f"quartiles {low:+.2f} and {high:+.2f}{unit} of {len(values)} pairs"


def slowdown(bench: Bench) -> Row:
    pairs = paired(bench, bench.native_loop, bench.convnet, 96, 1, 20, 0)
    percents = [100 * (watched / alone - 1) for alone, watched in pairs]
    percent = statistics.median(percents)
    latency_ms = statistics.median(alone for alone, _ in pairs) / 1e3
    measure = f"slowdown of a {latency_ms:.1f} ms inference"
    return Row(measure, f"{percent:+.2f}%", "under 1%", percent < 1, quartiles(percents, "%"))


def added(bench: Bench, host: str, limit_us: float, *command: object) -> Row:
    differences = [watched - alone for alone, watched in paired(bench, *command)]
    added_us = statistics.median(differences)
    measure, target = f"added to each inference, {host}", f"under {limit_us} µs"
    return Row(
        measure, f"{added_us:.2f} µs", target, added_us < limit_us, quartiles(differences, " µs")
    )


def agreement(bench: Bench, fault: str) -> Row:
    path = bench.folder / "truth.json"
    service = [sys.executable, WORKLOADS / "service.py", "--fault", fault, "--runs", 200]
    output_of(*bench.watched, *service, "--truth", path)
    truth, (model,) = json.loads(path.read_text()), bench.report()["models"]
    exact = all(model[count] == truth[count] for count in ("sessions", "inferences", "failed"))
    p50 = 100 * (model["latency_ms"]["p50"] / statistics.median(truth["latency_ms"]) - 1)
    cpu = 100 * (model["cpu_ms_per_inference"] / statistics.mean(truth["cpu_ms"]) - 1)
    return Row(
        f"against the service's own figures, {fault}",
        f"p50 {p50:+.1f}%, CPU {cpu:+.1f}%",
        "within 5%",
        exact and abs(p50) < 5 and abs(cpu) < 5,
        "counts exact" if exact else "counts differ",
    )


def flood(bench: Bench) -> Row:
    threads, runs = 4, 130_000
    result = output_of(
        *bench.watched, bench.native_loop, bench.tiny_model, 1, threads, runs, 104_000
    )
    rate, report = float(result.split()[1]), bench.report()
    lost = threads * runs + 1 - report["models"][0]["inferences"]
    cost = report["overhead"]["cpu_percent"]
    return Row(
        f"{rate:,.0f} inferences a second, {threads} threads",
        f"{lost} dropped",
        "none at 100,000",
        lost == 0 and report["dropped"] == 0 and rate >= 100_000,
        f"{threads * runs:,} runs; the collector took {cost:.1f}% of a core",
    )


def measure(bench: Bench) -> Iterator[Row]:
    yield slowdown(bench)
    yield added(bench, "native", 0.5, bench.native_loop, bench.tiny_model, 1, 1, 20_000, 0)
    yield added(bench, "Python", 3, sys.executable, WORKLOADS / "loop.py", bench.tiny_model, 5_000)
    for fault in ("none", "failed-runs", "session-churn"):
        yield agreement(bench, fault)
    yield flood(bench)
