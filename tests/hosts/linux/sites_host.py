"""sites_host.py FILE SITES BREAKPOINTS DRIVER MODEL: uses ONNX Runtime with a breakpoint on each
probe site, and prints as JSON what each step hit, and what DRIVER read from its session.

FILE is Python's module, or a shared library, which is then used through the C API.
"""

import ctypes
import gc
import json
import os
import shutil
import subprocess
import sys
import threading
from ctypes import byref, c_void_p
from pathlib import Path

import numpy as np

file, sites, breakpoints, driver, model = sys.argv[1:]
sites = json.loads(sites)
traps = ctypes.CDLL(breakpoints)
places, steps = [], {}
ROW = np.ones((1, 64), "f4")
# Options that hold paths of their own, which must never be taken for the model's.
OPTIMISED, PROFILE, LOG_ID = (os.path.abspath(f"{name}.onnx") for name in ["opt", "profile", "log"])


def set_breakpoints():
    lines = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    (code,) = (line for line in lines if line[-1] == os.path.realpath(file) and "x" in line[1])
    base = int(code[0].split("-")[0], 16) - int(code[2], 16)
    for name in ["construct", "initialize", "run", "destroy"]:
        for offset in [sites[name]["entry"], *sites[name]["exits"]]:
            is_exit = offset != sites[name]["entry"]
            places.append((name, is_exit))
            has_status = is_exit and name != "construct"
            assert traps.breakpoint_add(c_void_p(base + offset), has_status) == 0


def note(step, read=False):
    count = ctypes.c_int.in_dll(traps, "breakpoint_hit_count")
    hits = []
    for place, *arguments, stack, status in (ctypes.c_uint64 * 5 * count.value).in_dll(
        traps, "breakpoint_hits"
    ):
        name, is_exit = places[place]
        hit = {"function": name, "stack": stack}
        session = arguments[sites[name]["session"]]
        hits.append(hit | ({"failed": status != 0} if is_exit else {"session": session}))
    count.value = 0
    steps[step] = {"hits": hits}
    if read:
        command = [driver, "read", str(os.getpid()), str(hits[0]["session"])]
        steps[step]["read"] = subprocess.check_output(command, text=True).splitlines()


def use_module():
    import onnxruntime as ort

    def create(source, **config):
        options = ort.SessionOptions()
        options.optimized_model_filepath = OPTIMISED
        options.profile_file_prefix, options.logid = PROFILE, LOG_ID
        for key, value in config.items():
            options.add_session_config_entry(f"session.{key}", value)
        return ort.InferenceSession(source, options, ["CPUExecutionProvider"])

    set_breakpoints()
    session = create(model)
    note("create", read=True)
    session.run(None, {"x": ROW})
    note("run")
    binding = session.io_binding()
    binding.bind_cpu_input("x", ROW)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    note("bound")
    try:
        session.run(None, {"x": ROW[:, :3]})
    except ort.capi.onnxruntime_pybind11_state.InvalidArgument:
        note("failed")
    del session, binding
    gc.collect()
    note("destroy")

    def read_new(step, source, **config):
        note("before")
        kept = create(source, **config)
        note(step, read=True)
        del kept

    content = Path(model).read_bytes()
    read_new("memory", content)
    read_new("weights", content, model_external_initializers_file_folder_path=os.getcwd())
    read_new("short", shutil.copy(model, "a"), save_model_format="ORT")
    read_new("ort", shutil.copy(OPTIMISED, "small model é.ort"))


def use_library():
    library = ctypes.CDLL(file)
    library.OrtGetApiBase.restype = table = ctypes.POINTER(c_void_p)
    api = ctypes.CFUNCTYPE(table, ctypes.c_uint)(library.OrtGetApiBase()[0])(20)

    def call(slot, *arguments):
        return ctypes.CFUNCTYPE(c_void_p, *[c_void_p] * len(arguments))(api[slot])(*arguments)

    def make(slot, *arguments):
        made = c_void_p()
        assert not call(slot, *arguments, byref(made))
        return made

    # The numbers are places in OrtApi, which never change.
    environment, options = make(3, 3, b"test"), make(10)
    for slot, value in [(11, OPTIMISED.encode()), (20, LOG_ID.encode()), (24, 2)]:
        assert not call(slot, options, value)
    shape = (ctypes.c_int64 * 2)(*ROW.shape)
    tensor = make(49, make(69, 0, 0), ROW.ctypes.data, ROW.nbytes, shape, 2, 1)
    x, y = ((ctypes.c_char_p * 1)(name) for name in [b"x", b"y"])

    set_breakpoints()
    session = make(7, environment, model.encode(), options)
    note("create", read=True)
    assert steps["create"]["hits"][0]["session"] == session.value
    make(9, session, None, x, byref(tensor), 1, y, 1)
    note("run")
    binding = make(134, session)
    assert not call(136, binding, b"x", tensor)
    assert not call(138, binding, b"y", make(69, 0, 0))
    assert not call(133, session, None, binding)
    note("bound")
    done, output = threading.Event(), c_void_p()
    callback = ctypes.CFUNCTYPE(None, *[c_void_p] * 4)(lambda *_: done.set())
    assert not call(260, session, None, x, byref(tensor), 1, y, 1, byref(output), callback, None)
    done.wait()
    note("async")
    assert call(9, session, None, y, byref(tensor), 1, y, 1, byref(c_void_p()))
    note("failed")
    call(95, session)
    note("destroy")
    content = Path(model).read_bytes()
    make(8, environment, content, len(content), options)
    note("memory", read=True)


# Under Yama, a child needs leave to read its parent: PR_SET_PTRACER, PR_SET_PTRACER_ANY.
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)
(use_module if "pybind11" in file else use_library)()
print(json.dumps(steps), flush=True)
os._exit(0)
