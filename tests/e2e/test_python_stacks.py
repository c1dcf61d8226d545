"""Python stacks, from the real py-spy."""

import os
import signal
import sys
from pathlib import Path

from harness import DEPS, INFERSPY, need_path, wait_until
from stack_support import PYTHON_WORKLOAD, check_python_samples, stack_samples

# It stays until its parent has started py-spy that many times.
AWAIT_LINES = """
import pathlib, sys, time
while len(pathlib.Path(sys.argv[1]).read_text().splitlines()) < int(sys.argv[2]): time.sleep(0.02)
"""


def path_with_py_spy():
    return {"PATH": f"{need_path(DEPS / 'tools/bin/py-spy').parent}:{os.environ['PATH']}"}


def test_samples_have_their_thread_and_need_no_perf(record, deny_perf):
    keywords = {"options": ["--stacks"], "under": [deny_perf], "env": path_with_py_spy()}
    recording = record(sys.executable, PYTHON_WORKLOAD, 8, **keywords)
    for phase in check_python_samples(recording):
        # One sample for each 10 ms of CPU time, however long the machine took to give it.
        assert len(phase) <= 100


def test_a_missing_py_spy_is_named_only_for_python(record, tmp_path):
    keywords = {"options": ["--stacks"], "env": {"PATH": str(tmp_path)}}
    python = record(sys.executable, PYTHON_WORKLOAD, 2, **keywords)
    assert python.unavailable("Python stacks")[0]["fix"] == "pip install py-spy"
    assert record("/bin/sleep", "0.1", **keywords).unavailable("Python stacks") == []


def test_a_failure_is_explained_and_pausing_is_a_choice(record, tmp_path):
    log, fake = tmp_path / "calls", tmp_path / "py-spy"
    fake.write_text(f'#!/bin/sh\necho "$* $LD_PRELOAD." >>{log}\necho "Error: too new" >&2\n')
    fake.chmod(0o755)
    for options in [], ["--pause-python"]:
        log.write_text("")
        keywords = {"options": ["--stacks", *options], "env": {"PATH": str(tmp_path)}}
        recording = record(sys.executable, "-c", AWAIT_LINES, log, 2, **keywords)
        assert recording.unavailable("Python stacks")[0]["why"].endswith(": Error: too new")
        assert stack_samples(recording, "python") == []
        call = log.read_text().splitlines()[0]
        assert ("--nonblocking" in call) == (not options)
        assert call.endswith(" ."), "the hook must not be loaded into py-spy"


def test_py_spy_ends_when_inferspy_is_killed(start, tmp_path):
    told, fake = tmp_path / "pid", tmp_path / "py-spy"
    fake.write_text(f"#!/bin/sh\necho $$ >{told}\nexec /bin/sleep 300\n")
    fake.chmod(0o755)
    run = [INFERSPY, "run", "--stacks", "-o", tmp_path / "killed.ispy", "--"]
    process = start(*run, sys.executable, "-c", "input()", env={"PATH": str(tmp_path)})
    pid = int(wait_until(lambda: told.exists() and told.read_text().strip(), "py-spy's start"))
    process.send_signal(signal.SIGKILL)

    def has_ended():
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
        except OSError:
            return True

    assert wait_until(has_ended, "py-spy's end")
