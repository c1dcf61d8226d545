"""host.py MODEL CREATION ACTION: uses the onnxruntime wheel as README.md describes.

CREATION is file, memory or one-thread.
ACTION is sync, async, bound, ort-values, concurrent, fork, spawn, crash or hang.
"""

import ctypes
import faulthandler
import multiprocessing
import os
import queue
import signal
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime as ort

SHAPES = [(2, 64), (2, 64), (1, 63), (7, 64), (2, 64)]
CALLERS, RUNS_PER_CALLER, WORKERS = 4, 20, 2


def create_session(model, creation):
    ort.set_default_logger_severity(4)
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1 if creation == "one-thread" else 3
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if creation == "memory":
        with open(model, "rb") as file:
            model = file.read()
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run_sync(session, x):
    return session.run(None, {"x": x})[0]


def run_async(session, x):
    results, let_go = queue.SimpleQueue(), threading.Event()

    def callback(outputs, context, error):
        results.put(error or outputs[0].copy())

    # Releasing the session while its pool still needs the interpreter would deadlock, so wait
    # until the runtime lets go of the callback.
    weakref.finalize(callback, let_go.set)
    session.run_async(["y"], {"x": x}, callback, None)
    del callback
    result = results.get()
    let_go.wait()
    if isinstance(result, str):
        raise RuntimeError(result)
    return result


def run_bound(session, x):
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()[0]


def run_ort_values(session, x):
    feed = {"x": ort.OrtValue.ortvalue_from_numpy(x)}
    return session.run_with_ort_values(["y"], feed)[0].numpy().copy()


RUNS = {"sync": run_sync, "async": run_async, "bound": run_bound, "ort-values": run_ort_values}


def run_usual_inputs(session, run=run_sync):
    for shape in SHAPES:
        try:
            print(f"sum {run(session, np.ones(shape, 'f4')).sum():.0f}", flush=True)
        except Exception as error:
            print("refused with", type(error).__name__, repr(str(error)), flush=True)


def run_concurrently(session):
    def call_repeatedly(_):
        together.wait()
        for _ in range(RUNS_PER_CALLER):
            run_sync(session, np.ones((256, 256), "f4"))

    together = threading.Barrier(CALLERS)
    with ThreadPoolExecutor(CALLERS) as callers:
        list(callers.map(call_repeatedly, range(CALLERS)))


def cpu_clock_of_this_thread():
    """A function that any thread may call for this one's CPU seconds."""
    if sys.platform != "win32":
        clock = time.pthread_getcpuclockid(threading.get_ident())
        return lambda: time.clock_gettime(clock)
    kernel32, query_information = ctypes.windll.kernel32, 0x40
    thread = kernel32.OpenThread(query_information, False, threading.get_native_id())

    def read():
        times = [ctypes.c_uint64() for _ in ("created", "ended", "kernel", "user")]
        kernel32.GetThreadTimes(ctypes.c_void_p(thread), *map(ctypes.byref, times))
        return (times[2].value + times[3].value) / 1e7

    return read


def crash():
    if sys.platform == "win32":
        faulthandler._read_null()
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.kill(os.getpid(), signal.SIGSEGV)


def run_endlessly(session, action):
    def watch():
        # Nothing but the run can use this much.
        start = caller_clock()
        while caller_clock() - start < 0.2:
            time.sleep(0.01)
        print("in flight", flush=True)
        if action == "crash":
            crash()

    caller_clock = cpu_clock_of_this_thread()
    threading.Thread(target=watch).start()
    run_sync(session, np.ones((3, 64), "f4"))


def create_and_run(model, creation):
    run_usual_inputs(create_session(model, creation))


def run_workers(method, work, *arguments):
    for _ in range(WORKERS):
        worker = multiprocessing.get_context(method).Process(target=work, args=arguments)
        worker.start()
        worker.join()
        assert worker.exitcode == 0


def main(model, creation, action):
    try:
        session = create_session(model, creation)
    except Exception as error:
        print("refused with", type(error).__name__, repr(str(error)))
        return
    if action == "concurrent":
        run_concurrently(session)
    elif action in ("crash", "hang"):
        run_endlessly(session, action)
    elif action == "fork":
        run_usual_inputs(session)
        run_workers("fork", run_usual_inputs, session)
    elif action == "spawn":
        run_usual_inputs(session)
        run_workers("spawn", create_and_run, model, creation)
    else:
        run_usual_inputs(session, RUNS[action])


if __name__ == "__main__":
    main(*sys.argv[1:])
    print("host is done", file=sys.stderr)
    sys.exit(7)
