"""Devices through `inferspy run`, on made-up trees whose counters the watched program moves."""

import sys
from pathlib import Path

import pytest

from harness import read_report

# Plays the kernel's part. Counts come from the clock, so being scheduled late loses none.
CLIENT = """
import os, pathlib, sys, time
root = pathlib.Path(os.environ["INFERSPY_SYSROOT"])
own = root / "proc" / str(os.getpid())
(own / "fd/3").symlink_to("/dev/dri/renderD128")
began = time.monotonic_ns()

def work(seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        busy_ns = (time.monotonic_ns() - began) // 2
        (own / "next").write_text(
            "drm-driver: i915\\ndrm-pdev: 0000:00:00.0\\ndrm-client-id: 1\\n"
            f"drm-engine-render: 0 ns\\ndrm-engine-compute: {busy_ns} ns\\n"
            "drm-resident-local0: 3 MiB\\n"
        )
        (own / "next").rename(own / "fdinfo/3")
        time.sleep(0.002)

work(1.5)
(root / "sys/class/drm/card1").rename(root / "unplugged")
work(2)
"""


def add_next_process(root):
    """A process with no folder counts as ended, and the program's pid is not known beforehand. So
    every pid that it may get leads to one folder."""
    process = root / "proc/process"
    (process / "fd").mkdir(parents=True)
    (process / "fdinfo").mkdir()
    for name in ("stat", "statm"):
        (process / name).write_bytes(Path("/proc/self", name).read_bytes())
    last = int(Path("/proc/loadavg").read_text().split()[-1])
    limit = int(Path("/proc/sys/kernel/pid_max").read_text())
    for pid in range(last, last + 3000):
        (root / f"proc/{pid % limit}").symlink_to("process")


def add_card(root, number, driver, **files):
    device = root / f"sys/class/drm/card{number}/device"
    (device / f"drm/renderD{128 + number}").mkdir(parents=True)
    (device / "uevent").write_text(f"DRIVER={driver}\nPCI_SLOT_NAME=0000:0{number}:00.0\n")
    for name, value in files.items():
        (device / name).write_text(f"{value}\n")


def test_a_half_busy_engine_beside_a_device_that_vanishes(record, tmp_path):
    add_card(tmp_path, 0, "i915")
    add_card(tmp_path, 1, "amdgpu", gpu_busy_percent=30)
    add_next_process(tmp_path)
    recording = record(
        *[sys.executable, "-S", "-c", CLIENT],
        options=["--gpu", "drm"],
        env={"INFERSPY_SYSROOT": str(tmp_path)},
    )
    assert recording.status == 0, recording.stderr
    intel, amd = recording.report["devices"]
    assert (intel["id"], intel["lost"]) == ("0000:00:00.0", False)
    assert (amd["id"], amd["lost"]) == ("0000:01:00.0", True)
    assert amd["device"]["utilization_percent"]["mean"] == pytest.approx(30, abs=0.1)
    assert intel["process"]["memory_used_bytes"]["max"] == 3 << 20
    assert intel["temperature_c"] is None and intel["energy_j"] is None

    # The program does no work while its interpreter starts and ends.
    times = [
        row["time_s"]
        for row in recording.records
        if row["record"] == "sample" and row["name"] == "busy_time" and row["value"] > 0
        if row["subject"].endswith("compute")
    ]
    assert times[-3] > amd["lost_at_s"]
    working = read_report(recording.path, "--from", times[0], "--to", times[-3])["devices"][0]
    assert working["scope"] == "process"
    assert working["utilization_percent"]["mean"] == pytest.approx(50, abs=2)


def test_rocm_work_is_the_whole_devices_and_not_a_share_of_zero(record, tmp_path):
    add_card(tmp_path, 0, "amdgpu", gpu_busy_percent=80)
    node = tmp_path / "sys/class/kfd/kfd/topology/nodes/1"
    node.mkdir(parents=True)
    (node / "properties").write_text("drm_render_minor 128\n")
    (node / "gpu_id").write_text("5\n")
    add_next_process(tmp_path)
    script = 'sleep 0.3; ln -s /dev/kfd "$INFERSPY_SYSROOT/proc/process/fd/3"; sleep 0.6'
    recording = record(
        "sh", "-c", script, options=["--gpu", "drm"], env={"INFERSPY_SYSROOT": str(tmp_path)}
    )
    (device,) = recording.report["devices"]
    assert device["scope"] == "device" and device["process"]["utilization_percent"] is None
    assert device["utilization_percent"]["mean"] == pytest.approx(80, abs=0.1)


def test_no_accelerator_is_one_line_and_no_zeros(record, tmp_path):
    (tmp_path / "sys/class").mkdir(parents=True)
    recording = record("true", env={"INFERSPY_SYSROOT": str(tmp_path)})
    if any(device["source"] == "nvml" for device in recording.report["devices"]):
        pytest.skip("this machine has an NVIDIA GPU, which no sysroot hides")
    assert recording.report["devices"] == [] and recording.report["energy"] == []
    lines = [line for line in recording.stderr.splitlines() if "GPU" in line or "NPU" in line]
    assert len(lines) == 1 and "no GPU or NPU was found" in lines[0], recording.stderr
    names = {row.get("name") for row in recording.records}
    assert not names & {"busy_time", "utilization", "power", "energy", "temperature"}
