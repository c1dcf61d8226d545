"""MODEL THREADS: serves about 40 inferences a second until stdin ends. Spare threads idle."""

import os
import select
import sys
import threading

import numpy as np
import onnxruntime as ort
import psutil

options = ort.SessionOptions()
options.intra_op_num_threads = 1
session = ort.InferenceSession(sys.argv[1], options)
feed = {"x": np.zeros((1, 3, 96, 96), "f4")}
for _ in range(int(sys.argv[2]) - psutil.Process().num_threads()):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print(os.getpid(), flush=True)
while not select.select([sys.stdin], [], [], 0.02)[0]:
    session.run(None, feed)
