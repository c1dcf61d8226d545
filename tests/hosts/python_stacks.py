"""For a stack sampler: two threads work in turn, and a third only sleeps.

Takes the number of turns, of 0.1 s of CPU time each, and prints each phase's thread id as JSON.
"""

import ctypes
import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

PR_SET_PTRACER, PR_SET_PTRACER_ANY = 0x59616D61, -1
phases = {}


def work(name):
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        sum(range(20000))
    phases[name] = threading.get_native_id()


def first():
    work("first")


def second():
    work("second")


def asleep():
    time.sleep(3600)


if sys.platform == "linux":
    # Under Yama, only an ancestor could read this process otherwise.
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(PR_SET_PTRACER_ANY), 0, 0, 0)
threading.Thread(target=asleep, daemon=True).start()
with ThreadPoolExecutor(1) as worker:
    for _ in range(int(sys.argv[1])):
        first()
        worker.submit(second).result()
print(json.dumps(phases))
