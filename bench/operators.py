"""Imports a 200 MB profile that ONNX Runtime wrote, beside Python's json.load."""

import json
import math
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from common import INFERSPY, Bench, Row, output_of, spread

PROFILE_BYTES = 200e6
LAYERS = 60
TYPES = ["MatMul", "Add", "Relu", "Mul", "Softmax"]

LOAD = """
import collections, json, sys, time
with open(sys.argv[1], encoding="utf-8") as file:
    start = time.perf_counter()
    events = json.load(file)
    seconds = time.perf_counter() - start
totals = collections.Counter()
for event in events:
    if event["name"].endswith("_kernel_time"):
        totals[event["name"].removesuffix("_kernel_time")] += event["dur"]
print(json.dumps({"seconds": seconds, "totals": totals}))
"""


def deep_model() -> bytes:
    """Many small nodes, as a transformer has."""
    nodes, previous = [], "x"
    for layer in range(LAYERS):
        for kind in TYPES:
            name = f"/encoder/layer.{layer}/{kind}"
            inputs = [previous] if kind in ("Relu", "Softmax") else [previous, "w"]
            nodes.append(helper.make_node(kind, inputs, [name + "_output"], name))
            previous = name + "_output"
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [32, 32]) for n in ("x", previous))
    weights = [numpy_helper.from_array(np.eye(32, dtype="f4"), "w")]
    graph = helper.make_graph(nodes, "deep", [x], [y], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())


def write_profile(bench: Bench, runs: int) -> Path:
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(bench.folder / f"profile-{runs}")
    options.intra_op_num_threads = 2
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(deep_model(), options)
    for _ in range(runs):
        session.run(None, {"x": np.ones((32, 32), "f4")})
    return Path(session.end_profiling())


def measure(bench: Bench) -> Iterator[Row]:
    bytes_a_run = write_profile(bench, 4).stat().st_size / 4
    profile = write_profile(bench, math.ceil(PROFILE_BYTES / bytes_a_run))
    size = f"{profile.stat().st_size / 1e6:.0f} MB"
    peak_memory = bench.compile("peak_memory")
    ours, theirs, our_mb, their_mb = [], [], [], []
    for _ in range(bench.rounds):
        command = [INFERSPY, "import", profile, "--force", "-o", bench.folder / "bench.ispy"]
        start = time.perf_counter()
        our_mb.append(int(output_of(peak_memory, *command)) / 1e6)
        ours.append(time.perf_counter() - start)
        text, peak = output_of(peak_memory, sys.executable, "-c", LOAD, profile).splitlines()
        loaded = json.loads(text)
        theirs.append(loaded["seconds"])
        their_mb.append(int(peak) / 1e6)
    profile.unlink()

    (model,) = bench.report()["models"]
    totals = {node["node"]: round(node["total_ms"] * 1000) for node in model["nodes"]}
    equal = sum(totals.get(name) == micros for name, micros in loaded["totals"].items())
    yield Row(
        "nodes whose totals equal those in ORT's file",
        f"{equal} of {len(loaded['totals'])}",
        "all",
        totals == loaded["totals"],
        f"{model['profile']['calls']:,} operators in {model['inferences']} runs",
    )
    ratios = [their / our for our, their in zip(ours, theirs, strict=True)]
    yield Row(
        f"importing {size}: times faster than json.load",
        spread(ratios, 1),
        "at least 3",
        statistics.median(ratios) >= 3,
        f"{spread(ours, 2)} s in all, against {spread(theirs, 2)} s in that call alone",
    )
    yield Row(
        f"importing {size}: peak memory, MB",
        spread(our_mb),
        "under 100",
        max(our_mb) < 100,
        f"json.load {spread(their_mb)}",
    )
