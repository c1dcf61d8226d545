"""Standing targets and the hook's socket: one recording that outlasts its programs."""

import json
import os
import secrets
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import HOSTS, INFERSPY, NEW_ORT, compile_program, execute, inferspy, wait_until
from probe_support import OWN_PIDS, Puppet, build_puppet, only_child, patches, wait_until_armed
from server_support import ANY_PORT, serving

CONTAINER = "0123456789abcdef" * 4
POD = "11111111-2222-3333-4444-555555555555"


@pytest.fixture(scope="module")
def puppet_program(tmp_path_factory):
    output = tmp_path_factory.mktemp("standing") / "puppet"
    return compile_program(output, HOSTS / "linux" / "puppet.c", *NEW_ORT.include_flags, "-ldl")


@pytest.fixture
def name():
    """No other process or socket on the machine has it."""
    return f"svc-{secrets.token_hex(5)}"


@pytest.fixture
def service(puppet_program, name, tmp_path, start, models):
    """service(*orders) starts the puppet under that name, with a session."""
    program = shutil.copy(puppet_program, tmp_path / name)

    def start_service(*orders, env=None, under=()):
        puppet = Puppet(start(*under, program, env=env))
        puppet.do(f"load {NEW_ORT.library}", *orders, f"create {models / 'dense.onnx'}")
        return puppet

    return start_service


def config(folder, **settings):
    path = folder / "monitoring.yaml"
    path.write_text(json.dumps({"monitoring": {"gpu": {"backend": "none"}, **settings}}))
    return ["--config", path]


def hook_environment(socket):
    printed = inferspy("serve", "--hook-socket", socket, "--print-env", check=True).stdout
    return dict(line.split("=", 1) for line in printed.splitlines())


def records(server, kind, **wanted):
    entries = map(json.loads, server.get("/api/v1/records").text.splitlines())
    return [e for e in entries if e["record"] == kind and wanted.items() <= e.items()]


def wait_for(server, kind, **wanted):
    return wait_until(lambda: records(server, kind, **wanted), f"a {kind} with {wanted}")[-1]


def runs(server, pid):
    found = records(server, "span", name="inference", pid=pid)
    return [run for run in found if run["outcome"] != "unfinished"]


def run_until_seen(server, puppet):
    wait_until(lambda: puppet.do("run 1") and runs(server, puppet.pid), "a first inference")


def count_runs(server, puppet, count):
    """Has it run so often between two failures, and gives the runs that were recorded there."""
    pid = puppet.do("refuse", f"run {count}", "refuse")

    def between():
        found = sorted(runs(server, pid), key=lambda run: run["time_s"])
        failed = [at for at, run in enumerate(found) if run["outcome"] == "failed"]
        return len(failed) >= 2 and [found[failed[0] + 1 : failed[-1]]]

    return wait_until(between, "the second failure")[0]


def descriptors(server):
    """Those that it holds for processes; sockets come and go with requests."""
    links = []
    for entry in Path(f"/proc/{server.process.pid}/fd").iterdir():
        try:
            links.append(os.readlink(entry))
        except FileNotFoundError:
            continue
    return sum("perf_event" in link or "pidfd" in link or "statm" in link for link in links)


