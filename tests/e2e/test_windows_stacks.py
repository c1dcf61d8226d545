"""Stacks on Windows. Snapshots, dbghelp and py-spy are real under Wine; ETW is the stand-in."""

import shutil

import pytest

import wine
from harness import HOSTS, PATIENCE_S, Recording, execute, need_path, wait_until
from stack_support import PYTHON_WORKLOAD, check_python_samples, stack_samples, within
from test_windows_etw import PROFILE, etw  # noqa: F401

SPLIT = [HOSTS / "windows" / "stack_split.c", "-O2", "-fomit-frame-pointer"]


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    return wine.compile_program(tmp_path_factory.mktemp("split") / "split.exe", *SPLIT)


def weight(samples):
    return sum(sample["duration_ns"] for sample in samples)


def test_snapshots_unwind_and_name_a_program_and_its_stripped_copy(record_windows, split):
    stripped = split.with_name("bare.exe")
    execute("x86_64-w64-mingw32-strip", "-o", stripped, split, check=True)
    command = ["cmd", "/c", split, "200", "&", stripped, "100"]
    recording = record_windows(*command, options=["--stacks"])
    assert recording.status == 0, recording.stderr
    assert recording.unavailable("ETW") == recording.unavailable("Python stacks") == []
    samples = within(stack_samples(recording, "native"), "rounds")
    named, bare = ([s for s in samples if s["frames"][0][1] == p.name] for p in (split, stripped))
    assert [{s["tid"] for s in group} for group in (named, bare)] == [
        {int(tid)} for tid in recording.stdout.split()
    ]
    assert within(stack_samples(recording, "native"), "asleep") == []

    work = within(named, "work")
    assert {tuple(s["functions"][:4]) for s in work} == {
        ("work", "seventy", "rounds", "main"),
        ("work", "thirty", "rounds", "main"),
    }
    assert work[0]["frames"][0][2].endswith("stack_split.c")

    listing = [line.split() for line in execute("nm", split, check=True).stdout.splitlines()]
    places = {row[2]: int(row[0], 16) for row in listing if len(row) == 3}
    work_at, seventy_at, thirty_at = (
        f"bare.exe+{places[name] - places['__image_base__']:#x}"
        for name in ("work", "seventy", "thirty")
    )
    assert {tuple(s["functions"][:3]) for s in within(bare, work_at)} == {
        (work_at, seventy_at, "rounds"),
        (work_at, thirty_at, "rounds"),
    }


def test_etw_samples_are_thinned_and_named(etw, start_windows, tmp_path):  # noqa: F811
    library = shutil.copy(etw.standin / "etw_standin.dll", tmp_path)
    link = ["-Wl,-u,__imp_etw_standin_is_loaded,-Bdynamic", library, "-Wl,-Bstatic"]
    program = wine.compile_program(tmp_path / "traced.exe", *SPLIT, *link)
    path = tmp_path / "traced.ispy"
    run = [etw.launcher, wine.need_inferspy(), "run", "--stacks", "-o", path, "--"]
    process = start_windows(*run, program, "10", "events", env=etw.env())
    tid = int(process.stdout.readline())

    def samples():
        return stack_samples(Recording(path, 0, "", "", reader=wine.inferspy), "native")

    # The program stays until its modules have been read, as any that is worth sampling does.
    wait_until(samples, "the first samples")
    process.communicate(timeout=PATIENCE_S)
    found = samples()
    assert int(etw.calls("start")[0]["flags"]) & PROFILE
    assert {sample["tid"] for sample in found} == {tid}
    # Each event stands for 1 ms, and every tenth is kept.
    assert weight(within(found, "seventy")) == 700_000_000
    assert weight(within(found, "thirty")) == 300_000_000
    assert len(found) == 100


def test_py_spy_gives_python_frames(record_windows):
    folder = need_path(wine.NEW_ORT.packages / "bin" / "py-spy.exe").parent
    keywords = {"options": ["--stacks"], "env": {"WINEPATH": folder}}
    check_python_samples(record_windows(wine.NEW_ORT.python, PYTHON_WORKLOAD, "0.8", **keywords))
