"""MODEL: runs good and bad inputs on two threads until stdin ends, and counts changed results."""

import json
import sys
import threading

import numpy as np
import onnxruntime as ort

options = ort.SessionOptions()
options.intra_op_num_threads = 1
options.log_severity_level = 4
session = ort.InferenceSession(sys.argv[1], options)
random = np.random.default_rng(0)
feeds = [{"x": random.random((1, 3, side, side), np.float32)} for side in (96, 95, 96)]
stop = threading.Event()
verdicts: list[bool] = []


def results() -> list[bytes | str]:
    found: list[bytes | str] = []
    for feed in feeds:
        try:
            found.append(session.run(None, feed)[0].tobytes())
        except ort.capi.onnxruntime_pybind11_state.InvalidArgument as error:
            found.append(str(error))
    return found


def work() -> None:
    while not stop.is_set():
        verdicts.extend(a == b for a, b in zip(results(), expected, strict=True))


expected = results()
threads = [threading.Thread(target=work) for _ in range(2)]
for thread in threads:
    thread.start()
print("ready", flush=True)
sys.stdin.read()
stop.set()
for thread in threads:
    thread.join()
print(json.dumps({"runs": len(verdicts), "changed": verdicts.count(False)}))
