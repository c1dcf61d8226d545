#!/usr/bin/env python3
"""The usual psutil sampling loop: PID HZ [--threads]. It runs until killed."""

import collections
import sys
import time

import psutil


def main() -> None:
    pid, hz = int(sys.argv[1]), float(sys.argv[2])
    per_thread = "--threads" in sys.argv
    target = psutil.Process(pid)
    ring: collections.deque[list[object]] = collections.deque(maxlen=100_000)
    start, samples = time.monotonic(), 0
    while True:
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


if __name__ == "__main__":
    main()
