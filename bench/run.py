"""Measures inferspy beside its peers, in interleaved rounds, and prints one table."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

import onnxruntime

import attach
import compare
import dashboard
import devices
import findings
import inference
import live
import model_bench
import operators
import otlp
import peers
import playground
import recordings
import serve
import stacks
import trades
from common import Bench

GROUPS = {
    "peers": peers.measure,
    "inference": inference.measure,
    "recordings": recordings.measure,
    "attach": attach.measure,
    "devices": devices.measure,
    "live": live.measure,
    "dashboard": dashboard.measure,
    "playground": playground.measure,
    "operators": operators.measure,
    "stacks": stacks.measure,
    "compare": compare.measure,
    "bench": model_bench.measure,
    "findings": findings.measure,
    "otlp": otlp.measure,
    "trades": trades.measure,
    "serve": serve.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=GROUPS, action="append", help="run just this group")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print(
        f"{platform.system()} {platform.release()}, {os.cpu_count()} CPUs, "
        f"ONNX Runtime {onnxruntime.__version__}. Medians, with their ranges in brackets.\n"
    )
    print(f"{'measure':<50}{'result':<24}{'target':<17}{'':<8}detail")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), arguments.rounds)
        for group in arguments.only or GROUPS:
            for row in GROUPS[group](bench):
                verdict = {True: "met", False: "MISSED", None: ""}[row.met]
                line = f"{row.measure:<50}{row.result:<24}{row.target:<17}{verdict:<8}{row.detail}"
                print(line, flush=True)


if __name__ == "__main__":
    main()
