"""`run --serve`, and the routes that read a recording while it grows."""

import base64
import contextlib
import fcntl
import json
import os
import pty
import re
import signal
import socket
import struct
import termios
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import INFERSPY, NEW_ORT, PATIENCE_S, inferspy, read_records, read_report, wait_until
from server_support import ANY_PORT, Server, serving

# For each line of input, that many inferences.
PROGRAM = """
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
for line in sys.stdin:
    for _ in range(int(line)):
        session.run(None, {"x": numpy.ones((2, 64), "f4")})
    print("done", flush=True)
sys.exit(7)
"""
FILE_HEADER_SIZE, CHUNK_HEADER_SIZE = 12, 68


def infer(server, count):
    print(count, file=server.process.stdin, flush=True)
    assert server.process.stdout.readline() == "done\n"


def is_inference(event):
    return event.json["record"] == "span" and event.json["name"] == "inference"


def inferences(server):
    models = server.get("/api/v1/report").json.get("models")
    return models[0]["inferences"] - models[0]["unfinished"] if models else 0


def last_sequence(recording):
    at, sequence = FILE_HEADER_SIZE, None
    while at < len(recording):
        sequence, size = struct.unpack_from("<II", recording, at + 8)
        at += CHUNK_HEADER_SIZE + size
    return sequence


@dataclass
class Watched:
    """A program that has ended while a page and a script followed it. The server stays."""

    server: Server
    path: Path
    first_status: dict
    page_bytes: bytes
    script_records: list


@pytest.fixture(scope="module")
def watched(models, tmp_path_factory):
    path = tmp_path_factory.mktemp("live") / "saved.ispy"
    command = [NEW_ORT.python, "-c", PROGRAM, models / "dense.onnx"]
    options = ["--serve", "--stay", *ANY_PORT, "-o", path]
    with serving(INFERSPY, "run", *options, "--", *command) as server:
        infer(server, 5)
        wait_until(lambda: inferences(server) == 5, "the first inferences")
        so_far = server.get("/api/v1/recording")
        query = f"recording={so_far.headers['X-Inferspy-Recording']}"
        query += f"&after={last_sequence(so_far.body)}"
        with (
            server.events(f"/api/v1/stream?format=chunks&{query}") as page,
            server.events("/api/v1/stream") as script,
        ):
            first_status = next(page).json
            assert next(script).json == first_status
            infer(server, 3)
            server.process.stdin.close()
            rest = [[], []]
            for events, data in zip((page, script), rest, strict=True):
                while (event := next(events)).name != "status":
                    assert event.name != "reset"
                    data.append(event.data)
        wait_until(lambda: "until Ctrl-C" in server.stderr, "the report")
        page_bytes = so_far.body + b"".join(map(base64.b64decode, rest[0]))
        yield Watched(server, path, first_status, page_bytes, list(map(json.loads, rest[1])))


def test_status_follows_the_program(watched):
    first, last = watched.first_status, watched.server.status()
    assert (first["mode"], first["state"], first["can_control"]) == ("run", "recording", False)
    assert first["title"] == f"python (pid {read_report(watched.path)['target']['pid']})"
    ending = {"state": "stopped", "message": "The program exited with status 7."}
    assert last == {**first, **ending, "can_sample_stacks": False}


def test_a_page_that_joins_late_ends_up_with_the_saved_file(watched):
    assert watched.page_bytes == watched.path.read_bytes()
    assert watched.server.get("/api/v1/recording").body == watched.page_bytes


def test_a_script_gets_the_exports_records_from_when_it_joined(watched):
    spans = [record for record in read_records(watched.path) if record.get("name") == "inference"]
    streamed = watched.script_records
    assert len(spans) == 8
    assert [record for record in streamed if record.get("name") == "inference"] == spans[5:]
    assert any(record.get("model") == "dense.onnx" for record in streamed)


@pytest.mark.parametrize(
    "words", [{}, {"from": "0.01", "to": "0.2"}, {"from": "0.05"}], ids=["all", "middle", "end"]
)
def test_report_and_records_are_the_commands(watched, words):
    query = "&".join(f"{name}={value}" for name, value in words.items())
    options = [f"--{name}={value}" for name, value in words.items()]
    report = watched.server.get(f"/api/v1/report?by=session&{query}").json
    assert report == read_report(watched.path, "--by", "session", *options)
    lines = watched.server.get(f"/api/v1/records?{query}").text.splitlines()
    assert list(map(json.loads, lines)) == read_records(watched.path, *options)


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ("report?from=soon", "`from` takes seconds"),
        ("report?from=-1", "`from` takes seconds"),
        ("report?to=nan", "`to` takes seconds"),
        ("records?to=1e99", "`to` takes seconds"),
        ("records?from=2&to=1", "later than"),
        ("report?from=99999", "outside the recording"),
        ("records?from=99999", "outside the recording"),
        ("report?by=colour", "model or session"),
        ("stream?format=xml", "records or chunks"),
        ("stream?format=chunks&after=-1", "sequence number"),
        ("stream?format=chunks&after=4294967296", "sequence number"),
        ("stream?after=3", "format=chunks"),
    ],
)
def test_a_bad_query_is_told_why(watched, request_, cause):
    answer = watched.server.get(f"/api/v1/{request_}")
    assert answer.status == 400
    assert cause in answer.json["error"]


