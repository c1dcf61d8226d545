"""`inferspy serve`: listing programs, and starting and stopping recordings through its API."""

# ruff: noqa: F811

import base64
import contextlib
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import INFERSPY, NEW_ORT, inferspy, read_report, wait_until
from probe_support import PYTHON_PUPPET, Puppet, only_child, patches, wait_until_armed
from server_support import ANY_PORT, serving
from test_attach import (  # noqa: F401
    NOBODY,
    island,
    name,
    open_folder,
    program,
    puppet,
    tell,
    unprivileged,
)

START, STOP = "/api/v1/start", "/api/v1/stop"
FILE_HEADER_BYTES = 12


@pytest.fixture
def serve_with():
    """serve_with(*options, command=[...]) gives a Server."""
    with contextlib.ExitStack() as servers:
        yield lambda *options, command=(INFERSPY,): servers.enter_context(
            serving(*command, "serve", *ANY_PORT, *options)
        )


@pytest.fixture
def server(serve_with):
    return serve_with()


def post(server, path, body=None):
    answer = server.post(path, body)
    assert answer.status == 200, answer.text
    return answer.json


def refusal(server, body, status):
    answer = server.post(START, body)
    assert answer.status == status, answer.text
    return answer.json["error"]


def report(server):
    return server.get("/api/v1/report").json


def inferences(server):
    return {model["model"]: model["inferences"] for model in report(server)["models"]}


def test_it_begins_idle_and_stopping_changes_nothing(server):
    status = server.status()
    assert (status["mode"], status["state"], status["can_control"]) == ("serve", "idle", True)
    assert status["recording"] is None
    assert post(server, STOP) == status
    assert server.stop() == 0


def test_only_programs_with_the_runtime_are_listed(server, puppet, program, name, start):
    loaded, plain = puppet(program, NEW_ORT.library), puppet()
    tell(loaded, "l")
    script = Puppet(start(NEW_ORT.python, PYTHON_PUPPET))
    script.do("nap 0")
    listed = {entry["pid"]: entry for entry in server.get("/api/v1/processes").json["processes"]}
    assert plain.pid not in listed
    assert listed[loaded.pid] == {
        "pid": loaded.pid,
        "name": name,
        "label": f"{name} (pid {loaded.pid})",
        "path": str(program),
    }
    assert listed[script.pid]["label"] == f"python puppet.py (pid {script.pid})"


def test_a_target_is_a_pid_a_name_or_a_path(server, puppet, program, name):
    pid, recordings = puppet().pid, set()
    targets = [pid, str(pid), name, str(program), f"{program.parent.name}/{name}"]
    for target in targets:
        started = post(server, START, {"target": target})
        assert (started["state"], started["title"]) == ("recording", f"{name} (pid {pid})")
        stopped = post(server, STOP)
        assert (stopped["state"], stopped["recording"]) == ("stopped", started["recording"])
        assert "still running" in stopped["message"]
        assert report(server)["target"]["pid"] == pid
        recordings.add(started["recording"])
    assert len(recordings) == len(targets)


def test_several_matches_give_the_oldest_or_all(server, puppet, name):
    first, second = puppet(), puppet()
    started = post(server, START, {"target": name})
    assert started["title"] == f"{name} (pid {first.pid})"
    assert started["message"] == f"Also matching: {name} (pid {second.pid})."
    post(server, STOP)

    post(server, START, {"target": name, "all": True})
    first.stdin.close()
    first.wait()
    assert "is being recorded" in refusal(server, {"target": name}, 409)
    second.stdin.close()
    server.wait_for_state("stopped")
    assert {process["pid"] for process in report(server)["processes"]} == {first.pid, second.pid}


def test_a_path_in_a_request_is_not_looked_up(server, puppet, program, tmp_path):
    puppet()
    (tmp_path / "zq1").symlink_to(program)
    (tmp_path / "zq2").touch()
    for path in [tmp_path / "zq1", tmp_path / "zq2", tmp_path / "zq3"]:
        assert refusal(server, {"target": str(path)}, 422) == f"no process runs '{path}'"


def test_a_refused_start_leaves_the_recording_alone(server, puppet, name):
    pid = puppet().pid
    started = post(server, START, {"target": pid})
    for body in [{"target": pid}, {"next": True}]:
        assert refusal(server, body, 409) == f"{name} (pid {pid}) is being recorded"
    assert server.status() == started

    stopped = post(server, STOP)
    assert f"did you mean {name} (pid {pid})" in refusal(server, {"target": name.lower()}, 422)
    assert "inferspy itself" in refusal(server, {"target": server.process.pid}, 422)
    assert "there is no process" in refusal(server, {"target": 2**40}, 422)
    for body, cause in [
        ({}, "does not say what"),
        ({"next": False}, "does not say what"),
        ({"next": "yes"}, "true or false"),
        ({"next": True, "target": pid}, "goes alone"),
        ({"target": ""}, "a process id, a name or a path"),
        ({"target": -1}, "a process id, a name or a path"),
        ({"target": 1.5}, "a process id, a name or a path"),
        ({"target": [pid]}, "a process id, a name or a path"),
        ({"target": "x" * 5000}, "longer than 4095 bytes"),
        ({"pid": pid}, 'no field "pid"'),
    ]:
        assert cause in refusal(server, body, 400)
    assert server.status() == stopped
    assert report(server)["target"]["pid"] == pid


