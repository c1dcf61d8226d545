"""--gpu and --device-hz, and a driver that never answers."""

import os

import pytest

from harness import inferspy


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--gpu", "cuda", "auto, none, "),
        ("--gpu", "rapl", "not 'rapl'"),
        ("--device-hz", "0", "30"),
        ("--device-hz", "31", "30"),
    ],
)
def test_a_wrong_value_is_refused(option, value, message):
    result = inferspy("run", option, value, "--", "echo", "started")
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_meter_that_hangs_is_abandoned(record, tmp_path):
    zone = tmp_path / "sys/class/powercap/intel-rapl:0"
    zone.mkdir(parents=True)
    (zone / "name").write_text("package-0\n")
    os.mkfifo(zone / "energy_uj")  # opening it blocks, as a call into a stuck driver would
    (tmp_path / "proc").symlink_to("/proc")
    recording = record("true", options=["--gpu", "none"], env={"INFERSPY_SYSROOT": str(tmp_path)})
    assert recording.status == 0
    (energy,) = recording.unavailable("energy")
    assert "hung" in energy["why"]
    (accelerators,) = recording.unavailable("accelerators")
    assert "--gpu none" in accelerators["why"]