def test_a_page_of_another_recording_is_reset(watched):
    with watched.server.events("/api/v1/stream?format=chunks&recording=old&after=0") as events:
        assert [next(events).name for _ in range(2)] == ["status", "reset"]


def test_a_damaged_file_is_served_without_its_bad_chunk(watched, serve, tmp_path):
    damaged = bytearray(watched.page_bytes)
    (first_size,) = struct.unpack_from("<I", damaged, FILE_HEADER_SIZE + 12)
    damaged[FILE_HEADER_SIZE + 2 * CHUNK_HEADER_SIZE + first_size] ^= 0xFF
    path = tmp_path / "damaged.ispy"
    path.write_bytes(damaged)
    server = serve("view", path)
    report = server.get("/api/v1/report").json
    assert not report["complete"]
    assert report == read_report(path)
    assert len(server.get("/api/v1/recording").body) < len(damaged)


def test_a_client_that_stops_reading_holds_nothing_up(serve, models):
    command = [NEW_ORT.python, "-c", PROGRAM, models / "dense.onnx"]
    server = serve("run", "--serve", "--", *command)
    with socket.socket() as stuck:
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stuck.settimeout(PATIENCE_S)
        stuck.connect((server.host, server.port))
        stuck.sendall(
            f"GET /api/v1/stream?token={server.token} HTTP/1.1\r\n"
            f"Host: {server.host}:{server.port}\r\n\r\n".encode()
        )
        assert stuck.recv(12) == b"HTTP/1.1 200"
        # Their records are more than the kernel will hold for a socket.
        for count in range(4000, 24001, 4000):
            infer(server, 4000)
            wait_until(lambda count=count: inferences(server) == count, "the inferences")
        with server.events("/api/v1/stream") as events:
            events.until("status")
            infer(server, 1)
            events.until("record", is_inference)
        server.process.stdin.close()
        assert server.wait() == 7


def test_without_a_terminal_it_ends_with_the_program_after_telling_the_page(serve):
    server = serve("run", "--serve", "--", "sh", "-c", "read line; kill -USR1 $$")
    with server.events("/api/v1/stream?format=chunks") as events:
        events.until("chunk")
        server.process.stdin.close()
        last = list(events)[-1]
    assert last.json["message"] == "The program was killed by SIGUSR1."
    assert server.wait() == -signal.SIGUSR1


def test_it_stays_if_asked_and_then_exits_as_the_program_did(serve):
    server = serve("run", "--serve", "--stay", "--", "sh", "-c", "exit 3")
    wait_until(lambda: "until Ctrl-C" in server.stderr, "the report")
    assert server.get("/api/v1/report").json["target"]["exit_code"] == 3
    assert server.stop() == 3


def test_it_does_not_stay_once_it_has_been_told_to_end(serve):
    script = "trap 'exit 4' TERM; echo ready; while :; do sleep 0.05; done"
    server = serve("run", "--serve", "--stay", "--", "sh", "-c", script)
    assert server.process.stdout.readline() == "ready\n"
    assert server.stop(signal.SIGTERM) == 4


@pytest.mark.parametrize("flags", [[], ["--no-stay"]], ids=["default", "no-stay"])
def test_it_stays_on_a_terminal(start, flags):
    ours, theirs = pty.openpty()
    command = [INFERSPY, "run", "--serve", *ANY_PORT, *flags, "--", "sh", "-c", "exit 5"]
    terminal = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)

    def become_foreground():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        termios.tcsetwinsize(0, (24, 100))

    process = start(*command, env={"TERM": "xterm"}, preexec_fn=become_foreground, **terminal)
    os.close(theirs)
    shown = b""
    with open(ours, "r+b", 0) as screen:
        with contextlib.suppress(OSError):  # the terminal has closed
            while b"until Ctrl-C" not in shown:
                shown += screen.read(4096)
            screen.write(b"\x03")
        assert process.wait(PATIENCE_S) == 5
    assert (b"until Ctrl-C" in shown) == (not flags)


def test_the_program_gets_neither_the_token_nor_the_port():
    token = "a-token-that-is-long-enough-0123456789"
    result = inferspy(
        *("run", "--serve", *ANY_PORT, "--", "sh", "-c", "env; ls -l /proc/$$/fd"),
        env={"INFERSPY_TOKEN": token},
        check=True,
    )
    assert re.search(rf"http://\S+\?token={token}", result.stderr)
    assert token not in result.stdout
    assert "socket:" not in result.stdout


def test_a_port_that_is_taken_stops_the_launch(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        options = ["--serve", "--listen", f"127.0.0.1:{port}", "-o", tmp_path / "out.ispy"]
        result = inferspy("run", *options, "--", "touch", tmp_path / "ran")
    assert result.returncode == 125
    assert str(port) in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--listen", "0"], "go with --serve"), (["--serve", "--stay", "--no-stay"], "choose one")],
)
def test_wrong_use(options, cause):
    result = inferspy("run", *options, "--", "true")
    assert result.returncode == 2
    assert cause in result.stderr
