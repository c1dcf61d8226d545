"""Programs that do the unexpected, and a machine that does. INFERSPY_THOROUGH=1 does far more."""

import contextlib
import json
import os
import random
import re
import signal
import socket
import time
from datetime import datetime
from pathlib import Path

import pytest

from harness import (
    HOSTS,
    INFERSPY,
    NEW_ORT,
    PATIENCE_S,
    ROOT,
    Recording,
    compile_program,
    inferspy,
    need_program,
    wait_until,
)
from host_support import counts
from server_support import ANY_PORT, serving

THOROUGH = bool(os.environ.get("INFERSPY_THOROUGH"))
DAY_S = 86400


def many(quick, full):
    return full if THOROUGH else quick


@pytest.fixture(scope="module")
def target(tmp_path_factory, models):
    """target(case, count, ...) gives the command for that case of unusual_target.c."""
    program = compile_program(
        tmp_path_factory.mktemp("unusual") / "unusual_target",
        HOSTS / "linux" / "unusual_target.c",
        *NEW_ORT.include_flags,
        f"-I{ROOT / 'src'}",
        "-ldl",
    )
    return lambda case, *words: [program, case, models / "dense.onnx", NEW_ORT.library, *words]


@pytest.fixture(params=many(["perf"], ["perf", "perf-denied"]))
def under(request):
    """The launcher of inferspy: without perf it finds threads and children in other ways."""
    return [] if request.param == "perf" else [request.getfixturevalue("deny_perf")]


def check_unharmed(recording, inferences, complete=True):
    assert (recording.status, recording.stdout) == (0, f"{inferences}\n"), recording.stderr
    assert recording.report["complete"] == complete


def lost(recording):
    """What was dropped, apart from context switches: a loaded machine may overflow their ring."""
    notes = [entry for entry in recording.records if entry["record"] == "note"]
    return [note for note in notes if note["name"] == "dropped" and "switch" not in note["text"]]


def check_whole(recording, sessions, inferences):
    assert counts(recording.model("dense.onnx")) == (sessions, inferences, 0, 0)
    assert lost(recording) == []


def test_crashes_amid_inferences_keep_all_that_had_ended(record, target, under):
    for count in range(300, 300 + many(1, 30)):
        recording = record(*target("crash", count), under=under)
        number = [signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL][count % 3]
        assert recording.status in (-number, 128 + number), recording.stderr
        sessions, begun, failed, unfinished = counts(recording.model("dense.onnx"))
        assert (sessions, failed) == (1, 0)
        assert begun - unfinished >= count
        assert unfinished <= 2
        assert recording.report["complete"]


def test_a_chain_of_execs(record, target, under):
    count = many(4, 100)
    recording = record(*target("exec", count), under=under)
    check_unharmed(recording, 1)
    check_whole(recording, count, count)


def test_forks_and_daemons_without_exec(record, target, under):
    count = many(20, 500)
    recording = record(*target("fork", count), under=under)
    check_unharmed(recording, 2 * count)
    check_whole(recording, 1 + count, 2 * count)


def test_closing_and_reusing_every_descriptor(record, target, under):
    count = many(20, 1000)
    recording = record(*target("close", count), under=under)
    check_unharmed(recording, count)
    check_whole(recording, 1, count)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")
def test_changing_user(record, target, under):
    count = many(4, 100)
    recording = record(*target("user", count), under=under)
    check_unharmed(recording, 2 * count)
    check_whole(recording, 1 + count, 2 * count)


def test_scribbling_on_the_channel_is_told_and_got_over(record, target, under, models, tmp_path):
    later, count = tmp_path / "later.onnx", 400
    later.symlink_to(models / "dense.onnx")
    for seed in range(1, 1 + many(1, 10)):
        recording = record(*target("scribble", count, seed, later), under=under)
        check_unharmed(recording, count + 101)
        assert "damaged records from the hook" in {note["text"] for note in lost(recording)}
        assert counts(recording.model("later.onnx")) == (1, 100, 0, 0)
        assert inferspy("export", recording.path, "--format", "csv").returncode == 0


def test_two_thousand_threads(record, target, under):
    recording = record(*target("threads", 2000), under=under)
    check_unharmed(recording, 2000)
    check_whole(recording, 1, 2000)
    runs = [entry for entry in recording.records if entry.get("name") == "inference"]
    assert len({run["tid"] for run in runs}) == 2000


