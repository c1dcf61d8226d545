"""The hook in the rarer situations that a program can put it in."""

import re

import pytest

from harness import HOSTS, INFERSPY, NEW_ORT, OLD_ORT, ROOT, compile_program, execute, need_program
from host_support import counts, pick, record_unchanged, sessions, spans

SLOT_CHECK = """
#include <stddef.h>
#include <onnxruntime_c_api.h>
#include "hook/ort_slots.h"

#define CHECK(name, index, since) \\
    _Static_assert(offsetof(OrtApi, name) == index * sizeof(void *), #name);
ORT_SLOTS(CHECK)
_Static_assert(offsetof(OrtEnvCreationOptions, threading_options) ==
               offsetof(struct env_creation_options, threading_options), "env options");
int main(void) { return 0; }
"""

PYTHON_START = """
import gc, sys, traceback, weakref
import numpy as np, onnxruntime as ort
from onnxruntime.capi import _pybind_state as native
session = ort.InferenceSession(sys.argv[1])
x = np.ones((3, 64), "f4")
"""

PYTHON_LOOKS_AT_ITSELF = """
for name in ["__init__", "initialize_session", "run", "run_async", "run_with_iobinding"]:
    method = native.InferenceSession.__dict__[name]
    print(type(method), method.__name__, method.__module__, method.__doc__)
inner, feed = session._sess, {"x": x}
for _ in range(3):
    inner.run(["y"], feed, None)
    print(*map(sys.getrefcount, [x, feed, inner]))
print(weakref.getweakrefcount(inner))

class Touchy(list):
    @property
    def shape(self):
        print("was asked for its shape")

inner.run(["y"], {"x": Touchy(x.tolist())}, None)
for arguments in [(["y"], {"x": x[:, 1:]}, None), (["y"], {1: 2}, None), (None,), ()]:
    try:
        inner.run(*arguments)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        print(type(error), str(error).split("Invoked with")[0], len(frames), error.__context__)
gone = weakref.ref(inner)
del inner, session
gc.collect()
print(gone())
"""


@pytest.fixture(scope="module")
def corner_cases(tmp_path_factory, models):
    """corner_cases(case, ...) gives the command for that case of corner_cases.c."""
    program = compile_program(
        tmp_path_factory.mktemp("corner") / "corner_cases",
        HOSTS / "linux" / "corner_cases.c",
        *NEW_ORT.include_flags,
        "-ldl",
    )
    return lambda case, *arguments: [program, case, models / "dense.onnx", *arguments]


def record_python(record, ort, models, script):
    command = [ort.python, "-c", PYTHON_START + script, models / "dense.onnx"]
    return record_unchanged(record, *command, status=0)


def test_slots_match_the_header(compile_c):
    compile_c(SLOT_CHECK, "-isystem", NEW_ORT.include, "-I", ROOT / "src")


def test_no_slot_is_used_in_a_release_that_lacks_it():
    header = (OLD_ORT.include / "onnxruntime_c_api.h").read_text(encoding="utf-8")
    version = int(re.search(r"#define ORT_API_VERSION (\d+)", header)[1])
    slots = re.findall(r"X\((\w+), \d+, (\d+)\)", (ROOT / "src/hook/ort_slots.h").read_text())
    assert len(slots) > 50
    for name, since in slots:
        declared = re.search(rf"\b{name}\b|RELEASE\({name.removeprefix('Release')}\)", header)
        assert bool(declared) == (int(since) <= version), name


def test_hook_needs_only_an_old_libc():
    hook = INFERSPY.with_name("libinferspy_hook.so")
    text = execute(need_program("objdump"), "-p", hook, check=True).stdout
    assert re.findall(r"NEEDED\s+(\S+)", text) == ["libc.so.6"]
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", text)) <= 17


def test_two_runtimes_in_one_process(record, corner_cases):
    command = corner_cases("two-libraries", OLD_ORT.library, NEW_ORT.library)
    recording = record_unchanged(record, *command, status=0)
    runs = {
        session["runtime_version"]: len(spans(recording, session, "inference"))
        for session in sessions(recording)
    }
    old, new = (ort.library.name.split(".so.")[1] for ort in (OLD_ORT, NEW_ORT))
    assert runs == {old: 2, new: 1}


def test_unloading_and_loading_again(record, corner_cases, ort):
    recording = record_unchanged(record, *corner_cases("reload", ort.library), status=0)
    assert counts(recording.model("dense.onnx")) == (6, 6, 0, 0)


