"""The live stream: how soon an inference is on it, and what a client costs the collector."""

import json
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from http.client import HTTPConnection, HTTPResponse

from common import INFERSPY, ROOT, WORKLOADS, Bench, Row, cpu_s, output_of, spread, words
from peers import SETTLE_S

SECONDS = 3
RATE = 50


@dataclass
class Served:
    pid: int
    port: int
    token: str

    @contextmanager
    def get(self, route: str) -> Iterator[HTTPResponse]:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        headers = {"Authorization": f"Bearer {self.token}"}
        connection.request("GET", f"/api/v1/{route}", headers=headers)
        with connection.getresponse() as response:
            yield response
        connection.close()


@contextmanager
def served(bench: Bench, *launcher: object) -> Iterator[Served]:
    run = [*launcher, INFERSPY, "run", "--serve", "--listen", "127.0.0.1:0"]
    command = words(*run, "--", sys.executable, WORKLOADS / "paced.py", bench.convnet, 2, RATE)
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
        assert process.stdout
        assert process.stderr
        address = next(
            filter(None, map(re.compile(r":(\d+)/\?token=(\S+)").search, process.stderr))
        )
        process.stdout.readline()
        try:
            yield Served(process.pid, int(address[1]), address[2])
        finally:
            process.communicate()


def lines_for(response: HTTPResponse, seconds: float) -> Iterator[bytes]:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield response.readline()


def latency(bench: Bench, how: str, *launcher: object) -> Row:
    delays_ms = []
    with served(bench, *launcher) as server, server.get("stream") as stream:
        opened = time.time()
        for line in lines_for(stream, SECONDS * bench.rounds):
            if b'"name":"inference"' in line:
                now, span = time.time(), json.loads(line.removeprefix(b"data:"))
                start = datetime.fromisoformat(span["wall_time"]).timestamp()
                if start > opened:
                    delays_ms.append((now - start) * 1e3 - span["duration_ns"] / 1e6)
    return Row(
        f"an inference's end to the stream, {how}",
        f"{spread(delays_ms)} ms",
        "under 250 ms",
        max(delays_ms) < 250,
        f"{len(delays_ms)} inferences",
    )


def page_cost(bench: Bench) -> Row:
    alone, watched = [], []
    with served(bench) as server:
        time.sleep(SETTLE_S)
        for _ in range(bench.rounds):
            before = cpu_s(server.pid)
            time.sleep(SECONDS)
            alone.append((cpu_s(server.pid) - before) / SECONDS * 100)
            with server.get("stream?format=chunks") as stream:
                list(lines_for(stream, 0.3))  # what was recorded before
                before = cpu_s(server.pid)
                list(lines_for(stream, SECONDS))
                watched.append((cpu_s(server.pid) - before) / SECONDS * 100)
            time.sleep(0.5)  # until the collector has seen it go
    added = statistics.median(b - a for a, b in zip(alone, watched, strict=True))
    detail = f"the collector takes {spread(alone, 2)}% alone and {spread(watched, 2)}% with it"
    return Row("cost of one open page", f"{added:.2f}% of a core", "under 1%", added < 1, detail)


def stuck_clients(bench: Bench, count: int = 20) -> Row:
    with served(bench) as server:
        clients = [socket.socket() for _ in range(count)]
        for client in clients:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            client.connect(("127.0.0.1", server.port))
            request = f"GET /api/v1/stream?token={server.token} HTTP/1.1\r\n"
            client.sendall(f"{request}Host: 127.0.0.1:{server.port}\r\n\r\n".encode())
        time.sleep(2 * SECONDS)
        with server.get("report?from=1") as answer:
            report = json.load(answer)
        for client in clients:
            client.close()
    late, samples = report["overhead"]["late_samples"], report["process"]["samples"]
    measure = f"late samples, {count} clients that read nothing"
    return Row(measure, f"{late} of {samples}", "under 1%", late < samples / 100)


def measure(bench: Bench) -> Iterator[Row]:
    deny_perf = bench.folder / "deny_perf"
    output_of("cc", "-o", deny_perf, ROOT / "tests" / "hosts" / "linux" / "deny_perf.c")
    yield latency(bench, "by default")
    yield latency(bench, "without perf", deny_perf)
    yield page_cost(bench)
    yield stuck_clients(bench)
