"""Real inferences beside made-up RAPL zones that draw a known power."""

import sys
import threading
import time

import pytest

from harness import NEW_ORT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="RAPL is read from /sys")

ZONES = {"0": ("package-0", 20), "0:0": ("core", 15), "0:1": ("dram", 4), "1": ("psys", 50)}
RANGE_UJ = 1_000_000_000
FIRST_UJ = RANGE_UJ - 15_000_000  # the package's counter wraps during the run

WORK = """
import sys, time, numpy as np, onnxruntime as ort
options = ort.SessionOptions()
options.intra_op_num_threads = 1
session = ort.InferenceSession(sys.argv[1], options)
start = time.monotonic()
while time.monotonic() < start + 1.5:
    session.run(None, {"x": np.ones((64, 256), "f4")})
print(time.monotonic() - start)
"""


@pytest.fixture
def machine(tmp_path):
    """The real /proc, beside a /sys whose counters advance."""
    root = tmp_path / "root"
    powercap = root / "sys/class/powercap"
    for zone, (name, _) in ZONES.items():
        (powercap / f"intel-rapl:{zone}").mkdir(parents=True)
        (powercap / f"intel-rapl:{zone}/name").write_text(f"{name}\n")
        (powercap / f"intel-rapl:{zone}/max_energy_range_uj").write_text(f"{RANGE_UJ}\n")
    (root / "proc").symlink_to("/proc")
    started, ended = time.monotonic(), threading.Event()

    def advance():
        seconds = time.monotonic() - started
        for zone, (_, watts) in ZONES.items():
            (root / "next").write_text(f"{int(FIRST_UJ + watts * seconds * 1e6) % RANGE_UJ}\n")
            (root / "next").replace(powercap / f"intel-rapl:{zone}/energy_uj")

    def keep_advancing():
        while not ended.wait(0.005):
            advance()

    advance()
    thread = threading.Thread(target=keep_advancing)
    thread.start()
    yield root
    ended.set()
    thread.join()


def test_an_inference_costs_its_share_of_the_package_and_dram(record, machine, models):
    command = [NEW_ORT.python, "-c", WORK, models / "heavy.onnx"]
    recording = record(*command, env={"INFERSPY_SYSROOT": str(machine)})
    meters = {meter["kind"]: meter for meter in recording.report["energy"]}
    assert len(recording.report["energy"]) == 3
    for kind, watts in {"cpu": 20, "dram": 4, "platform": 50}.items():
        assert meters[kind]["power_w"]["mean"] == pytest.approx(watts, rel=0.15)
        joules = watts * recording.report["duration_s"]
        assert meters[kind]["energy_j"] == pytest.approx(joules, rel=0.25)
        assert not meters[kind]["energy_partial"]

    model = recording.model("heavy.onnx")
    costs = {cost["kind"]: cost["joules_per_inference"] for cost in model["device_costs"]}
    # Whatever else runs, the share lies between that of the busiest moment and all there was.
    system = recording.report["system"]
    most_busy_cpus = system["cpu_percent"]["max"] / 100 * system["cpu_count"]
    least_s = model["cpu_ms_per_inference"] / 1000 / most_busy_cpus
    most_s = float(recording.stdout) / model["inferences"]
    assert 0.75 * 20 * least_s < costs["cpu"] < 1.15 * 20 * most_s
    assert costs == pytest.approx({"cpu": costs["cpu"], "dram": costs["cpu"] * 4 / 20}, rel=0.1)
    assert model["joules_per_inference"] == pytest.approx(sum(costs.values()), rel=0.001)
    assert model["joules_estimated"]
