"""MODEL THREADS RATE: runs the convnet about RATE times a second, until its input closes."""

import random
import select
import sys

import numpy as np
import onnxruntime as ort

options = ort.SessionOptions()
options.intra_op_num_threads = int(sys.argv[2])
options.add_session_config_entry("session.intra_op.allow_spinning", "0")
session = ort.InferenceSession(sys.argv[1], options)
feed = {"x": np.zeros((1, 3, 96, 96), "f4")}
session.run(None, feed)
print("ready", flush=True)
# Uneven gaps meet the collector at every point of its cycle.
while not select.select([sys.stdin], [], [], random.uniform(0, 2 / float(sys.argv[3])))[0]:
    session.run(None, feed)
