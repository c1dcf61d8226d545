"""`serve` left on: what the default configuration costs, and whether anything grows under churn."""

import json
import os
import re
import secrets
import statistics
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path

from common import INFERSPY, ROOT, WORKLOADS, Bench, Row, cpu_s, output_of, words
from live import Served

EXAMPLE = ROOT / "examples" / "monitoring.yaml"
RING_S = 100_000 / 50  # its max_samples, at its rate
RATE, SETTLE_S, SECONDS = 50, 2, 5
BUSY_RATE, BUSY_MOST_S = 50_000, 180
RESTARTS, WORKERS, WORKER_RATE, RUNS = 40, 250, 400, 3
FILE_HEADER, CHUNK_HEADER = 12, 68
MB = 1e6


@contextmanager
def agent(bench: Bench, *options: object) -> Iterator[Served]:
    command = words(INFERSPY, "serve", "--listen", "127.0.0.1:0", *options)
    env = {**os.environ, "INFERSPY_STATE_DIR": str(bench.folder / "state")}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        assert process.stderr
        found = map(re.compile(r":(\d+)/\?token=(\S+)").search, process.stderr)
        address = next(filter(None, found))
        try:
            yield Served(process.pid, int(address[1]), address[2])
        finally:
            process.terminate()


def hook_environment(socket: str) -> dict[str, str]:
    printed = output_of(INFERSPY, "serve", "--hook-socket", socket, "--print-env")
    return {**os.environ, **dict(line.split("=", 1) for line in printed.splitlines())}


def scrape(server: Served, name: str) -> float:
    connection = HTTPConnection("127.0.0.1", server.port, timeout=30)
    connection.request("GET", "/metrics")
    text = connection.getresponse().read().decode()
    connection.close()
    return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)))


def memory(server: Served, key: str) -> int:
    found = re.search(rf"{key}:\s+(\d+) kB", Path(f"/proc/{server.pid}/status").read_text())
    assert found
    return int(found[1]) * 1024


def descriptors(server: Served) -> int:
    """All but sockets, which come and go with requests."""
    return sum(e.exists() and not e.is_socket() for e in Path(f"/proc/{server.pid}/fd").iterdir())


def held(server: Served) -> dict[int, int]:
    """The size of each chunk in the ring, by its sequence number."""
    with server.get("recording") as response:
        data = response.read()
    at, sizes = FILE_HEADER, {}
    while at < len(data):
        sequence, size = struct.unpack_from("<II", data, at + 8)
        sizes[sequence] = CHUNK_HEADER + size
        at += CHUNK_HEADER + size
    return sizes


def default_cost(bench: Bench, how: str, socket: str | None) -> Iterator[Row]:
    script = WORKLOADS / "paced.py"
    options = ["--config", EXAMPLE, "--follow", script, *(["--hook-socket", socket] * bool(socket))]
    command = words(sys.executable, script, bench.convnet, 2, RATE)
    env, pipe = hook_environment(socket) if socket else None, subprocess.PIPE
    with (
        agent(bench, *options) as server,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env) as service,
    ):
        assert service.stdout
        service.stdout.readline()
        time.sleep(SETTLE_S)
        before, counted = held(server), scrape(server, "inferspy_inferences_total")
        start_s, before_s = time.monotonic(), cpu_s(server.pid)
        time.sleep(SECONDS)
        used_s, elapsed_s = cpu_s(server.pid) - before_s, time.monotonic() - start_s
        counted = scrape(server, "inferspy_inferences_total") - counted
        resident, peak = memory(server, "VmRSS"), memory(server, "VmHWM")
        added = sum(size for sequence, size in held(server).items() if sequence not in before)
    percent, ring = 100 * used_s / elapsed_s, added / elapsed_s * RING_S
    yield Row(
        f"serve, default configuration, CPU, {how}",
        f"{percent:.2f}% of a core",
        "< 0.7%",
        percent < 0.7 and counted > 0,
        f"{counted / elapsed_s:.0f} inferences a second" if counted else "it saw no inference",
    )
    yield Row(
        f"serve, default configuration, memory, {how}",
        f"{(peak + ring) / MB:.1f} MB",
        "< 25 MB",
        peak + ring < 25 * MB,
        f"{resident / MB:.1f} MB resident, {peak / MB:.1f} MB at the peak, and {ring / MB:.1f} MB "
        "projected for a full ring",
    )


