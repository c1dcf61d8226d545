"""Reads stack samples out of a recording, and checks those of tests/hosts/python_stacks.py."""

import json
from statistics import mode

from harness import HOSTS

PYTHON_WORKLOAD = HOSTS / "python_stacks.py"


def stack_samples(recording, kind):
    """Each gains "frames", of (function, module, file, line), and "functions": innermost first."""
    samples = [r for r in recording.records if r["record"] == "stack" and r["kind"] == kind]
    for sample in samples:
        sample["frames"] = [tuple(line.split("\t")) for line in sample["text"].split("\n")]
        sample["functions"] = [frame[0] for frame in sample["frames"]]
    return samples


def within(samples, function):
    return [sample for sample in samples if function in sample["functions"]]


def check_python_samples(recording):
    assert recording.status == 0, recording.stderr
    tids = json.loads(recording.stdout)
    samples = stack_samples(recording, "python")
    first, second = within(samples, "first"), within(samples, "second")
    assert {sample["tid"] for sample in first} == {tids["first"]}, recording.stderr
    assert {sample["tid"] for sample in second} == {tids["second"]}
    assert within(samples, "asleep") == []
    assert {sample["duration_ns"] for sample in samples} == {10_000_000}
    # Without pausing, py-spy may misread a few.
    frames = mode(tuple(sample["frames"]) for sample in first)
    assert [frame[0] for frame in frames] == ["work", "first", "<module>"]
    _, module, file, line = frames[1]
    assert module == PYTHON_WORKLOAD.name and file.endswith(module)
    assert PYTHON_WORKLOAD.read_text().splitlines()[int(line) - 1].strip() == 'work("first")'
    assert recording.unavailable("Python stacks") == []
    return first, second
