#!/usr/bin/env python3
"""The usual psutil sampling loop, as a baseline: PID HZ SECONDS [--threads] -> JSON on stdout."""

import collections
import json
import sys
import time

import psutil


def main() -> None:
    pid, hz, seconds = int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3])
    per_thread = "--threads" in sys.argv
    target = psutil.Process(pid)
    ring: collections.deque[list[object]] = collections.deque(maxlen=100_000)
    start, cpu_start, samples = time.monotonic(), time.process_time(), 0
    while time.monotonic() - start < seconds:
        with target.oneshot():
            row: list[object] = [
                target.cpu_percent(),
                target.memory_info(),
                target.io_counters(),
                target.num_threads(),
                target.num_fds(),
            ]
            if per_thread:
                row.append(target.threads())
        ring.append(row)
        samples += 1
        time.sleep(max(0.0, start + samples / hz - time.monotonic()))
    cpu = time.process_time() - cpu_start
    result = {
        "samples": samples,
        "cpu_us_per_sample": cpu / samples * 1e6,
        "cpu_percent": cpu / (time.monotonic() - start) * 100,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
