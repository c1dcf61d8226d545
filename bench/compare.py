"""How often `compare` fails identical runs, and 25% slower ones."""

import json
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

from common import INFERSPY, Bench, Row, output_of, spread, words

PAIRS = 20
RUNS = 1000
ALTERNATIONS = 10
# 54 squared is 1.27 times 48 squared. What does not grow with the input takes some of that back.
SIDE, LARGER_SIDE = 48, 54


def model_of_any_size(bench: Bench) -> Path:
    model = onnx.load(bench.convnet)
    for dimension in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        dimension.dim_param = "side"
    path = bench.folder / "any-size.onnx"
    onnx.save(model, path)
    return path


def verdicts(a: list[Path], b: list[Path]) -> dict[str, Any]:
    """By figure."""
    gate = ["--fail-if", "p50>10%,p95>10%,cpu>10%"]
    command = words(INFERSPY, "compare", *a, "--vs", *b, "--json", *gate)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr)
    return {entry["condition"][:3]: entry for entry in json.loads(done.stdout)["conditions"]}


def error_rates(bench: Bench, model: Path, each: int) -> Iterator[Row]:
    """A side's runs are divided among `each` recordings, and the sides take turns."""

    def record(name: str, side: int) -> Path:
        path = bench.folder / f"compare-{name}.ispy"
        loop = [bench.native_loop, model, side, 1, RUNS // each, 0]
        output_of(INFERSPY, "run", "--force", "-o", path, "--", *loop)
        return path

    same, slower = [], []
    for _ in range(PAIRS):
        sides = {"twin": SIDE, "base": SIDE, "larger": LARGER_SIDE}
        turns = [[record(f"{name}-{n}", side) for name, side in sides.items()] for n in range(each)]
        twin, base, larger = map(list, zip(*turns, strict=True))
        same.append(verdicts(base, twin))
        slower.append(verdicts(base, larger))

    for figure in ["p95", "p50", "cpu"]:
        for name, pairs, least, most in [("identical", same, 0, 1), ("25% slower", slower, 19, 20)]:
            found = [pair[figure] for pair in pairs]
            failed = sum(entry["result"] == "failed" for entry in found)
            margin = statistics.median(e["change_percent"] - e["low_percent"] for e in found)
            yield Row(
                f"compare '{figure}>10%' fails, {each} a side: {name}",
                f"{failed} of {PAIRS}",
                f"at least {least}" if least else f"at most {most}",
                least <= failed <= most,
                f"change in % {spread([e['change_percent'] for e in found])}, margin {margin:.0f}",
            )


def measure(bench: Bench) -> Iterator[Row]:
    model = model_of_any_size(bench)
    for each in (ALTERNATIONS, 1):
        yield from error_rates(bench, model, each)
