"""counting_host.py MODEL: for each line of input, runs dense.onnx that many times, one in ten with
a shape that it refuses. It then prints how many runs have succeeded and failed in all."""

import sys

import numpy as np
import onnxruntime as ort

ort.set_default_logger_severity(4)
options = ort.SessionOptions()
options.intra_op_num_threads = 1
session = ort.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
succeeded = failed = 0
for line in sys.stdin:
    for number in range(int(line)):
        try:
            session.run(None, {"x": np.ones((1, 63 if number % 10 == 9 else 64), "f4")})
            succeeded += 1
        except ort.capi.onnxruntime_pybind11_state.InvalidArgument:
            failed += 1
    print(succeeded, failed, flush=True)
