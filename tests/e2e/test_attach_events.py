"""`inferspy attach` on Linux: sessions and inferences from real probes in real ONNX Runtimes."""

import json
import os
import platform
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import INFERSPY, NEW_ORT, OLD_ORT, execute, inferspy, need_program, wait_until
from host_support import counts, sessions
from probe_support import (
    METHODS,
    OWN_PIDS,
    PYTHON_PUPPET,
    Puppet,
    Spy,
    all_spans,
    inferences,
    only_child,
    patched_bytes,
    patches,
    wait_until_armed,
)


@pytest.fixture
def dense(models):
    return models / "dense.onnx"


@pytest.fixture
def puppet(start, ort_program):
    """puppet(*orders, under=[...]) gives a Puppet that has carried them out."""

    def start_puppet(*orders, under=()):
        started = Puppet(start(*under, ort_program))
        started.do(*orders)
        return started

    return start_puppet


@pytest.fixture
def attach(start, tmp_path):
    return lambda pid, **options: Spy(start, tmp_path / "spied.ispy", "attach", pid, **options)


def copy_as(model, folder, name):
    return shutil.copy(model, folder / name)


@pytest.mark.parametrize("method", METHODS)
def test_every_run_of_an_older_session_is_counted(puppet, attach, ort, dense, method):
    target = puppet(f"load {ort.library}", "pool 3", f"create {dense}", "run 5")
    spy = attach(target.pid, env=METHODS[method])
    assert patches(target.pid) > 0
    target.do("thread 200", "refuse", "run 50", "thread 100")
    recording = spy.stop()

    assert counts(recording.model("dense.onnx")) == (1, 951, 1, 0)
    assert recording.report["dropped"] == 0
    (session,) = sessions(recording)
    assert session["path"] == str(dense)
    assert session["providers"] == "CPUExecutionProvider"
    assert ort.library.name.endswith(session["runtime_version"])
    runs = all_spans(recording, "inference")
    assert len({run["tid"] for run in runs}) == 7
    (refused,) = (run for run in runs if run["outcome"] == "failed")
    assert "invalid dimensions" in refused["text"]
    assert refused["tid"] == target.pid
    assert {run["attribution"] for run in runs} - {"none"} == {"estimated"}
    assert all_spans(recording, "session_creation") == []
    assert len(recording.unavailable("input shapes")) == 1
    assert recording.unavailable("sessions") == []
    assert patches(target.pid) == 0
    target.do("run 5")


def test_a_run_that_never_returns_is_unfinished(puppet, attach, dense):
    target = puppet(f"load {OLD_ORT.library}", f"create {dense}")
    spy = attach(target.pid)
    target.do("run 2", "escape", "escape", f"create {dense}", "run 3")
    runs = sorted(all_spans(spy.stop(), "inference"), key=lambda run: run["time_s"])
    assert [run["outcome"] for run in runs] == ["ok"] * 2 + ["unfinished"] * 2 + ["ok"] * 3


def test_a_runs_end_is_probed_at_a_branch_which_is_cheaper_than_a_return(puppet, attach, ort):
    if platform.machine() != "x86_64":
        pytest.skip("other processors' returns are as cheap as their branches")
    target = puppet(f"load {ort.library}")
    attach(target.pid)
    long_jne = 0x0F
    assert list(patched_bytes(target.pid)).count(long_jne) == 1


def test_pythons_module(start, ort_program, attach, ort, dense, tmp_path):
    target = Puppet(start(ort.python, PYTHON_PUPPET))
    target.do(f"create {dense}")
    spy = attach(target.pid)
    target.do("run 7", f"create {copy_as(dense, tmp_path, 'later.onnx')}", "run 3")
    recording = spy.stop()
    assert inferences(recording) == {"dense.onnx": 7, "later.onnx": 3}
    assert recording.model("later.onnx")["creation_ms"]["min"] > 0


def test_new_sessions_get_their_creation_and_their_pool(puppet, attach, ort, dense, models):
    target = puppet(f"load {ort.library}")
    spy = attach(target.pid)
    target.do("pool 3", f"create {dense}", "run 20", f"create {models / 'broken.onnx'}")
    target.do("pool 2", f"bytes {dense}", "run 4")
    recording = spy.stop()
    from_file, _, from_memory = sessions(recording)
    assert (from_file["model"], from_file["pool_threads"]) == ("dense.onnx", 2)
    assert (from_memory["model"], from_memory["pool_threads"]) == ("dense", 1)
    creations = all_spans(recording, "session_creation")
    assert [span["outcome"] for span in creations] == ["ok", "failed", "ok"]
    assert [run["attribution"] for run in all_spans(recording, "inference")] == ["exact"] * 24


