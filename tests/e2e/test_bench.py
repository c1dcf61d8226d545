"""`inferspy bench`, with real ONNX Runtime libraries."""

import contextlib
import fcntl
import json
import os
import pty
import re
import shutil
import signal
import struct
import termios
from pathlib import Path

import pytest

from harness import (
    HOSTS,
    INFERSPY,
    NEW_ORT,
    OLD_ORT,
    PATIENCE_S,
    ROOT,
    execute,
    inferspy,
    read_report,
    wait_until,
)

BRIEF = ["--runs", "3", "--warmup", "0", "--threads", "1"]


@pytest.fixture(scope="module")
def odd_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd_models")
    execute(NEW_ORT.python, "-B", HOSTS / "make_bench_models.py", folder, check=True)
    return folder


def bench(model, *options, library=NEW_ORT, **keywords):
    return inferspy("bench", model, "--ort", library.library, *options, **keywords)


def figures(model, *options, **keywords):
    return json.loads(bench(model, "--json", *options, check=True, **keywords).stdout)


def test_the_calls_are_where_the_header_has_them(compile_c):
    calls = re.findall(r"X\((\w+), (\d+),", (ROOT / "src/driver/ort_calls.h").read_text())
    assert len(calls) > 40
    checks = "".join(
        f'_Static_assert(offsetof(OrtApi, {name}) == {index} * sizeof(void *), "{name}");\n'
        for name, index in calls
    )
    source = f"#include <stddef.h>\n#include <onnxruntime_c_api.h>\n{checks}int main(void) {{}}\n"
    compile_c(source, "-isystem", OLD_ORT.include)


def test_it_gives_the_usual_report_and_recording(models, tmp_path):
    path = tmp_path / "bench.ispy"
    options = ["--runs", "40", "--warmup", "0.01", "--concurrency", "3", "--shape", "n=5"]
    settings = ["--threads", "2", "--no-spin", "--operators"]
    done = bench(models / "heavy.onnx", *options, *settings, "--json", "-o", path, check=True)
    found = json.loads(done.stdout)
    assert (found["inferences"], found["concurrency"], found["threads"]) == (40, 3, 2)
    assert found["warmup_inferences"] >= 6
    assert (found["inputs"], found["assumed_shape"]) == ("x float32[5,256]", None)
    assert 0 < found["latency_ms"]["p50"] <= found["latency_ms"]["p99"]
    assert found["cpu_ms_per_inference"] > 0
    (model,) = read_report(path)["models"]
    assert model["model"] == "heavy.onnx"
    assert model["inferences"] == 40 + found["warmup_inferences"]
    assert "MatMul" in done.stderr
    assert f"Saved to {path}" in done.stderr


def test_the_older_release_runs_for_a_time(models):
    done = bench(models / "dense.onnx", "--duration", "0.02", "--warmup", "0", library=OLD_ORT)
    assert (done.returncode, done.stderr) == (0, "")
    assert "ONNX Runtime 1.20.1" in done.stdout
    assert "--shape n=1\n" in done.stdout


@pytest.mark.parametrize(
    ("name", "options", "expected", "assumed"),
    [
        ("text", [], "position_ids int64[1,128]", "batch_size=1,sequence_length=128"),
        ("text", ["--shape", "input_ids=2x9"], "attention_mask int64[2,9]", None),
        ("text", ["--shape=batch_size=2", "--shape", "sequence_length=4"], "int64[2,4]", None),
        ("image", [], "x float32[1,3,224,224]", "x=1x3x224x224"),
        ("image", ["--shape", "2x3x8x8"], "x float32[2,3,8,8]", None),
        ("types", [], "bool bool[], string string[2,3]", None),
        ("rows", ["--fill", "rows=7"], "rows int64[1]", None),
    ],
)
def test_inputs_are_made_up(odd_models, name, options, expected, assumed):
    found = figures(odd_models / f"{name}.onnx", *BRIEF, *options)
    assert expected in found["inputs"]
    assert (found["assumed_shape"], found["inferences"]) == (assumed, 3)


