"""Whether a dead OTLP endpoint delays samples: beside no exporter, with every inference a span."""

import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from common import INFERSPY, WORKLOADS, Bench, Row, output_of, spread, words

SECONDS = 3
RATE = 50
# Requests time out, the queue overflows and retries begin, all within a round.
STRAIN = {
    "OTEL_EXPORTER_OTLP_TIMEOUT": "500",
    "OTEL_BSP_SCHEDULE_DELAY": "100",
    "OTEL_BSP_MAX_QUEUE_SIZE": "32",
}


@dataclass
class Outcome:
    late: int
    samples: int
    longest_gap_ms: float


def longest_gap_ms(lines: str) -> float:
    """Between two readings of the program's resident memory."""
    samples = (json.loads(line) for line in lines.splitlines() if '"sample"' in line)
    times = [s["time_s"] for s in samples if (s["name"], s["scope"]) == ("rss", "target")]
    return float(max(after - before for before, after in pairwise(times)) * 1e3)


def record(bench: Bench, port: int | None) -> Outcome:
    config = bench.folder / "otlp.yaml"
    otlp = f"endpoint: 'http://127.0.0.1:{port}', interval_seconds: 0.1, slow_inference_ms: 0"
    config.write_text(f"monitoring: {{exporters: {{otlp: {{{otlp if port else ''}}}}}}}\n")
    program = [sys.executable, WORKLOADS / "paced.py", bench.convnet, 1, RATE]
    command = words(*bench.watched[:-1], "--config", config, "--", *program)
    pipe, env = subprocess.PIPE, {**os.environ, **STRAIN}
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, env=env) as run:
        assert run.stdout
        run.stdout.readline()
        time.sleep(SECONDS)
        _, said = run.communicate()
    assert not port or "OTLP spans to" in said.replace("Sending OTLP spans", ""), said
    report = bench.report()
    lines = output_of(INFERSPY, "export", bench.folder / "bench.ispy", "--format", "jsonl")
    late, samples = report["overhead"]["late_samples"], report["process"]["samples"]
    return Outcome(late, samples, longest_gap_ms(lines))


def measure(bench: Bench) -> Iterator[Row]:
    with socket.socket() as refusing, socket.create_server(("127.0.0.1", 0)) as silent:
        refusing.bind(("127.0.0.1", 0))
        ports = [None, refusing.getsockname()[1], silent.getsockname()[1]]
        rounds = [[record(bench, port) for port in ports] for _ in range(bench.rounds)]
    alone, *dead = zip(*rounds, strict=True)
    # The machine makes a few samples late by itself.
    allowed = max(outcome.late for outcome in alone)
    for how, outcomes in zip(["refusing", "silent"], dead, strict=True):
        late = [outcome.late for outcome in outcomes]
        yield Row(
            f"late samples, OTLP endpoint {how}",
            f"{spread(late)} of {statistics.median(o.samples for o in outcomes):.0f}",
            "no more",
            statistics.median(late) <= allowed,
            f"with no exporter {spread([o.late for o in alone])}; longest gap "
            f"{spread([o.longest_gap_ms for o in outcomes])} ms against "
            f"{spread([o.longest_gap_ms for o in alone])}",
        )
