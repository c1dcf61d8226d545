"""Runs inferspy and reads what it recorded. Tests import these; fixtures are in conftest.py."""

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / ".deps"
HOSTS = ROOT / "tests" / "hosts"
WORKLOADS = ROOT / "bench" / "workloads"
INFERSPY = Path(os.environ.get("INFERSPY") or ROOT / "build" / "inferspy").resolve()
MADE_UP_RECORDING = ROOT / "build" / "made_up_recording"

# Only a hang should reach this, however loaded the machine is.
PATIENCE_S = 120


def missing(reason):
    """Ends a test that lacks something it needs: a skip, but a failure in CI."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def need_path(path):
    if not path.exists():
        missing(f"{path} is missing: run `make setup`")
    return path


def need_program(name):
    return shutil.which(name) or missing(f"{name} is not installed: run `make setup`")


def _arguments(command, env):
    return {"args": [str(word) for word in command], "env": {**os.environ, **(env or {})}}


def execute(*command, env=None, check=False, **options):
    """Runs a command to its end, with its output as text. `env` adds to the environment."""
    defaults = {"timeout": PATIENCE_S, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    options = {**defaults, "encoding": "utf-8", "errors": "replace", **options}
    result = subprocess.run(**_arguments(command, env), **options)
    assert not check or result.returncode == 0, (
        f"{result.args} ended with {result.returncode}:\n{result.stdout}\n{result.stderr}"
    )
    return result


def launch(*command, env=None, **options):
    """Starts a command in a session of its own, with pipes. The `start` fixture also ends it."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    options = {**pipes, "encoding": "utf-8", "start_new_session": True, **options}
    return subprocess.Popen(**_arguments(command, env), **options)


def inferspy(*arguments, **options):
    return execute(INFERSPY, *arguments, **options)


def wait_until(condition, what="the condition", timeout_s=PATIENCE_S):
    """Returns the first true result of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def read_report(path, *options, reader=inferspy):
    return json.loads(reader("report", path, "--json", *options, check=True).stdout)


def read_records(path, *options, reader=inferspy):
    """Every record of a recording, as `export --format jsonl` writes it."""
    text = reader("export", path, "--format", "jsonl", *options, check=True).stdout
    return [json.loads(line) for line in text.split("\n") if line]


@dataclass
class Recording:
    """The outcome of one `inferspy run`. `stderr` is the program's, then the text report."""

    path: Path
    status: int
    stdout: str
    stderr: str
    reader: Callable = inferspy

    @cached_property
    def report(self):
        assert self.path.exists(), f"nothing was recorded:\n{self.stderr}"
        return read_report(self.path, reader=self.reader)

    @cached_property
    def records(self):
        return read_records(self.path, reader=self.reader)

    def model(self, name):
        """The report's one entry for the model with this file name."""
        found = [model for model in self.report["models"] if model["model"] == name]
        assert len(found) == 1, f"expected one {name} in {self.report['models']}\n{self.stderr}"
        return found[0]

    def unavailable(self, what):
        return [entry for entry in self.report["unavailable"] if entry["what"] == what]


def record_to(path, *command, options=(), under=(), **keywords):
    """`options` go to `inferspy run`; `under` is a launcher that starts inferspy itself."""
    result = execute(*under, INFERSPY, "run", "-o", path, *options, "--", *command, **keywords)
    return Recording(path, result.returncode, result.stdout, result.stderr)


def compile_program(output, *sources_and_flags, compiler="cc"):
    flags = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-pthread"]
    execute(need_program(compiler), *flags, "-o", output, *sources_and_flags, check=True)
    return output


@dataclass(frozen=True)
class Ort:
    """One release of ONNX Runtime, in each form that `make setup` fetches."""

    age: str

    @property
    def python(self):
        """An interpreter that has this release's wheel and numpy."""
        need_path(DEPS / f"ort-{self.age}")
        return DEPS / f"ort-{self.age}" / "bin" / "python"

    @property
    def packages(self):
        """That interpreter's site-packages."""
        return next(self.python.parents[1].glob("lib/python3*/site-packages"))

    @property
    def library(self):
        """libonnxruntime.so.VERSION, from the wheel."""
        return next(need_path(self.packages / "onnxruntime/capi").glob("libonnxruntime.so.*"))

    @property
    def include(self):
        """The folder that holds onnxruntime_c_api.h and onnxruntime_cxx_api.h."""
        return need_path(DEPS / f"headers-{self.age}")

    @property
    def include_flags(self):
        """For a program that runs on `library`, which refuses headers newer than itself."""
        header = (self.include / "onnxruntime_c_api.h").read_text(encoding="utf-8")
        asked = int(re.search(r"#define ORT_API_VERSION (\d+)", header)[1])
        offered = int(self.library.name.split(".")[3])
        return ["-isystem", self.include if asked <= offered else OLD_ORT.include]

    @property
    def node_modules(self):
        return need_path(DEPS / f"node-{self.age}" / "node_modules")

    @property
    def jar(self):
        return need_path(DEPS / f"java-{self.age}" / "onnxruntime.jar")

    def link_flags(self, folder):
        """Compiler flags for a program linked to this release. Puts a link in `folder`."""
        link = folder / "libonnxruntime.so.1"
        if not link.exists():
            link.symlink_to(self.library)
        return [*self.include_flags, link, f"-Wl,-rpath,{folder}"]


OLD_ORT = Ort("old")
NEW_ORT = Ort("new")
