"""What the benchmarks share: paths, their programs and models, and the rows of the table."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import TensorProto, helper

from workloads.service import write_model

ROOT = Path(__file__).resolve().parents[1]
WORKLOADS = ROOT / "bench" / "workloads"
INFERSPY = Path(os.environ.get("INFERSPY") or ROOT / "build" / "inferspy").resolve()


@dataclass
class Row:
    measure: str
    result: str
    target: str
    met: bool | None  # None where there is no target
    detail: str = ""


def words(*command: object) -> list[str]:
    return [str(word) for word in command]


def output_of(*command: object) -> str:
    done = subprocess.run(words(*command), input="\n", capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{done.args} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout


def cpu_s(pid: int) -> float:
    """By the process's CPU clock, which unlike schedstat keeps threads that have ended."""
    return time.clock_gettime(~pid << 3 | 2)


def spread(values: Sequence[float], digits: int = 0) -> str:
    """The median, with the range."""
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


@dataclass
class Bench:
    """One run of the benchmarks, with a scratch folder. Programs and models are made on demand."""

    folder: Path
    rounds: int

    @property
    def watched(self) -> list[str]:
        """Goes before a command, to record it."""
        return words(INFERSPY, "run", "--force", "-o", self.folder / "bench.ispy", "--")

    def report(self) -> Any:
        """Of the latest recording."""
        return json.loads(output_of(INFERSPY, "report", self.folder / "bench.ispy", "--json"))

    def compile(self, name: str, *flags: object) -> Path:
        program = self.folder / name
        output_of("cc", "-O2", "-pthread", "-o", program, WORKLOADS / f"{name}.c", *flags)
        return program

    @cached_property
    def ort_flags(self) -> list[object]:
        """Link a C program to the wheel's library."""
        library = self.folder / "libonnxruntime.so.1"
        wheel = Path(onnxruntime.__file__).parent
        library.symlink_to(next(wheel.glob("capi/libonnxruntime.so.*")))
        headers = ROOT / ".deps" / "headers-new"
        return ["-isystem", headers, library, f"-Wl,-rpath,{self.folder}"]

    @cached_property
    def native_loop(self) -> Path:
        return self.compile("loop", *self.ort_flags)

    @cached_property
    def convnet(self) -> Path:
        """Takes 1x3x96x96, and about 5 ms on one core."""
        path = self.folder / "convnet.onnx"
        write_model(str(path))
        return path

    @cached_property
    def tiny_model(self) -> Path:
        """Takes 1x3x1x1, and next to no time."""
        path = self.folder / "tiny.onnx"
        x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 3, 1, 1]) for n in "xy")
        graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "tiny", [x], [y])
        opsets = [helper.make_opsetid("", 17)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
        return path
