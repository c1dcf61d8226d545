"""`report --html`: what the file holds. The dashboard's own tests open it in a browser."""

import base64
import json
import re
import shutil
import stat

import pytest

from harness import INFERSPY, ROOT, execute, inferspy, read_report

RECORDING = ROOT / "tests" / "fixtures" / "recordings" / "version-1-linux.ispy"


def element(page, name):
    (text,) = re.findall(rf'<script type="[^"]+" id="{name}">(.*?)</script>', page, re.DOTALL)
    return text


def page_of(path, *options):
    return inferspy("report", path, "--html", "-", *options, check=True).stdout


def test_the_page_holds_the_recording_and_its_report(tmp_path):
    path = tmp_path / "page.html"
    result = inferspy("report", RECORDING, "--html", path, check=True)
    assert (result.stdout, str(path) in result.stderr) == ("", True)
    page = path.read_text(encoding="utf-8")
    assert base64.b64decode(element(page, "recording"), validate=True) == RECORDING.read_bytes()
    assert json.loads(element(page, "report")) == read_report(RECORDING)
    assert not re.search(r"""<(script|link|img)[^>]*(src|href)=["'](?!data:)""", page)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_range_narrows_the_report_and_json_is_printed_too(tmp_path):
    path, options = tmp_path / "page.html", ["--from", "0.2", "--to", "0.9"]
    printed = read_report(RECORDING, *options, "--html", path)
    assert printed == read_report(RECORDING, *options)
    assert json.loads(element(path.read_text(encoding="utf-8"), "report")) == printed


def test_markup_in_a_name_stays_text(record, tmp_path):
    markup = "<!--<script><b>"
    (tmp_path / markup).symlink_to(shutil.which("sh"))
    recording = record(tmp_path / markup, "-c", ":")
    report = element(page_of(recording.path), "report")
    assert "<" not in report
    assert json.loads(report)["target"]["name"] == markup


@pytest.mark.parametrize("cut", [1, 2, 3])
def test_a_recording_that_was_cut_short_is_kept_as_it_is(tmp_path, cut):
    path = tmp_path / "cut.ispy"
    path.write_bytes(RECORDING.read_bytes()[:-cut])
    page = page_of(path)
    assert element(page, "recording") == base64.b64encode(path.read_bytes()).decode()
    assert json.loads(element(page, "report"))["complete"] is False


def test_nothing_is_overwritten_by_accident(tmp_path):
    path, copy = tmp_path / "page.html", shutil.copy(RECORDING, tmp_path)
    path.write_text("mine")
    assert "--force" in inferspy("report", copy, "--html", path).stderr
    assert inferspy("report", ROOT / "Makefile", "--html", path, "--force").returncode == 1
    assert path.read_text() == "mine"
    assert "would overwrite" in inferspy("report", copy, "--html", copy, "--force").stderr
    inferspy("report", copy, "--html", path, "--force", check=True)
    assert element(path.read_text(encoding="utf-8"), "recording")


def test_failures_name_their_cause(tmp_path):
    huge, page = shutil.copy(RECORDING, tmp_path), tmp_path / "page.html"
    with open(huge, "r+b") as file:
        file.truncate((256 << 20) + 1)
    piped = 'cat "$1" | "$0" report /dev/stdin --html "$2"'
    for result, status, cause in [
        (inferspy("report", RECORDING, "--html", "/dev/full"), 1, "cannot write /dev/full"),
        (inferspy("report", RECORDING, "--html", "-", "--json"), 2, "share standard output"),
        (inferspy("report", huge, "--html", page), 1, "over the 256 MiB"),
        (execute("sh", "-c", piped, INFERSPY, RECORDING, page), 1, "save it to a file first"),
    ]:
        assert (result.returncode, cause in result.stderr) == (status, True), result.stderr
    assert not page.exists()
