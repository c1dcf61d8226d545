"""The flight recorder: `inferspy snapshot`, its route, the triggers and the quota.

Each test has a state folder of its own, so `snapshot` can find only the servers that it started.
"""

import contextlib
import json
import os
import re
import signal
import stat
import sys
from pathlib import Path

import pytest

from harness import INFERSPY, NEW_ORT, inferspy, read_records, read_report, wait_until
from probe_support import Puppet, build_puppet
from server_support import ANY_PORT, serving

SNAPSHOT = "/api/v1/snapshot"
OLD = "inferspy-2001010{}T000000-000Z-manual"

GROWER = """
import sys
print("done 0", flush=True)
for order in sys.stdin:
    if order == "grow\\n":
        held = b"x" * (96 << 20)
    print("done 0", flush=True)
    while order == "spin\\n":
        pass
"""


class Site:
    """A state folder, a folder for snapshots, and the servers that use them."""

    def __init__(self, folder, servers):
        self.folder, self.servers = folder, servers
        self.state, self.saved = folder / "state", folder / "saved"
        self.env = {"INFERSPY_STATE_DIR": str(self.state)}

    def config(self, quota_mb=100, **settings):
        path = self.folder / "monitoring.yaml"
        settings["snapshots"] = {"directory": str(self.saved), "quota_mb": quota_mb}
        path.write_text(json.dumps({"monitoring": settings}))
        return path

    def serve(self, *options):
        return self.servers.enter_context(
            serving(INFERSPY, "serve", *ANY_PORT, *options, env=self.env)
        )

    def watch(self, program, **settings):
        return self.serve("--config", self.config(**settings), "--target", program.pid)

    def snapshot(self, *options, env=None, **keywords):
        return inferspy("snapshot", *options, env={**self.env, **(env or {})}, **keywords)

    def refusal(self, *options, **keywords):
        result = self.snapshot(*options, **keywords)
        assert result.returncode == 1, result.stderr
        return result.stderr

    def files(self, pattern="*.ispy"):
        return sorted(self.saved.glob(pattern))


@pytest.fixture
def site(tmp_path):
    with contextlib.ExitStack() as servers:
        yield Site(tmp_path, servers)


@pytest.fixture
def grower(start):
    program = Puppet(start(sys.executable, "-c", GROWER))
    program.process.stdout.readline()
    return program


def cause(report):
    return report["recording"]["snapshot"]["cause"]


def wait_until_saved(server, count):
    wait_until(lambda: server.stderr.count("Saved ") >= count, "a snapshot")


def test_it_finds_the_server_and_saves_a_whole_recording(site, grower, tmp_path):
    server = site.serve("--target", grower.pid)
    (state,) = site.state.iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (site.state, state)] == [0o700, 0o600]

    path = tmp_path / "now.ispy"
    site.snapshot("-o", path, "--after", "0.3", check=True)
    report = read_report(path)
    assert report["complete"]
    assert (report["target"]["pid"], cause(report)) == (grower.pid, "it was asked for")
    recording = report["recording"]
    assert recording["duration_s"] >= recording["snapshot"]["at_s"] + 0.3
    text = inferspy("report", path, check=True).stdout
    assert "still running" in text
    assert re.search(r"Snapshot at \S+ s: it was asked for", text)
    assert server.status()["state"] == "recording"

    kept = path.read_bytes()
    assert "add --force" in site.refusal("-o", path)
    assert "cannot write" in site.refusal("-o", tmp_path / "absent" / "x.ispy")
    wrong = {"INFERSPY_TOKEN": "x" * 32}
    assert "token" in site.refusal("-o", path, "--force", "--server", server.origin, env=wrong)
    assert path.read_bytes() == kept

    server.post("/api/v1/stop")
    right = {"INFERSPY_TOKEN": server.token, "INFERSPY_STATE_DIR": str(tmp_path / "empty")}
    said = site.snapshot("--server", server.origin, "--after", "3600", env=right, check=True).stderr
    (saved,) = (site.state / "snapshots").iterdir()
    assert said == f"Saved {saved}\n"
    assert read_report(saved)["complete"]
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert server.stop() == 0
    assert not state.exists()


def test_only_a_live_server_in_a_private_folder_is_asked(site):
    assert "found no running" in site.refusal()
    first, second = site.serve(), site.serve()
    choices = site.refusal()
    assert "several servers" in choices
    assert f"{first.process.pid} ({first.origin})" in choices
    assert "nothing has been recorded yet" in site.refusal("--pid", second.process.pid)

    site.state.chmod(0o777)
    assert "other users can write" in site.refusal()
    site.state.chmod(0o700)

    first.stop(signal.SIGKILL)
    assert "no server has that pid" in site.refusal("--pid", first.process.pid)
    assert len(list(site.state.iterdir())) == 1

    for body, words in [
        ({"after_s": -1}, "from 0 to 3600"),
        ({"after_s": "5"}, "from 0 to 3600"),
        ({"stacks": 1}, "true or false"),
        ({"path": "x.ispy"}, 'no field "path"'),
    ]:
        answer = second.post(SNAPSHOT, body)
        assert (answer.status, words in answer.json["error"]) == (400, True)
    assert second.post(SNAPSHOT, headers={"Authorization": None}).status == 401
    assert second.post(SNAPSHOT).status == 409
    for words in (["--force"], ["x.ispy"], ["--after", "soon"], ["--server", second.origin]):
        assert site.snapshot(*words, env={"INFERSPY_TOKEN": ""}).returncode == 2


