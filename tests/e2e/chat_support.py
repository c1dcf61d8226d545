"""Chat servers for the playground's tests. conftest.py offers the fixtures to every test."""

import contextlib
import json
import re
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import DEPS, HOSTS, launch, missing, need_path, wait_until


@dataclass
class ChatServer:
    process: subprocess.Popen
    port: int
    log: Path
    model: str  # one that answers well

    @property
    def url(self):
        """For --chat."""
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def pid(self):
        return self.process.pid

    def entries(self):
        """What the stand-in has logged."""
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]


@contextlib.contextmanager
def _running(*command, **options):
    with launch(*command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def _is_ready(server):
    assert server.process.poll() is None, server.log.read_text(errors="replace")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"http://127.0.0.1:{server.port}/health"):
            return True
    except urllib.error.HTTPError:  # 503 while it loads
        return False


@contextlib.contextmanager
def running_llama(folder):
    """conda-forge's llama.cpp. Its `model` is SmolLM2-135M-Instruct; or "generated", which writes
    random letters, where the set-up could not reach the hub."""
    program = need_path(DEPS / "llama" / "bin" / "llama-server")
    model = min((DEPS / "chat-model").glob("*.gguf"), default=None)
    if not model:
        missing("the chat model is missing: run `make setup`")
    log = folder / "llama.log"
    # More threads would spin against each other on a loaded machine.
    options = ["--threads", 1, "--ctx-size", 2048, "--parallel", 1, "--no-warmup", "--fit", "off"]
    options += ["--model", model, "--alias", model.stem, "--host", "127.0.0.1", "--port", 0]
    env = {"MKL_THREADING_LAYER": "SEQUENTIAL"}
    with (
        log.open("w") as output,
        _running(program, *options, "--offline", env=env, stdout=output, stderr=output) as process,
    ):

        def port():
            text = log.read_text(errors="replace")
            assert process.poll() is None, text
            return re.search(r"listening on http://127\.0\.0\.1:(\d+)\s", text)

        server = ChatServer(process, int(wait_until(port, "llama.cpp's port")[1]), log, model.stem)
        wait_until(lambda: _is_ready(server), "llama.cpp's model")
        yield server


@contextlib.contextmanager
def running_mock(folder, python=(sys.executable,)):
    """tests/hosts/chat_server.py, where each model's name picks a way to behave."""
    log = folder / "chat.jsonl"
    log.touch()
    with _running(*python, HOSTS / "chat_server.py", log, stderr=None) as process:
        yield ChatServer(process, int(process.stdout.readline()), log, "echo")


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    """A ChatServer with a real model. Keep `max_tokens` small: it has one thread."""
    with running_llama(tmp_path_factory.mktemp("llama")) as server:
        yield server


@pytest.fixture(scope="session")
def mock_chat_server(tmp_path_factory):
    """A ChatServer whose models include echo, busy, markup, thinking, endless, stalled and cut."""
    with running_mock(tmp_path_factory.mktemp("chat")) as server:
        yield server


@pytest.fixture
def down_chat_url():
    """A URL whose port is held, so that nobody else takes it, and is not listened on."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}/v1"


@dataclass
class Response:
    """The events of one POST /api/v1/chat. Those that did not come are None."""

    text: str = ""
    reasoning: str = ""
    pieces: int = 0
    error: dict | None = None
    done: dict | None = None
    usage: dict | None = None

    @property
    def seconds(self):
        return (self.done["end_ns"] - self.done["start_ns"]) / 1e9


def order(model, prompt="Hello", **settings):
    return {"model": model, "messages": [{"role": "user", "content": prompt}], **settings}


def chat(server, model, prompt="Hello", **settings):
    """Asks through a server_support.Server, and reads the whole response."""
    response, names = Response(), []
    with server.events("/api/v1/chat", order(model, prompt, **settings)) as events:
        for event in events:
            names.append(event.name)
            if event.name == "delta":
                response.text += event.json["text"]
                response.reasoning += event.json["reasoning"]
                response.pieces += 1
            else:
                setattr(response, event.name, event.json)
    ending = ["error"] * bool(response.error) + ["done"] + ["usage"] * settings.get("usage", False)
    assert names == ["delta"] * response.pieces + ending
    return response


def chat_until(is_true, server, model, prompt="Hello", **settings):
    """A response with usage that passes `is_true`. A busy machine can hold the sampler up for
    longer than a response lasts, so it may take a few."""
    for _ in range(8):
        response = chat(server, model, prompt, usage=True, **settings)
        assert not response.error
        if response.usage["cpu_percent"] and response.usage["rss_bytes"] and is_true(response):
            return response
    raise AssertionError(response)


def recorded_marks(server):
    lines = server.get("/api/v1/records").text.split("\n")[:-1]
    return [record for record in map(json.loads, lines) if record["record"] == "mark"]
