"""inferspy.exe on Microsoft's own builds of ONNX Runtime, from C and from a Windows Python."""

from collections import Counter
from pathlib import Path

import pytest

import harness
import wine
from harness import HOSTS, ROOT, missing
from host_support import (
    EXIT_STATUS,
    USUAL_SUMS,
    build_host,
    build_windows_host,
    check_usual_runs,
    check_usual_work,
    counts,
    record_unchanged,
    sessions,
    spans,
)

ACCESS_VIOLATION = 0xC0000005
c_and_python = pytest.mark.parametrize("language", ["c", "python"])


@pytest.fixture
def unchanged(record_windows):
    """Records a command, and checks that it behaves as it does unwatched."""
    return lambda *command: record_unchanged(record_windows, *command, run=wine.execute)


@pytest.fixture
def old_host(tmp_path_factory):
    """For what does not depend on the release. The oldest starts soonest under Wine."""
    base = tmp_path_factory.getbasetemp()
    return lambda language: build_windows_host(language, wine.OLD_ORT, base)


@pytest.fixture(scope="module")
def real_model(tmp_path_factory):
    fetch = [harness.NEW_ORT.python, ROOT / "examples" / "fetch_model.py"]
    result = harness.execute(*fetch, tmp_path_factory.mktemp("real"), check=True, timeout=900)
    if "Using Xenova/all-MiniLM-L6-v2" not in result.stderr:
        missing(result.stderr)
    return Path(result.stdout.strip())


def check_host_ran_in_a_child(recording):
    session = check_usual_work(recording)
    assert session["pid"] != recording.report["target"]["pid"]
    assert session["pid"] in {process["pid"] for process in recording.report["processes"]}


@pytest.mark.parametrize(
    ("language", "call"),
    [
        *((language, call) for language in ("c", "python") for call in ("sync", "async", "bound")),
        ("c-loadlibrary", "sync"),
    ],
)
def test_each_kind_of_run(record_windows, windows_host, windows_ort, models, language, call):
    recording = record_windows(*windows_host(language), models / "dense.onnx", "file", call)
    assert recording.status == EXIT_STATUS, recording.stderr
    session = check_usual_work(recording, call=call)
    assert (recording.report["complete"], recording.report["dropped"]) == (True, 0)
    assert session["path"] == wine.windows_path(models / "dense.onnx")
    assert session["pid"] == recording.report["target"]["pid"]
    assert session["host"] == ("python" if language == "python" else "c-api")
    assert session["runtime_version"] == windows_ort.version
    # The caller is the third of the three threads that were asked for.
    assert session["pool_threads"] == 2
    if call != "async":
        assert len({run["tid"] for run in spans(recording, session, "inference")}) == 1


@c_and_python
def test_real_model(unchanged, windows_host, real_model, language):
    recording = unchanged(*windows_host(f"{language}-encoder"), real_model)
    assert recording.stdout.count("first ") == 12
    (model,) = recording.report["models"]
    assert (model["model"], counts(model)) == ("all-MiniLM-L6-v2.onnx", (1, 12, 0, 0))
    assert model["providers"] == ["CPUExecutionProvider"]
    assert model["cpu_ms_per_inference"] > 0
    assert {shape["inputs"]: shape["inferences"] for shape in model["shapes"]} == {
        f"input_ids[1,{tokens}] attention_mask[1,{tokens}] token_type_ids[1,{tokens}]": 4
        for tokens in (8, 16, 24)
    }


@c_and_python
def test_concurrent_runs(record_windows, windows_host, models, language):
    recording = record_windows(*windows_host(language), models / "heavy.onnx", "file", "concurrent")
    assert recording.status == EXIT_STATUS, recording.stderr
    assert counts(recording.model("heavy.onnx")) == (1, 80, 0, 0)
    (session,) = sessions(recording)
    runs = spans(recording, session, "inference")
    assert list(Counter(run["tid"] for run in runs).values()) == [20] * 4
    assert {run["inputs"] for run in runs} == {"x[256,256]"}


@c_and_python
def test_run_in_flight_at_a_crash(record_windows, windows_host, models, language):
    recording = record_windows(*windows_host(language), models / "endless.onnx", "file", "crash")
    assert recording.stdout == "in flight\n"
    assert recording.status == ACCESS_VIOLATION & 0xFF
    assert recording.report["target"]["exit_code"] & 0xFFFFFFFF == ACCESS_VIOLATION
    assert counts(recording.model("endless.onnx")) == (1, 1, 0, 1)
    assert "unfinished" in recording.stderr
    (session,) = sessions(recording)
    (run,) = spans(recording, session, "inference")
    assert (run["outcome"], run["inputs"]) == ("unfinished", "x[3,64]")
    assert spans(recording, session, "session_release") == []