def test_options_follow_a_clone_and_end_with_their_release(record, corner_cases, ort):
    recording = record_unchanged(record, *corner_cases("clone-options", ort.library), status=0)
    keys = ["providers", "intra_op_threads", "inter_op_threads", "parallel"]
    assert [list(pick(session, keys).values()) for session in sessions(recording)] == [
        ["AzureExecutionProvider,CPUExecutionProvider", 1, 3, 1],
        ["CPUExecutionProvider", 0, 0, 0],
    ]


def test_providers_are_unknown_beside_a_provider_library(record, corner_cases, compile_c):
    stand_in = compile_c("void *GetProvider(void) { return 0; }", "-shared", "-fPIC")
    recording = record(*corner_cases("once", OLD_ORT.library), env={"LD_PRELOAD": str(stand_in)})
    assert recording.model("dense.onnx")["providers"] == []


def test_model_editor_and_provider_devices(record, corner_cases):
    recording = record_unchanged(record, *corner_cases("newer-calls", NEW_ORT.library), status=0)
    assert counts(recording.model("dense")) == (1, 1, 0, 0)
    assert recording.model("dense.onnx")["providers"][0] == recording.stdout.strip()


def test_program_that_closes_descriptors_and_clears_its_environment(record, corner_cases):
    command = corner_cases("close-descriptors", OLD_ORT.library)
    recording = record_unchanged(record, *command, status=0)
    assert counts(recording.model("dense.onnx")) == (1, 2, 0, 0)


def test_exec_after_using_the_runtime(record, corner_cases):
    recording = record_unchanged(record, *corner_cases("exec", OLD_ORT.library), status=0)
    assert counts(recording.model("dense.onnx")) == (2, 2, 0, 0)


@pytest.mark.parametrize(("runs", "overflows"), [(100_000, False), (400_000, True)])
def test_every_run_is_counted_while_inferspy_is_stopped(record, corner_cases, runs, overflows):
    recording = record(*corner_cases("flood", OLD_ORT.library, runs))
    assert recording.status == 0, recording.stderr
    dropped = recording.report["dropped"]
    assert (dropped > 0) == overflows
    assert counts(recording.model("dense.onnx")) == (1, runs - dropped, 0, 0)


def test_file_size_limit_raises_no_signal(record, corner_cases):
    command = ["sh", "-c", 'ulimit -f 100; exec "$@"', "sh", *corner_cases("once", OLD_ORT.library)]
    (entry,) = record_unchanged(record, *command, status=0).unavailable("sessions")
    assert "ulimit -f" in entry["why"]


def test_python_cannot_tell_the_difference(record, ort, models):
    recording = record_python(record, ort, models, PYTHON_LOOKS_AT_ITSELF)
    assert recording.stdout.endswith("None\n")
    assert counts(recording.model("dense.onnx")) == (1, 8, 4, 0)
    (session,) = sessions(recording)
    assert len(spans(recording, session, "session_release")) == 1


def test_python_value_vectors_and_bound_addresses(record, ort, models):
    script = """
value = ort.OrtValue.ortvalue_from_numpy(x)
feeds, fetches = native.OrtValueVector(), native.OrtValueVector()
feeds.push_back(value._get_c_value())
cpu = native.OrtDevice(native.OrtDevice.cpu(), native.OrtDevice.default_memory(), 0)
session.run_with_ortvaluevector(ort.RunOptions(), ["x"], feeds, ["y"], fetches, [cpu])
session.run(None, {"x": value})
binding = session.io_binding()
binding.bind_input("x", "cpu", 0, np.float32, (2, 64), x.ctypes.data)
binding.bind_output("y")
session.run_with_iobinding(binding)
"""
    recording = record_python(record, ort, models, script)
    runs = spans(recording, sessions(recording)[0], "inference")
    assert [run["inputs"] for run in runs] == ["x[3,64]", "x[3,64]", "x[2,64]"]


def test_python_global_pool(record, models):
    script = """
import sys, onnxruntime as ort
ort.set_global_thread_pool_sizes(3, 1)
options = ort.SessionOptions()
options.use_per_session_threads = False
session = ort.InferenceSession(sys.argv[1], options)
"""
    recording = record(NEW_ORT.python, "-c", script, models / "dense.onnx")
    expected = {"global_pool": 1, "intra_op_threads": 3, "pool_threads": 2}
    assert pick(sessions(recording)[0], expected) == expected