def test_a_decoder_starts_with_an_empty_cache(models):
    assert "key float32[1,1,0,4]" in figures(models / "decoder/decoder.onnx", *BRIEF)["inputs"]


def test_it_says_when_another_provider_ran_the_model(models):
    # This provider has only operators of its own, so it takes nothing and calls nobody.
    done = bench(models / "heavy.onnx", *BRIEF, "--provider", "azure", "--json", check=True)
    found = json.loads(done.stdout)
    assert found["provider"] == "AzureExecutionProvider"
    assert found["ran_on"] == {"CPUExecutionProvider": 8}
    assert "AzureExecutionProvider ran none of the model" in done.stderr


def test_tuning_measures_the_best_trial_and_prints_lines_that_work(models, tmp_path, compile_c):
    model = tmp_path / 'odd "name\\.onnx'
    shutil.copy(models / "dense.onnx", model)
    options = ["--runs", "12", "--warmup", "0", "--provider", "azure", "--provider-option", "a=b,c"]
    done = bench(model, "--tune", "--json", "--threads", "2", *options, check=True)
    found = json.loads(done.stdout)
    assert [trial["spinning"] for trial in found["trials"]] == [True, False]
    (best,) = (trial for trial in found["trials"] if trial["best"])
    assert (found["threads"], found["spinning"]) == (2, best["spinning"])

    python, cpp = done.stderr.split("# Python\n")[1].split("// C++\n")
    assert ("allow_spinning" in python) == ("allow_spinning" in cpp) == (not best["spinning"])
    assert '{"a": "b,c"}' in python
    show = "print(session.get_session_options().intra_op_num_threads, session.get_providers()[0])"
    ran = execute(NEW_ORT.python, "-c", f"import onnxruntime\n{python}{show}", check=True)
    assert ran.stdout.split() == ["2", "AzureExecutionProvider"]
    source = tmp_path / "pasted.cpp"
    source.write_text(f"#include <onnxruntime_cxx_api.h>\nint main() {{\n{cpp}}}\n")
    compile_c(source, "-fsyntax-only", "-isystem", OLD_ORT.include, compiler="c++")


def test_tuning_tries_thread_counts_and_prefers_the_cheaper_of_equals(models):
    options = ["--tune", "--no-spin", "--runs", "12", "--warmup", "0"]
    trials = figures(models / "dense.onnx", *options)["trials"]
    assert {None, 1, os.cpu_count()} <= {trial["threads"] for trial in trials}
    fastest = min(trial["latency_ms"]["mean"] for trial in trials)
    (best,) = (trial for trial in trials if trial["best"])
    assert best["latency_ms"]["mean"] <= fastest * 1.051
    equals = [trial for trial in trials if trial["latency_ms"]["mean"] <= fastest * 1.049]
    assert all(best["cpu_ms_per_inference"] <= trial["cpu_ms_per_inference"] for trial in equals)


@pytest.mark.parametrize("place", ["flag", "variable", "venv", "path", "node", "system"])
def test_a_library_is_found(models, tmp_path, place):
    venv = NEW_ORT.python.parents[1]
    env = dict.fromkeys(["INFERSPY_ORT", "VIRTUAL_ENV", "CONDA_PREFIX"], "")
    env |= {"HOME": str(tmp_path), "PATH": str(tmp_path / "empty" / "bin")}
    env |= {
        "variable": {"INFERSPY_ORT": str(NEW_ORT.library)},
        "venv": {"VIRTUAL_ENV": str(venv)},
        "path": {"PATH": str(venv / "bin")},
        "system": {"LD_LIBRARY_PATH": str(tmp_path)},
    }.get(place, {})
    if place == "node":
        (tmp_path / "node_modules").symlink_to(NEW_ORT.node_modules)
    if place == "system":
        (tmp_path / "libonnxruntime.so.1").symlink_to(NEW_ORT.library)
    options = [*BRIEF, "--json", *(["--ort", venv] if place == "flag" else [])]
    done = inferspy("bench", models / "dense.onnx", *options, env=env, cwd=tmp_path, check=True)
    library = json.loads(done.stdout)["library"]
    if place == "node":
        assert library.startswith("./node_modules/onnxruntime-node/bin/")
    else:
        assert library == (None if place == "system" else str(NEW_ORT.library))