@pytest.mark.parametrize("rule", ["name", "path"])
def test_a_target_is_followed_across_restarts(rule, service, name, tmp_path, deny_perf):
    # The second way also runs as a container's default settings have it.
    under, text = ([], name) if rule == "name" else ([deny_perf], str(tmp_path / name))
    options = config(tmp_path, targets=[{rule: text, "label": "api"}])
    first = service()
    worker = first.do("fork")
    with serving(*under, INFERSPY, "serve", *ANY_PORT, *options) as server:
        recording = server.status()["recording"]
        if under:
            assert "Targets will get counters only" in server.stderr
            assert "To get them: " in server.stderr
        assert wait_for(server, "process", pid=first.pid)["target"] == "api"
        assert wait_for(server, "process", pid=worker)["target"] == "api"
        first.do("exit")
        later_worker = first.do("fork")
        assert wait_for(server, "process", pid=later_worker)["target"] == "api"
        os.killpg(first.pid, signal.SIGKILL)  # it stays a zombie, whose status can be read
        ended = wait_for(server, "note", name="root_ended")
        assert (ended["pid"], ended["text"], ended["value"]) == (first.pid, "api", 128 + 9)
        first.process.wait()

        second = service()
        assert wait_for(server, "process", pid=second.pid)["target"] == "api"
        assert wait_for(server, "sample", name="rss", pid=second.pid)["value"] > 1 << 20
        assert len(records(server, "note", name="root_ended")) == 1
        assert {entry["target"] for entry in records(server, "process")} == {"api"}

        assert server.post("/api/v1/stop").status == 409
        assert server.post("/api/v1/start", {"next": True}).status == 409
        status = server.status()
        assert (status["state"], status["title"]) == ("recording", "api")
        assert (status["recording"], status["can_control"]) == (recording, False)
        listed = server.get("/api/v1/report").json["processes"]
        assert [p["labels"]["target"] for p in listed if p["pid"] == second.pid] == ["api"]
        (tmp_path / "a.ispy").write_bytes(server.get("/api/v1/recording").body)
        assert "standing targets" in inferspy("report", tmp_path / "a.ispy", check=True).stdout
        assert server.stop() == 0


def test_a_target_that_has_not_started_has_no_processes(serve, service, name, tmp_path):
    server = serve("serve", *config(tmp_path, targets=[{"name": name}, {"name": f"not-{name}"}]))

    def shows(target, count):
        return f'inferspy_processes{{target="{target}"}} {count}\n' in server.get("/metrics").text

    assert shows(name, 0)
    service()
    wait_until(lambda: shows(name, 1), "its process to be counted")
    assert shows(f"not-{name}", 0)


def test_nothing_is_kept_of_programs_that_have_ended(serve, service, name):
    server = serve("serve", "--hook-socket", name, "--gpu", "none")
    before, env = descriptors(server), hook_environment(name)
    puppets = [service(env=env) for _ in range(3)]
    for puppet in puppets:
        puppet.do("run 2", "fork", "run 3", "exit")
        wait_for(server, "process", pid=puppet.pid)
    assert descriptors(server) > before
    for puppet in puppets:
        puppet.process.communicate("run 1\n")

    def models():
        return server.get("/api/v1/report").json["models"]

    wait_until(lambda: models() and models()[0]["inferences"] >= 18, "the inferences")
    assert [(model["inferences"], model["sessions"]) for model in models()] == [(18, 6)]
    assert {entry["target"] for entry in records(server, "process")} == {name}
    wait_until(lambda: descriptors(server) <= before, "its descriptors to be closed")
    maps = Path(f"/proc/{server.process.pid}/maps")
    wait_until(lambda: "memfd:inferspy" not in maps.read_text(), "the channels to be unmapped")


def test_the_service_may_start_first_and_outlive_servers(serve, service, name):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        socket = Path(folder) / "hook"
        puppet = service("pool 3", env=hook_environment(socket))
        puppet.do("run 50")
        for ending in (signal.SIGKILL, signal.SIGTERM, signal.SIGTERM):
            # With a rule too, which must not put probes in it and so count each run twice.
            server = serve("serve", "--hook-socket", socket, "--follow", name, "--gpu", "none")
            run_until_seen(server, puppet)
            assert len(count_runs(server, puppet, 25)) == 25
            (session,) = records(server, "session")
            assert (session["model"], session["pool_threads"]) == ("dense.onnx", 2)
            assert not records(server, "note", name="dropped", text="inferences")
            if os.geteuid() == 0:  # only root can place probes, or open a process's mapped files
                assert patches(puppet.pid) == 0
            if ending == signal.SIGKILL:
                taken = inferspy("serve", *ANY_PORT, "--hook-socket", socket)
                assert (taken.returncode, "it is in use" in taken.stderr) == (1, True)
            server.stop(ending)
            assert socket.exists() == (ending == signal.SIGKILL)
        puppet.do("run 50")
        assert "memfd:inferspy" not in Path(f"/proc/{puppet.pid}/maps").read_text()


