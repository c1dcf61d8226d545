"""The live ETW source. Wine has no ETW, so most of these run on tests/standins/windows, which
carries the real onnxruntime.dll's events from the host to an unchanged inferspy.exe."""

import json
import re
import shutil
from functools import cache

import pytest

import wine
from harness import HOSTS, ROOT, wait_until
from host_support import EXIT_STATUS, USUAL_OUTCOMES, counts, sessions, spans

STANDINS = ROOT / "tests" / "standins" / "windows"
REAL_TIME, SYSTEM_LOGGER, SEQUENTIAL_FILE = 0x100, 0x02000000, 0x1
PROCESS, THREAD, IMAGE, SWITCH, PROFILE = 0x1, 0x2, 0x4, 0x10, 0x01000000
NOTHING = ["cmd", "/c", "exit"]
SLEEPER = r"""
#include <stdio.h>
int main(void) { puts("waiting"); fflush(stdout); return getchar() != EOF; }
"""


@cache
def build_standin(base):
    folder = base / "etw-standin"
    (folder / "no-hook").mkdir(parents=True)
    flags = ["-std=c11", "-D_WIN32_WINNT=0x0A00", "-D__USE_MINGW_ANSI_STDIO=1"]
    wine.compile_program(folder / "etw_standin.dll", *sorted(STANDINS.glob("etw_*.c")), *flags)
    wine.compile_program(folder / "with_etw.exe", STANDINS / "with_etw.c")
    shutil.copy(wine.need_inferspy(), folder / "no-hook")
    return folder


@cache
def build_traced_host(ort, standin):
    """The C host, with the stand-in loaded before ONNX Runtime is."""
    folder = standin / f"host-{ort.age}"
    folder.mkdir()
    ort.place_in(folder)
    library = shutil.copy(standin / "etw_standin.dll", folder)
    sources = [HOSTS / "host.c", HOSTS / "windows" / "platform.c", "-DLOAD_AT_RUN_TIME"]
    link = ["-Wl,-u,__imp_etw_standin_is_loaded,-Bdynamic", library, "-Wl,-Bstatic"]
    return wine.compile_program(folder / "host.exe", *sources, *ort.include_flags, *link)


class Etw:
    """One machine's worth of sessions."""

    def __init__(self, standin, folder, record):
        self.standin, self.folder, self._record = standin, folder, record
        self.launcher = standin / "with_etw.exe"
        self.log = folder / "calls.log"

    def env(self, fault=""):
        return {
            "ETW_STANDIN": wine.windows_path(self.folder / "sessions"),
            "ETW_STANDIN_LOG": wine.windows_path(self.log),
            "ETW_STANDIN_FAULTS": f"{fault} ",
        }

    def host(self, ort=wine.NEW_ORT):
        return build_traced_host(ort, self.standin)

    def record(self, *command, options=(), fault="", hook=False):
        program = None if hook else self.standin / "no-hook" / "inferspy.exe"
        keywords = {"under": [self.launcher], "program": program, "env": self.env(fault)}
        return self._record(*command, options=options, **keywords)

    def calls(self, kind):
        lines = self.log.read_text("utf-8", "replace").splitlines() if self.log.exists() else []
        rows = [line.split("\t") for line in lines]
        return [dict(pair.split("=", 1) for pair in row[1:]) for row in rows if row[0] == kind]

    def running(self):
        started, stopped = ([call["name"] for call in self.calls(k)] for k in ("start", "stop"))
        return {name for name in started if started.count(name) > stopped.count(name)}

    def doctor(self, fault=""):
        command = [self.launcher, wine.need_inferspy(), "doctor", "--json"]
        return checks(wine.execute(*command, env=self.env(fault)))


@pytest.fixture
def etw(tmp_path, tmp_path_factory, record_windows):
    stand_in = Etw(build_standin(tmp_path_factory.getbasetemp()), tmp_path, record_windows)
    yield stand_in
    assert stand_in.running() == set()


@pytest.fixture
def usual(models):
    return [models / "dense.onnx", "file", "sync"]


def checks(result):
    return {check["what"]: check for check in json.loads(result.stdout)["checks"]}


def only_model(recording):
    assert recording.status == EXIT_STATUS, recording.stderr
    assert len(recording.report["models"]) == 1, recording.stderr
    return recording.report["models"][0]


def test_etw_stands_in_for_a_refused_hook(etw, windows_ort, usual):
    recording = etw.record(etw.host(windows_ort), *usual)
    model = only_model(recording)
    assert model["model"] == ("dense" if windows_ort.age == "old" else "dense.onnx")
    assert counts(model) == (1, 5, 1, 0)
    assert model["providers"] == ["CPUExecutionProvider"]
    assert model["creation_ms"]["min"] > 0
    assert model["cpu_ms_per_inference"] is None
    (session,) = sessions(recording)
    assert session["runtime_version"] == windows_ort.version
    runs = spans(recording, session, "inference")
    assert [run["outcome"] for run in runs] == USUAL_OUTCOMES
    assert "invalid dimensions" in runs[2]["text"]
    assert "ETW gave its sessions" in recording.unavailable("the hook")[0]["why"]
    assert recording.unavailable("sessions") == []
    assert recording.report["dropped"] == 0
    assert int(etw.calls("start")[0]["mode"]) == REAL_TIME


