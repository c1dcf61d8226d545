"""The playground: how true the figures of a 200 ms response are."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection

from common import INFERSPY, ROOT, Bench, Row, spread, words

# The stand-in's model "busy" works until its own CPU clock has advanced by this much.
TRUE_CPU_MS = 200
ORDER = {"model": "busy", "messages": [{"role": "user", "content": "Go"}], "usage": True}


@contextmanager
def started(pattern: str, *command: object) -> Iterator[re.Match[str]]:
    """Gives the first match in the command's output."""
    with subprocess.Popen(
        words(*command), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        assert process.stdout
        try:
            yield next(filter(None, map(re.compile(pattern).search, process.stdout)))
        finally:
            process.terminate()


def respond(port: int, token: str) -> tuple[float, float]:
    """A response's CPU time, and how long after its end that was known, in ms."""
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    connection.request("POST", "/api/v1/chat", json.dumps(ORDER), headers)
    events = connection.getresponse().read().splitlines()
    now_ns = time.monotonic_ns()
    connection.close()
    *_, done, usage = (json.loads(line[5:]) for line in events if line.startswith(b"data:"))
    return usage["cpu_seconds"] * 1e3, (now_ns - done["end_ns"]) / 1e6


def measure(bench: Bench) -> Iterator[Row]:
    stand_in = [sys.executable, ROOT / "tests/hosts/chat_server.py", bench.folder / "chat.jsonl"]
    with started(r"\d+", *stand_in) as port:
        serve = [INFERSPY, "serve", "--listen", "127.0.0.1:0", "--chat", f"127.0.0.1:{port[0]}"]
        with started(r":(\d+)/\?token=(\S+)", *serve) as address:
            results = [respond(int(address[1]), address[2]) for _ in range(4 * bench.rounds)]
    cpu_ms, delays_ms = zip(*results, strict=True)
    yield Row(
        f"CPU time given for a response that uses {TRUE_CPU_MS} ms",
        f"{spread(cpu_ms)} ms",
        "within 5%",
        all(abs(ms / TRUE_CPU_MS - 1) < 0.05 for ms in cpu_ms),
        f"known {spread(delays_ms)} ms after its end",
    )
