"""Whether each planted fault is named, healthy programs are left alone, and the advice helps."""

import json
import os
import statistics
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from common import ROOT, WORKLOADS, Bench, Row, output_of
from workloads.pressure import RefusedError, beside_rivals, under_quota, unhindered
from workloads.service import write_model

RUNS = int(os.environ.get("FINDINGS_RUNS", "20"))
ONLY = os.environ.get("FINDINGS_ONLY", "")
CPUS = len(os.sched_getaffinity(0))
HARMLESS = {"cold-start"}
FLAT_OUT = ["--pause-ms", 0, "--requests", 20, "--least-ms", 700]
SERVICE_FAULTS = ["spin-waste", "cpu-contention", "input-size"]
SERVICE_FAULTS += ["session-churn", "memory-growth", "failed-runs"]

Setting = Callable[[], AbstractContextManager[list[str]]]


@dataclass(frozen=True)
class Program:
    command: Sequence[object]
    setting: Setting = unhindered

    def given(self, *options: object) -> "Program":
        return replace(self, command=[*self.command, *options])

    def within(self, setting: Setting) -> "Program":
        return replace(self, setting=setting)


@dataclass(frozen=True)
class Fault:
    """Its programs take turns, so that no one model or host decides the result."""

    finding: str
    programs: Sequence[Program]
    origin: str = ""


@dataclass(frozen=True)
class Remedy:
    """A program before and after following the advice, and a figure of its own that should fall."""

    finding: str
    before: Program
    after: Program
    figure: str
    unit: str = "ms"


FIGURES: dict[str, Callable[[Any], float]] = {
    "CPU time": lambda own: own["cpu_seconds"] * 1e3,
    "mean latency": lambda own: statistics.mean(own["latency_ms"]),
    "p95": lambda own: statistics.quantiles(own["latency_ms"], n=20)[-1],
    "RSS at the end": lambda own: own["resident_bytes"] / 2**20,
    "first request": lambda own: own["latency_ms"][0],
}


def write_chain(path: Path, width: int, operators: Sequence[str]) -> None:
    """x[n, width] through these operators, of which MatMul has weights."""
    names = ["x", *(f"h{i}" for i in range(1, len(operators))), "y"]
    nodes = [
        helper.make_node(kind, [before, "w"] if kind == "MatMul" else [before], [after])
        for kind, before, after in zip(operators, names, names[1:], strict=False)
    ]
    weights = []
    if "MatMul" in operators:
        weights.append(numpy_helper.from_array(np.full((width, width), 1 / width, "f4"), "w"))
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, ["n", width]) for n in "xy")
    graph = helper.make_graph(nodes, path.stem, [x], [y], weights)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


class Callers:
    """caller.c and caller.py, on models that take from under 1 ms to about 15 ms."""

    def __init__(self, bench: Bench) -> None:
        self.hosts: list[list[object]] = [
            [bench.compile("caller", *bench.ort_flags)],
            [sys.executable, WORKLOADS / "caller.py"],
        ]
        small, dense, self.hungry = (bench.folder / f"{n}.onnx" for n in ("small", "mlp", "hungry"))
        write_model(str(small), layers=2, channels=16)
        write_chain(dense, 512, ["MatMul", "Tanh"] * 4)
        # Next to no arithmetic, so the first touch of its memory takes most of a first run.
        write_chain(self.hungry, 1 << 20, ["Neg"])
        self.models = [(bench.convnet, "1x3x96x96"), (dense, "64x512"), (small, "1x3x96x96")]
        # Such as the encoder that examples/fetch_model.py provides.
        if encoder := os.environ.get("FINDINGS_ENCODER"):
            self.models.append((Path(encoder), "1x32"))

    def on(self, model: Path, shape: str, *options: object) -> list[Program]:
        return [Program([*host, model, "--shape", shape, *options]) for host in self.hosts]

    def each(self, *options: object, setting: Setting = unhindered) -> list[Program]:
        programs = (program for model in self.models for program in self.on(*model, *options))
        return [program.within(setting) for program in programs]


def service(fault: str) -> Program:
    options = ["--fault", fault, "--runs", 60, "--pause", 0.01]
    return Program([sys.executable, WORKLOADS / "service.py", *options])


def mishap(fault: str, *options: object) -> Program:
    return Program([sys.executable, WORKLOADS / "mishaps.py", "--fault", fault, *options])


def throttled_gpu(bench: Bench) -> Setting:
    """Builds the stand-in for NVML, whose GPUs are always too hot."""
    includes = ["-I", ROOT / "src", "-isystem", ROOT / ".deps" / "nvml"]
    source, library = ROOT / "tests" / "standins" / "nvml.c", bench.folder / "libnvidia-ml.so.1"
    output_of("cc", "-shared", "-fPIC", *includes, "-o", library, source)
    variables = [f"LD_LIBRARY_PATH={bench.folder}", f"NVML_STANDIN_PIDS={bench.folder / 'pid'}"]
    return lambda: nullcontext(["env", *variables])


def mishaps(bench: Bench) -> list[Fault]:
    leaks = [mishap("hidden-leak"), mishap("kept-outputs", "--runs", 400, "--pause", 0.003)]
    hot = mishap("device", "--runs", 150).within(throttled_gpu(bench))
    return [
        Fault("session-churn", [mishap("kept-sessions", "--runs", 30)]),
        Fault("memory-growth", [*leaks, mishap("arena")]),
        Fault("paging", [mishap("paging", "--runs", 60)]),
        Fault("cpu-fallback", [mishap("fallback", "--runs", 20)]),
        Fault("device-throttled", [hot], "a stand-in GPU"),
    ]


