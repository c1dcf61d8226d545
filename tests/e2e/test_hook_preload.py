"""Getting the hook into a program, and leaving alone the programs that cannot take it."""

import os
import shutil
from pathlib import Path

import pytest

from harness import INFERSPY, OLD_ORT, execute, need_program, read_report
from host_support import record_unchanged

HOOK = INFERSPY.with_name("libinferspy_hook.so")
NOBODY = 65534
USE_A_MODEL = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1])"
START_A_THREAD = """
#include <pthread.h>
static void *work(void *argument) { return argument; }
int main(void) { pthread_t t; return pthread_create(&t, 0, work, 0) || pthread_join(t, 0); }
"""

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing the user needs root")


def install(folder, hook_folder):
    for file, place in [(INFERSPY, folder), (HOOK, hook_folder)]:
        place.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, place)
    return folder / INFERSPY.name


def reason(recording):
    (entry,) = recording.unavailable("sessions")
    return entry["why"]


@pytest.mark.parametrize(
    ("folder", "hook_folder"), [("bin", "lib/inferspy"), ("my tools:$LIB", "my tools:$LIB")]
)
def test_where_the_hook_may_be(tmp_path, models, folder, hook_folder):
    program = install(tmp_path / folder, tmp_path / hook_folder)
    script = f"{USE_A_MODEL}; import os; print(os.environ['LD_PRELOAD'])"
    command = [OLD_ORT.python, "-c", script, models / "dense.onnx"]
    output = tmp_path / "a.ispy"
    result = execute(program, "run", "-o", output, "--", *command, env={"LD_PRELOAD": ""})
    Path(result.stdout.strip()).unlink()
    assert [model["model"] for model in read_report(output)["models"]] == ["dense.onnx"]


def test_missing_hook_is_the_reason(tmp_path):
    program = install(tmp_path / "bin", tmp_path / "elsewhere")
    result = execute(program, "run", "-o", tmp_path / "a.ispy", "--", "true", check=True)
    assert HOOK.name in result.stderr
    assert "is neither in" in " ".join(execute(program, "doctor").stdout.split())


def test_own_preloads_stay_and_an_outer_hook_goes(record):
    recording = record("printenv", "LD_PRELOAD", env={"LD_PRELOAD": f"libm.so.6 {HOOK}"})
    assert recording.stdout == f"libm.so.6:{HOOK}\n"


def test_cleared_environment_is_the_reason(record):
    script = "import onnxruntime, time; time.sleep(3)"
    recording = record("env", "-i", "ORT_DISABLE_TELEMETRY=1", OLD_ORT.python, "-c", script)
    assert "the hook never reported" in reason(recording)


def test_script_is_judged_by_its_interpreter(record, compile_c, tmp_path):
    interpreter = compile_c("int main(void) { return 0; }", "-static")
    script = tmp_path / "script"
    script.write_text(f"#! {interpreter} -x\n")
    script.chmod(0o755)
    assert reason(record(script)) == f"{interpreter.name} cannot be hooked: it is statically linked"


def test_other_architecture_gets_no_preload(record):
    loader = Path("/lib/ld-linux.so.2")
    if not loader.exists():
        pytest.skip("there is no 32-bit program here")
    recording = record_unchanged(record, loader, "--version", status=0)
    assert "another architecture" in reason(recording)


@pytest.mark.parametrize("launcher", [[], ["env", "ASAN_OPTIONS=detect_leaks=0"]])
def test_address_sanitizer_build_runs_undisturbed(record, compile_c, launcher):
    record_unchanged(record, *launcher, compile_c(START_A_THREAD, "-fsanitize=address"), status=0)


def test_musl_program_can_start_threads(record, compile_c):
    record_unchanged(record, compile_c(START_A_THREAD, compiler="musl-gcc"), status=0)


@as_root
def test_setuid_program(record, compile_c):
    program = compile_c("int main(void) { return 0; }")
    if os.statvfs(program).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    os.chown(program, NOBODY, NOBODY)
    program.chmod(0o4755)
    assert "setuid" in reason(record_unchanged(record, program, status=0))


@as_root
def test_worker_that_changes_user(record, models):
    script = f"""
import os, sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
if os.fork() == 0:
    os.setuid({NOBODY})
    session.run(None, {{"x": numpy.ones((1, 64), "f4")}})
    os._exit(0)
os.wait()
"""
    recording = record(OLD_ORT.python, "-c", script, models / "dense.onnx")
    assert recording.model("dense.onnx")["inferences"] == 1


def test_process_in_its_own_pid_namespace(record, models):
    launcher = [need_program("unshare"), "--pid", "--fork"]
    if execute(*launcher, "true").returncode != 0:
        pytest.skip("a PID namespace cannot be made here")
    recording = record(*launcher, OLD_ORT.python, "-c", USE_A_MODEL, models / "dense.onnx")
    assert recording.model("dense.onnx")["sessions"] == 1
    assert recording.unavailable("threads of some inferences")