def test_sessions_that_are_gone_before_they_are_read_keep_their_names(
    puppet, attach, ort, dense, tmp_path
):
    """inferspy is stopped meanwhile, so the names can only be from the probes' copies."""
    names = [f"model-{number}.onnx" for number in range(20)]
    target = puppet(f"load {ort.library}", f"create {dense}")
    spy = attach(target.pid)
    execute("kill", "-STOP", spy.process.pid, check=True)
    target.do("run 2", "release", *(f"churn {copy_as(dense, tmp_path, name)}" for name in names))
    target.process.stdin.close()
    target.process.wait()
    execute("kill", "-CONT", spy.process.pid, check=True)
    recording = spy.finish()
    assert inferences(recording) == {"dense.onnx": 2, **dict.fromkeys(names, 1)}
    assert {session["providers"] for session in sessions(recording)} == {"CPUExecutionProvider"}


def test_runs_that_do_not_fit_the_ring_are_counted_as_dropped(puppet, attach, dense):
    target = puppet(f"load {NEW_ORT.library}", f"create {dense}")
    spy = attach(target.pid)
    execute("kill", "-STOP", spy.process.pid, check=True)
    target.do("run 45000")
    execute("kill", "-CONT", spy.process.pid, check=True)
    recording = spy.stop()
    lines = inferspy("export", recording.path, "--format", "jsonl", check=True).stdout.splitlines()
    notes = [json.loads(line) for line in lines if '"dropped"' in line]
    dropped = sum(note["value"] for note in notes if note["text"] == "inferences")
    assert dropped > 0
    assert inferences(recording)["dense.onnx"] + dropped == 45000


@pytest.mark.parametrize("method", METHODS)
def test_later_loads_children_and_execs(puppet, attach, dense, tmp_path, method):
    target = puppet("nap 0")
    spy = attach(target.pid, env=METHODS[method])
    target.do(f"load {OLD_ORT.library}")
    wait_until_armed(target.pid)
    target.do(f"create {dense}", "run 3")
    child = target.do("fork", "nap 200")
    wait_until_armed(child)
    target.do("run 10", "exit", "exec", f"load {NEW_ORT.library}")
    wait_until_armed(target.pid)
    target.do(f"create {copy_as(dense, tmp_path, 'after.onnx')}", "run 4")
    recording = spy.stop()
    assert inferences(recording) == {"dense.onnx": 13, "after.onnx": 4}
    assert [session["pid"] for session in sessions(recording)].count(child) == 1


def test_two_runtimes_one_of_them_deleted(puppet, attach, dense, tmp_path):
    copy = shutil.copy(OLD_ORT.library, tmp_path / "libonnxruntime.so")
    target = puppet(f"load {NEW_ORT.library}", f"load {copy}")
    os.remove(copy)
    spy = attach(target.pid)
    target.do(f"churn {dense}", f"load {NEW_ORT.library}", f"churn {dense}")
    old, new = (session["runtime_version"] for session in sessions(spy.stop()))
    assert OLD_ORT.library.name.endswith(old) and NEW_ORT.library.name.endswith(new) and old != new


@pytest.mark.parametrize("method", METHODS)
def test_a_container_with_an_overlay(puppet, attach, dense, tmp_path, method):
    for name in ("lower", "other", "merged"):
        (tmp_path / name).mkdir()
    shutil.copy(NEW_ORT.library, tmp_path / "lower" / "libonnxruntime.so")
    mount = f"cd {tmp_path} && mount -t overlay overlay -o lowerdir=lower:other merged"
    if execute(*OWN_PIDS, "sh", "-c", mount).returncode != 0:
        pytest.skip("overlayfs cannot be mounted here")
    under = [*OWN_PIDS, "sh", "-c", f'{mount} && exec "$0"']
    target = puppet(f"load {tmp_path}/merged/libonnxruntime.so", f"create {dense}", under=under)
    pid = only_child(target.pid)
    spy = attach(pid, env=METHODS[method])
    assert target.do("run 6") == 1
    recording = spy.stop()
    assert inferences(recording) == {"dense.onnx": 6}
    assert {run["tid"] for run in all_spans(recording, "inference")} == {pid}