def test_a_stopping_server_finishes_its_downloads_and_limits_their_number(site, grower, tmp_path):
    server = site.serve("--target", grower.pid)
    order = {"after_s": 3600, "download": True}
    with contextlib.ExitStack() as calls:
        answers = [calls.enter_context(server.open("POST", SNAPSHOT, order)) for _ in range(5)]
        assert [answer.status for answer in answers] == [200, 200, 200, 200, 429]
        server.post("/api/v1/stop")
        (tmp_path / "got.ispy").write_bytes(answers[0].read())
    assert read_report(tmp_path / "got.ispy")["complete"]


def test_memory_and_death_each_save_one(site, grower):
    triggers = [
        {"memory_mb": 64, "after_seconds": 0.2, "cooldown_seconds": 0},
        {"target_exit": True, "after_seconds": 3600},
    ]
    server = site.watch(grower, triggers=triggers)
    grower.do("grow")
    wait_until_saved(server, 1)
    grower.process.kill()
    wait_until_saved(server, 2)
    assert "\ninferspy_agent_snapshots_total 2\n" in server.get("/metrics").text
    assert server.stop() == 0
    memory, death = site.files("*")
    assert (memory.name[-12:], death.name[-10:]) == ("-memory.ispy", "-exit.ispy")
    grown, ended = read_report(memory), read_report(death)
    assert re.fullmatch(rf"pid {grower.pid} had .* resident, over the bound of 64.*", cause(grown))
    assert grown["recording"]["duration_s"] >= grown["recording"]["snapshot"]["at_s"] + 0.2
    assert cause(ended).startswith(f"the target (pid {grower.pid}) ")
    assert grown["complete"]
    assert ended["complete"]


def test_a_standing_targets_death_is_saved_and_the_recording_goes_on(site, grower):
    config = site.config(
        targets=[{"pid": grower.pid, "label": "api"}],
        triggers=[{"target_exit": True, "after_seconds": 0}],
    )
    server = site.serve("--config", config)
    adopted = f'"pid":{grower.pid},'
    wait_until(lambda: adopted in server.get("/api/v1/records").text, "the target")
    grower.process.kill()
    wait_until_saved(server, 1)
    (path,) = site.files()
    assert cause(read_report(path)).startswith(f"api (pid {grower.pid}) ended")
    assert server.status()["state"] == "recording"


def test_a_run_that_hangs_is_saved_while_it_is_in_flight(site, start, models, tmp_path_factory):
    program = Puppet(start(build_puppet(tmp_path_factory.getbasetemp())))
    program.do(f"load {NEW_ORT.library}", "pool 1")
    triggers = [
        {"latency_ms": 100, "model": "endless.onnx", "after_seconds": 0, "cooldown_seconds": 0},
        {"latency_ms": 0.001, "model": "absent.onnx"},
    ]
    server = site.watch(program, triggers=triggers)
    program.do(f"create {models / 'dense.onnx'}", "run 9", f"create {models / 'endless.onnx'}")
    program.process.stdin.write("run 1\n")
    program.process.stdin.flush()
    wait_until_saved(server, 1)
    assert server.stop() == 0
    (path,) = site.files("*")
    report = read_report(path)
    assert cause(report).startswith("an inference of endless.onnx had not ended after ")
    counts = {
        entry["model"]: (entry["inferences"], entry["unfinished"]) for entry in report["models"]
    }
    assert counts == {"dense.onnx": (9, 0), "endless.onnx": (1, 1)}


def test_a_trigger_takes_a_profile_in_the_chosen_format(site, grower, context_switches):
    if not context_switches:
        pytest.skip("native stacks need perf")
    profiling = {"backend": "native", "duration_seconds": 3600, "output_format": "folded"}
    triggers = [{"memory_mb": 64, "after_seconds": 0, "stacks": True}]
    server = site.watch(grower, profiling=profiling, triggers=triggers)
    grower.do("grow", "spin")
    wait_until(lambda: '"record":"stack' in server.get("/api/v1/records").text, "stacks")
    assert not site.files()
    assert server.stop() == 0
    (recording,), (profile,) = site.files(), site.files("*.folded")
    assert f"Saved {recording} and {profile}" in server.stderr
    assert profile.read_text() == inferspy("export", recording, "--format", "folded").stdout != ""


def test_the_quota_deletes_our_oldest_files_and_no_others(site, grower, tmp_path):
    site.saved.mkdir()
    ours = [OLD.format(1) + ".ispy", OLD.format(1) + ".svg", OLD.format(2) + ".ispy.part"]
    others = [
        "inferspy-notes.ispy",
        "a.ispy",
        OLD.format(3) + ".ispy.kept",
        OLD.format(4) + "2.ispy",
    ]
    for name, size in zip(ours + others, [800_000, 10, 248_560, *[1 << 21] * 4], strict=True):
        (site.saved / name).touch()
        os.truncate(site.saved / name, size)
    (tmp_path / "precious").write_bytes(bytes(1 << 21))
    others.append(OLD.format(0) + ".ispy")
    (site.saved / others[-1]).symlink_to(tmp_path / "precious")

    answer = site.watch(grower, quota_mb=1).post(SNAPSHOT).json
    new = Path(answer["path"])
    assert answer == {
        "path": str(site.saved / new.name),
        "bytes": new.stat().st_size,
        "profile": None,
        "stacks_error": None,
    }
    assert {path.name for path in site.files("*")} == {new.name, ours[2], *others}
    notes = [entry for entry in read_records(new) if entry["record"] == "note"]
    assert "snapshot" in [note["name"] for note in notes]


def test_triggers_that_could_save_nothing_stop_the_start(site):
    site.saved.write_text("a file")
    config = site.config(triggers=[{"target_exit": True}])
    result = inferspy("serve", *ANY_PORT, "--config", config, env=site.env)
    assert result.returncode == 1
    assert f"cannot make the folder {site.saved}" in result.stderr
