"""encoder_host.py MODEL: runs a BERT-style encoder as README.md describes."""

import sys

import numpy as np
import onnxruntime as ort

session = ort.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
for run in range(12):
    ids = np.arange(2000, 2008 + 8 * (run % 3), dtype=np.int64)[None]
    feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    (states,) = session.run(["last_hidden_state"], feed)
    print(f"first {states[0, 0, 0]:.2f}")
sys.exit(7)
