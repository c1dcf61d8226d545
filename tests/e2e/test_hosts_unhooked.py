"""Programs that yield no sessions still get their resource report, and the reason."""

import pytest

from harness import HOSTS
from host_support import record_unchanged


@pytest.mark.parametrize(
    ("compiler", "flags", "reason"),
    [("cc", [], "ONNX Runtime"), ("cc", ["-static"], "static"), ("musl-gcc", [], "musl")],
    ids=["no-runtime", "static", "musl"],
)
def test_resource_report_and_one_reason(record, compile_c, compiler, flags, reason):
    recording = record_unchanged(record, compile_c(HOSTS / "plain.c", *flags, compiler=compiler))
    assert recording.stdout == "worked\n"
    assert recording.report["models"] == []
    assert recording.report["process"]["cpu_seconds"] == pytest.approx(0.3, abs=0.1)
    assert recording.report["process"]["rss_bytes"]["max"] >= 32 << 20
    (entry,) = recording.unavailable("sessions")
    assert reason in entry["why"]
    assert " ".join(entry["why"].split()) in " ".join(recording.stderr.split())


@pytest.mark.parametrize(("compiler", "flags"), [("cc", ["-static"]), ("musl-gcc", [])])
def test_unhookable_child_of_a_script_runs_undisturbed(record, compile_c, compiler, flags):
    program = compile_c(HOSTS / "plain.c", *flags, compiler=compiler)
    recording = record_unchanged(record, "sh", "-c", '"$0"; exit $?', program)
    assert recording.stdout == "worked\n"
    assert len(recording.unavailable("sessions")) == 1


def test_runtime_imported_but_never_used(record, ort):
    recording = record_unchanged(record, ort.python, "-c", "import onnxruntime", status=0)
    assert recording.report["models"] == []
    assert len(recording.unavailable("sessions")) == 1
