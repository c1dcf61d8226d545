"""Builds the programs of tests/hosts, and checks a recording against what they are known to do."""

from functools import cache

import wine
from harness import HOSTS, compile_program, execute, need_program

EXIT_STATUS = 7
USUAL_INPUTS = ["x[2,64]", "x[2,64]", "x[1,63]", "x[7,64]", "x[2,64]"]
USUAL_OUTCOMES = ["ok", "ok", "failed", "ok", "ok"]
USUAL_SUMS = ["sum 256", "sum 256", "sum 896", "sum 256"]
USUAL_SETTINGS = {"intra_op_threads": 3, "inter_op_threads": 1, "spinning": 0, "global_pool": 0}


@cache
def build_host(language, ort, base):
    """The command that starts a host, less the host's own arguments. Builds it under `base`."""
    folder = base / f"host-{language}-{ort.age}"
    folder.mkdir()
    program, c_sources = folder / "host", [HOSTS / "host.c", HOSTS / "linux" / "platform.c"]
    match language:
        case "c":
            return [compile_program(program, *c_sources, *ort.link_flags(folder), "-ldl")]
        case "c-dlopen":
            (folder / "lib").mkdir()
            (folder / "lib" / "libonnxruntime.so.1").symlink_to(ort.library)
            flags = ["-DLOAD_AT_RUN_TIME", *ort.include_flags, "-ldl"]
            runpath = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib"
            return [compile_program(program, *c_sources, *flags, runpath)]
        case "c++":
            flags = ["-std=c++17", "-O0", *ort.link_flags(folder)]
            return [compile_program(program, HOSTS / "host.cpp", *flags, compiler="c++")]
        case "python":
            return [ort.python, HOSTS / "host.py"]
        case "node":
            node = need_program("node")
            return ["env", f"NODE_PATH={ort.node_modules}", node, HOSTS / "host.cjs"]
        case "java":
            flags = ["-Xlint:all", "-Werror", "-cp", ort.jar, "-d", folder]
            execute(need_program("javac"), *flags, HOSTS / "Host.java", check=True)
            return [need_program("java"), "-cp", f"{ort.jar}:{folder}", "Host"]
    raise ValueError(language)


@cache
def build_windows_host(language, ort, base):
    """As build_host, for a wine.Ort."""
    folder = base / f"windows-host-{language}-{ort.age}"
    folder.mkdir()
    program, c_sources = folder / "host.exe", [HOSTS / "host.c", HOSTS / "windows" / "platform.c"]
    match language:
        case "c":
            return [wine.compile_program(program, *c_sources, *ort.link_flags(folder))]
        case "c-loadlibrary":
            ort.place_in(folder)
            flags = ["-DLOAD_AT_RUN_TIME", *ort.include_flags]
            return [wine.compile_program(program, *c_sources, *flags)]
        case "python":
            return [ort.python, HOSTS / "host.py"]
        case "c-encoder":
            sources = [HOSTS / "encoder_host.c", c_sources[1]]
            return [wine.compile_program(program, *sources, *ort.link_flags(folder))]
        case "python-encoder":
            return [ort.python, HOSTS / "encoder_host.py"]
    raise ValueError(language)


def record_unchanged(record, *command, status=EXIT_STATUS, env=None, run=execute, **keywords):
    """Records a command, and checks that it behaves as it does unwatched, when `run` runs it."""
    alone = run(*command, env=env)
    assert alone.returncode == status, alone.stderr
    recording = record(*command, env=env, **keywords)
    assert recording.status == status, recording.stderr
    assert recording.stdout == alone.stdout
    assert recording.stderr.startswith(alone.stderr)
    assert recording.report["target"]["exit_code"] == status
    assert recording.report["complete"]
    assert recording.report["dropped"] == 0
    return recording


def sessions(recording):
    """Each session's latest definition, in order of creation."""
    found = {entry["id"]: entry for entry in recording.records if entry["record"] == "session"}
    return list(found.values())


def spans(recording, session, kind):
    found = [
        entry
        for entry in recording.records
        if entry["record"] == "span" and (entry["name"], entry["session"]) == (kind, session["id"])
    ]
    return sorted(found, key=lambda span: span["time_s"])


def end_s(span):
    return span["time_s"] + span["duration_ns"] / 1e9


def pick(entry, keys):
    return {key: entry[key] for key in keys}


def counts(model):
    return tuple(model[key] for key in ("sessions", "inferences", "failed", "unfinished"))


def check_usual_runs(recording, session, call="sync"):
    runs = spans(recording, session, "inference")
    assert [run.get("inputs") for run in runs] == USUAL_INPUTS
    assert [run["outcome"] for run in runs] == USUAL_OUTCOMES
    assert {run["call"] for run in runs} == {call}
    assert "invalid dimensions" in runs[2]["text"]
    assert all(run["tid"] > 0 and run["duration_ns"] > 0 for run in runs)
    return runs


def check_usual_work(recording, name="dense.onnx", call="sync", **settings):
    """One session lived the life that tests/hosts/README.md describes. Returns its definition."""
    assert [line for line in recording.stdout.splitlines() if "sum " in line] == USUAL_SUMS
    assert [model["model"] for model in recording.report["models"]] == [name], recording.stderr
    model = recording.model(name)
    assert counts(model) == (1, 5, 1, 0)
    assert model["providers"] == ["CPUExecutionProvider"]
    assert model["creation_ms"]["min"] > 0
    assert 0 < model["latency_ms"]["min"] <= model["latency_ms"]["max"]
    assert model["cpu_ms_per_inference"] is not None
    assert recording.unavailable("sessions") == []
    assert name in recording.stderr

    (session,) = sessions(recording)
    settings = {**USUAL_SETTINGS, **settings}
    assert pick(session, settings) == settings
    runs = check_usual_runs(recording, session, call)
    (creation,) = spans(recording, session, "session_creation")
    (release,) = spans(recording, session, "session_release")
    assert creation["outcome"] == "ok"
    assert end_s(creation) <= runs[0]["time_s"]
    assert end_s(runs[-1]) <= release["time_s"]
    return session
