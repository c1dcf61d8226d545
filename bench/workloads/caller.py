"""Calls a model as a service would, set up well or badly by its options. It knows nothing of
inferspy, and prints what it measured of itself. caller.c is its twin."""

import argparse
import itertools
import json
import time

import numpy as np
import onnxruntime as ort


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--shape", required=True, help="of every input, such as 1x3x96x96")
    parser.add_argument("--large-batch", type=int, default=1, help="of every tenth request")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--spinning", type=int, default=0)
    parser.add_argument("--sessions", type=int, default=1, help="a request runs each in turn")
    parser.add_argument("--warm-up", type=int, default=0, help="requests that are not timed")
    parser.add_argument("--requests", type=int, default=60)
    parser.add_argument("--least-ms", type=int, default=0, help="make more requests until then")
    parser.add_argument("--pause-ms", type=int, default=5)
    return parser.parse_args()


def open_session(model: str, threads: int, spinning: int) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", str(spinning))
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def main() -> None:
    asked = parse_arguments()
    sessions = [
        open_session(asked.model, asked.threads, asked.spinning) for _ in range(asked.sessions)
    ]
    batch, *rest = (int(size) for size in asked.shape.split("x"))
    usual, large = (
        {
            each.name: np.ones((rows, *rest), "i8" if "int64" in each.type else "f4")
            for each in sessions[0].get_inputs()
        }
        for rows in (batch, batch * asked.large_batch)
    )
    latency_ms, cpu_before_s = [], time.process_time()
    until_s = time.perf_counter() + asked.least_ms / 1e3
    for request in itertools.count(-asked.warm_up):
        start_s = time.perf_counter()
        if request >= asked.requests and start_s >= until_s:
            break
        for session in sessions:
            session.run(None, large if request >= 0 and request % 10 == 9 else usual)
        if request >= 0:
            latency_ms.append((time.perf_counter() - start_s) * 1e3)
        if asked.pause_ms:
            time.sleep(asked.pause_ms / 1e3)
    print(json.dumps({"latency_ms": latency_ms, "cpu_seconds": time.process_time() - cpu_before_s}))


if __name__ == "__main__":
    main()
