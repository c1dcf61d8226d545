"""Kills inferspy at random moments, and fills its disk. The program must not notice."""

import contextlib
import json
import os
import random
import re
import signal
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fault_support import REAL, THOROUGH, make_inputs, some, tell
from harness import (
    HOSTS,
    INFERSPY,
    NEW_ORT,
    PATIENCE_S,
    compile_program,
    execute,
    inferspy,
    launch,
    need_program,
)

FILE_HEADER, CHUNK_HEADER = 12, 68


def last_flush_s(data):
    """When the last whole chunk was flushed, on the monotonic clock; None if there is none."""
    at, flushed = FILE_HEADER, None
    while at + CHUNK_HEADER <= len(data):
        size, time_ns = struct.unpack_from("<12xI28xq", data, at)
        at += CHUNK_HEADER + size
        flushed = time_ns / 1e9 if at <= len(data) else flushed
    return flushed


def kill_once(command, path, delay_s, once_ready):
    """Returns the seconds that the recording lacks; None if the program had not been started."""
    with launch(INFERSPY, "run", "-o", path, "--", *command) as process:
        try:
            first = process.stdout.readline() + process.stdout.readline() if once_ready else ""
            began = time.monotonic()
            time.sleep(delay_s)
            killed = time.monotonic()
            process.kill()
            rest, errors = process.communicate("", timeout=PATIENCE_S)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if not first + rest:
        return None
    assert re.fullmatch(r"started\nready\n(\d+) of \1 right\n", first + rest), errors
    report, flushed = inferspy("report", path, "--json"), last_flush_s(path.read_bytes())
    if flushed is None:
        assert "no whole chunk" in report.stderr
        return killed - began
    assert not json.loads(report.stdout)["complete"]
    return killed - flushed


def test_after_a_kill_the_program_finishes_and_the_file_opens(tmp_path, models):
    source = HOSTS / "linux" / "steady_host.c"
    host = compile_program(tmp_path / "host", source, *NEW_ORT.link_flags(tmp_path))
    chance = random.Random(1)
    # A quarter of them come during the start, whose steps are short.
    moments = [
        (chance.uniform(0, 2.5), True) if number % 4 else (chance.uniform(0, 0.3) ** 2, False)
        for number in range(200 if THOROUGH else 4)
    ]
    with ThreadPoolExecutor(4) as pool:
        kills = [
            pool.submit(kill_once, [host, models / "dense.onnx"], tmp_path / f"{i}.ispy", *moment)
            for i, moment in enumerate(moments)
        ]
    lost = sorted(seconds for kill in kills if (seconds := kill.result()) is not None)
    assert len(lost) >= len(kills) * 3 // 4
    tell("kills", f"{len(kills)}, {len(kills) - len(lost)} before the program's start")
    tell("seconds lost", f"median {lost[len(lost) // 2]:.2f}, most {lost[-1]:.2f}")
    # A loaded machine can delay any flush, so only `make stress` holds it to a time.
    assert not THOROUGH or lost[-1] <= 1


WRITERS = [
    ["report", REAL, "--html"],
    ["export", REAL, "--format", "csv", "-o"],
    ["export", REAL, "--format", "perfetto", "-o"],
    ["export", "stacks.ispy", "--format", "flamegraph", "-o"],
    ["export", "stacks.ispy", "--format", "speedscope", "-o"],
    ["import", "trace.etl", "-o"],
    ["import", "profile.json", "-o"],
    ["trades", "trades.csv", "--html"],
]


@pytest.mark.parametrize("words", WRITERS, ids=range(len(WRITERS)))
def test_a_full_disk_is_named_and_no_half_file_stays(tmp_path, tmp_path_factory, words):
    """On a disk of 16 KiB that only this command sees, with so many pages free."""
    inputs, disk = make_inputs(tmp_path_factory.getbasetemp()), tmp_path / "disk"
    disk.mkdir()
    private = [need_program("unshare"), "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size=16k none {disk}"
    if execute(*private, mount).returncode != 0:
        pytest.skip("this machine allows no private mount")
    inferspy(*words, tmp_path / "whole", cwd=inputs, check=True)
    needed = (tmp_path / "whole").stat().st_size
    for free in (sizes := some(range(0, min(needed, 16384), os.sysconf("SC_PAGESIZE")), 1)):
        script = f'{mount} && head -c {16384 - free} /dev/zero >{disk}/filler && "$@"; '
        script += f"echo $?; ls {disk}"
        done = execute(*private, script, "sh", INFERSPY, *words, disk / "out", cwd=inputs)
        assert done.stdout.split() == ["1", "filler"], done.stderr
        assert "No space left" in done.stderr
    tell("full disks", len(sizes))
