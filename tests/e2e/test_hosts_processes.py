"""Threads, workers, launchers and deaths, on real ONNX Runtime."""

import shlex
import signal
from collections import Counter

import pytest

from harness import INFERSPY, PATIENCE_S, Recording
from host_support import (
    USUAL_SUMS,
    check_usual_runs,
    check_usual_work,
    counts,
    record_unchanged,
    sessions,
    spans,
)

c_and_python = pytest.mark.parametrize("language", ["c", "python"])


@c_and_python
@pytest.mark.parametrize("perf", [True, False], ids=["perf", "perf-denied"])
def test_concurrent_runs_share_the_pool(
    record, host, models, context_switches, deny_perf, language, perf
):
    command = [*host(language), models / "heavy.onnx", "file", "concurrent"]
    recording = record_unchanged(record, *command, under=[] if perf else [deny_perf])
    model = recording.model("heavy.onnx")
    assert counts(model) == (1, 80, 0, 0)
    (session,) = sessions(recording)
    runs = spans(recording, session, "inference")
    assert list(Counter(run["tid"] for run in runs).values()) == [20] * 4
    assert {run["inputs"] for run in runs} == {"x[256,256]"}
    assert model["attribution"] == ("shared" if perf and context_switches else "estimated")
    # Were the pool's time counted once for each overlapping run, this would be far exceeded.
    in_runs_s = model["cpu_ms_per_inference"] * 80 / 1000
    assert 0 < in_runs_s <= recording.report["process"]["cpu_seconds"] * 1.1


@c_and_python
def test_lone_runs_are_exact(record, host, models, context_switches, language):
    recording = record(*host(language), models / "dense.onnx", "file", "sync")
    expected = "exact" if context_switches else "estimated"
    assert recording.model("dense.onnx")["attribution"] == expected


@c_and_python
def test_without_perf_cpu_time_is_estimated(record, host, models, deny_perf, language):
    command = [*host(language), models / "dense.onnx", "file", "sync"]
    recording = record_unchanged(record, *command, under=[deny_perf])
    check_usual_work(recording)
    assert recording.model("dense.onnx")["attribution"] == "estimated"


@pytest.mark.parametrize(
    ("language", "method"), [("c", "fork"), ("python", "fork"), ("python", "spawn")]
)
def test_workers(record, host, models, language, method):
    # A pool's threads do not survive a fork, so programs that fork ask for none.
    command = [*host(language), models / "dense.onnx", "one-thread", method]
    recording = record_unchanged(record, *command)
    assert [line for line in recording.stdout.splitlines() if "sum " in line] == USUAL_SUMS * 3
    assert counts(recording.model("dense.onnx")) == (3, 15, 3, 0)

    parent, *workers = sessions(recording)
    assert parent["pid"] == recording.report["target"]["pid"]
    pids = {session["pid"] for session in [parent, *workers]}
    assert len(pids) == 3
    assert pids <= {process["pid"] for process in recording.report["processes"]}
    for session in [parent, *workers]:
        inherited = method == "fork" and session is not parent
        assert (session["inherited"], session["intra_op_threads"]) == (inherited, 1)
        assert len(spans(recording, session, "session_creation")) == (0 if inherited else 1)
        assert {run["tid"] for run in check_usual_runs(recording, session)} == {session["pid"]}


@c_and_python
@pytest.mark.parametrize("line", ["exec {}", "{}\nexit $?"], ids=["exec", "child"])
def test_launch_through_a_shell_script(record, host, models, tmp_path, language, line):
    command = shlex.join(map(str, [*host(language), models / "dense.onnx", "file", "sync"]))
    script = tmp_path / "start.sh"
    script.write_text(f"#!/bin/sh\ncd /\n{line.format(command)}\n")
    script.chmod(0o755)
    recording = record_unchanged(record, script)
    session = check_usual_work(recording)
    assert (session["pid"] == recording.report["target"]["pid"]) == line.startswith("exec")


def check_one_unfinished_run(recording):
    model = recording.model("endless.onnx")
    assert counts(model) == (1, 1, 0, 1)
    assert model["latency_ms"] is None
    assert "unfinished" in recording.stderr
    (session,) = sessions(recording)
    (run,) = spans(recording, session, "inference")
    assert (run["outcome"], run["inputs"], run["tid"]) == ("unfinished", "x[3,64]", session["pid"])
    # The host let it use 0.2 s of CPU first.
    assert run["duration_ns"] > 50e6
    assert spans(recording, session, "session_release") == []


@c_and_python
def test_run_in_flight_at_a_crash(record, host, models, language):
    recording = record(*host(language), models / "endless.onnx", "file", "crash")
    assert recording.stdout == "in flight\n"
    assert recording.status in (-signal.SIGSEGV, 128 + signal.SIGSEGV)
    check_one_unfinished_run(recording)


@c_and_python
def test_run_in_flight_at_a_hang(start, host, models, tmp_path, language):
    path = tmp_path / "hang.ispy"
    command = [*host(language), models / "endless.onnx", "file", "hang"]
    process = start(INFERSPY, "run", "-o", path, "--", *command)
    assert process.stdout.readline() == "in flight\n"
    process.terminate()
    stdout, stderr = process.communicate(timeout=PATIENCE_S)
    assert process.returncode in (-signal.SIGTERM, 128 + signal.SIGTERM)
    check_one_unfinished_run(Recording(path, process.returncode, stdout, stderr))