def mended(finding: str, program: Program, figure: str, unit: str = "ms") -> Remedy:
    return Remedy(finding, program, program.given("--mended"), figure, unit)


def faults(callers: Callers) -> list[Fault]:
    spinning = ["--threads", CPUS, "--spinning", 1]
    rivalled = callers.each(*FLAT_OUT, setting=beside_rivals)
    limited = callers.each(*FLAT_OUT, setting=partial(under_quota, 0.4, 20_000))
    return [
        *(Fault(name, [service(name)], "service.py") for name in SERVICE_FAULTS),
        Fault("spin-waste", callers.each(*spinning, "--pause-ms", 10)),
        Fault("pool-contention", callers.each(*spinning, "--sessions", 3, *FLAT_OUT)),
        Fault("cpu-contention", rivalled),
        Fault("cpu-throttled", limited),
        Fault("input-size", callers.each("--large-batch", 8)),
        Fault("cold-start", callers.on(callers.hungry, "4x1048576", "--requests", 20)),
    ]


def healthy(callers: Callers) -> dict[str, list[Program]]:
    return {
        "service.py": [service("none")],
        "a bounded cache": [mishap("none")],
        "paced": [*callers.each(), *callers.each("--threads", 2, "--sessions", 2)],
        "flat out": [
            *callers.each(*FLAT_OUT),
            *callers.each(*FLAT_OUT, "--threads", 2, "--spinning", 1),
        ],
    }


def remedies(callers: Callers) -> list[Remedy]:
    plain = callers.each()[0]
    spinning = plain.given("--threads", CPUS, "--spinning", 1)
    pools = spinning.given("--sessions", 3, "--pause-ms", 0)
    quota = partial(under_quota, 1)
    limited = spinning.given("--pause-ms", 10, "--requests", 100).within(quota)
    cold = callers.on(callers.hungry, "4x1048576", "--requests", 20)[0]
    return [
        Remedy("spin-waste", spinning, spinning.given("--spinning", 0), "CPU time"),
        Remedy("pool-contention", pools, pools.given("--spinning", 0), "mean latency"),
        Remedy("cpu-contention", plain.within(beside_rivals), plain, "mean latency"),
        Remedy("cpu-throttled", limited, limited.given("--threads", 1), "p95"),
        Remedy("input-size", plain.given("--large-batch", 8), plain, "p95"),
        Remedy("cold-start", cold, cold.given("--warm-up", 2), "first request"),
        mended("session-churn", mishap("kept-sessions", "--runs", 30), "CPU time"),
        mended("memory-growth", mishap("arena", "--runs", 20), "RSS at the end", "MiB"),
        mended("paging", mishap("paging", "--runs", 20), "mean latency"),
    ]


def findings_of(bench: Bench, programs: Sequence[Program]) -> list[list[str]]:
    """The ids that each run's report gave, costliest first."""
    found = []
    for run in range(RUNS):
        program = programs[run % len(programs)]
        with program.setting() as launcher:
            output_of(*launcher, *bench.watched, *program.command)
        found.append([finding["id"] for finding in bench.report()["findings"]])
    return found


def tally(ids: Iterator[str]) -> str:
    return ", ".join(f"{name} in {count}" for name, count in Counter(ids).most_common())


def naming(bench: Bench, fault: Fault) -> Row:
    measure = f"{fault.finding} is named" + (f", in {fault.origin}" if fault.origin else "")
    try:
        found = findings_of(bench, fault.programs)
    except RefusedError as refusal:
        return Row(measure, "not measured", "at least 95%", False, str(refusal))
    named = sum(fault.finding in ids for ids in found)
    first = sum(ids[:1] == [fault.finding] for ids in found)
    others = tally(name for ids in found for name in ids if name not in {fault.finding, *HARMLESS})
    detail = f"first in {first}" + (f"; also {others}" if others else "")
    return Row(measure, f"{named} of {RUNS}", "at least 95%", named >= 0.95 * RUNS, detail)


def false_alarms(bench: Bench, name: str, programs: Sequence[Program]) -> Row:
    found = [set(ids) - HARMLESS for ids in findings_of(bench, programs)]
    count = sum(map(bool, found))
    return Row(
        f"healthy runs with a finding, {name}",
        f"{count} of {RUNS}",
        "at most 5%",
        count <= 0.05 * RUNS,
        tally(name for ids in found for name in ids),
    )


def own_figure(program: Program, figure: str) -> float:
    with program.setting() as launcher:
        return FIGURES[figure](json.loads(output_of(*launcher, *program.command)))


def relief(bench: Bench, remedy: Remedy) -> Row:
    measure = f"advice for {remedy.finding}: {remedy.figure}"
    try:
        pairs = [
            (own_figure(remedy.before, remedy.figure), own_figure(remedy.after, remedy.figure))
            for _ in range(bench.rounds)
        ]
    except RefusedError as refusal:
        return Row(measure, "not measured", "falls", False, str(refusal))
    before, after = (statistics.median(side) for side in zip(*pairs, strict=True))
    change = f"{after / before - 1:+.0%}"
    return Row(
        measure, f"{before:.1f} to {after:.1f} {remedy.unit}", "falls", after < before, change
    )


def measure(bench: Bench) -> Iterator[Row]:
    callers = Callers(bench)
    planted = [*faults(callers), *mishaps(bench)]
    yield from (naming(bench, fault) for fault in planted if ONLY in fault.finding)
    if ONLY in "healthy":
        yield from (false_alarms(bench, *entry) for entry in healthy(callers).items())
    yield from (relief(bench, remedy) for remedy in remedies(callers) if ONLY in remedy.finding)
