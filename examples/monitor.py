"""Monitors its own inferences: python examples/monitor.py MODEL.onnx [RECORDING.ispy]

The model's inputs must be float tensors.
"""

import sys

import numpy as np
import onnxruntime

import inferspy


def main(model: str, output: str | None = None) -> None:
    with inferspy.Monitor() as monitor:
        with monitor.span("load"):
            session = onnxruntime.InferenceSession(model)
        inputs = {
            one.name: np.ones([n if isinstance(n, int) else 1 for n in one.shape], np.float32)
            for one in session.get_inputs()
        }
        for _ in range(200):
            with monitor.span("request"):
                session.run(None, inputs)

    statistics = monitor.get_statistics()
    print(f"{statistics['inferences']} inferences, p95 {statistics['latency_p95_ms']} ms")
    if output:
        monitor.save(output, overwrite=True)
        columns = inferspy.Recording(output).columns("inferences")
        print(f"the slowest took {max(columns['duration_ns'])} ns")


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
