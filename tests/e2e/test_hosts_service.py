"""The benchmark's service, against what it measured of itself. Timing accuracy is in bench/."""

import json
from collections import Counter

import pytest

from harness import NEW_ORT, WORKLOADS
from host_support import counts, sessions, spans

RUNS = 20


@pytest.mark.parametrize(
    ("fault", "session_count", "odd_input"),
    [
        ("none", 1, None),
        ("spin-waste", 1, None),
        ("cpu-contention", 1, None),
        ("input-size", 1, "x[8,3,96,96]"),
        ("session-churn", RUNS, None),
        ("memory-growth", 1, None),
        ("failed-runs", 1, "x[1,3,95,95]"),
    ],
)
def test_counts_are_exact(record, tmp_path, fault, session_count, odd_input):
    path = tmp_path / "truth.json"
    arguments = ["--fault", fault, "--runs", RUNS, "--pause", 0.002, "--truth", path]
    recording = record(NEW_ORT.python, WORKLOADS / "service.py", *arguments)
    assert recording.status == 0, recording.stderr
    truth = json.loads(path.read_text())
    failed = 2 if fault == "failed-runs" else 0
    assert (truth["sessions"], truth["failed"]) == (session_count, failed)
    assert recording.report["target"]["pid"] == truth["pid"]
    assert counts(recording.model("convnet.onnx")) == (session_count, RUNS, failed, 0)

    found = sessions(recording)
    settings = {(session["intra_op_threads"], session["spinning"]) for session in found}
    assert settings == {(2, 1) if fault == "spin-waste" else (1, 0)}
    runs = [run for session in found for run in spans(recording, session, "inference")]
    expected = {"x[1,3,96,96]": RUNS - 2, odd_input: 2} if odd_input else {"x[1,3,96,96]": RUNS}
    assert Counter(run["inputs"] for run in runs) == expected
    assert all(len(spans(recording, session, "session_release")) == 1 for session in found)

    # The service's stopwatch encloses each run, whatever the load on the machine.
    succeeded = [run for run in runs if run["outcome"] == "ok"]
    for run, outer_ms in zip(succeeded, truth["latency_ms"], strict=True):
        assert 0 < run["duration_ns"] <= outer_ms * 1e6