def test_a_stopped_server_holds_nothing_up_and_loses_nothing(serve, service, name):
    server = serve("serve", "--hook-socket", name, "--gpu", "none")
    puppet = service(env=hook_environment(name))
    run_until_seen(server, puppet)
    server.process.send_signal(signal.SIGSTOP)
    puppet.do("nap 1100", "refuse", "run 10")  # long enough for the hook to look for another
    server.process.send_signal(signal.SIGCONT)
    puppet.do("refuse")
    wait_until(lambda: sum(r["outcome"] == "failed" for r in runs(server, puppet.pid)) == 2)
    assert len(records(server, "session")) == 1


def test_probes_count_the_inferences_of_a_target_that_comes_later(
    serve, service, name, tmp_path_factory
):
    build_puppet(tmp_path_factory.getbasetemp())  # skips where probes are not allowed
    server = serve("serve", "--follow", name, "--gpu", "none")
    puppet = service()
    wait_until_armed(puppet.pid)
    run_until_seen(server, puppet)
    assert len(count_runs(server, puppet, 25)) == 25


def test_cgroups_pods_and_every_program_with_the_runtime(service, name, tmp_path, start):
    """In namespaces of its own, where the rules meet only this test's processes."""
    if execute(*OWN_PIDS, "true").returncode != 0:
        pytest.skip("namespaces need root")
    rules = [{"all_ort": True}, {"cgroup": "kubepods-burstable.slice", "label": "pods"}]
    command = [*OWN_PIDS, INFERSPY, "serve", *ANY_PORT, *config(tmp_path, targets=rules)]
    (tmp_path / "cgroup").write_text(
        "0::/kubepods.slice/kubepods-burstable.slice/"
        f"kubepods-burstable-pod{POD.replace('-', '_')}.slice/cri-containerd-{CONTAINER}.scope\n"
    )
    etc, log = tmp_path / "etc", tmp_path / "pods" / POD / "containers" / "scorer" / "1f"
    etc.mkdir()
    log.mkdir(parents=True)
    (etc / "hostname").write_text("scorer-7d9f-abcde\n")
    (etc / "resolv.conf").write_text("search shop.svc.cluster.local svc.cluster.local\n")
    with serving(*command) as server:
        inside = ["nsenter", "--target", only_child(server.process.pid), "--pid", "--mount"]
        start(*inside, "sleep", "600")
        pid = service(under=inside).do("run 1")
        assert wait_for(server, "process", pid=pid)["target"] == name

        # The files are laid out as a kubelet's are, and no real cgroup is made.
        script = (
            f"mount --bind {log} {log} && mount --bind {etc} /etc && echo $$ && read -r _ && "
            "exec sleep 600"
        )
        pod = start(*inside, "unshare", "--mount", "sh", "-c", script)
        pod_pid = int(pod.stdout.readline())
        execute(
            *inside, "mount", "--bind", tmp_path / "cgroup", f"/proc/{pod_pid}/cgroup", check=True
        )
        found = wait_for(server, "process", pid=pod_pid)
        labels = ("target", "container", "container_name", "pod", "pod_uid", "pod_namespace")
        expected = ["pods", CONTAINER, "scorer", "scorer-7d9f-abcde", POD, "shop"]
        assert [found[label] for label in labels] == expected
        assert {entry["pid"] for entry in records(server, "process")} == {pid, pod_pid}


@pytest.mark.parametrize(
    ("words", "status", "reason"),
    [
        (["--print-env"], 2, "needs --hook-socket"),
        (["--hook-socket", "a/b"], 2, "must be an absolute path, or a name"),
        (["--hook-socket", "x" * 96], 2, "at most 95 bytes"),
        (["--hook-socket", "/no/such/folder/hook"], 1, "its folder does not exist"),
        (["--follow", "12"], 2, "use --target"),
        (["--follow", "a", "--next"], 2, "do not go with"),
    ],
)
def test_wrong_use_is_named(words, status, reason):
    result = inferspy("serve", *ANY_PORT, "--gpu", "none", *words)
    assert (result.returncode, reason in result.stderr) == (status, True), result.stderr


def test_a_file_in_the_sockets_place_is_left_alone():
    with tempfile.NamedTemporaryFile() as file:
        result = inferspy("serve", *ANY_PORT, "--gpu", "none", "--hook-socket", file.name)
        assert (result.returncode, "it is in use" in result.stderr) == (1, True)
        assert Path(file.name).is_file()
