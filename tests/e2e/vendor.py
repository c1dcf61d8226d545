"""What the tests of NVML on Linux and on Windows share."""

import pytest

from harness import DEPS, ROOT, need_path

STANDINS = ROOT / "tests" / "standins"
MIB = 1024 * 1024


def standin_flags(source, headers):
    return [STANDINS / source, "-I", ROOT / "src", "-isystem", need_path(DEPS / headers)]


def device(recording, address):
    found = [entry for entry in recording.report["devices"] if entry["id"] == address]
    assert len(found) == 1, f"expected one {address} in {recording.report['devices']}"
    return found[0]


def steady(value):
    return pytest.approx({"min": value, "mean": value, "max": value}, rel=1e-3)


def engines(usage):
    return {engine["name"]: engine["utilization_percent"] for engine in usage["engines"]}


def clocks(gpu):
    return {clock["name"]: clock["mhz"] for clock in gpu["clocks"]}


def assert_nvml_figures(gpu):
    """Those of tests/standins/nvml.c, whose lists outgrow a first buffer."""
    assert (gpu["name"], gpu["source"], gpu["lost"]) == ("Stand-in GPU 0", "nvml", False)
    assert engines(gpu["device"]) == {"compute": steady(50), "encoder": steady(7)}
    assert gpu["device"]["resolution_ms"] >= 200
    assert engines(gpu["process"])["compute"] == steady(30)
    assert engines(gpu["process"])["encoder"] == steady(5)
    assert gpu["memory_utilization_percent"] == steady(20)
    assert gpu["memory_total_bytes"] == 8192 * MIB
    assert gpu["device"]["memory_used_bytes"] == steady(2048 * MIB)
    assert gpu["temperature_c"] == steady(61)
    # 100 W, over a time so short that a busy machine skews it.
    assert 30 < gpu["power_w"]["mean"] < 300
    assert gpu["energy_j"] > 0 and not gpu["energy_estimated"]
    assert clocks(gpu) == {"core": steady(1500), "memory": steady(7000)}
    assert [name for name, seconds in gpu["throttled_seconds"].items() if seconds] == ["thermal"]