def test_context_switches_price_each_inference(etw, windows_ort, usual):
    recording = etw.record(etw.host(windows_ort), *usual, options=["--etw"])
    model = only_model(recording)
    assert counts(model) == (1, 5, 1, 0)
    assert model["attribution"] == "exact"
    # The stand-in has the caller and both pool threads on a CPU all through each run.
    assert model["cpu_ms_per_inference"] == pytest.approx(3 * model["latency_ms"]["mean"], rel=0.02)
    assert "ETW context switches" in recording.stderr
    assert recording.report["dropped"] == 0
    (start,) = etw.calls("start")
    assert re.fullmatch(r"inferspy-\d+", start["name"])
    assert int(start["mode"]) == REAL_TIME | SYSTEM_LOGGER
    assert int(start["flags"]) == PROCESS | THREAD | SWITCH
    assert (start["clock"], start["kb"], start["file"]) == ("1", str(64 * 1024), "")
    assert etw.calls("rundown") == []


def test_a_hooked_process_is_not_counted_twice(etw, usual):
    recording = etw.record(etw.host(), *usual, options=["--etw"], hook=True)
    model = only_model(recording)
    assert counts(model) == (1, 5, 1, 0)
    assert model["attribution"] == "exact"
    (session,) = sessions(recording)
    assert spans(recording, session, "inference")[0]["inputs"] == "x[2,64]"
    written = [entry for entry in recording.records if entry["record"] == "provider"]
    assert max(e["events"] for e in written if e["name"] == "Microsoft.ML.ONNXRuntime") > 10


def test_a_python_child_is_followed(etw, windows_ort, models):
    command = [etw.launcher, windows_ort.python, HOSTS / "host.py", models / "dense.onnx"]
    recording = etw.record(*command, "file", "sync")
    assert counts(only_model(recording)) == (1, 5, 1, 0)
    assert sessions(recording)[0]["pid"] != recording.report["target"]["pid"]


def test_a_refused_child_starts_the_session_late(etw, usual, compile_windows):
    source = r"""
    #include <windows.h>
    #include <process.h>
    #include <stdio.h>
    #include <string.h>
    static BOOL WINAPI says_32_bit(HANDLE process, BOOL *is) { return (void)process, *is = TRUE; }
    int main(int count, char **words)
    {
        void *target = says_32_bit;
        unsigned char jump[14] = {0xFF, 0x25};
        memcpy(jump + 6, &target, sizeof target);
        void *function = GetProcAddress(GetModuleHandleA("kernel32"), "IsWow64Process");
        if (count == 1)
            return 0;
        VirtualProtect(function, sizeof jump, PAGE_EXECUTE_READWRITE, &(DWORD){0});
        memcpy(function, jump, sizeof jump);
        _spawnl(_P_WAIT, words[0], "refused", NULL);
        for (char calls[4096] = ""; !strstr(calls, "3a26b1ff"); Sleep(20)) {
            FILE *log = fopen(getenv("ETW_STANDIN_LOG"), "r");
            if (log)
                fread(calls, 1, sizeof calls - 1, log), fclose(log);
        }
        return (int)_spawnv(_P_WAIT, words[1], (const char **)words + 1);
    }"""
    recording = etw.record(compile_windows(source), etw.host(), *usual, hook=True)
    assert counts(only_model(recording)) == (1, 5, 1, 0)
    assert "ETW gave its sessions" in recording.unavailable("the hook")[0]["why"]


def test_a_failed_creation_has_its_error(etw, windows_ort, models):
    recording = etw.record(etw.host(windows_ort), models / "broken.onnx", "file", "sync")
    (session,) = sessions(recording)
    (creation,) = spans(recording, session, "session_creation")
    assert creation["outcome"] == "failed"
    assert "Protobuf parsing failed" in creation["text"]


def test_no_session_starts_unless_it_is_wanted(etw, usual):
    assert counts(only_model(etw.record(etw.host(), *usual, hook=True))) == (1, 5, 1, 0)
    assert etw.calls("start") == []