def busy(bench: Bench, socket: str) -> Row:
    """Fills the ring for real, to its limit in bytes."""
    program, pipe = bench.native_loop, subprocess.PIPE
    command = words(program, bench.tiny_model, 1, 1, BUSY_RATE, BUSY_RATE)
    sizes, rates, is_full = [], [], False
    with (
        agent(bench, "--config", EXAMPLE, "--follow", program, "--hook-socket", socket) as server,
        subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, env=hook_environment(socket)) as loop,
    ):
        assert loop.stdin
        assert loop.stdout
        deadline = time.monotonic() + BUSY_MOST_S
        while not is_full and time.monotonic() < deadline:
            loop.stdin.write(b"\n")
            rates.append(float(loop.stdout.readline().split()[1]))
            sizes.append(memory(server, "VmRSS"))
            is_full = min(held(server), default=0) > 0
    return Row(
        "serve, default configuration, memory, very busy",
        f"{max(sizes) / MB:.1f} MB",
        "< 25 MB",
        is_full and max(sizes) < 25 * MB,
        f"{statistics.median(rates):,.0f} inferences a second, "
        + ("until the ring was full" if is_full else "but the ring never filled"),
    )


@dataclass
class Turnover:
    """Counts the times that the ring held nothing of what it held before."""

    server: Served
    count: int = 0
    done: threading.Event = field(default_factory=threading.Event)

    def watch(self) -> None:
        newest = -1
        # With a page open, chunks come ten times a second.
        with self.server.get("stream") as stream:
            while not self.done.is_set() and (line := stream.readline()):
                sequences = held(self.server) if line.startswith(b"event") else {}
                if sequences and min(sequences) > newest:
                    self.count += newest >= 0
                    newest = max(sequences)


def settle(server: Served) -> None:
    deadline = time.monotonic() + 30
    while scrape(server, "inferspy_processes") and time.monotonic() < deadline:
        time.sleep(0.1)
    time.sleep(2.5)  # for the last perf events to be closed


def soak(bench: Bench, socket: str) -> Iterator[Row]:
    program = bench.compile("workers", *bench.ort_flags)
    settings = {
        "process": {"sampling_rate_hz": 50},
        "storage": {"max_samples": 10},
        "targets": [{"path": str(program)}],
        "hook_socket": socket,
    }
    path = bench.folder / "soak.yaml"
    path.write_text(json.dumps({"monitoring": settings}))
    command = words(program, bench.tiny_model, WORKERS, WORKER_RATE, RUNS)
    env, sizes, restarts = hook_environment(socket), [], 0
    with agent(bench, "--config", path) as server:
        subprocess.run(command, env=env, check=True)  # the cgroup's files are opened for the first
        settle(server)
        files, turnover = descriptors(server), Turnover(server)
        watcher = threading.Thread(target=turnover.watch)
        watcher.start()
        while restarts < RESTARTS or (turnover.count < 100 and restarts < 2 * RESTARTS):
            subprocess.run(command, env=env, check=True)
            restarts += 1
            scrape(server, "inferspy_inferences_total")
            sizes.append(memory(server, "RssAnon"))
        turnover.done.set()
        watcher.join()
        settle(server)
        counted, files = scrape(server, "inferspy_inferences_total"), descriptors(server) - files
        peak = memory(server, "VmHWM")
    quarter, workers = len(sizes) // 4, (restarts + 1) * WORKERS
    early, late = (
        statistics.median(sizes[quarter : 2 * quarter]),
        statistics.median(sizes[-quarter:]),
    )
    yield Row(
        "serve, soak, heap from second to last quarter",
        f"{(late - early) / MB:+.2f} MB",
        "< 0.25 MB",
        late - early < 0.25 * MB and turnover.count >= 100,
        f"{early / MB:.2f} to {late / MB:.2f} MB, peak RSS {peak / MB:.1f} MB; {workers:,} workers "
        f"and sessions, {restarts} restarts, {turnover.count} turns of the ring",
    )
    yield Row("serve, soak, descriptors left over", f"{files}", "0", files <= 0)
    yield Row(
        "serve, soak, inferences in /metrics",
        f"{counted:,.0f}",
        f"{workers * RUNS:,}",
        counted == workers * RUNS,
    )


def measure(bench: Bench) -> Iterator[Row]:
    socket = f"bench-{secrets.token_hex(6)}"
    yield from default_cost(bench, "hook", socket)
    if os.geteuid() == 0:
        yield from default_cost(bench, "probes", None)
    yield busy(bench, socket)
    yield from soak(bench, socket)
