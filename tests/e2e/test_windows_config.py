"""--config on Windows. ETW is the stand-in's."""

# ruff: noqa: F811

import wine
from harness import ROOT
from test_windows_etw import NOTHING, etw  # noqa: F401

EXAMPLE = ROOT / "examples" / "monitoring.yaml"


def test_the_example_as_it_stands_and_with_etw_on(etw, tmp_path):
    options = ["--config", wine.windows_path(EXAMPLE)]
    recording = etw.record(*NOTHING, options=options, hook=True)
    assert recording.report["recording"]["hz"] == 50, recording.stderr
    assert recording.report["process"]["handles"] is None
    assert etw.calls("start") == []

    path = tmp_path / "etw.yaml"
    text = EXAMPLE.read_text().replace("enabled: false", "enabled: true").replace("mb: 64", "mb: 8")
    path.write_text(text, encoding="utf-16", newline="\r\n")
    recording = etw.record(*NOTHING, options=["--config", wine.windows_path(path)], hook=True)
    assert recording.status == 0, recording.stderr
    assert [call["kb"] for call in etw.calls("start")] == ["8192"]
    assert [call["guid"] for call in etw.calls("enable")[1:]] == ["22fb2cd6", "d1d93ef7"]
