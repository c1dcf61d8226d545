"""NVIDIA GPUs, against a stand-in for NVML, and against nvidia-smi where there is a GPU."""

import os
import shutil
import statistics
import sys

import pytest

import harness
from vendor import MIB, assert_nvml_figures, clocks, device, engines, standin_flags, steady

FIRST, SECOND = "0000:01:00.0", "0000:ab:00.0"
USE_GPU = 'echo $$ >"$NVML_STANDIN_PIDS"; until [ -e "$NVML_STANDIN_DONE" ]; do sleep 0.02; done'
IN_CONTAINER = os.readlink("/proc/self/ns/pid") != "pid:[4026531836]"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvml")
    flags = standin_flags("nvml.c", "nvml")
    harness.compile_program(folder / "libnvidia-ml.so.1", *flags, "-shared", "-fPIC")
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.fixture
def watch(library, tmp_path):
    def watch(words=""):
        env = {
            **library,
            "NVML_STANDIN": words,
            "NVML_STANDIN_PIDS": str(tmp_path / "pid"),
            "NVML_STANDIN_DONE": str(tmp_path / "done"),
        }
        options = ["--gpu", "nvml", "--device-hz", "30"]
        path = tmp_path / "gpu.isp"
        recording = harness.record_to(path, "sh", "-c", USE_GPU, options=options, env=env)
        assert recording.status == 0, recording.stderr
        return recording

    return watch


def test_figures_arrive_and_a_lost_gpu_leaves_the_other(watch):
    recording = watch("lost")
    gpu = device(recording, FIRST)
    assert_nvml_figures(gpu)
    assert gpu["process"]["memory_used_bytes"]["max"] == 512 * MIB
    assert device(recording, SECOND)["lost"]
    assert device(recording, SECOND)["temperature_c"] == steady(61)


def test_what_is_not_supported_is_null_and_the_rest_is_kept(watch):
    recording = watch("old mig wddm")
    gpu = device(recording, FIRST)
    assert gpu["utilization_percent"] is None
    assert gpu["process"]["memory_used_bytes"] is None
    assert gpu["device"]["memory_used_bytes"] == steady(2304 * MIB)
    assert gpu["power_w"] == steady(90)
    assert gpu["figures"]["power_w"]["resolution_ms"] == 1000
    assert gpu["energy_estimated"]
    assert clocks(gpu) == {"core": steady(1500)}
    assert "MIG" in str(recording.report["unavailable"])


def test_an_unlisted_program_is_idle_only_outside_a_container(watch):
    gpu = device(watch("foreign"), FIRST)
    expected = None if IN_CONTAINER else steady(0)
    assert gpu["process"]["memory_used_bytes"] == expected
    assert gpu["process"]["utilization_percent"] == expected
    assert engines(gpu["device"])["compute"] == steady(50)


def test_a_call_that_never_returns_does_not_hold_up_exit(watch):
    assert device(watch("hang"), FIRST)["temperature_c"] == steady(61)


def test_doctor_lists_the_gpus_or_says_what_is_wrong(library):
    text = harness.inferspy("doctor", env=library).stdout
    assert "Stand-in GPU 0" in text and "Stand-in GPU 1" in text
    text = harness.inferspy("doctor", env={**library, "NVML_STANDIN": "mismatch"}).stdout
    assert "versions differ" in text and "restart the machine" in text


# Needs only the driver. It fills 1 GiB over and over, and prints its GPU's address.
LOAD = """
import ctypes as c, sys
cuda = c.CDLL("libcuda.so.1")
def call(name, *arguments):
    assert getattr(cuda, name)(*arguments) == 0, name
gpu, context, memory, size = c.c_int(), c.c_void_p(), c.c_uint64(), c.c_size_t(1 << 30)
address = c.create_string_buffer(32)
call("cuInit", 0)
call("cuDeviceGet", c.byref(gpu), 0)
call("cuDeviceGetPCIBusId", address, 32, gpu)
call("cuCtxCreate_v2", c.byref(context), 0, gpu)
call("cuMemAlloc_v2", c.byref(memory), size)
print(address.value.decode().lower(), flush=True)
while True:
    call("cuMemsetD8_v2", memory, 1, size)
"""


def test_a_real_gpu_under_load_agrees_with_nvidia_smi(start, tmp_path):
    if not shutil.which("nvidia-smi") or "GPU 0" not in harness.execute("nvidia-smi", "-L").stdout:
        pytest.skip("there is no NVIDIA GPU here")
    load = start(sys.executable, "-c", LOAD)
    address = load.stdout.readline().strip()
    assert address, load.stderr.read()

    def query(fields):
        formats = "--format=csv,noheader,nounits"
        return ["nvidia-smi", "-i", address, f"--query-gpu={fields}", formats]

    busy = query("utilization.gpu")
    if "N/A" in harness.execute(*busy, check=True).stdout:
        pytest.skip("this GPU gives no utilisation")
    harness.wait_until(lambda: int(harness.execute(*busy).stdout) > 50, "the load to show")
    fields = query("utilization.gpu,memory.used,temperature.gpu,power.draw")
    repeat = 'for i in $(seq 20); do "$@"; sleep 0.2; done'
    recording = harness.record_to(tmp_path / "real.isp", "sh", "-c", repeat, "sh", *fields)
    columns = zip(*(line.split(", ") for line in recording.stdout.splitlines()), strict=True)
    percent, mib, celsius, watts = (
        None if "N/A" in column[0] else statistics.mean(map(float, column)) for column in columns
    )
    gpu = device(recording, address)
    assert gpu["device"]["utilization_percent"]["mean"] == pytest.approx(percent, abs=10)
    assert gpu["device"]["memory_used_bytes"]["mean"] == pytest.approx(mib * MIB, rel=0.05)
    assert gpu["temperature_c"]["mean"] == pytest.approx(celsius, abs=3)
    assert watts is None or gpu["power_w"]["mean"] == pytest.approx(watts, rel=0.15)
