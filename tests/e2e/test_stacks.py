"""Native stacks on Linux: `run --stacks`, `inferspy stacks`, and the server's route."""

import json
import platform
import re
import shutil
import signal
from types import SimpleNamespace

import pytest

from harness import (
    HOSTS,
    INFERSPY,
    PATIENCE_S,
    WORKLOADS,
    compile_program,
    execute,
    inferspy,
    read_records,
    record_to,
    wait_until,
)

NO_FRAME_POINTERS = ["-O2", "-fomit-frame-pointer"]
ROUTE = "/api/v1/stacks"


def stacks_in(records):
    """The stack samples, each with `functions` and `modules`, outermost first."""
    found = [record for record in records if record["record"] == "stack"]
    for sample in found:
        frames = [line.split("\t") for line in reversed(sample["text"].split("\n"))]
        sample["functions"] = [frame[0] for frame in frames]
        sample["modules"] = [frame[1] for frame in frames]
    return found


def under(samples, function):
    found = [sample for sample in samples if function in sample["functions"]]
    assert found, f"no {function} among {sorted({sample['name'] for sample in samples})}"
    return found


@pytest.fixture(scope="module")
def programs(tmp_path_factory, context_switches):
    if not context_switches:
        pytest.skip("this machine denies perf")
    folder = tmp_path_factory.mktemp("stacks")
    source = [HOSTS / "linux" / "stack_shapes.cpp", *NO_FRAME_POINTERS]
    shapes = compile_program(folder / "shapes", *source, "-ldl", compiler="c++")
    flags = ["-DLIBRARY", "-shared", "-fPIC"]
    library = compile_program(folder / "libplugin.so", *source, *flags, compiler="c++")
    inner = re.search(r"(\w+) t inner\n", execute("nm", library, check=True).stdout)[1]
    execute("strip", library, check=True)
    return SimpleNamespace(folder=folder, shapes=shapes, library=library, inner=int(inner, 16))


@pytest.fixture(scope="module")
def shapes(programs):
    """The program is started by a shell, and so comes through a fork and an exec."""
    command = ["sh", "-c", '"$@"; exit $?', "sh", programs.shapes, programs.library]
    recording = record_to(programs.folder / "shapes.ispy", *command, options=["--stacks=200"])
    assert recording.status == 0, recording.stderr
    return stacks_in(recording.records)


@pytest.fixture
def busy(programs, start, tmp_path):
    """A running program with two busy threads, whose file has been deleted."""
    copy = shutil.copy(programs.shapes, tmp_path / "busy")
    process = start(copy, "", "wait")
    assert process.stdout.readline() == "ready\n"
    copy.unlink()
    return process


def test_a_70_30_split_is_found_without_frame_pointers(programs, record, compile_c):
    program = compile_c(WORKLOADS / "split.c", *NO_FRAME_POINTERS)
    samples = stacks_in(record(program, 2, options=["--stacks"]).records)
    high, low = under(samples, "seventy"), under(samples, "thirty")
    # The benchmark holds it to 3 points. A loaded virtual machine's timers are less even.
    assert 100 * len(high) / len(high + low) == pytest.approx(70, abs=10)
    for sample in high:
        at = sample["functions"].index("seventy")
        assert sample["functions"][at - 2 : at] == ["main", "one_round"]
        assert sample["functions"][0] == "_start"
        assert sample["duration_ns"] == pytest.approx(1e7, rel=0.01)


@pytest.mark.parametrize("name", ["shapes::Worker<int>::run", "demo::Pool<T>::work"])
def test_names_are_demangled(shapes, name):
    assert all("main" in sample["functions"] for sample in under(shapes, name))


def test_new_threads_and_children_are_sampled_under_their_own_ids(shapes):
    first, thread, child = (
        under(shapes, name)[0] for name in ["demo::Pool<T>::work", "in_thread", "in_child"]
    )
    assert first["pid"] == first["tid"] == thread["pid"] != thread["tid"]
    assert child["pid"] == child["tid"] != first["pid"]
    assert "main" in child["functions"]


