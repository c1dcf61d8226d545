"""Recordings of each released format keep their figures. Add files; never record one again.

version-1-linux.ispy is of a Python program on a busy machine with two CPUs. It ran the tests'
heavy.onnx 150 times on 64 rows, 50 times on 256 and 3 times on a wrong shape, then exited with 7.
By its own clocks, p50 was 1.13 ms and p95 14.5 ms, and it had used 1.51 s of CPU before its exit.
"""

import pytest

from harness import ROOT, inferspy, read_report

VERSION_1 = ROOT / "tests" / "fixtures" / "recordings" / "version-1-linux.ispy"


def test_version_1_keeps_its_inferences():
    (model,) = read_report(VERSION_1)["models"]
    assert (model["model"], model["providers"]) == ("heavy.onnx", ["CPUExecutionProvider"])
    assert (model["inferences"], model["failed"], model["unfinished"]) == (203, 3, 0)
    shapes = {shape["inputs"]: shape["inferences"] for shape in model["shapes"]}
    assert shapes == {"x[64,256]": 150, "x[256,256]": 50}
    assert model["creation_ms"]["mean"] == pytest.approx(18.123313)
    assert model["latency_ms"]["min"] == pytest.approx(0.692386)
    assert model["latency_ms"]["max"] == pytest.approx(21.101467)
    assert model["latency_ms"]["p95"] == pytest.approx(14.35, rel=0.01)
    assert model["cpu_ms_per_inference"] == pytest.approx(2.595774525)
    assert model["attribution"] == "exact"


def test_version_1_keeps_its_resources():
    report = read_report(VERSION_1)
    assert report["complete"] and report["dropped"] == 0
    assert report["duration_s"] == pytest.approx(2.585271755)
    assert (report["target"]["name"], report["target"]["exit_code"]) == ("python", 7)
    assert report["process"]["cpu_seconds"] == pytest.approx(1.555043638)
    assert report["process"]["rss_bytes"]["max"] == 60121088
    assert report["process"]["io_read_bytes"] == 4390002
    assert report["system"]["disk_write_bytes"] == 1740800
    assert [len(process["threads"]) for process in report["processes"]] == [3]


def test_a_cut_copy_opens_as_incomplete(tmp_path):
    cut = tmp_path / "cut.ispy"
    cut.write_bytes(VERSION_1.read_bytes()[:-1])
    report = read_report(cut)
    assert not report["complete"]
    assert 0 < report["models"][0]["inferences"] < 203


def test_a_later_format_is_refused_by_name(tmp_path):
    later = tmp_path / "later.ispy"
    data = VERSION_1.read_bytes()
    later.write_bytes(data[:8] + (99).to_bytes(4, "little") + data[12:])
    result = inferspy("report", later)
    assert result.returncode == 1
    assert "format version 99" in result.stderr
