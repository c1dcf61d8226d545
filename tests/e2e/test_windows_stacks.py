"""Stacks on Windows. Snapshots, dbghelp and py-spy are real under Wine; ETW is the stand-in."""

import shutil

import pytest

import wine
from harness import HOSTS, PATIENCE_S, Recording, execute, need_path, wait_until
from stack_support import PYTHON_WORKLOAD, check_python_samples, stack_samples, within
from test_windows_etw import PROFILE, STANDINS, etw  # noqa: F401

# Wine 8's dbghelp reads no later DWARF.
SPLIT = [HOSTS / "windows" / "stack_split.c", "-fomit-frame-pointer", "-gdwarf-4"]
IMAGE_BASE = 0x140000000


def weight(samples):
    return sum(sample["duration_ns"] for sample in samples)


@pytest.fixture
def sample_until(start_windows, tmp_path):
    """Runs stack_split.c until its export so far is enough. Gives its main thread's samples."""

    def run(is_enough, *command, under=(), env=None):
        path = tmp_path / f"{command[0].stem}.ispy"
        words = [*under, wine.need_inferspy(), "run", "--stacks", "-o", path, "--", *command]
        process = start_windows(*words, env=env)
        tid = int(process.stdout.readline())
        export = ["export", path, "--format", "jsonl"]
        wait_until(lambda: is_enough(wine.inferspy(*export).stdout), "the samples")
        _, report = process.communicate(timeout=PATIENCE_S)
        assert process.returncode == 0, report
        recording = Recording(path, 0, "", report, reader=wine.inferspy)
        assert recording.unavailable("ETW") == recording.unavailable("Python stacks") == []
        return [s for s in stack_samples(recording, "native") if s["tid"] == tid]

    return run


def test_snapshots_unwind_and_name_without_frame_pointers(sample_until, compile_windows):
    program = compile_windows(*SPLIT, name="split.exe")
    samples = sample_until(lambda text: min(map(text.count, ["seventy", "thirty"])) > 2, program)
    # A stack that is unwound while its process exits may end early.
    work = within(within(samples, "work"), "main")
    assert {tuple(sample["functions"][:4]) for sample in work} == {
        ("work", "seventy", "rounds", "main"),
        ("work", "thirty", "rounds", "main"),
    }
    _, module, file, line = work[0]["frames"][1]
    assert module == "split.exe" and file.endswith("stack_split.c")
    assert "work(" in SPLIT[0].read_text().splitlines()[int(line) - 1]


def test_etw_samples_are_thinned_and_stripped_frames_group(etw, sample_until, tmp_path):  # noqa: F811
    library = shutil.copy(etw.standin / "etw_standin.dll", tmp_path)
    link = ["-Wl,-u,__imp_etw_standin_is_loaded,-Bdynamic", library, "-Wl,-Bstatic"]
    program = wine.compile_program(tmp_path / "bare.exe", *SPLIT, *link)
    rows = [line.split() for line in execute("nm", program, check=True).stdout.splitlines()]
    places = {row[2]: int(row[0], 16) for row in rows if len(row) == 3}
    seventy, thirty = (f"bare.exe+{places[name] - IMAGE_BASE:#x}" for name in ("seventy", "thirty"))
    execute("x86_64-w64-mingw32-strip", program, check=True)

    keywords = {"under": [etw.launcher], "env": etw.env()}
    samples = sample_until(lambda text: text.count(thirty) == 30, program, "events", **keywords)
    assert int(etw.calls("start")[0]["flags"]) & PROFILE
    # Each event stands for 1 ms, and every tenth is kept.
    assert len(samples) == len(within(samples, "rounds")) == 100
    assert weight(within(samples, seventy)) == 700_000_000
    assert weight(within(samples, thirty)) == 300_000_000


def test_py_spy_gives_python_frames(record_windows, compile_windows, tmp_path):
    shutil.copy(need_path(wine.NEW_ORT.packages / "bin" / "py-spy.exe"), tmp_path)
    compile_windows(STANDINS / "bcryptprimitives.c", name="bcryptprimitives.dll")
    keywords = {"options": ["--stacks"], "env": {"WINEPATH": tmp_path}}
    check_python_samples(record_windows(wine.NEW_ORT.python, PYTHON_WORKLOAD, "10", **keywords))
    assert list((wine.prefix() / "drive_c").rglob("spy*.tmp")) == []
