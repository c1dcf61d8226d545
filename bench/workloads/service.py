#!/usr/bin/env python3
"""An ordinary ONNX Runtime program with one fault planted on request.

It knows nothing of inferspy, and needs onnxruntime, onnx and numpy. With --truth it writes what it
measured of itself, to hold a report against.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper

FAULTS = [
    "none",
    "spin-waste",
    "cpu-contention",
    "input-size",
    "session-churn",
    "memory-growth",
    "failed-runs",
]


def write_model(path: str, layers: int = 4, channels: int = 32) -> None:
    """A small convolutional network with a free batch dimension."""
    rng = np.random.default_rng(0)
    nodes, weights, previous = [], [], "x"
    for i in range(layers):
        shape = (channels, 3 if i == 0 else channels, 3, 3)
        weights.append(numpy_helper.from_array(rng.normal(0, 0.05, shape).astype("f4"), f"w{i}"))
        nodes.append(
            helper.make_node("Conv", [previous, f"w{i}"], [f"c{i}"], pads=[1] * 4, name=f"conv{i}")
        )
        nodes.append(helper.make_node("Relu", [f"c{i}"], [f"r{i}"], name=f"relu{i}"))
        previous = f"r{i}"
    nodes.append(helper.make_node("GlobalAveragePool", [previous], ["y"], name="pool"))
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3, 96, 96])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        weights,
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )


def open_session(path: str, spinning: bool) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 2 if spinning else 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "1" if spinning else "0")
    return ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def start_rivals(seconds: float) -> None:
    """Busy processes that are not this one's children and end by themselves."""
    loop = (
        "import os,time\nif os.fork(): os._exit(0)\n"
        f"t=time.time()\nwhile time.time()-t<{seconds}: pass"
    )
    for _ in range(2 * len(os.sched_getaffinity(0))):
        subprocess.run([sys.executable, "-c", loop], check=True)


def serve(path: str, fault: str, runs: int, pause: float) -> dict[str, object]:
    session, sessions = open_session(path, fault == "spin-waste"), 1
    latency, cpu, failed, kept = [], [], 0, []
    for i in range(runs):
        if fault == "session-churn" and i:
            session, sessions = open_session(path, False), sessions + 1
        if fault == "cpu-contention" and i == runs // 2:
            start_rivals(1.5)
        if fault == "memory-growth":
            kept.append(np.ones(1 << 20, "u1"))
        batch = 8 if fault == "input-size" and i % 10 == 9 else 1
        side = 95 if fault == "failed-runs" and i % 10 == 9 else 96
        feed = {"x": np.ones((batch, 3, side, side), "f4")}
        t0, c0 = time.perf_counter(), time.process_time()
        try:
            session.run(None, feed)
            latency.append((time.perf_counter() - t0) * 1e3)
            cpu.append((time.process_time() - c0) * 1e3)
        except ort.capi.onnxruntime_pybind11_state.InvalidArgument:
            failed += 1
        time.sleep(pause)
    return {
        "pid": os.getpid(),
        "sessions": sessions,
        "inferences": runs,
        "failed": failed,
        "latency_ms": latency,
        "cpu_ms": cpu,
        "cpu_seconds": time.process_time(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fault", choices=FAULTS, default="none")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--pause", type=float, default=0.02, help="seconds between requests")
    parser.add_argument("--truth", help="write the program's own measurements here, as JSON")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "convnet.onnx")
        write_model(path)
        truth = serve(path, args.fault, args.runs, args.pause)
    if args.truth:
        with open(args.truth, "w") as out:
            json.dump(truth, out)


if __name__ == "__main__":
    main()
