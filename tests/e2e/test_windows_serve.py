"""`inferspy.exe serve`, on the real onnxruntime.dll. ETW is the stand-in's."""

# ruff: noqa: F811

import json

import pytest

import wine
from harness import wait_until
from server_support import ANY_PORT, serving
from test_serve import START, STOP, inferences, post, refusal, report
from test_standing import wait_for
from test_windows_attach import machine  # noqa: F401


@pytest.fixture
def server(machine):
    command = wine.command(machine.etw.launcher, wine.need_inferspy(), "serve", *ANY_PORT)
    with serving(*command, env=machine.etw.env()) as started:
        yield started


def test_one_recording_after_another(machine, server):
    program, older = machine.program(), machine.service("create")
    listed = {entry["pid"]: entry for entry in server.get("/api/v1/processes").json["processes"]}
    path = listed[older.pid]["path"]
    assert (listed[older.pid]["name"], path) == ("service.exe", wine.windows_path(program))
    assert "no process runs" in refusal(server, {"target": path.replace("Z:", "Y:")}, 422)
    started = post(server, START, {"target": path.upper().replace("\\", "/")})
    assert started["title"].startswith(f"service.exe (pid {older.pid})")  # then any conhost.exe
    machine.wait_until_traced(older)
    older.ask("run 7")
    post(server, STOP)
    assert sum(inferences(server).values()) == 7
    assert machine.etw.running() == set()

    assert "create an ONNX Runtime session" in post(server, START, {"next": True})["message"]
    newcomer = machine.service("create", "run 4")
    server.wait_for_state("recording")
    newcomer.end()
    ended = server.wait_for_state("stopped")
    assert ended["message"] == f"service.exe (pid {newcomer.pid}) exited with code 0."
    assert inferences(server) == {"dense.onnx": 4}
    assert report(server)["target"]["pid"] == newcomer.pid


def test_a_standing_target_is_followed_across_a_restart(machine, tmp_path):
    path = tmp_path / "monitoring.yaml"
    target = {"path": wine.windows_path(machine.program()), "label": "api"}
    path.write_text(json.dumps({"monitoring": {"targets": [target], "hook_socket": "unused"}}))
    options = [*ANY_PORT, "--config", wine.windows_path(path)]
    command = wine.command(machine.etw.launcher, wine.need_inferspy(), "serve", *options)
    first = machine.service("create")
    with serving(*command, env=machine.etw.env()) as server:
        assert "hook_socket is for Linux" in server.stderr
        assert wait_for(server, "process", pid=first.pid)["target"] == "api"
        first.end()
        ended = wait_for(server, "note", name="root_ended", pid=first.pid)
        assert (ended["text"], ended["value"]) == ("api", 0)
        second = machine.service()
        assert wait_for(server, "process", pid=second.pid)["target"] == "api"
        second.ask("create")
        second.ask("run 4")
        wait_until(lambda: inferences(server) == {"dense.onnx": 4}, "the inferences")
        assert len(machine.etw.calls("start")) == 1
    # Wine cannot send it Ctrl-C, so it was killed, and its trace is left for the next to clear.
    machine.etw.running = set


def test_standing_without_the_right_to_trace_says_so_at_once(machine):
    options = [*ANY_PORT, "--follow", "not-started.exe"]
    command = wine.command(machine.etw.launcher, wine.need_inferspy(), "serve", *options)
    with serving(*command, env=machine.etw.env(fault="deny")) as server:
        assert "Targets will get counters only" in server.stderr
        assert "net localgroup" in server.stderr
        assert "net localgroup" in wait_for(server, "unavailable", what="sessions")["fix"]