def test_short_children(record, target, under):
    count = many(200, 10_000)
    recording = record(*target("children", count), under=under, timeout=10 * PATIENCE_S)
    check_unharmed(recording, count // 2)
    check_whole(recording, 1 + count // 2, count // 2)


class Service:
    """`inferspy run` on a target that works until it is told to finish."""

    def __init__(self, start, path, command, under=(), options=(), env=None):
        self.path = path
        self.process = start(*under, INFERSPY, "run", "-o", path, *options, "--", *command, env=env)
        self.pid = int(self.process.stdout.readline())

    def records(self):
        """So far. There are none before the first chunk."""
        lines = inferspy("export", self.path, "--format", "jsonl").stdout.split("\n")
        return [json.loads(line) for line in lines if line]

    def wait_for_work(self):
        """It sleeps between inferences."""

        def sleeps():
            status = Path(f"/proc/{self.pid}/status").read_text()
            return int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[1])

        before = sleeps()
        wait_until(lambda: sleeps() > before + 10, "more inferences")

    def finish(self, complete=True):
        stdout, stderr = self.process.communicate(timeout=PATIENCE_S)
        recording = Recording(self.path, self.process.returncode, stdout, stderr)
        check_unharmed(recording, int(stdout), complete)
        check_whole(recording, 1, int(stdout))
        return recording


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "T"


def test_being_stopped_and_continued(start, target, under, tmp_path):
    service = Service(start, tmp_path / "stopped.ispy", target("serve", 0), under)
    chance = random.Random(1)
    for turn in range(many(6, 300)):
        pids = [[service.pid], [service.process.pid], [service.pid, service.process.pid]][turn % 3]
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
            wait_until(lambda pid=pid: is_stopped(pid), "the stop")
        time.sleep(chance.random() / 20)
        for pid in pids:
            os.kill(pid, signal.SIGCONT)
        time.sleep(chance.random() / 50)
    service.finish()


def wall_clock_steps(records, began_s):
    """In order, the whole days by which inferences' wall times are off the real clock."""
    days = []
    for entry in records:
        if entry.get("name") == "inference":
            wall_s = datetime.fromisoformat(entry["wall_time"][:19] + "+00:00").timestamp()
            days.append(round((wall_s - began_s) / DAY_S))
    return [day for at, day in enumerate(days) if at == 0 or day != days[at - 1]]


class SteppedClock:
    """A wall clock of their own for the programs that are given `env`."""

    def __init__(self, folder, shim):
        self.link = folder / "step"
        self.env = {"LD_PRELOAD": str(shim), "STEPPED_CLOCK": str(self.link)}

    def set_ahead(self, days):
        self.link.with_name("next").symlink_to(str(days * DAY_S))
        self.link.with_name("next").replace(self.link)


def test_a_clock_step_moves_wall_times_and_no_durations(start, target, compile_c, tmp_path):
    shim = compile_c(HOSTS / "linux" / "stepped_clock.c", "-shared", "-fPIC")
    clock, began_s = SteppedClock(tmp_path, shim), time.time()
    command, options = target("serve", 0), ["--operators"]
    service = Service(start, tmp_path / "stepped.ispy", command, options=options, env=clock.env)
    steps = many([0, 1, -400], [0, 1, -400, 20_000, -1, -15_000, 0])
    for days in steps:
        clock.set_ahead(days)
        service.wait_for_work()
        wait_until(
            lambda days=days: wall_clock_steps(service.records(), began_s)[-1:] == [days],
            "inferences after the step",
        )
    recording = service.finish(complete=False)  # the runtime times operators by the wall clock
    assert wall_clock_steps(recording.records, began_s) == steps
    assert 0 < recording.report["duration_s"] < DAY_S / 2
    assert 0 < recording.model("dense.onnx")["latency_ms"]["max"] < DAY_S / 2 * 1000
    assert recording.model("dense.onnx")["operators"]
    notes = [
        entry["text"] for entry in recording.records if entry.get("name") == "profile_incomplete"
    ]
    assert any("wall clock was set forward" in text for text in notes)


def limited_to(descriptors):
    return [need_program("prlimit"), f"--nofile={descriptors}"]


@pytest.mark.parametrize("limit", many([6, 10, 12, 24], range(5, 65)))
def test_a_low_descriptor_limit_is_named_for_what_it_costs(record, target, limit):
    recording = record(*target("threads", 2), under=limited_to(limit))
    if recording.status == 125:
        assert "Too many open files" in recording.stderr
        assert recording.stdout == ""
        return
    check_unharmed(recording, 2)
    if recording.report["models"]:
        check_whole(recording, 1, 2)
    else:
        (entry,) = recording.unavailable("sessions")
        assert "too many open files" in entry["why"].lower()
    if (
        recording.report["process"]["rss_bytes"] is None
        or not recording.report["system"]["memory_percent"]
    ):
        assert any("ulimit -n" in entry["fix"] for entry in recording.report["unavailable"])


def test_more_children_than_descriptors_still_report_their_inferences(record, target):
    limit = 64 + os.cpu_count()
    workers = limit // 2
    recording = record(*target("fork", workers), under=limited_to(limit))
    check_unharmed(recording, 2 * workers)
    check_whole(recording, 1 + workers, 2 * workers)
    assert recording.unavailable("some sessions") == []
    for entry in recording.unavailable("some processes"):
        assert "ulimit -n" in entry["fix"]


def answered(server):
    with contextlib.suppress(ConnectionError):
        return server.status()


@pytest.mark.skipif(not THOROUGH, reason="it must look before idle connections time out")
def test_a_server_out_of_descriptors_serves_again_once_they_are_free(target, tmp_path):
    limit = 48 + os.cpu_count()
    run = [INFERSPY, "run", "-o", tmp_path / "served.ispy", "--serve", *ANY_PORT]
    with serving(*limited_to(limit), *run, "--", *target("serve", 0)) as server:
        server.process.stdout.readline()
        wait_until(lambda: "dense.onnx" in server.get("/api/v1/records").text, "the session")
        descriptors = Path(f"/proc/{server.process.pid}/fd")
        with contextlib.ExitStack() as idle:
            for _ in range(limit):
                idle.enter_context(socket.create_connection((server.host, server.port)))
            wait_until(lambda: len(list(descriptors.iterdir())) > limit - 4, "the last descriptors")
        assert wait_until(lambda: answered(server), "an answer")["state"] == "recording"
        server.process.stdin.close()
        inferences = int(server.process.stdout.readline())
        assert server.wait() == 0
    check_whole(Recording(tmp_path / "served.ispy", 0, "", ""), 1, inferences)
