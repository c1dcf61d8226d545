"""`inferspy report`, on real recordings."""

import math
import os
import pty
import re
import signal
import sys

import pytest

from harness import INFERSPY, NEW_ORT, ROOT, inferspy, read_report, record_to

# Two sessions of one model, two shapes and a failure, spread over more than one chunk.
WORK = """
import sys, time, numpy as np, onnxruntime as ort
ort.set_default_logger_severity(4)
sessions = [ort.InferenceSession(sys.argv[1]) for _ in range(2)]
for i in range(300):
    sessions[i % 2].run(None, {"x": np.ones((8 if i % 3 else 64, 256), "f4")})
    time.sleep(0.008)
try:
    sessions[0].run(None, {"x": np.ones((1, 3), "f4")})
except Exception:
    sys.exit(3)
"""


@pytest.fixture(scope="module")
def work(tmp_path_factory, models):
    path = tmp_path_factory.mktemp("report") / "work.ispy"
    recording = record_to(path, NEW_ORT.python, "-c", WORK, models / "heavy.onnx")
    assert recording.status == 3, recording.stderr
    return recording


def inferences(recording):
    return [row for row in recording.records if row.get("name") == "inference"]


def keys_within(value):
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    for item in value if isinstance(value, list) else []:
        yield from keys_within(item)


def test_figures_agree_with_the_exported_runs(work):
    model = work.model("heavy.onnx")
    assert (model["sessions"], model["inferences"], model["failed"]) == (2, 301, 1)
    good = [run for run in inferences(work) if run["outcome"] == "ok"]
    latencies = sorted(run["duration_ns"] / 1e6 for run in good)
    exact = {"min": latencies[0], "mean": sum(latencies) / 300, "max": latencies[-1]}
    assert {key: model["latency_ms"][key] for key in exact} == pytest.approx(exact)
    for percent in (50, 95, 99):
        wanted = latencies[math.ceil(3 * percent) - 1]
        assert model["latency_ms"][f"p{percent}"] == pytest.approx(wanted, rel=0.01)
    assert [run["latency_ms"] for run in model["slowest"]] == pytest.approx(latencies[:-11:-1])
    cpu = [run["thread_cpu_ns"] + run["pool_cpu_ns"] for run in good if "pool_cpu_ns" in run]
    assert model["cpu_ms_per_inference"] == pytest.approx(sum(cpu) / len(cpu) / 1e6)
    shapes = [(shape["inputs"], shape["inferences"]) for shape in model["shapes"]]
    assert shapes == [("x[8,256]", 200), ("x[64,256]", 100)]
    assert "invalid dimensions" in model["errors"][0]["message"]


def test_every_resource_is_reported(work):
    report = work.report
    assert report["complete"]
    assert report["target"]["exit_code"] == 3
    for key in ("cpu_percent", "rss_bytes", "vms_bytes", "threads", "handles"):
        spread = report["process"][key]
        assert 0 <= spread["min"] <= spread["mean"] <= spread["max"] > 0, key
    for key in ("samples", "cpu_seconds", "io_read_bytes", "page_faults", "context_switches"):
        assert report["process"][key] > 0, key
    assert 0 < report["system"]["cpu_percent"]["mean"] <= 100
    assert 0 < report["system"]["memory_percent"]["mean"] < 100
    assert report["overhead"]["cpu_us_per_sample"] > 0
    assert report["thread_source"]
    assert all(metric["source"] for metric in report["metrics"])


def test_every_key_is_documented(work):
    pages = [ROOT / "docs" / f"{name}.md" for name in ("report", "causes", "findings")]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    documented = {*re.findall(r"\w+", text), *re.findall(r"`([\w-]+)`", text)}
    assert set(keys_within(work.report)) - documented == set()


def test_by_session(work):
    rows = read_report(work.path, "--by", "session")["models"]
    assert sorted(row["inferences"] for row in rows) == [150, 151]
    assert len({row["session"] for row in rows}) == 2


def test_two_ranges_add_up_to_the_whole(work):
    starts = sorted(run["time_s"] for run in inferences(work))
    middle = f"{(starts[99] + starts[100]) / 2:.9f}"
    parts = [read_report(work.path, option, middle) for option in ("--to", "--from")]
    assert [part["models"][0]["inferences"] for part in parts] == [100, 201]
    assert sum(part["duration_s"] for part in parts) == pytest.approx(work.report["duration_s"])
    assert all(
        0 < p["process"]["cpu_seconds"] < work.report["process"]["cpu_seconds"] for p in parts
    )


def test_text_is_what_run_printed_and_fits_80_columns(work):
    text = inferspy("report", work.path, check=True).stdout
    assert text in work.stderr
    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 80
    parts = ["exit code 3", "Model heavy.onnx", "p99", "Process", "Busiest threads", "own cost"]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(work, start, no_color, coloured):
    ours, theirs = pty.openpty()
    start(INFERSPY, "report", work.path, stdout=theirs, env={"NO_COLOR": no_color, "TERM": "xterm"})
    os.close(theirs)
    with open(ours, "rb") as terminal:
        assert (b"\x1b[" in terminal.readline()) == coloured


def test_a_cut_file_says_so(work, tmp_path):
    cut = tmp_path / "cut.ispy"
    cut.write_bytes(work.path.read_bytes()[:-1])
    report = read_report(cut)
    assert not report["complete"]
    assert report["recording"]["cut_short"]
    assert "cut short" in inferspy("report", cut, check=True).stdout


def test_a_signal_and_a_hostile_name(record):
    name = b"\x1b[2J\xe6\xad"
    code = f"""import os, time
open("/proc/self/comm", "wb", 0).write({name!r}); time.sleep(2.5); os.kill(os.getpid(), 9)"""
    recording = record(sys.executable, "-c", code)
    target = recording.report["target"]
    assert (target["exit_code"], target["signal"]) == (None, signal.SIGKILL)
    assert target["name"] == "\x1b[2J\ufffd"
    assert "\\x1b[2J\ufffd" in recording.stderr
    assert "\x1b" not in recording.stderr
    assert "No sessions: " in recording.stderr


def test_a_brief_program_is_one_process(record):
    assert [process["name"] for process in record("true").report["processes"]] == ["true"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--from", "9999"], 1, "outside the recording"),
        (["--from", "2", "--to", "1"], 2, "later than"),
        (["--to", "0"], 2, "later than"),
        (["--from", "nan"], 2, "--from"),
        (["--by", "thread"], 2, "model or session"),
        (["another.ispy"], 2, "one recording"),
    ],
)
def test_bad_options(work, options, status, message):
    result = inferspy("report", work.path, *options)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_a_file_that_is_no_recording():
    result = inferspy("report", __file__)
    assert (result.returncode, result.stdout) == (1, "")
    assert "recording" in result.stderr


def test_a_full_disk(work):
    with open("/dev/full", "w") as full:
        result = inferspy("report", work.path, "--json", stdout=full)
    assert result.returncode == 1
    assert "No space left" in result.stderr
