"""An ordinary ONNX Runtime program with a fault of memory, storage or providers planted in it.

With --mended it follows the advice for that fault. It prints what it measured of itself.
"""

import argparse
import ctypes
import json
import mmap
import os
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper

FAULTS = {
    "none": "a bounded cache, and garbage that is freed now and then",
    "hidden-leak": "keeps memory that it never touches, so that RSS stays flat",
    "kept-outputs": "keeps every result",
    "kept-sessions": "makes a session for each request, and keeps it",
    "arena": "runs one huge batch",
    "paging": "loses its mapped weights from memory before each request",
    "fallback": "asks for a provider that this build lacks",
    "device": "says that it runs on the GPU of tests/standins/nvml.c",
}
ROWS, WIDTH, BATCH, HUGE_BATCH = 4096, 1024, 64, 16384
MADV_PAGEOUT = 21
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def write_model(path: Path, external: bool) -> None:
    """Looks up rows of a 16 MiB table, as a recommender does."""
    table = numpy_helper.from_array(np.ones((ROWS, WIDTH), "f4"), "table")
    nodes = [
        helper.make_node("Gather", ["table", "ids"], ["rows"]),
        helper.make_node("Tanh", ["rows"], ["y"]),
    ]
    ids = helper.make_tensor_value_info("ids", TensorProto.INT64, ["n"])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", WIDTH])
    graph = helper.make_graph(nodes, "lookup", [ids], [y], [table])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path, save_as_external_data=external, location="weights")


def evict(path: Path) -> None:
    """Does to one file of this program's what a shortage of memory does to all."""
    if not path.exists():
        return
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int]
    for line in Path("/proc/self/maps").read_text().splitlines():
        if line.endswith(str(path)):
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            madvise(start, end - start, MADV_PAGEOUT)
            # Under pressure the kernel stops reading ahead, too.
            madvise(start, end - start, mmap.MADV_RANDOM)
    with path.open("rb") as file:
        os.fdatasync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def pretend_to_use_a_gpu() -> None:
    Path(os.environ["NVML_STANDIN_PIDS"]).write_text(str(os.getpid()))
    ort.capi.onnxruntime_pybind11_state.InferenceSession.get_providers = lambda _: [CUDA, CPU]


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def open_session(path: Path, providers: list[str]) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    with warnings.catch_warnings(action="ignore"):
        return ort.InferenceSession(path, options, providers=providers)


def serve(folder: Path, args: argparse.Namespace) -> dict[str, object]:
    planted = "none" if args.mended else args.fault
    path = folder / "lookup.onnx"
    write_model(path, external=planted in ("paging", "kept-sessions"))
    providers = [CUDA, CPU] if planted == "fallback" else [CPU]
    if args.fault == "device":
        pretend_to_use_a_gpu()
    session = open_session(path, providers)
    shrinking = ort.RunOptions()
    shrinking.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    random = np.random.default_rng(0)
    kept: list[Any] = []
    latency = []
    cpu_before = time.process_time()
    for i in range(args.runs):
        if planted == "paging":
            evict(folder / "weights")
        if planted == "kept-sessions":
            kept.append(session := open_session(path, providers))
        is_huge = args.fault == "arena" and i == args.runs // 2
        # The arena shrinks at a run's end, when the huge run's own output is still held.
        options = shrinking if args.fault == "arena" and args.mended else None
        feed = {"ids": random.integers(ROWS, size=HUGE_BATCH if is_huge else BATCH)}
        start = time.perf_counter()
        outputs = session.run(None, feed, options)
        latency.append((time.perf_counter() - start) * 1e3)
        if planted == "hidden-leak":
            kept.append(np.empty(1 << 20, "u1"))
        elif planted == "kept-outputs":
            kept.append(outputs)
        elif args.fault == "none":
            kept = [*kept[: 8 if i % 5 == 0 else None], np.ones(1 << 20, "u1")]
        del outputs
        time.sleep(args.pause)
    cpu_seconds = time.process_time() - cpu_before
    return {"latency_ms": latency, "cpu_seconds": cpu_seconds, "resident_bytes": resident_bytes()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    described = "; ".join(f"{name} {what}" for name, what in FAULTS.items())
    parser.add_argument("--fault", choices=FAULTS, default="none", help=described)
    parser.add_argument("--mended", action="store_true")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--pause", type=float, default=0.01, help="seconds between requests")
    parser.add_argument("--folder", default="/var/tmp", help="for the model; must be on a disk")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        print(json.dumps(serve(Path(folder).resolve(), args)))


if __name__ == "__main__":
    main()
