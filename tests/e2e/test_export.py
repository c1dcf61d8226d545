"""`inferspy export`, on a real recording."""

import csv
import io
import resource
import shutil
import signal
import time
from datetime import datetime

import pytest

from harness import INFERSPY, NEW_ORT, inferspy, read_records, record_to

MODEL = '=1+1,"模型".onnx'
WORK = """
import sys, time, numpy as np, onnxruntime as ort
session = ort.InferenceSession(sys.argv[1])
for _ in range(20):
    session.run(None, {"x": np.ones((2, 64), "f4")})
    time.sleep(0.05)
"""


@pytest.fixture(scope="module")
def work(tmp_path_factory, models):
    folder = tmp_path_factory.mktemp("export")
    shutil.copy(models / "dense.onnx", folder / MODEL)
    began = time.time()
    recording = record_to(folder / "work.ispy", NEW_ORT.python, "-c", WORK, folder / MODEL)
    assert recording.status == 0, recording.stderr
    recording.wall_times = began, time.time()
    return recording


def export(path, *options, **keywords):
    return inferspy("export", path, "--format", "csv", *options, **keywords)


def timed(records):
    return [row for row in records if row["record"] in ("sample", "span", "note")]


def test_csv_holds_what_jsonl_holds(work):
    rows = list(csv.DictReader(io.StringIO(export(work.path, check=True).stdout)))
    records = timed(work.records)
    assert {row["record"] for row in rows} == {"sample", "span", "note"}
    for row, record in zip(rows, records, strict=True):
        if record.get("subject") == MODEL:
            record = {**record, "subject": "'" + MODEL}
        assert {key: type(record[key])(cell) for key, cell in row.items() if cell} == record
    assert sum(row["name"] == "inference" and row["subject"] == "'" + MODEL for row in rows) == 20


def test_wall_times_lie_within_the_run(work):
    began, ended = work.wall_times
    for row in timed(work.records):
        assert row["wall_time"].endswith("Z")
        moment = datetime.fromisoformat(row["wall_time"][:26] + "+00:00").timestamp()
        assert began - 1 < moment < ended + 1
        assert -0.1 < row["time_s"] <= work.report["duration_s"] + 1e-6


@pytest.mark.parametrize("ranged", [False, True])
def test_what_a_row_names_is_defined_before_it(work, ranged):
    last_run = [row for row in work.records if row.get("name") == "inference"][-2]
    defined = {}
    for row in read_records(work.path, "--from", last_run["time_s"] if ranged else 0):
        if row["record"] == "sample":
            assert defined[row["id"]]["name"] == row["name"]
        elif row["record"] == "span":
            assert defined[row["session"]]["model"] == MODEL
        elif "time_s" not in row:
            defined[row["id"]] = row
    assert {"recording", "process", "track", "session"} <= {r["record"] for r in defined.values()}


def test_a_range(work):
    starts = [row["time_s"] for row in work.records if row.get("name") == "inference"]
    low, high = starts[5], starts[15]
    wanted = [row for row in timed(work.records) if low <= row["time_s"] < high]
    assert timed(read_records(work.path, "--from", low, "--to", high)) == wanted


def test_an_output_is_overwritten_only_by_force(work, tmp_path):
    output = tmp_path / "out.csv"
    output.write_text("mine")
    result = export(work.path, "-o", output)
    assert (result.returncode, output.read_text()) == (1, "mine")
    assert "--force" in result.stderr
    export(work.path, "-o", output, "--force", check=True)
    assert output.read_text(encoding="utf-8") == export(work.path).stdout


def test_the_recording_is_never_overwritten(work, tmp_path):
    before = work.path.read_bytes()
    (tmp_path / "link").symlink_to(work.path)
    result = export(work.path, "-o", tmp_path / "link", "--force")
    assert result.returncode == 1
    assert "the recording itself" in result.stderr
    assert work.path.read_bytes() == before


def test_bad_input_leaves_outputs_alone(work, tmp_path):
    new, old = tmp_path / "new.csv", tmp_path / "old.csv"
    old.write_text("mine")
    for words in ([__file__], [work.path, "--from", "9999"]):
        for output in (new, old):
            result = export(*words, "-o", output, "--force")
            assert result.returncode == 1
            assert "recording" in result.stderr
    assert not new.exists()
    assert old.read_text() == "mine"


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_full_disk(work, form):
    result = inferspy("export", work.path, "--format", form, "-o", "/dev/full")
    assert result.returncode == 1
    assert "/dev/full: No space left" in result.stderr


def test_a_partial_output_is_removed(work, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    output = tmp_path / "out.csv"
    result = export(work.path, "-o", output, preexec_fn=limit_file_size)
    assert result.returncode == 1
    assert "File too large" in result.stderr
    assert not output.exists()


def test_a_cut_file_is_exported_with_a_warning(work, tmp_path):
    cut = tmp_path / "cut.ispy"
    cut.write_bytes(work.path.read_bytes()[:-1])
    result = export(cut, check=True)
    assert "cut short" in result.stderr
    assert "\nsample," in result.stdout


@pytest.mark.parametrize("options", [[], ["--format", "xml"]])
def test_a_format_is_needed(work, options):
    result = inferspy("export", work.path, *options)
    assert result.returncode == 2
    assert "csv" in result.stderr


def test_rows_name_their_device(record, tmp_path):
    zone = tmp_path / "sys/class/powercap/intel-rapl:0"
    zone.mkdir(parents=True)
    (zone / "name").write_text("package-0\n")
    (zone / "energy_uj").write_text("1000\n")
    script = f"""cd "$INFERSPY_SYSROOT"; for i in $(seq 600); do
        echo ${{i}}000 > next; mv next '{zone}/energy_uj'; sleep 0.05
        "$0" export *.ispy --format csv | grep -q uJ && break; done"""
    recording = record("sh", "-c", script, INFERSPY, env={"INFERSPY_SYSROOT": str(tmp_path)})
    rows = csv.DictReader(io.StringIO(inferspy("export", recording.path, "--format", "csv").stdout))
    for records in [rows, recording.records]:
        subjects = {row.get("subject") for row in records if row.get("scope") == "device"}
        assert "CPU package-0 (intel-rapl:0)" in subjects
