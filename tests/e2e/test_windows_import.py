"""`inferspy.exe import`, held against the Linux build."""

import wine
from harness import inferspy, read_report
from test_import import scene
from test_import_profile import listed, runs


def test_the_windows_build_gives_the_same_report(tmp_path):
    path = scene(compress=True).save(tmp_path / "trace 模型.etl")
    wine.inferspy("import", path, "-o", tmp_path / "windows.ispy", check=True)
    inferspy("import", path, "-o", tmp_path / "linux.ispy", check=True)
    assert wine.read_report(tmp_path / "windows.ispy") == read_report(tmp_path / "linux.ispy")


def test_the_windows_build_reads_a_profile_alike(tmp_path):
    path = tmp_path / "profile 模型.json"
    path.write_text(listed(runs(3))[:-40], newline="\r\n")
    wine.inferspy("import", path, "-o", tmp_path / "windows.ispy", check=True)
    inferspy("import", path, "-o", tmp_path / "linux.ispy", check=True)
    assert wine.read_report(tmp_path / "windows.ispy") == read_report(tmp_path / "linux.ispy")
