"""Every language and every way to create or run a session, on real ONNX Runtime."""

import re

import pytest

from harness import HOSTS, NEW_ORT, execute, missing
from host_support import (
    check_usual_work,
    counts,
    record_unchanged,
    sessions,
    spans,
)


@pytest.mark.parametrize("language", ["c", "c-dlopen", "python"])
@pytest.mark.parametrize("call", ["sync", "async", "bound"])
def test_each_kind_of_run(record, host, ort, models, language, call):
    recording = record_unchanged(record, *host(language), models / "dense.onnx", "file", call)
    session = check_usual_work(recording, call=call)
    assert session["path"] == str(models / "dense.onnx")
    assert session["pid"] == recording.report["target"]["pid"]
    assert session["host"] == ("python" if language == "python" else "c-api")
    assert session["runtime_version"] == ort.library.name.removeprefix("libonnxruntime.so.")
    # The caller is the third of the three threads that were asked for.
    assert session["pool_threads"] == 2
    if call != "async":
        assert {run["tid"] for run in spans(recording, session, "inference")} == {session["pid"]}


@pytest.mark.parametrize(("language", "spinning"), [("c++", 0), ("java", 0), ("node", 1)])
def test_other_languages(record, host, models, language, spinning):
    recording = record_unchanged(record, *host(language), models / "dense.onnx")
    check_usual_work(recording, spinning=spinning)


@pytest.mark.parametrize("flag", ["-I", "-E", "-S"])
def test_python_that_skips_its_start_up_files(record, ort, models, flag):
    # -S leaves site-packages off the path, and is the only one of the three that reads this.
    path = {"PYTHONPATH": str(ort.packages)}
    command = [ort.python, flag, HOSTS / "host.py", models / "dense.onnx", "file", "sync"]
    check_usual_work(record_unchanged(record, *command, env=path))


def test_python_run_with_ort_values(record, host, models):
    command = [*host("python"), models / "dense.onnx", "file", "ort-values"]
    check_usual_work(record_unchanged(record, *command))


@pytest.mark.parametrize(
    ("language", "creation"), [("c", "memory"), ("c", "prepacked-memory"), ("python", "memory")]
)
def test_model_from_memory_is_named_by_its_graph(record, host, models, language, creation):
    recording = record_unchanged(record, *host(language), models / "dense.onnx", creation, "sync")
    assert not check_usual_work(recording, name="dense")["path"]


def test_prepacked_weights(record, host, models):
    command = [*host("c"), models / "dense.onnx", "prepacked", "sync"]
    check_usual_work(record_unchanged(record, *command))


def test_global_thread_pool(record, host, models):
    recording = record_unchanged(record, *host("c"), models / "dense.onnx", "global-pool", "sync")
    (session,) = sessions(recording)
    assert session["global_pool"] == 1
    assert counts(recording.model("dense.onnx")) == (1, 5, 1, 0)


@pytest.mark.parametrize("language", ["c", "python"])
@pytest.mark.parametrize(
    ("name", "cause"), [("broken.onnx", "Protobuf parsing failed"), ("absent.onnx", "n't exist")]
)
def test_failed_creation(record, host, models, language, name, cause):
    recording = record_unchanged(record, *host(language), models / name, "file", "sync")
    assert recording.stdout.startswith("refused with")
    (session,) = sessions(recording)
    assert session["model"] == name
    (creation,) = spans(recording, session, "session_creation")
    assert creation["outcome"] == "failed"
    assert cause in creation["text"]
    assert recording.model(name)["inferences"] == 0
    assert recording.model(name)["latency_ms"] is None


@pytest.mark.parametrize("language", ["c", "python"])
def test_model_name_with_spaces_and_accents(record, host, models, tmp_path, language):
    link = tmp_path / 'mod\N{LATIN SMALL LETTER E WITH GRAVE}le "v2", final.onnx'
    link.symlink_to(models / "dense.onnx")
    check_usual_work(record_unchanged(record, *host(language), link, "file", "sync"), link.name)


def test_onnxruntime_genai(record, models):
    if execute(NEW_ORT.python, "-c", "import onnxruntime_genai").returncode != 0:
        missing("onnxruntime-genai is not installed: run `make setup`")
    command = [NEW_ORT.python, HOSTS / "genai_host.py", models / "decoder"]
    recording = record_unchanged(record, *command)
    assert recording.stdout == "1 2 3 4 5 6 7 8 9 10\n"
    # The prompt's run gives the first token, and each of the other five takes one more.
    assert counts(recording.model("decoder.onnx")) == (1, 6, 0, 0)
    assert recording.model("decoder.onnx")["providers"] == ["CPUExecutionProvider"]
    (session,) = (entry for entry in sessions(recording) if entry["model"] == "decoder.onnx")
    assert session["intra_op_threads"] == 2
    shapes = [
        dict(re.findall(r"(\S+)\[(.*?)\]", run["inputs"]))
        for run in spans(recording, session, "inference")
    ]
    assert [run["input_ids"] for run in shapes] == ["1,4"] + ["1,1"] * 5
    assert [run["attention_mask"] for run in shapes] == [f"1,{n}" for n in range(4, 10)]
    assert len(spans(recording, session, "session_release")) == 1