def test_a_stripped_function_of_a_loaded_library_is_its_module_and_start(shapes, programs):
    for sample in under(shapes, f"libplugin.so+{programs.inner:#x}"):
        at = sample["functions"].index("exported")
        assert sample["functions"][at - 1] == "main"
        assert sample["modules"][at - 1 : at + 2] == ["shapes", "libplugin.so", "libplugin.so"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernel is x86-64 assembly")
def test_assembly_with_no_unwind_entry_gets_its_callers(shapes):
    samples = [sample for sample in under(shapes, "bare_kernel") if sample["name"] == "bare_kernel"]
    assert {tuple(sample["functions"][-3:]) for sample in samples} == {
        ("main", "calls_bare_kernel", "bare_kernel")
    }


def test_a_signal_handler_is_unwound_to_what_it_interrupted(shapes):
    assert all("main" in sample["functions"] for sample in under(shapes, "in_handler"))


def test_a_stack_that_is_too_large_says_so(shapes):
    assert "[truncated]" in {sample["functions"][0] for sample in under(shapes, "under_big_frame")}
    assert "[truncated]" not in {sample["functions"][0] for sample in under(shapes, "in_thread")}


def test_a_program_in_another_mount_namespace_is_named(programs, start, tmp_path):
    private = ["unshare", "--user", "--map-root-user", "--mount"]
    if execute(*private, "mount", "-t", "tmpfs", "none", tmp_path).returncode != 0:
        pytest.skip("this machine allows no mount namespace")
    script = 'mount -t tmpfs none "$1" && cp "$2" "$1" && exec "$1/shapes" "" wait'
    process = start(*private, "sh", "-c", script, "sh", tmp_path, programs.shapes)
    assert process.stdout.readline() == "ready\n"
    assert not list(tmp_path.iterdir())
    words = ["stacks", process.pid, "-d", 0.3, "--format", "folded"]
    wait_until(lambda: "main;until_input_ends" in inferspy(*words).stdout)


def test_a_running_program_is_sampled_into_a_recording(busy, start, tmp_path):
    path = tmp_path / "busy.ispy"
    sampler = start(INFERSPY, "stacks", busy.pid, "--duration", PATIENCE_S, "-o", path)
    assert f"(pid {busy.pid}) at 100 Hz" in sampler.stderr.readline()

    def sampled_threads():
        lines = inferspy("export", path, "--format", "jsonl").stdout.splitlines()
        samples = stacks_in([json.loads(line) for line in lines])
        return {sample["tid"] for sample in samples if "until_input_ends" in sample["functions"]}

    wait_until(lambda: len(sampled_threads()) == 2, "samples of both threads")
    sampler.send_signal(signal.SIGINT)
    printed, _ = sampler.communicate(timeout=PATIENCE_S)
    assert sampler.returncode == 0
    assert "until_input_ends" in printed
    assert "busy" in under(stacks_in(read_records(path)), "main")[0]["modules"]
    assert busy.poll() is None


def test_the_format_follows_the_extension_and_no_file_is_left(busy, tmp_path):
    scratch, output = tmp_path / "scratch", tmp_path / "out.svg"
    scratch.mkdir()
    words = ["stacks", busy.pid, "-d", 0.3, "-o", output]
    wait_until(lambda: inferspy(*words, env={"TMPDIR": str(scratch)}).returncode == 0)
    drawn = output.read_text()
    assert "<svg" in drawn
    assert "until_input_ends" in drawn
    assert not list(scratch.iterdir())

    refused = inferspy(*words)
    assert refused.returncode == 1
    assert "--force" in refused.stderr
    assert "Sampling" not in refused.stderr
    assert output.read_text() == drawn


def test_an_idle_program_gives_no_samples_and_says_why(programs, start):
    idle = start("cat")
    idle.stdin.write("awake\n")
    idle.stdin.flush()
    idle.stdout.readline()
    words = ["stacks", idle.pid, "-d", 0.05]
    result = wait_until(lambda: (done := inferspy(*words, check=True)).stdout == "" and done)
    assert "only while it uses a CPU" in result.stderr


def test_denied_perf_is_explained(busy, deny_perf, record, tmp_path):
    result = execute(deny_perf, INFERSPY, "stacks", busy.pid, "-o", tmp_path / "none.ispy")
    assert result.returncode == 1
    assert "cannot sample native stacks: perf is denied" in result.stderr
    assert not (tmp_path / "none.ispy").exists()

    recording = record("sh", "-c", "exit 7", options=["--stacks"], under=[deny_perf])
    assert recording.status == 7
    (lack,) = recording.unavailable("native stacks")
    assert "perf is denied" in lack["why"]
    assert lack["fix"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["stacks"], "one process"),
        (["stacks", "x", "--hz", "0"], "--hz"),
        (["stacks", "x", "--format", "pdf"], "not pdf"),
        (["stacks", "x", "-o", "out.pdf"], "--format"),
        (["stacks", "x", "--format", "ispy"], "-o FILE"),
        (["run", "--stacks=1001", "true"], "--stacks"),
        (["run", "--pause-python", "true"], "--stacks"),
    ],
)
def test_wrong_use_is_named(words, complaint):
    result = inferspy(*words)
    assert result.returncode == 2
    assert complaint in result.stderr


def served_stacks(server):
    answer = server.get("/api/v1/records")
    lines = answer.text.splitlines() if answer.status == 200 else []
    return stacks_in([json.loads(line) for line in lines])


def test_the_server_samples_on_request_and_stops_by_itself(busy, serve):
    server = serve("serve")
    assert not server.status()["can_sample_stacks"]
    assert server.post(ROUTE, {}).status == 409
    status = server.post("/api/v1/start", {"target": busy.pid}).json
    assert status["can_sample_stacks"]
    assert status["stacks"] == {"state": "off", "until_ns": None}
    for body in [{"duration_s": 0}, {"duration_s": "1"}, {"duration_s": 1e9}, {"hz": 5}]:
        assert server.post(ROUTE, body).status == 400

    assert server.post(ROUTE, {"duration_s": 0.1}).status == 200
    wait_until(lambda: server.status()["stacks"]["state"] == "off")
    before = len(served_stacks(server))
    stacks = server.post(ROUTE, {"duration_s": 3600}).json["stacks"]
    assert stacks["state"] == "sampling"
    assert server.post(ROUTE, {}).json["stacks"] == stacks
    wait_until(lambda: len(served_stacks(server)) > before + 10)
    under(served_stacks(server), "until_input_ends")
    assert server.post("/api/v1/stop", {}).json["stacks"]["state"] == "off"


def test_run_serves_the_route_too(programs, serve):
    server = serve("run", "--serve", "--", programs.shapes, "", "wait")
    wait_until(lambda: server.post(ROUTE, {}).status == 200)
    wait_until(lambda: any("until_input_ends" in s["functions"] for s in served_stacks(server)))
