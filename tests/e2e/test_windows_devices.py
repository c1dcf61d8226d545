"""Devices through `inferspy.exe run`, with a stand-in for pdh.dll."""

import pytest

from harness import ROOT

STANDINS = ROOT / "tests" / "standins" / "windows"

# The launcher loads this. Later requests for pdh.dll then get the one that is already there.
LOADER = r"""
#include <windows.h>
BOOL WINAPI DllMain(HINSTANCE self, DWORD reason, void *unused)
{
    wchar_t path[MAX_PATH];
    (void)self, (void)unused;
    return reason != DLL_PROCESS_ATTACH ||
           (GetEnvironmentVariableW(L"PDH_STANDIN", path, MAX_PATH) && LoadLibraryW(path));
}
"""
SLEEPER = "#include <windows.h>\nint main(void) { Sleep(1500); return 0; }"


def test_a_gpu_an_npu_and_energy_meters(record_windows, compile_windows):
    pdh = compile_windows(STANDINS / "pdh.c", name="pdh.dll")
    compile_windows(LOADER, name="etw_standin.dll")
    recording = record_windows(
        compile_windows(SLEEPER, name="user.exe"),
        under=[compile_windows(STANDINS / "with_etw.c")],
        env={"PDH_STANDIN": pdh, "WINEDLLOVERRIDES": "pdh=n,b"},
    )
    assert recording.status == 0, recording.stderr
    devices = recording.report["devices"] + recording.report["energy"]
    assert sorted(each["kind"] for each in devices) == ["cpu", "dram", "gpu", "npu", "platform"]
    gpu, npu, cpu = (
        next(each for each in devices if each["kind"] == kind) for kind in ("gpu", "npu", "cpu")
    )
    # A reading is timed a little apart from its counters, which a busy machine widens.
    assert npu["device"]["utilization_percent"]["mean"] == pytest.approx(60, abs=8)
    assert gpu["process"]["memory_used_bytes"]["max"] == 300 << 20
    # The program's 50 points count only from when it is found. The other 30 always do.
    own, whole = (gpu[scope]["utilization_percent"]["mean"] for scope in ("process", "device"))
    assert 10 < own < 58
    assert whole - own == pytest.approx(30, abs=10)
    assert npu["process"]["utilization_percent"]["mean"] == 0
    assert cpu["power_w"]["mean"] == pytest.approx(36, rel=0.1)
    assert gpu["temperature_c"] is None and gpu["energy_j"] is None