def test_the_list_reaches_windows(etw):
    key = r"HKLM\SOFTWARE\Microsoft\Windows\CurrentVersion\WINEVT\Publishers"
    guid = "{12345678-0000-0000-0000-000000000000}"
    wine.execute("reg", "add", f"{key}\\{guid}", "/ve", "/d", "Maker-Widget", "/f", check=True)
    wanted = "ort,rundown,cpu,memory,gpu:0x41:4,maker-widget,MyCompany.MyComponent:7"
    wanted += ",abcdef01-0000-0000-0000-000000000000"
    recording = etw.record(*NOTHING, options=[f"--etw={wanted}", "--etw-buffer", "8"], hook=True)
    assert recording.status == 0, recording.stderr
    (start,) = etw.calls("start")
    assert (int(start["flags"]), start["kb"]) == (PROCESS | THREAD | IMAGE | PROFILE, "8192")
    assert [tuple(call.values()) for call in etw.calls("enable")[1:]] == [
        ("3a26b1ff", "5", "400000000001"),
        ("d1d93ef7", "5", "e0"),
        ("802ec45a", "4", "41"),
        ("12345678", "5", "f" * 16),
        ("ce5fa4ea", "5", "7"),
        ("abcdef01", "5", "f" * 16),
    ]
    assert [call["guid"] for call in etw.calls("rundown")] == ["3a26b1ff"]
    assert etw.calls("stacks") == [{"guid": "ce1dbfb4", "type": "46"}]


def test_the_raw_trace_replaces_a_file_only_with_force(etw, tmp_path):
    trace = tmp_path / "raw.etl"
    etw.record(*NOTHING, options=["--etl", trace], hook=True)
    (start,) = etw.calls("start")
    assert start["file"] == wine.windows_path(trace)
    assert int(start["mode"]) == REAL_TIME | SYSTEM_LOGGER | SEQUENTIAL_FILE
    trace.write_text("precious")
    assert "--force" in etw.record(*NOTHING, options=["--etl", trace], hook=True).stderr
    assert trace.read_text() == "precious"
    assert [call["file"] for call in etw.calls("start")].count(start["file"]) == 1
    etw.record(*NOTHING, options=["--etl", trace, "--force"], hook=True)
    assert [call["file"] for call in etw.calls("start")].count(start["file"]) == 2


def test_without_the_right_to_trace_counters_go_on(etw, usual, tmp_path):
    options = ["--etl", tmp_path / "raw.etl"]
    recording = etw.record(etw.host(), *usual, options=options, fault="deny", hook=True)
    (gap,) = recording.unavailable("ETW")
    assert 'net localgroup "Performance Log Users"' in gap["fix"]
    assert counts(only_model(recording)) == (1, 5, 1, 0)
    assert recording.report["process"]["samples"] > 0
    assert not (tmp_path / "raw.etl").exists()


@pytest.mark.parametrize(
    ("fault", "words"), [("deny-kernel", "as administrator"), ("no-switches", "none arrived")]
)
def test_the_session_goes_on_without_context_switches(etw, fault, words):
    recording = etw.record(*NOTHING, options=["--etw"], fault=fault, hook=True)
    (gap,) = recording.unavailable("context switches")
    assert words in gap["why"] + gap["fix"]
    assert recording.unavailable("ETW") == []
    assert "ETW context switches" not in recording.stderr
    assert "3a26b1ff" in [call["guid"] for call in etw.calls("enable")]


def test_a_lost_event_is_counted_and_its_run_gets_no_figures(etw, usual):
    recording = etw.record(etw.host(), *usual, options=["--etw"], fault="lose-a-stop")
    assert recording.report["dropped"] == 1
    assert counts(only_model(recording)) == (1, 5, 1, 1)
    first, second, *_ = spans(recording, sessions(recording)[0], "inference")
    assert (first["outcome"], second["outcome"]) == ("unfinished", "ok")
    assert first["attribution"] == "none"


def test_a_session_that_delivers_nothing_is_unavailable(etw):
    recording = etw.record(*NOTHING, options=["--etw"], fault="silent", hook=True)
    assert "delivers no events" in recording.unavailable("ETW")[0]["why"]


def test_wines_own_etw_is_unavailable(record_windows):
    recording = record_windows(*NOTHING, options=["--etw"])
    assert recording.status == 0
    assert "delivers no events" in recording.unavailable("ETW")[0]["why"]
    assert not checks(wine.inferspy("doctor", "--json"))["ETW"]["works"]


def test_doctor_tries_a_session(etw):
    for fault, works in [
        ("", (True, True)),
        ("deny-kernel", (True, False)),
        ("deny", (False,) * 2),
    ]:
        found = etw.doctor(fault)
        assert (found["ETW"]["works"], found["context switches"]["works"]) == works
    assert "Performance Log Users" in found["ETW"]["fix"]


def test_only_a_killed_inferspys_session_is_stopped(etw, start_windows, compile_windows):
    command = [etw.launcher, wine.need_inferspy(), "run", "--etw", "--", compile_windows(SLEEPER)]
    waiting = start_windows(*command, env=etw.env())
    assert waiting.stdout.readline() == "waiting\n"
    (name,) = etw.running()
    etw.record(*NOTHING, hook=True)
    assert etw.running() == {name}
    wine.execute("taskkill", "/f", "/pid", name.removeprefix("inferspy-"), check=True)
    wait_until(lambda: waiting.poll() is not None, "inferspy's end")
    assert etw.running() == {name}
    etw.record(*NOTHING, hook=True)
    assert etw.running() == set()
