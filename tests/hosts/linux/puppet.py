"""As puppet.c, with the wheel. It knows `create`, `run`, `nap` and `exit`."""

import itertools
import os
import sys
import time

import numpy as np
import onnxruntime as ort

for order in itertools.chain(sys.argv[1:], sys.stdin):
    verb, _, operand = order.strip().partition(" ")
    if verb == "create":
        session = ort.InferenceSession(operand, providers=["CPUExecutionProvider"])
    elif verb == "run":
        for _ in range(int(operand)):
            assert session.run(None, {"x": np.ones((1, 64), "f4")})[0].sum() == 128
    elif verb == "nap":
        time.sleep(int(operand) / 1000)
    elif verb == "exit":
        break
    print("done", os.getpid(), flush=True)