def test_inferspy_in_a_container_and_its_target_in_one_within(puppet, attach, dense):
    target = puppet(f"load {NEW_ORT.library}", f"create {dense}", under=OWN_PIDS * 2)
    enter = [need_program("nsenter"), "--pid", "--mount", "--target", only_child(target.pid)]
    # The inner namespace has mounted its own /proc in a mount namespace that it shares with the
    # process that we enter.
    under = [*enter, "unshare", "--mount-proc"]
    spy = attach(2, under=under)
    target.do("run 6")
    recording = spy.stop(only_child(spy.process.pid))
    assert inferences(recording) == {"dense.onnx": 6}
    assert {run["tid"] for run in all_spans(recording, "inference")} == {2}


@pytest.mark.parametrize("method", METHODS)
def test_being_killed_leaves_the_target_as_it_was(puppet, attach, dense, method):
    target = puppet(f"load {NEW_ORT.library}", f"create {dense}")
    bystander = puppet(f"load {NEW_ORT.library}", f"create {dense}")
    spy = attach(target.pid, env=METHODS[method])
    assert patches(target.pid) > 0
    assert patches(bystander.pid) == 0
    spy.process.kill()
    target.do("thread 500")
    wait_until(lambda: patches(target.pid) == 0, "the probes to go")
    target.do("run 5")


def test_a_build_that_is_not_recognised_is_left_alone(puppet, attach, dense, tmp_path):
    changed = tmp_path / "libonnxruntime.so"
    original = NEW_ORT.library.read_bytes()
    changed.write_bytes(original.replace(b"Running with tag: ", b"Walking with tag: "))
    target = puppet(f"load {changed}", f"create {dense}")
    spy = attach(target.pid)
    target.do("run 3")
    assert patches(target.pid) == 0
    recording = spy.stop()
    (entry,) = recording.unavailable("sessions")
    assert "not recognised" in entry["why"] and str(changed) in entry["why"]
    assert recording.report["models"] == []


def test_a_process_with_no_runtime_gets_one_line(puppet, attach):
    (entry,) = attach(puppet("nap 0").pid).stop().unavailable("sessions")
    assert "has not loaded ONNX Runtime" in entry["why"]


@pytest.fixture
def public(ort_program, dense):
    """A folder that any user may use, with inferspy, the puppet, a runtime and a model."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        for file in (INFERSPY, ort_program, dense):
            shutil.copy(file, name)
        shutil.copy(NEW_ORT.library, f"{name}/libonnxruntime.so")
        os.chmod(name, 0o777)
        yield Path(name).resolve()


def as_nobody(*capabilities):
    grant = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    user = ["--reuid=65534", "--regid=65534", "--clear-groups"]
    return [need_program("setpriv"), *user, f"--inh-caps={grant}", f"--ambient-caps={grant}"]


def watch_as_nobody(start, public, *capabilities):
    target = Puppet(start(*as_nobody(), public / "puppet"))
    target.do(f"load {public}/libonnxruntime.so", f"create {public}/dense.onnx")
    options = {"under": as_nobody(*capabilities), "program": public / INFERSPY.name}
    spy = Spy(start, public / "it's here.ispy", "attach", target.pid, **options)
    target.do("run 6")
    return target, spy.stop()


def test_without_privilege_the_fix_is_a_command_that_works(start, public):
    target, recording = watch_as_nobody(start, public)
    (entry,) = recording.unavailable("sessions")
    words = shlex.split(entry["fix"])
    arguments = ["attach", str(target.pid), "-o", str(recording.path), "--force"]
    assert words == ["sudo", str(public / INFERSPY.name), *arguments]
    assert recording.report["models"] == []
    assert "but created and ran no" in execute(*words[1:], "-d", "0.05", check=True).stdout


def test_two_capabilities_suffice_for_ones_own_process(start, public):
    _, recording = watch_as_nobody(start, public, "bpf", "perfmon")
    if "perf events" in inferspy("doctor").stdout:
        pytest.skip("on this kernel, probes through perf events may need CAP_SYS_ADMIN")
    assert inferences(recording) == {"dense.onnx": 6}


@pytest.mark.parametrize("method", METHODS)
def test_doctor_tries_a_probe(ort_program, method):
    lines = inferspy("doctor", env=METHODS[method]).stdout.splitlines()
    (line,) = (line for line in lines if "BPF uprobes" in line)
    assert line.startswith("yes")
    assert method == "multi" or "perf events" in line
