"""Monitors itself through the binding: library_host.py MODELS FOLDER early|late.

It imports ONNX Runtime before the first monitor starts, or after. It leaves recordings in FOLDER,
and prints what the monitors said as JSON.
"""

import contextlib
import json
import os
import sys
import threading
import time
from pathlib import Path

import numpy as np

import inferspy

models, folder, order = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
said = {}


def create(name):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 3
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(str(models / f"{name}.onnx"), options)


def run(session, count):
    inputs = {"x": np.ones((64, session.get_inputs()[0].shape[1]), np.float32)}
    for _ in range(count):
        session.run(None, inputs)


def until(read, condition):
    deadline = time.monotonic() + 60
    while not condition(value := read()):
        assert time.monotonic() < deadline, value
        time.sleep(0.02)
    return value


older = create("dense") if order == "early" else None
with inferspy.Monitor(gpu="none") as monitor:
    with monitor.span("load <b>é"):
        heavy = create("heavy")

    @monitor.span("request")
    def request():
        run(heavy, 2)

    threads = [threading.Thread(target=lambda: [request() for _ in range(5)]) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    with contextlib.suppress(Exception), monitor.span("raises"):
        heavy.run(None, {"x": np.ones((1, 3), np.float32)})
    run(older or create("dense"), 7)
    said["latest"] = until(monitor.get_latest_metrics, lambda now: now["inferences"] == 38)
    said["running"] = monitor.get_report()
    monitor.save(folder / "running.ispy")
    with inferspy.Monitor(gpu="none") as second:
        said["second"] = second.get_report()["unavailable"]
        said["second_count"] = second.get_statistics()["inferences"]
said["statistics"] = monitor.get_statistics()
said["report"] = monitor.get_report()
monitor.save(folder / "first.ispy")

with monitor.span("while stopped"):
    run(heavy, 3)
with monitor:
    run(heavy, 4)
    if hasattr(os, "fork"):
        if not (child := os.fork()):
            try:
                monitor.get_statistics()
            except inferspy.StateError:
                with inferspy.Monitor(gpu="none") as own:
                    run(create("dense"), 5)
                os._exit(own.get_statistics()["inferences"])
            os._exit(0)
        said["child_count"] = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
said["again"] = monitor.get_report()
said["pid"] = os.getpid()
print(json.dumps(said))
