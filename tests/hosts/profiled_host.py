"""profiled_host.py MODEL: the sessions of profiled_host.c, in Python."""

import ctypes
import sys

import numpy as np
import onnxruntime as ort


def create_and_run(options, runs):
    session = ort.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
    for _ in range(runs):
        session.run(None, {"x": np.zeros((1, 256), "f4")})
    return session


def end_profile(session):
    started = session.get_profiling_start_time_ns() != 0
    print(f"started {started:d}, file '{session.end_profiling()[:3]}'")


options = ort.SessionOptions()
options.intra_op_num_threads = 1
options.profile_file_prefix = "own"

session = create_and_run(options, 2)
for seen in (options, session.get_session_options()):
    assert (seen.enable_profiling, seen.profile_file_prefix) == (False, "own")
end_profile(session)
del session
create_and_run(None, 3)

options.enable_profiling = True
end_profile(create_and_run(options, 4))
options.enable_profiling = False

ctypes.pythonapi.Py_IncRef(ctypes.py_object(create_and_run(options, 5)))
