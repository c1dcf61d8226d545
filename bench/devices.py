"""Accelerators that are missing, half busy or stuck, in made-up trees of /sys."""

import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from common import INFERSPY, Bench, Row, output_of, spread, words

NPU = "sys/class/accel/accel0/device"
GPU = "sys/devices/platform/gpu.0"
BUSY_SECONDS = 4
BLOCK_S = 2


def make_tree(bench: Bench, name: str, files: dict[str, str]) -> Path:
    """With the real /proc, so that the process is sampled as ever."""
    root = bench.folder / name
    root.mkdir()
    (root / "proc").symlink_to("/proc")
    for file, text in files.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        put(root / file, text)
    return root


def put(path: Path, text: object) -> None:
    """A reader never sees half of it."""
    path.with_name("next").write_text(f"{text}\n")
    path.with_name("next").replace(path)


@contextmanager
def recording(bench: Bench, root: Path) -> Iterator[None]:
    """Records a program that lives as long as the block."""
    command = words("env", f"INFERSPY_SYSROOT={root}", *bench.watched, "sh", "-c", "echo; cat")
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        process.stdout.readline()
        yield


def no_accelerator(bench: Bench) -> Row:
    with recording(bench, make_tree(bench, "bare", {})):
        time.sleep(0.5)
    text = output_of(INFERSPY, "report", bench.folder / "bench.ispy")
    lines = [line for line in text.splitlines() if re.search("GPU|NPU|accelerator", line)]
    zeros = re.findall(r"(?<![\d.,])0(?:\.0+)? ?[mµ]?(?:W|J|MHz|°C)", text)
    met = len(lines) == 1 and not re.search(r"\d", lines[0]) and not zeros
    met = met and not bench.report()["devices"]
    result = f"{len(lines)} line, {len(zeros)} zeros"
    detail = " ".join(" ".join(lines).split())
    return Row("the report with no accelerator", result, "1 line, no zeros", met, detail)


def half_busy(bench: Bench) -> Row:
    """The engine works for 10 ms in every 20."""
    files = {f"{NPU}/uevent": "DRIVER=intel_vpu", f"{NPU}/npu_busy_time_us": "0"}
    root = make_tree(bench, "half", files)
    started = time.monotonic()

    def advance() -> float:
        now = time.monotonic()
        cycles, phase_us = divmod(int((now - started) * 1e6), 20_000)
        put(root / NPU / "npu_busy_time_us", cycles * 10_000 + min(phase_us, 10_000))
        return now

    percents = []
    for _ in range(bench.rounds):
        end = advance() + BUSY_SECONDS
        with recording(bench, root):
            while advance() < end:
                time.sleep(0.001)
        percents.append(bench.report()["devices"][0]["utilization_percent"]["mean"])
    met = all(abs(percent - 50) <= 2 for percent in percents)
    return Row("an engine that is busy half the time, in %", spread(percents, 1), "50 ± 2", met)


def longest_device_gap_s(bench: Bench) -> float:
    text = output_of(INFERSPY, "export", bench.folder / "bench.ispy", "--format", "jsonl")
    rows = (json.loads(line) for line in text.splitlines())
    times = [r["time_s"] for r in rows if r["record"] == "sample" and r["scope"] == "device"]
    return float(max(later - earlier for earlier, later in pairwise(sorted(times))))


def late_samples(bench: Bench, root: Path, blocks: bool) -> int:
    """Opening a FIFO blocks until it has a writer, as a call into a stuck driver would."""
    load, fifo = root / GPU / "load", root / GPU / "fifo"
    with recording(bench, root):
        time.sleep(0.5)
        if blocks:
            os.mkfifo(fifo)
            os.link(fifo, root / "link")
            (root / "link").replace(load)
        time.sleep(BLOCK_S + 0.1)  # the next read is up to 0.1 s away
        put(load, 500)
        if blocks:
            os.close(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK))  # fails if nothing is waiting
            fifo.unlink()
        time.sleep(0.5)
    return int(bench.report()["overhead"]["late_samples"])


def blocked_source(bench: Bench) -> Row:
    root = make_tree(bench, "stuck", {f"{GPU}/load": "500"})
    free, blocked, gaps = [], [], []
    for _ in range(bench.rounds):
        free.append(late_samples(bench, root, blocks=False))
        blocked.append(late_samples(bench, root, blocks=True))
        gaps.append(longest_device_gap_s(bench))
    met = statistics.median(blocked) <= statistics.median(free) and min(gaps) >= BLOCK_S
    detail = f"{spread(free)} with no block; the device was silent for {spread(gaps, 1)} s"
    title = f"late samples while a source blocks for {BLOCK_S} s"
    return Row(title, spread(blocked), "none added", met, detail)


def measure(bench: Bench) -> Iterator[Row]:
    yield no_accelerator(bench)
    yield half_busy(bench)
    yield blocked_source(bench)
