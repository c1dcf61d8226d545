"""Whether `inferspy bench` agrees with a plain timing loop."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

import onnxruntime

from common import INFERSPY, Bench, Row, output_of, words

RUNS, TURNS = 40, 24


def plain_ms(bench: Bench) -> float:
    """A new process each time, as `bench` starts. Its first turn warms it up."""
    command = words(bench.native_loop, bench.convnet, 96, 1, RUNS, 0)
    done = subprocess.run(command, input="\n\n", capture_output=True, text=True, check=True)
    return float(done.stdout.splitlines()[-1].split()[0]) / 1e3


def bench_ms(bench: Bench) -> float:
    library = Path(onnxruntime.__file__).parent
    options = ["--ort", library, "--threads", 1, "--runs", RUNS, "--warmup", 0.2, "--json"]
    found = json.loads(output_of(INFERSPY, "bench", bench.convnet, *options))
    return float(found["latency_ms"]["mean"])


def measure(bench: Bench) -> Iterator[Row]:
    # Each is held against the loops just before and after it, as the machine's speed drifts.
    plain, percents = [plain_ms(bench)], []
    for _ in range(TURNS * bench.rounds):
        measured = bench_ms(bench)
        plain.append(plain_ms(bench))
        percents.append(100 * (measured / statistics.mean(plain[-2:]) - 1))
    low, percent, high = statistics.quantiles(percents)
    yield Row(
        f"bench against a plain loop, {statistics.median(plain):.1f} ms model",
        f"{percent:+.2f}%",
        "within 3%",
        abs(percent) <= 3,
        f"quartiles {low:+.2f} and {high:+.2f}% of {len(percents)} pairs",
    )