@pytest.mark.parametrize(
    ("name", "options", "status", "message"),
    [
        ("absent", [], 1, "cannot read"),
        ("broken", [], 1, "cannot load the model"),
        ("sequence", [], 1, "input x is no tensor"),
        ("rows", ["--fill", "rows=3"], 1, "the model failed"),
        ("rows", ["--fill", "rows=many"], 1, "takes a number"),
        ("rows", ["--fill", "columns=3"], 1, "no such input"),
        ("dense", ["--shape", "m=2"], 1, "the inputs are: x[n,64]"),
        ("dense", ["--shape", "x=2x65"], 1, "fits no input"),
        ("dense", ["--shape", "n=9000000000000000000"], 1, "give a smaller --shape"),
        ("dense", ["--provider", "cuda"], 1, "no provider 'cuda', only Azure, CPU"),
        ("dense", ["--provider", "cpu", "--provider-option", "a=b"], 1, "takes no"),
        ("dense", ["--ort", HOSTS], 1, "found no libonnxruntime.so"),
        ("dense", ["--ort", INFERSPY.with_name("libinferspy_hook.so")], 1, "not ONNX Runtime"),
        ("dense", ["--shape", "n=-1"], 2, "as in 1x3x224x224"),
        ("dense", ["--provider-option", "a=b"], 2, "goes with --provider"),
        ("dense", ["--fill", "3"], 2, "NAME=VALUE"),
        ("dense", ["--duration", "1"], 2, "choose one"),
        ("dense", ["--concurrency", "0"], 2, "from 1 to 256"),
    ],
)
def test_bad_input_is_named(models, odd_models, tmp_path, name, options, status, message):
    model = (models if name in ("dense", "broken") else odd_models) / f"{name}.onnx"
    path = tmp_path / "earlier.ispy"
    path.write_text("kept")
    done = bench(model, *BRIEF, *options, "-f", "-o", path, env={"TMPDIR": str(tmp_path)})
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "kept"


def test_the_model_is_never_overwritten(models):
    done = bench(models / "dense.onnx", "-f", "-o", models / "dense.onnx")
    assert done.returncode == 2
    assert "would overwrite the model" in done.stderr


def timed_worker(parent):
    """The child that has a calling thread."""
    for pid in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
        with contextlib.suppress(OSError):
            if any("caller" in p.read_text() for p in Path(f"/proc/{pid}/task").glob("*/comm")):
                return int(pid)
    return None


@pytest.mark.parametrize("crashes", [True, False], ids=["crash", "interrupt"])
def test_an_early_end_keeps_the_recording(models, tmp_path, start, crashes):
    path = tmp_path / "bench.ispy"
    options = ["--ort", NEW_ORT.library, "--duration", "1000", "--threads", "1", "-o", path]
    process = start(INFERSPY, "bench", models / "heavy.onnx", *options)
    worker = wait_until(lambda: timed_worker(process.pid), "the worker")
    if crashes:
        os.kill(worker, signal.SIGKILL)
    else:
        process.terminate()
    report, errors = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == (1 if crashes else -signal.SIGTERM)
    assert ("died of SIGKILL" if crashes else "interrupted") in errors
    assert "Benchmark\n" not in report
    assert read_report(path)["models"][0]["model"] == "heavy.onnx"


def test_a_terminal_gets_a_progress_bar(models, start):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    process = start(
        *[INFERSPY, "bench", models / "dense.onnx", "--ort", NEW_ORT.library, *BRIEF],
        stderr=theirs,
        env={"TERM": "xterm"},
        preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0),
    )
    os.close(theirs)
    drawn = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while piece := terminal.read(4096):
            drawn += piece
    assert process.wait(PATIENCE_S) == 0
    assert re.search(rb"\r\[[#.]{20}\] +\d+%  measuring", drawn)
    assert drawn.endswith(b"\r\033[K")
