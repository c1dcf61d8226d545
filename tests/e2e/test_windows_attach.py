"""`inferspy.exe attach` and `next`, on the real onnxruntime.dll. ETW is the stand-in's."""

import shutil
from functools import cache

import pytest

import wine
from harness import HOSTS, PATIENCE_S, Recording, wait_until
from host_support import sessions, spans
from test_windows_etw import Etw, build_standin

ORT_PROVIDER = "3a26b1ff"
SUM_OF_A_RUN = 128


@cache
def build_service(ort, standin):
    folder = standin / f"service-{ort.age}"
    folder.mkdir()
    ort.place_in(folder)
    library = shutil.copy(standin / "etw_standin.dll", folder)
    sources = [HOSTS / "windows" / "service.c", HOSTS / "windows" / "platform.c"]
    link = ["-Wl,-u,__imp_etw_standin_is_loaded,-Bdynamic", library, "-Wl,-Bstatic"]
    return wine.compile_program(folder / "service.exe", *sources, *ort.include_flags, *link)


class Service:
    def __init__(self, process):
        self.process = process
        self.pid = int(process.stdout.readline())

    def ask(self, order):
        print(order, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def end(self):
        # Wine's desktop process can inherit its output, and outlive it.
        self.process.stdin.close()
        assert self.process.wait(timeout=PATIENCE_S) == 0


class Watcher:
    """A running inferspy.exe."""

    def __init__(self, process, path):
        self.process, self.path, self.said = process, path, ""

    def wait_for(self, words):
        while words not in self.said:
            line = self.process.stderr.readline()
            assert line, self.said
            self.said += line
        return self

    def finish(self):
        report, rest = self.process.communicate(timeout=PATIENCE_S)
        assert self.process.returncode == 0, self.said + rest
        return Recording(self.path, 0, report, self.said + rest, reader=wine.inferspy)


class Machine:
    def __init__(self, etw, start, model):
        self.etw, self._start, self.model = etw, start, model
        self.services, self.count = [], 0
        self.dam = etw.folder / "dam"  # ETW delivers nothing while it exists

    def program(self, ort=wine.NEW_ORT):
        return build_service(ort, self.etw.standin)

    def start(self, *command):
        self.services.append(Service(self._start(*command, env=self.etw.env())))
        return self.services[-1]

    def service(self, *orders, ort=wine.NEW_ORT):
        service = self.start(self.program(ort), self.model)
        for order in orders:
            service.ask(order)
        return service

    def inferspy(self, *words, fault="", standin=True):
        self.count += 1
        path = self.etw.folder / f"{self.count}.ispy"
        command = [*[self.etw.launcher] * standin, wine.need_inferspy(), *words, "-o", path]
        env = {**self.etw.env(fault), "ETW_STANDIN_DAM": wine.windows_path(self.dam)}
        return Watcher(self._start(*command, env=env), path)

    def attach(self, service, *options, **keywords):
        return self.inferspy("attach", str(service.pid), *options, **keywords).wait_for("Attached")

    def wait_until_traced(self, service):
        told = {"guid": ORT_PROVIDER, "pid": str(service.pid)}
        wait_until(lambda: told in self.etw.calls("told"), "the provider's callback")


@pytest.fixture
def machine(tmp_path, tmp_path_factory, start_windows, models):
    etw = Etw(build_standin(tmp_path_factory.getbasetemp()), tmp_path, None)
    machine = Machine(etw, start_windows, models / "dense.onnx")
    yield machine
    for service in machine.services:
        if service.process.poll() is None:
            service.end()
    assert etw.running() == set()


def inferences(recording):
    return {model["model"]: model["inferences"] for model in recording.report["models"]}


def finish_with_runs(machine, watcher, service, name):
    """Runs at once, and stays until the recording shows the session's name."""
    machine.wait_until_traced(service)
    assert service.ask("run 7") == 7 * SUM_OF_A_RUN

    def is_named():
        return name in wine.inferspy("export", watcher.path, "--format", "jsonl").stdout

    wait_until(is_named, "the session")
    service.end()
    return watcher.finish()


def test_an_older_session_is_named_and_only_later_work_counts(machine):
    service = machine.service("create", "run 20", "burn 400")
    watcher = machine.attach(service)
    assert service.ask("job") == 0
    recording = finish_with_runs(machine, watcher, service, "dense.onnx")
    assert inferences(recording) == {"dense.onnx": 7}
    assert recording.report["process"]["cpu_seconds"] < 0.3
    assert recording.report["target"]["exit_code"] == 0
    assert recording.report["dropped"] == 0
    assert recording.unavailable("sessions") + recording.unavailable("the hook") == []
    assert {call["pids"] for call in machine.etw.calls("rundown")} == {str(service.pid)}


def test_pythons_module_is_known_to_be_safe(machine, tmp_path):
    script = tmp_path / "serve.py"
    script.write_text(
        "import os, sys, numpy, onnxruntime\n"
        "session = onnxruntime.InferenceSession(sys.argv[1])\n"
        "print(os.getpid(), flush=True)\n"
        "for _ in sys.stdin:\n"
        "    x = numpy.ones((1, 64), 'f')\n"
        "    print(int(sum(session.run(None, {'x': x})[0].sum() for _ in range(7))), flush=True)\n"
    )
    service = machine.start(machine.etw.launcher, wine.NEW_ORT.python, script, machine.model)
    recording = finish_with_runs(machine, machine.attach(service), service, "dense.onnx")
    assert inferences(recording) == {"dense.onnx": 7}


def test_an_old_runtime_gets_a_rundown_only_on_request(machine):
    old, new = machine.service("create", ort=wine.OLD_ORT), machine.service("create")
    for target in (old, new):
        recording = machine.attach(target, "--duration", "0.1").finish()
        (gap,) = recording.unavailable("names of older sessions")
        assert f"process {old.pid} has 1.20" in gap["why"]
        assert "--etw=ort,rundown" in gap["fix"]
    assert machine.etw.calls("rundown") == []
    new.end()
    watcher = machine.attach(old, "--etw=ort,rundown")
    wait_until(lambda: machine.etw.calls("rundown"), "the rundown")
    assert inferences(finish_with_runs(machine, watcher, old, '"dense"')) == {"dense": 7}


def test_all_matches_and_a_new_child_are_recorded(machine):
    first, second = machine.service(), machine.service()
    watcher = machine.inferspy("attach", "service", "--all", "--etw").wait_for("Attached")
    stranger = machine.service("create", "run 100")
    second.ask("create")
    second.ask("run 2")
    words = [wine.windows_path(machine.program()), wine.windows_path(machine.model)]
    child = first.ask(f'spawn {" ".join(words)} create "run 3" "free ran" "join done"')
    first.ask("join ran")
    wait_until(
        lambda: (
            f'"pid":{child},'
            in wine.inferspy("export", watcher.path, "--format", "jsonl").stdout.replace(" ", "")
        ),
        "the child",
    )
    first.ask("free done")
    for service in (first, second, stranger):
        service.end()
    recording = watcher.finish()
    assert inferences(recording) == {"dense.onnx": 5}
    assert recording.model("dense.onnx")["attribution"] == "exact"
    assert {row["pid"] for row in recording.report["processes"]} >= {first.pid, second.pid, child}
    assert {session["pid"] for session in sessions(recording)} == {second.pid, child}


@pytest.mark.parametrize("standin", [True, False], ids=["denied", "wines-own"])
def test_without_a_trace_it_counts_and_gives_the_command(machine, standin):
    service = machine.service("create", "burn 300")
    watcher = machine.attach(service, fault="deny", standin=standin).wait_for("To get them")
    service.ask("burn 200")
    service.end()
    recording = watcher.finish()
    (gap,) = recording.unavailable("sessions")
    assert f"attach {service.pid} -o " in gap["fix"]
    assert ('net localgroup "Performance Log Users"' in gap["fix"]) == standin
    assert recording.unavailable("ETW") == []
    assert 0.1 < recording.report["process"]["cpu_seconds"] < 0.58


@pytest.mark.parametrize("fault", ["", "deny"])
def test_a_program_without_the_runtime_gets_one_line(machine, fault):
    recording = machine.attach(machine.service(), "--duration", "0.1", fault=fault).finish()
    (gap,) = recording.unavailable("sessions")
    assert "has not loaded ONNX Runtime" in gap["why"]
    assert recording.report["process"]["samples"] > 0


def test_being_killed_leaves_the_target_as_it_was(machine):
    service = machine.service("create")
    watcher = machine.attach(service)
    (name,) = machine.etw.running()
    wine.execute("taskkill", "/f", "/pid", name.removeprefix("inferspy-"), check=True)
    watcher.process.communicate(timeout=PATIENCE_S)
    assert service.ask("run 3") == 3 * SUM_OF_A_RUN
    machine.attach(service, "--duration", "0.1").finish()


@pytest.mark.parametrize("options", [(), ("--etw",)], ids=["plain", "switches"])
def test_next_catches_a_program_that_has_already_ended(machine, windows_ort, options):
    program = machine.program(windows_ort)
    older = machine.service(ort=windows_ort)
    watcher = machine.inferspy("next", *options).wait_for("create an ONNX Runtime session")
    older.ask("create")
    machine.dam.touch()
    newcomer = machine.start(program, machine.model, "create", "run 4")
    newcomer.end()
    machine.dam.unlink()
    recording = watcher.finish()
    assert recording.report["target"]["pid"] == newcomer.pid
    (session,) = sessions(recording)
    (creation,) = spans(recording, session, "session_creation")
    assert creation["outcome"] == "ok"
    (model,) = recording.report["models"]
    assert (model["model"].removesuffix(".onnx"), model["inferences"]) == ("dense", 4)
    assert recording.report["dropped"] == 0
    assert len(machine.etw.calls("start")) == 1
    if options:
        assert (model["attribution"], session["pool_threads"]) == ("exact", 2)


def test_next_goes_on_with_a_program_that_lasts(machine):
    service_program = machine.program()
    watcher = machine.inferspy("next").wait_for("create an ONNX Runtime session")
    service = machine.start(service_program, machine.model)
    service.ask("create")
    service.ask("run 2")
    watcher.wait_for("Attached to service")
    service.ask("run 3")
    service.end()
    recording = watcher.finish()
    assert inferences(recording) == {"dense.onnx": 5}
    assert recording.model("dense.onnx")["creation_ms"]["min"] > 0
    assert recording.report["process"]["samples"] > 0
    assert machine.etw.calls("rundown") == []


def test_next_without_the_right_waits_for_the_load(machine):
    machine.program()
    watcher = machine.inferspy("next", "--duration", "0.1", fault="deny").wait_for("net localgroup")
    service = machine.service("create")
    recording = watcher.finish()
    assert recording.report["target"]["pid"] == service.pid
    assert recording.report["process"]["samples"] > 0
    assert " next --duration" in recording.unavailable("sessions")[0]["fix"]
