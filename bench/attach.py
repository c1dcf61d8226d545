"""`attach` and `next`: what they see, how soon, and what they cost. They need root."""

import json
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from common import INFERSPY, WORKLOADS, Bench, Row, cpu_s, output_of, spread, words
from inference import quartiles, start, take_turn

LAUNCHES = 50
CYCLES = 200


@contextmanager
def recording(bench: Bench, ready: str, *command: object) -> Iterator["subprocess.Popen[str]"]:
    """Runs a command of inferspy's from its line that starts with `ready` until the block ends."""
    arguments = words(INFERSPY, *command, "--force", "-o", bench.folder / "bench.ispy")
    with subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr
        if not any(line.startswith(ready) for line in process.stderr):
            raise RuntimeError(f"{arguments} ended early")
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()


def inferences(report: Any) -> int:
    return sum(model["inferences"] for model in report["models"])


def counted_and_added(bench: Bench) -> Iterator[Row]:
    runs, turns = 5_000, 10
    command = [bench.native_loop, bench.tiny_model, 1, 1, runs, 0]
    differences, counted = [], 0
    for _ in range(bench.rounds):
        with start(*command) as alone, start(*command) as watched:
            take_turn(watched)
            with recording(bench, "Attached to", "attach", watched.pid):
                differences += [-take_turn(alone) + take_turn(watched) for _ in range(turns)]
        counted += inferences(bench.report())
    made = bench.rounds * turns * runs
    yield Row("runs counted after an attach", f"{counted:,} of {made:,}", "all", counted == made)
    added_us = statistics.median(differences)
    detail = quartiles(differences, " µs")
    measure = "added to each inference by attach"
    yield Row(measure, f"{added_us:.1f} µs", "under 10 µs", added_us < 10, detail)


def first_event(bench: Bench) -> Row:
    delays = []
    with start(sys.executable, WORKLOADS / "threads.py", bench.convnet, 4) as service:
        assert service.stdout
        service.stdout.readline()
        for _ in range(3 * bench.rounds):
            commanded = time.time()
            with recording(bench, "Attached to", "attach", service.pid):
                time.sleep(0.3)
            lines = output_of(INFERSPY, "export", bench.folder / "bench.ispy", "--format", "jsonl")
            records = map(json.loads, lines.splitlines())
            first = min(r["wall_time"] for r in records if r.get("name") == "inference")
            moment = datetime.fromisoformat(first[:26] + "+00:00")
            delays.append((moment.timestamp() - commanded) * 1e3)
    worst = max(delays)
    measure = "from the command to its first inference"
    return Row(
        measure, f"{worst:.0f} ms at worst", "under 1 s", worst < 1e3, f"{spread(delays)} ms"
    )


def catches(bench: Bench, host: str, *command: object) -> Row:
    caught = 0
    for _ in range(LAUNCHES):
        (bench.folder / "bench.ispy").unlink(missing_ok=True)
        with recording(bench, "Waiting for", "next") as waiter:
            output_of(*command)
            try:
                waiter.wait(timeout=5)
            except subprocess.TimeoutExpired:
                continue
        caught += any(model["creation_ms"] for model in bench.report()["models"])
    measure = f"launches that next caught with creation, {host}"
    return Row(measure, f"{caught} of {LAUNCHES}", "all", caught == LAUNCHES)


def waiting_cost(bench: Bench) -> Row:
    seconds = 5
    with recording(bench, "Waiting for", "next") as waiter:
        before = cpu_s(waiter.pid)
        for _ in range(10 * seconds):
            output_of("sleep", 0.1)
        percent = (cpu_s(waiter.pid) - before) / seconds * 100
    detail = "while ten other programs start each second"
    return Row("next, while it waits", f"{percent:.2f}% of a core", "under 1%", percent < 1, detail)


def cycles(bench: Bench) -> Row:
    with start(sys.executable, WORKLOADS / "checked.py", bench.convnet) as target:
        assert target.stdout
        target.stdout.readline()
        for cycle in range(CYCLES):
            with recording(bench, "Attached to", "attach", target.pid) as attached:
                time.sleep(0.03)
                if cycle % 2:
                    attached.kill()
        result = json.loads(target.communicate()[0])
    return Row(
        f"results changed by {CYCLES} attaches",
        f"{result['changed']} of {result['runs']:,}",
        "none",
        result["changed"] == 0 and target.returncode == 0,
        "every other one ended by kill -9",
    )


def measure(bench: Bench) -> Iterator[Row]:
    if os.geteuid() != 0:
        print("attach and next are left out: their inference events need root")
        return
    yield from counted_and_added(bench)
    yield first_event(bench)
    yield catches(bench, "C", bench.native_loop, bench.convnet, 96, 1, 50, 0)
    yield catches(bench, "Python", sys.executable, WORKLOADS / "loop.py", bench.tiny_model, 5_000)
    yield waiting_cost(bench)
    yield cycles(bench)
