"""`inferspy next` on Linux, with real probes. Each test has a PID namespace of its own, where
`next` sees no program but the test's."""

import pytest

from harness import NEW_ORT, OLD_ORT, execute, need_program
from host_support import end_s, sessions
from probe_support import (
    METHODS,
    OWN_PIDS,
    PYTHON_PUPPET,
    Puppet,
    Spy,
    all_spans,
    inferences,
    only_child,
    patches,
    wait_until_armed,
)

PARTIAL = "the start of a session's creation"


@pytest.fixture
def inside(start, ort_program):
    """The launcher that puts a command in the test's namespace."""
    first = Puppet(start(*OWN_PIDS, ort_program))
    first.do("nap 0")
    return [need_program("nsenter"), "--pid", "--mount", "--target", only_child(first.pid)]


@pytest.fixture
def wait_for_next(start, inside, tmp_path):
    return lambda env=None: Spy(start, tmp_path / "next.ispy", "next", under=inside, env=env)


@pytest.mark.parametrize("language", ["c", "python"])
def test_a_program_that_runs_once_is_caught(
    wait_for_next, inside, ort_program, models, ort, language
):
    # The pause keeps a loaded machine from deciding the outcome; bench/attach.py has none.
    command = (
        [ort_program, f"load {ort.library}"] if language == "c" else [ort.python, PYTHON_PUPPET]
    )
    spy = wait_for_next()
    orders = ["nap 400", f"create {models / 'dense.onnx'}", "run 1", "nap 100", "exit"]
    said = execute(*inside, *command, *orders, check=True).stdout
    recording = spy.finish()
    assert inferences(recording) == {"dense.onnx": 1}
    (session,) = sessions(recording)
    assert session["pid"] == int(said.split()[-1])
    (creation,) = all_spans(recording, "session_creation")
    (run,) = all_spans(recording, "inference")
    assert creation["outcome"] == "ok"
    assert 0 <= creation["time_s"] < end_s(creation) <= run["time_s"]
    assert recording.unavailable(PARTIAL) == []


@pytest.mark.parametrize("method", METHODS)
def test_only_a_new_program_with_a_session_is_taken(
    start, wait_for_next, inside, ort_program, models, method
):
    load, create = f"load {NEW_ORT.library}", f"create {models / 'dense.onnx'}"
    older, late_loader = Puppet(start(*inside, ort_program)), Puppet(start(*inside, ort_program))
    older.do(load, create)
    late_loader.do("nap 0")
    spy = wait_for_next(METHODS[method])

    older.do(create, "run 2", "fork", f"load {OLD_ORT.library}", create, "run 2", "exit")
    late_loader.do(load, create, "run 2")
    outsider, idler = Puppet(start(ort_program)), Puppet(start(*inside, ort_program))
    outsider.do(load, create, "run 2")
    idler.do(load)
    wait_until_armed(only_child(idler.pid))
    for pid in (only_child(older.pid), only_child(late_loader.pid), outsider.pid):
        assert patches(pid) == 0

    wanted = Puppet(start(*inside, ort_program))
    wanted.do(load)
    wait_until_armed(only_child(wanted.pid))
    pid = wanted.do("pool 3", create, "run 3000", "thread 10")
    idler.do(create, "run 2")
    wanted.process.stdin.close()
    recording = spy.finish()
    assert inferences(recording) == {"dense.onnx": 3030}
    assert [(entry["pid"], entry["pool_threads"]) for entry in sessions(recording)] == [(pid, 2)]


def test_a_creation_that_was_missed_is_said_to_be(
    start, wait_for_next, inside, ort_program, models
):
    spy = wait_for_next()
    spy_pid = only_child(spy.process.pid)
    execute("kill", "-STOP", spy_pid, check=True)
    target = Puppet(start(*inside, ort_program))
    target.do(f"load {NEW_ORT.library}", f"create {models / 'dense.onnx'}")
    execute("kill", "-CONT", spy_pid, spy.process.pid, check=True)
    wait_until_armed(only_child(target.pid))
    target.do("run 4", "nap 100")
    execute("kill", "-CONT", spy.process.pid, check=True)  # nsenter stops when its child does
    recording = spy.stop(spy_pid)
    assert inferences(recording) == {"dense.onnx": 4}
    assert len(recording.unavailable(PARTIAL)) == 1
