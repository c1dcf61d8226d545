"""MODEL RUNS: for each line of input, runs a tiny model RUNS times and prints µs a run."""

import sys
import time

import numpy as np
import onnxruntime as ort

options = ort.SessionOptions()
options.intra_op_num_threads = 1
session = ort.InferenceSession(sys.argv[1], options)
feed = {"x": np.zeros((1, 3, 1, 1), "f4")}
runs = int(sys.argv[2])
session.run(None, feed)
for _line in sys.stdin:
    start = time.perf_counter()
    for _ in range(runs):
        session.run(None, feed)
    print((time.perf_counter() - start) * 1e6 / runs, flush=True)
