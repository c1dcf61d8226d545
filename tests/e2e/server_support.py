"""Starts a command that serves the dashboard, and talks to it.

with serving(INFERSPY, "view", path, *ANY_PORT) as server:    or the `serve` fixture
    server.get("/api/v1/status").json
    server.post("/api/v1/start", {"next": True}).status
    with server.events("/api/v1/stream") as events:
        events.until("status", lambda event: event.json["state"] == "stopped")
"""

import contextlib
import http.client
import json
import os
import re
import signal
import threading
import time
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from harness import PATIENCE_S, launch, wait_until

ANY_PORT = ["--listen", "127.0.0.1:0"]


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Event:
    name: str
    data: str

    @property
    def json(self):
        return json.loads(self.data)


class Events:
    """Server-sent events, read as they are asked for. Comments are left out."""

    def __init__(self, response):
        self.response = response

    def __iter__(self):
        return self

    def __next__(self):
        name, data, deadline = "message", [], time.monotonic() + PATIENCE_S
        while line := self.response.readline().decode():
            assert time.monotonic() < deadline, "gave up waiting for an event"
            field, _, value = line.removesuffix("\n").partition(":")
            if field == "event":
                name = value.removeprefix(" ")
            elif field == "data":
                data.append(value.removeprefix(" "))
            elif line == "\n" and data:
                return Event(name, "\n".join(data))
        raise StopIteration

    def until(self, name, condition=lambda event: True):
        """Skips to the first such event."""
        deadline = time.monotonic() + PATIENCE_S
        for event in self:
            if event.name == name and condition(event):
                return event
            assert time.monotonic() < deadline, f"gave up waiting for a {name} event"
        raise AssertionError(f"the stream ended before the {name} event")


class Server:
    """A started command that prints its address to stderr, which is read from here on."""

    def __init__(self, process):
        self.process = process
        self._lines = []
        self._reader = threading.Thread(target=self._read_stderr, daemon=True)
        self._reader.start()
        wait_until(lambda: self._printed_url() or not self._reader.is_alive(), "the address")
        assert self._printed_url(), f"no address was printed:\n{self.stderr}"
        self.url = self._printed_url()[0]
        parts = urlsplit(self.url)
        self.host, self.port, self.origin = parts.hostname, parts.port, f"http://{parts.netloc}"
        (self.token,) = parse_qs(parts.query)["token"]

    def _read_stderr(self):
        with contextlib.suppress(ValueError):
            for line in self.process.stderr:
                self._lines.append(line)

    def _printed_url(self):
        return re.search(r"http://\S+/\?token=\S+", self.stderr)

    @property
    def stderr(self):
        """What it has printed so far."""
        return "".join(self._lines)

    @contextlib.contextmanager
    def open(self, method, path, body=None, headers=None):
        """Gives the unread response. `body` is bytes, or is sent as JSON. The token is sent, and
        a header that is given as None is not."""
        defaults = {"Authorization": f"Bearer {self.token}"}
        if body is not None:
            defaults["Content-Type"] = "application/json"
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {**defaults, **(headers or {})}
        headers = {name: value for name, value in headers.items() if value is not None}
        connection = http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE_S)
        with contextlib.closing(connection):
            connection.request(method, path, body, headers)
            with connection.getresponse() as response:
                yield response

    def request(self, method, path, body=None, headers=None):
        with self.open(method, path, body, headers) as response:
            return Answer(response.status, response.headers, response.read())

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body=None, headers=None):
        return self.request("POST", path, {} if body is None else body, headers)

    @contextlib.contextmanager
    def events(self, path, body=None):
        """Gives Events. With a body, it is a POST."""
        with self.open("GET" if body is None else "POST", path, body) as response:
            assert response.status == 200, response.read()
            assert response.headers.get_content_type() == "text/event-stream"
            yield Events(response)

    def status(self):
        return self.get("/api/v1/status").json

    def wait_for_state(self, state):
        """Returns the status."""
        return wait_until(lambda: (now := self.status())["state"] == state and now, state)

    def wait(self):
        """Waits for its end and for all of stderr, and returns the exit status."""
        status = self.process.wait(PATIENCE_S)
        self._reader.join(PATIENCE_S)
        return status

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.wait()


@contextlib.contextmanager
def serving(*command, **options):
    """Gives a Server, for a fixture of any scope. Its process group is killed at the end."""
    process = launch(*command, errors="replace", **options)
    try:
        yield Server(process)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        for pipe in (process.stdin, process.stdout):
            if pipe:
                pipe.close()
