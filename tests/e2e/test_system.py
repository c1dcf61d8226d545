"""The machine's and the cgroup's figures, against loads of a known size on the real kernel."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from harness import INFERSPY, execute, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and cgroups")

MIB = 1 << 20
CGROUPS = Path("/sys/fs/cgroup")
QUOTA_US, PERIOD_US, MEMORY_LIMIT = 5_000, 50_000, 256 * MIB

# Holds 64 MiB while it uses 0.3 s of CPU.
LOAD = """
import time
held = b"x" * (64 << 20)
start = time.process_time()
while time.process_time() - start < 0.3:
    pass
"""


def busy_seconds():
    user, nice, system, _idle, _iowait, irq, softirq, steal = map(
        int, Path("/proc/stat").read_text().split()[1:9]
    )
    return (user + nice + system + irq + softirq + steal) / 100


def test_the_machine_is_as_busy_as_the_kernel_says(record):
    before = busy_seconds()
    report = record(sys.executable, "-c", LOAD).report
    at_most = busy_seconds() - before
    machine_seconds = report["duration_s"] * os.cpu_count()
    busy = report["system"]["cpu_percent"]["mean"] / 100 * machine_seconds
    assert 0.2 < busy < at_most * 1.2 + 0.05


def test_a_sysroot_stands_in_for_the_machine(record, tmp_path):
    files = {
        "proc/meminfo": "MemTotal: 4000 kB\nMemFree: 10 kB\nMemAvailable: 3000 kB\n",
        "proc/diskstats": "8 0 sda 0 0 10 0 0 0 20 0\n8 1 sda1 0 0 10 0 0 0 20 0\n",
        "proc/net/dev": "lo: 5 0 0 0 0 0 0 0 5 0\n",
        "sys/block/sda/device/model": "",
        "later": "8 0 sda 0 0 12 0 0 0 28 0\n8 1 sda1 0 0 12 0 0 0 28 0\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    # The first chunk holds the first reading, so the program waits for it. Writing over the old
    # text, with no truncation, lets no reading see an empty file.
    script = (
        'cd "$INFERSPY_SYSROOT"; until [ "$(cat *.ispy | wc -c)" -gt 100 ]; do sleep 0.05; done;'
        "cat later 1<> proc/diskstats"
    )
    recording = record("sh", "-c", script, env={"INFERSPY_SYSROOT": str(tmp_path)})
    system = recording.report["system"]
    assert system["memory_percent"]["mean"] == pytest.approx(25)
    assert (system["disk_read_bytes"], system["disk_write_bytes"]) == (1024, 4096)
    assert system["cpu_percent"] is None and system["net_rx_bytes"] is None
    assert "/proc/stat" in recording.unavailable("system CPU")[0]["why"]
    assert "loopback" in recording.unavailable("system network I/O")[0]["why"]


def own_groups():
    """The test's own cgroup folders by controller; version 2 has one, under the name ""."""
    lines = re.findall(r"^\d+:(.*?):/(.*)$", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    groups = {name: CGROUPS / name / path for names, path in lines for name in names.split(",")}
    wanted = ["cpu", "cpuacct", "memory"] if "cpu" in groups else [""]
    return {name: groups[name] for name in wanted}


@pytest.fixture
def limited():
    """A launcher that joins an unlimited cgroup, whose parent has a CPU quota and memory limit."""
    made = []
    try:
        try:
            name = f"inferspy-test-{os.getpid()}"
            parents = {key: group.resolve() / name for key, group in own_groups().items()}
            for parent in set(parents.values()):
                for folder in (parent, parent / "inner"):
                    folder.mkdir()
                    made.append(folder)
            if "" in parents:
                (parents[""] / "cpu.max").write_text(f"{QUOTA_US} {PERIOD_US}")
                (parents[""] / "memory.max").write_text(str(MEMORY_LIMIT))
            else:
                (parents["cpu"] / "cpu.cfs_period_us").write_text(str(PERIOD_US))
                (parents["cpu"] / "cpu.cfs_quota_us").write_text(str(QUOTA_US))
                (parents["memory"] / "memory.limit_in_bytes").write_text(str(MEMORY_LIMIT))
        except (OSError, KeyError) as error:
            pytest.skip(f"a child cgroup with limits is not allowed here: {error!r}")
        joins = "".join(f"echo $$ > '{folder}/cgroup.procs' && " for folder in made[1::2])
        yield ["sh", "-c", joins + 'exec "$@"', "sh"]
    finally:
        for folder in reversed(made):
            wait_until(lambda at=folder: not (at / "cgroup.procs").read_text(), "an empty cgroup")
            folder.rmdir()


@pytest.mark.parametrize("joins", ["before inferspy starts", "after the program starts"])
def test_a_parent_groups_limits_and_throttling_are_reported(record, limited, joins):
    load = [sys.executable, "-c", LOAD]
    inside = joins == "before inferspy starts"
    recording = record(*load, under=limited) if inside else record(*limited, *load)
    cgroup = recording.report["cgroup"]
    assert cgroup["cpu_limit_cores"] == QUOTA_US / PERIOD_US
    assert cgroup["memory_limit_bytes"] == MEMORY_LIMIT
    assert 0 < cgroup["throttled_periods"] <= cgroup["periods"]
    assert cgroup["throttled_seconds"] > 0
    assert cgroup["memory_used_bytes"]["max"] >= 64 * MIB
    assert not [entry for entry in recording.report["unavailable"] if "cgroup" in entry["what"]]
    if inside:
        assert cgroup["cpu_seconds"] > 0.29
        assert 25 <= cgroup["memory_percent"]["max"] < 50


def test_doctor_names_the_limits(limited):
    from_inside = execute(*limited, INFERSPY, "doctor", "--json").stdout
    assert json.loads(from_inside)
    assert "limited to 0.1 cores" in from_inside and "limited to 256 MiB" in from_inside
