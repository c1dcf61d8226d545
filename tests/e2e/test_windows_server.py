"""`view` and `report --html` of inferspy.exe, asked from Linux."""

import base64
import contextlib
import re
import socket

import pytest

import harness
import wine
from server_support import ANY_PORT, serving

RECORDING = harness.ROOT / "tests" / "fixtures" / "recordings" / "version-1-linux.ispy"
STATUS = "/api/v1/status"


def view(*words):
    return serving(*wine.command(wine.need_inferspy(), "view", RECORDING, *words))


@pytest.fixture(scope="module")
def server():
    with view(*ANY_PORT) as started:
        yield started


def test_view_serves_the_page_the_recording_and_a_stream(server):
    assert re.fullmatch(r"[0-9a-f]{32}", server.token)
    assert "<!--data-->" in server.get("/").text
    assert server.get("/api/v1/recording").body == RECORDING.read_bytes()
    assert server.get("/api/v1/report").json["models"][0]["inferences"] == 203
    with server.events("/api/v1/stream?format=chunks") as events:
        assert events.until("status").json["mode"] == "view"
        assert base64.b64decode(events.until("chunk").data) in RECORDING.read_bytes()


def test_the_guard_holds(server):
    assert server.get(STATUS, {"Authorization": None}).status == 401
    assert server.get(STATUS, {"Host": "site.example"}).status == 403
    assert server.get(STATUS, {"Origin": "http://site.example"}).status == 403


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = wine.inferspy("view", RECORDING, "--listen", str(port))
    assert result.returncode == 1
    assert f"port {port} of 127.0.0.1 is in use" in result.stderr


def test_html_holds_the_recording(tmp_path):
    path = tmp_path / "頁.html"
    wine.inferspy("report", RECORDING, "--html", path, check=True)
    assert base64.b64encode(RECORDING.read_bytes()) in path.read_bytes()


def test_run_keeps_its_token_and_ends_though_clients_are_connected():
    script = "set /p line=& if defined INFERSPY_TOKEN (exit 1) else (exit 7)"
    words = ["run", "--serve", *ANY_PORT, "--", "cmd.exe", "/c", script]
    command = wine.command(wine.need_inferspy(), *words)
    with serving(*command, env={"INFERSPY_TOKEN": "t" * 20}) as run, contextlib.ExitStack() as held:
        assert run.token == "t" * 20
        for _ in range(4):
            held.enter_context(run.open("GET", STATUS)).read()
        held.enter_context(run.events("/api/v1/stream")).until("status")
        run.process.stdin.close()
        assert run.wait() == 7
