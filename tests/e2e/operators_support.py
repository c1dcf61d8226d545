"""Checks of what `run --operators` recorded, for Linux and Windows."""

import json
from collections import Counter

from host_support import sessions, spans

NODES = 8  # of heavy.onnx
# A profile's times are cut to microseconds.
ROUNDING_NS = 2000


def operators(recording, session):
    return [
        entry
        for entry in recording.records
        if entry["record"] == "operator" and entry["session"] == session["id"]
    ]


def interval(entry):
    start_ns = round(entry["time_s"] * 1e9)
    return start_ns, start_ns + entry["duration_ns"]


def operators_in_each_run(recording, session):
    """How many lie within each inference, on its thread. None may lie elsewhere."""
    runs = spans(recording, session, "inference")
    counts = [0] * len(runs)
    for operator in operators(recording, session):
        start, end = interval(operator)
        middle = (start + end) / 2
        [index] = [
            index
            for index, run in enumerate(runs)
            if interval(run)[0] <= middle <= interval(run)[1]
            and (run["tid"] == operator["tid"] or run["call"] == "async")
        ]
        assert interval(runs[index])[0] - ROUNDING_NS <= start
        assert end <= interval(runs[index])[1] + ROUNDING_NS
        counts[index] += 1
    return counts


def check_profiled_host(recording, folder):
    """tests/hosts/profiled_host ran in `folder`, which was also the temporary one."""
    assert recording.status == 0, recording.stderr
    assert recording.stdout.splitlines() == ["started 0, file ''", "started 1, file 'own'"]
    assert recording.unavailable("operators") == []
    made = sessions(recording)
    assert [operators_in_each_run(recording, session) for session in made] == [
        [NODES] * runs for runs in (2, 3, 4, 5)
    ]

    [own] = folder.glob("own_*.json")
    assert [path.name for path in folder.iterdir() if path.name != ".ses"] == [own.name]
    theirs = Counter(
        (event["args"]["op_name"], event["args"]["provider"], event["dur"] * 1000)
        for event in json.loads(own.read_text())
        if event["name"].endswith("_kernel_time")
    )
    ours = operators(recording, made[2])
    assert Counter((entry["name"], entry["kind"], entry["duration_ns"]) for entry in ours) == theirs