@c_and_python
def test_model_path_outside_any_code_page(unchanged, old_host, models, tmp_path, language):
    link = tmp_path / "模型 папка" / "modèle 名前 🙂.onnx"
    link.parent.mkdir()
    link.symlink_to(models / "dense.onnx")
    session = check_usual_work(unchanged(*old_host(language), link, "file", "sync"), link.name)
    assert session["path"] == wine.windows_path(link)


@c_and_python
def test_model_from_memory_is_named_by_its_graph(unchanged, old_host, models, language):
    recording = unchanged(*old_host(language), models / "dense.onnx", "memory", "sync")
    assert not check_usual_work(recording, name="dense")["path"]


@c_and_python
def test_failed_creation(unchanged, old_host, models, language):
    recording = unchanged(*old_host(language), models / "broken.onnx", "file", "sync")
    (session,) = sessions(recording)
    (creation,) = spans(recording, session, "session_creation")
    assert (session["model"], creation["outcome"]) == ("broken.onnx", "failed")
    assert "Protobuf parsing failed" in creation["text"]


def test_python_behind_the_launcher_of_a_virtual_environment(unchanged, models, tmp_path):
    options = ["--system-site-packages", "--without-pip"]
    wine.execute(wine.OLD_ORT.python, "-m", "venv", *options, tmp_path / "venv", check=True)
    launcher = tmp_path / "venv" / "Scripts" / "python.exe"
    recording = unchanged(launcher, HOSTS / "host.py", models / "dense.onnx", "file", "sync")
    check_host_ran_in_a_child(recording)


def test_child_of_python_with_an_environment_of_its_own(unchanged, old_host, models):
    environment = "{'SystemRoot': os.environ['SystemRoot'], 'ORT_DISABLE_TELEMETRY': '1'}"
    script = f"import os, subprocess as s, sys; sys.exit(s.call(sys.argv[1:], env={environment}))"
    command = [*old_host("c"), models / "dense.onnx", "file", "sync"]
    check_host_ran_in_a_child(unchanged(wine.OLD_ORT.python, "-c", script, *command))


def test_multiprocessing_workers(record_windows, windows_host, models):
    command = [*windows_host("python"), models / "dense.onnx", "one-thread", "spawn"]
    recording = record_windows(*command)
    assert recording.status == EXIT_STATUS, recording.stderr
    assert [line for line in recording.stdout.splitlines() if "sum " in line] == USUAL_SUMS * 3
    assert counts(recording.model("dense.onnx")) == (3, 15, 3, 0)
    # Windows may give an ended worker's pid to the next, so only the parent's is known to differ.
    parent, *workers = sessions(recording)
    assert parent["pid"] == recording.report["target"]["pid"]
    assert parent["pid"] not in {worker["pid"] for worker in workers}
    for session in [parent, *workers]:
        assert session["intra_op_threads"] == 1
        check_usual_runs(recording, session)


@c_and_python
def test_launch_through_cmd(unchanged, old_host, models, language):
    command = [*old_host(language), models / "dense.onnx", "file", "sync"]
    check_host_ran_in_a_child(unchanged("cmd.exe", "/c", *command))


def test_launch_through_a_batch_file(record_windows, old_host, models, tmp_path):
    (program,) = old_host("c")
    script = tmp_path / "start app.bat"
    lines = ["@echo off", "cd \\", f'"{wine.windows_path(program)}" %*', "exit /b %errorlevel%"]
    script.write_text("\n".join(lines) + "\n", newline="\r\n")
    recording = record_windows(script, models / "dense.onnx", "file", "sync")
    assert recording.status == EXIT_STATUS, recording.stderr
    check_host_ran_in_a_child(recording)


def test_program_with_no_runtime(unchanged, compile_windows):
    recording = unchanged(compile_windows(HOSTS / "plain.c"))
    assert recording.stdout == "worked\n"
    assert recording.report["models"] == []
    assert recording.report["process"]["rss_bytes"]["max"] >= 32 << 20
    (entry,) = recording.unavailable("sessions")
    assert "ONNX Runtime" in entry["why"]
    assert " ".join(entry["why"].split()) in " ".join(recording.stderr.split())


@pytest.mark.parametrize("made_on", ["windows", "linux"])
def test_both_builds_read_a_recording_alike(
    record, record_windows, old_host, models, tmp_path_factory, made_on
):
    arguments = [models / "heavy.onnx", "file", "concurrent"]
    if made_on == "windows":
        path = record_windows(*old_host("c"), *arguments).path
    else:
        host = build_host("c", harness.OLD_ORT, tmp_path_factory.getbasetemp())
        path = record(*host, *arguments).path
    report = harness.read_report(path)
    assert counts(report["models"][0]) == (1, 80, 0, 0)
    assert wine.read_report(path) == report
    assert wine.read_records(path) == harness.read_records(path)
    texts = [
        inferspy("report", path.name, cwd=path.parent, check=True).stdout
        for inferspy in (wine.inferspy, harness.inferspy)
    ]
    assert texts[0] == texts[1]
