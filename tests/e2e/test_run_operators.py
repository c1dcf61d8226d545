"""`run --operators`: ONNX Runtime's profiler, turned on in an unchanged program."""

import os
import signal

import pytest

from harness import HOSTS, INFERSPY, NEW_ORT, inferspy, wait_until
from host_support import build_host, record_unchanged, sessions
from operators_support import NODES, check_profiled_host, operators, operators_in_each_run
from server_support import ANY_PORT, serving

PYTHON_START = """
import os, sys, threading
import numpy as np, onnxruntime as ort
options = ort.SessionOptions()
options.intra_op_num_threads = 1
session = ort.InferenceSession(sys.argv[1], options)
def run(rows=1):
    session.run(None, {"x": np.zeros((rows, 256), "f4")})
"""

RUNS_THEN_WAITS = """
for _ in range(5):
    run()
print("ran", flush=True)
sys.stdin.read()
"""

BUSY_THEN_KILLED = """
def call():
    for _ in range(30):
        run(16)
callers = [threading.Thread(target=call) for _ in range(4)]
for caller in callers:
    caller.start()
for caller in callers:
    caller.join()
session = ort.InferenceSession(sys.argv[1], options)
run()
os.kill(os.getpid(), 9)
"""


@pytest.fixture
def place(tmp_path):
    """Keywords that give a program an empty working folder, which is also the temporary one."""
    folder = tmp_path / "place"
    folder.mkdir()
    return {"cwd": folder, "env": {"TMPDIR": str(folder)}}


def python(models, body):
    return [NEW_ORT.python, "-c", PYTHON_START + body, models / "heavy.onnx"]


def ours_in(place):
    return list(place["cwd"].glob("inferspy*"))


@pytest.mark.parametrize("language", ["c", "python"])
def test_profiles_end_in_every_way_unnoticed(
    language, ort, record, compile_c, models, place, tmp_path
):
    command = [ort.python, HOSTS / "profiled_host.py"]
    if language == "c":
        flags = [HOSTS / "linux" / "platform.c", *ort.link_flags(tmp_path), "-ldl"]
        command = [compile_c(HOSTS / "profiled_host.c", *flags)]
    recording = record(*command, models / "heavy.onnx", options=["--operators"], **place)
    check_profiled_host(recording, place["cwd"])


@pytest.mark.parametrize(
    ("language", "action"), [("c", "async"), ("c", "bound"), ("python", "async")]
)
def test_the_limit_counts_every_kind_of_run(language, action, record, models, tmp_path_factory):
    host = build_host(language, NEW_ORT, tmp_path_factory.getbasetemp())
    command = [*host, models / "dense.onnx", "file", action]
    recording = record_unchanged(record, *command, options=["--operators=4"])
    [session] = sessions(recording)
    # The third is refused for its shape.
    assert operators_in_each_run(recording, session) == [1, 1, 0, 1, 0]


def test_a_session_may_outlive_a_verbose_environment(record, compile_c, models, place, tmp_path):
    flags = [HOSTS / "linux" / "platform.c", *NEW_ORT.link_flags(tmp_path), "-ldl"]
    host = compile_c(HOSTS / "profiled_host.c", "-DRELEASES_VERBOSE_ENVIRONMENT", *flags)
    place["env"]["MALLOC_PERTURB_"] = "165"
    recording = record(host, models / "heavy.onnx", options=["--operators"], **place)
    check_profiled_host(recording, place["cwd"])


def test_a_forked_child_has_its_own_profile(record, models):
    body = """
run()
for runs in (2, 0):
    if child := os.fork():
        os.waitpid(child, 0)
        continue
    for _ in range(runs):
        run()
    sys.exit()
run()
run()
"""
    recording = record(*python(models, body), options=["--operators"])
    found = [operators_in_each_run(recording, session) for session in sessions(recording)]
    assert found == [[NODES] * 3, [NODES] * 2]
    assert recording.unavailable("operators") == []


def test_threads_may_share_options(record, models):
    body = """
def create():
    for _ in range(10):
        ort.InferenceSession(sys.argv[1], options).run(None, {"x": np.zeros((1, 256), "f4")})
creators = [threading.Thread(target=create) for _ in range(4)]
for creator in creators:
    creator.start()
for creator in creators:
    creator.join()
assert not options.enable_profiling
"""
    recording = record(*python(models, body), options=["--operators"])
    assert recording.status == 0
    found = [operators_in_each_run(recording, session) for session in sessions(recording)]
    assert found == [[]] + [[NODES]] * 40
    assert recording.unavailable("operators") == []


def test_a_killed_program_loses_only_what_had_not_ended(record, models, place):
    recording = record(*python(models, BUSY_THEN_KILLED), options=["--operators=10"], **place)
    assert recording.report["models"][0]["failed"] == 0
    busy, unended = sessions(recording)
    counts = operators_in_each_run(recording, busy)
    assert set(counts) <= {0, NODES}
    assert counts.count(NODES) >= 10
    assert operators(recording, unended) == []
    [reason] = recording.unavailable("operators")
    assert "--operators=N" in reason["fix"]
    assert ours_in(place) == []


def test_a_file_size_limit_is_not_run_into(record, models):
    limited = ["prlimit", f"--fsize={64 << 20}", *python(models, "run()")]
    recording = record(*limited, options=["--operators"])
    assert recording.status == 0
    assert operators_in_each_run(recording, sessions(recording)[0]) == [0]
    assert "file size limit" in recording.unavailable("operators")[0]["why"]


def test_a_server_gives_operators_while_it_runs(models, place):
    words = ["run", "--operators=3", "--serve", *ANY_PORT, "--", *python(models, RUNS_THEN_WAITS)]
    with serving(INFERSPY, *words, **place) as server:

        def calls():
            found = server.get("/api/v1/report").json.get("models")
            return found and sum(entry["calls"] for entry in found[0].get("operators") or [])

        wait_until(lambda: calls() == 3 * NODES, "the operators")
        [folder] = ours_in(place)
        assert folder.stat().st_mode & 0o777 == 0o700
        wait_until(lambda: not any(folder.iterdir()), "the profile's removal")


def test_the_next_run_clears_up_after_a_killed_inferspy(start, place):
    waits = ["run", "--operators", "--", "sh", "-c", "echo on; read line"]
    first = start(INFERSPY, *waits, **place)
    assert first.stdout.readline() == "on\n"
    [folder] = ours_in(place)
    (folder / "profile.json").touch()
    inferspy("run", "--operators", "--", "true", check=True, **place)
    assert ours_in(place) == [folder]

    os.killpg(first.pid, signal.SIGKILL)
    first.wait()
    wait_until(
        lambda: inferspy("run", "--operators", "--", "true", **place) and not ours_in(place),
        "the folder's removal",
    )


def test_without_a_temporary_folder_the_program_still_runs(record, tmp_path):
    recording = record("true", options=["--operators"], env={"TMPDIR": str(tmp_path / "none")})
    assert recording.status == 0
    assert "cannot make a folder" in recording.unavailable("operators")[0]["why"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["attach", str(os.getpid()), "--operators"], "inferspy run --operators"),
        (["next", "--operators=5"], "inferspy run --operators"),
        (["run", "--operators=0", "--", "true"], "from 1 to 1000000"),
    ],
    ids=["attach", "next", "zero"],
)
def test_wrong_use(words, message):
    result = inferspy(*words)
    assert result.returncode == 2
    assert message in result.stderr
