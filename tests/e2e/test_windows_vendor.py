"""NVML and Level Zero in the Windows build, against stand-ins for their libraries."""

import shutil

import pytest

import wine
from vendor import assert_nvml_figures, clocks, device, standin_flags, steady

USE_GPU = r"""
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

int main(void)
{
    FILE *file = fopen(getenv("NVML_STANDIN_PIDS"), "w");
    fprintf(file, "%lu", GetCurrentProcessId());
    fclose(file);
    while (GetFileAttributesA(getenv("NVML_STANDIN_DONE")) == INVALID_FILE_ATTRIBUTES ||
           GetFileAttributesA(getenv("ZE_STANDIN_DONE")) == INVALID_FILE_ATTRIBUTES)
        Sleep(20);
}
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vendor") / "System32"
    folder.mkdir()
    wine.compile_program(folder / "nvml.dll", *standin_flags("nvml.c", "nvml"))
    flags = standin_flags("windows/level_zero.c", "level-zero")
    wine.compile_program(folder / "ze_loader.dll", *flags)
    return folder.parent


def test_both_libraries_give_their_figures_and_no_gpu_is_shown_twice(root, tmp_path):
    (tmp_path / "use.c").write_text(USE_GPU)
    program = wine.compile_program(tmp_path / "use.exe", tmp_path / "use.c")
    files = ["NVML_STANDIN_PIDS", "NVML_STANDIN_DONE", "ZE_STANDIN_DONE"]
    env = {name: tmp_path / name for name in files}
    env |= {"INFERSPY_SYSROOT": root, "NVML_STANDIN": "wddm"}
    recording = wine.record_to(tmp_path / "gpu.isp", program, env=env)
    assert recording.status == 0, recording.stderr

    # Level Zero knows this one too, with other figures.
    gpu = device(recording, "0000:01:00.0")
    assert_nvml_figures(gpu)
    assert gpu["process"]["memory_used_bytes"] is None

    intel = device(recording, "0000:00:02.0")
    assert 13 < intel["power_w"]["mean"] < 120, "the card draws 40 W, and its package 4 W"
    assert intel["temperature_c"] is None and intel["utilization_percent"] is None
    assert clocks(intel) == {"core": steady(2100)}
    assert intel["throttled_seconds"]["power"] > 0
    assert intel["lost"]


def test_level_zero_alone_gives_the_gpu_sensor(root, tmp_path):
    script = tmp_path / "wait.bat"
    script.write_text('@echo off\n:again\nif not exist "%ZE_STANDIN_DONE%" goto again\n')
    env = {"INFERSPY_SYSROOT": root, "ZE_STANDIN_DONE": tmp_path / "done"}
    options = ["--gpu", "level-zero", "--device-hz", "30"]
    recording = wine.record_to(tmp_path / "gpu.isp", "cmd", "/c", script, options=options, env=env)
    assert device(recording, "0000:01:00.0")["temperature_c"] == steady(55)


def test_no_library_is_taken_from_the_current_folder(root, tmp_path):
    assert "Stand-in GPU 1" in wine.inferspy("doctor", env={"INFERSPY_SYSROOT": root}).stdout
    shutil.copytree(root, tmp_path, dirs_exist_ok=True)
    shutil.copy(root / "System32" / "nvml.dll", tmp_path)
    text = wine.inferspy("doctor", cwd=tmp_path, env={"INFERSPY_SYSROOT": "."}).stdout
    assert "nvml" in text and "Stand-in" not in text