def test_the_recording_ends_with_its_target(serve_with, puppet, name, tmp_path):
    target = puppet()
    server = serve_with("--target", name, "--hz", "50")
    assert f"Attached to {name} (pid {target.pid})." in server.stderr
    target.stdin.close()
    status = server.wait_for_state("stopped")
    assert status["message"] == f"{name} (pid {target.pid}) exited with code 3."
    (tmp_path / "a.ispy").write_bytes(server.get("/api/v1/recording").body)
    saved = read_report(tmp_path / "a.ispy")
    assert (saved["complete"], saved["target"]["exit_code"]) == (True, 3)

    killed = puppet()
    post(server, START, {"target": killed.pid})
    killed.kill()
    assert server.wait_for_state("stopped")["message"].endswith("was killed by SIGKILL.")


def test_an_open_page_gets_the_end_when_the_server_stops(serve_with, puppet, tmp_path):
    target = puppet()
    server = serve_with("--target", target.pid)
    header = server.get("/api/v1/recording").body[:FILE_HEADER_BYTES]
    stream = f"/api/v1/stream?format=chunks&recording={server.status()['recording']}"
    with server.events(stream) as events:
        chunks = [events.until("chunk")]
        server.process.send_signal(signal.SIGTERM)
        chunks += [event for event in events if event.name == "chunk"]
    assert server.wait() == 0
    path = tmp_path / "a.ispy"
    path.write_bytes(header + b"".join(base64.b64decode(chunk.data) for chunk in chunks))
    assert read_report(path)["complete"]
    assert tell(target) == target.pid


def test_each_recording_has_its_own_inferences(server, start, ort_program, models):
    target = Puppet(start(ort_program))
    target.do(f"load {NEW_ORT.library}", f"create {models / 'dense.onnx'}")
    for count in (7, 3):
        target.do("run 20")
        post(server, START, {"target": target.pid})
        target.do(f"run {count}")
        post(server, STOP)
        assert inferences(server) == {"dense.onnx": count}
        assert patches(target.pid) == 0


def test_the_next_session_is_caught_time_after_time(serve_with, island, start, ort_program, models):
    load, create = f"load {NEW_ORT.library}", f"create {models / 'dense.onnx'}"
    server, earlier = serve_with("--next", command=[*island, INFERSPY]), None
    status = server.status()
    for count in (5, 2):
        assert (status["state"], status["recording"]) == ("waiting", earlier)
        assert status["message"] == "Waiting for a new program to create an ONNX Runtime session."
        target = Puppet(start(*island, ort_program))
        target.do(load)
        wait_until_armed(only_child(target.pid))
        pid = target.do(create, f"run {count}")
        caught = server.wait_for_state("recording")
        assert caught["title"] == f"puppet (pid {pid})"
        post(server, STOP)
        (model,) = report(server)["models"]
        assert (model["inferences"], model["creation_ms"]["min"] > 0) == (count, True)
        earlier, status = caught["recording"], post(server, START, {"next": True})

    assert post(server, START, {"target": pid})["state"] == "recording"
    post(server, STOP)
    post(server, START, {"next": True})
    assert post(server, STOP)["state"] == "stopped"


def test_without_privilege_it_says_what_is_missing(
    serve_with, island, unprivileged, puppet, program, open_folder
):
    server = serve_with(command=[*island, *unprivileged])
    assert "belongs to another user" in refusal(server, {"target": 1}, 422)
    waiting = post(server, START, {"next": True})
    assert "counters only" in waiting["message"]
    assert waiting["fix"].startswith("sudo ")
    assert post(server, STOP)["state"] == "idle"

    post(server, START, {"next": True})
    new = puppet(*island, *NOBODY, program, shutil.copy(NEW_ORT.library, open_folder))
    pid = tell(new, "l")
    assert f"(pid {pid})" in server.wait_for_state("recording")["title"]
    post(server, STOP)
    assert report(server)["process"]["samples"] > 0
    assert "sessions" in [entry["what"] for entry in report(server)["unavailable"]]


def test_racing_requests_leave_nothing_behind(server, puppet):
    pid, own = puppet().pid, Path(f"/proc/{server.process.pid}")

    def held():
        return len(os.listdir(own / "fd")), len(os.listdir(own / "task"))

    def cycle(body):
        return server.post(START, body).status, server.post(STOP).status

    before = held()
    with ThreadPoolExecutor(3) as pool:
        outcomes = set(pool.map(cycle, [{"target": pid}] * 6))
    assert (200, 200) in outcomes
    assert outcomes <= {(200, 200), (409, 200)}
    assert server.status()["state"] == "stopped"
    wait_until(lambda: held() == before, "descriptors and threads to be given back")


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["--target", "no.such.program"], 1, "no process is named"),
        (["--target="], 2, "--target needs"),
        (["--target", "x", "--next"], 2, "--next takes"),
        (["--all"], 2, "--all goes with --target"),
        (["app.py"], 2, "name a process with --target"),
        (["--hz", "0"], 2, "--hz takes"),
    ],
)
def test_a_server_that_cannot_start_says_why(words, status, cause):
    result = inferspy("serve", *ANY_PORT, *words)
    assert result.returncode == status
    assert cause in result.stderr
    assert "token=" not in result.stderr
