"""`inferspy run` as a wrapper: the program behaves as it does unwatched, and errors are clear."""

import contextlib
import json
import os
import pty
import re
import select
import signal
import stat
import sys
from pathlib import Path

import pytest

from harness import INFERSPY, PATIENCE_S, execute, inferspy, need_program, read_report, wait_until

PYTHON = sys.executable

# Counts each delivery: a real-time signal ends it, and is sent after those that are counted.
COUNT_SIGNALS = """
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
static volatile sig_atomic_t count, done;
static void note(int number) {
    if (number == SIGRTMIN) done = 1;
    else count += write(1, "got\\n", 4) == 4;
}
int main(void) {
    signal(SIGINT, note); signal(SIGTERM, note); signal(SIGRTMIN, note);
    printf("ready %d\\n", getpid()); fflush(stdout);
    while (!done) usleep(1000);
    printf("count %d\\n", count);
    return 7;
}
"""


class Terminal:
    """inferspy in the foreground of a pseudo-terminal."""

    def __init__(self, *arguments):
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            os.execve(INFERSPY, [INFERSPY, *map(str, arguments)], {**os.environ, "TERM": "xterm"})
        self.text = ""

    def read_until(self, pattern):
        while not (found := re.search(pattern, self.text)):
            assert select.select([self.master], [], [], PATIENCE_S)[0], self.text
            self.text += os.read(self.master, 65536).decode(errors="replace")
        return found

    def finish(self):
        with contextlib.suppress(OSError):
            self.read_until("(?!)")
        os.close(self.master)
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def test_streams_arguments_and_status_pass_through(record):
    script = 'cat; printf "%s|" "$@"; echo oops >&2; exit 42'
    done = record("sh", "-c", script, "sh", "a b", "", "--help", input="in\n")
    assert (done.status, done.stdout) == (42, "in\na b||--help|")
    assert done.stderr.startswith("oops\n")
    assert done.report["target"]["exit_code"] == 42
    assert done.report["complete"]
    assert stat.S_IMODE(done.path.stat().st_mode) == 0o600


def test_the_program_inherits_what_it_would_unwatched(record):
    show = ["sh", "-c", "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -Sn"]
    prepare = ["sh", "-c", 'trap "" HUP; ulimit -Sn 200; exec 5</dev/null; exec "$@"', "sh"]
    assert record(*show, under=prepare).stdout == execute(*prepare, *show).stdout


def test_the_status_survives_an_ignored_sigchld(record):
    ignore = (
        "import os,signal as s,sys; s.signal(17, s.SIG_IGN); os.execv(sys.argv[1], sys.argv[1:])"
    )
    assert record("sh", "-c", "exit 3", under=[PYTHON, "-c", ignore]).status == 3


def test_a_closed_stderr_does_not_spoil_the_recording(record):
    assert record("true", under=["sh", "-c", 'exec "$@" 2>&- >&-', "sh"]).report["complete"]


def test_a_reader_sees_the_program_close_its_output(start):
    process = start(INFERSPY, "run", "sh", "-c", "echo bye; exec >&-; read line")
    assert process.stdout.read() == "bye\n"
    assert process.poll() is None


def test_death_by_a_signal_is_passed_on(record):
    done = record("sh", "-c", "kill -TERM $$")
    assert done.status == -signal.SIGTERM
    assert done.report["target"]["exit_code"] is None
    assert "SIGTERM" in done.stderr


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to-inferspy", "to-the-group"])
def test_a_signal_arrives_once(start, compile_c, send):
    process = start(INFERSPY, "run", compile_c(COUNT_SIGNALS))
    process.stdout.readline()
    send(process.pid, signal.SIGTERM)
    assert process.stdout.readline() == "got\n"
    os.kill(process.pid, signal.SIGRTMIN)
    assert process.stdout.read() == "count 1\n"
    assert process.wait() == 7


def test_ctrl_c_arrives_once_and_the_report_prints(compile_c):
    terminal = Terminal("run", compile_c(COUNT_SIGNALS))
    terminal.read_until("ready")
    terminal.read_until(r"\x1b\[1;23r")  # the status line has fenced off the last row
    os.write(terminal.master, b"\x03")
    terminal.read_until("got")
    os.kill(terminal.pid, signal.SIGRTMIN)
    assert terminal.finish() == 7
    assert "count 1" in terminal.text
    assert "late" in terminal.text.rsplit("\x1b[r", 1)[1]
    assert "\x1b[1;23r" not in terminal.text.rsplit("\x1b[r", 1)[1]


def test_there_are_no_escape_codes_off_a_terminal(record):
    assert "\x1b" not in record("sleep", "1.2").stderr


def test_it_works_as_a_containers_first_process(record):
    container = [need_program("unshare"), "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if execute(*container, "true").returncode != 0:
        pytest.skip("this machine allows no pid namespace")
    orphan_is_reaped = 'p=$(sh -c "true & echo \\$!"); while [ -e /proc/$p ]; do sleep 0.01; done'
    done = record("sh", "-c", f"echo $PPID; {orphan_is_reaped}; kill -KILL $$", under=container)
    assert (done.stdout, done.status) == ("1\n", 128 + signal.SIGKILL)
    assert done.report["complete"]


def test_after_kill_9_the_program_runs_on_and_the_file_opens(start, tmp_path):
    path = tmp_path / "killed.ispy"
    program = "import time; time.sleep(2.5); print('up', flush=True); input(); print('still here')"
    process = start(INFERSPY, "run", "-o", path, "--", PYTHON, "-c", program)
    assert process.stdout.readline() == "up\n"
    process.kill()
    assert process.communicate("\n")[0] == "still here\n"
    report = read_report(path)
    assert not report["complete"]
    assert report["duration_s"] >= 1.5
    assert report["process"]["rss_bytes"]["max"] > 1 << 20


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("no-such-program", 127, "no-such-program: command not found"),
        ("./absent", 127, "No such file"),
        ("./plain", 126, "Permission denied"),
        ("/", 126, "Is a directory"),
        ("./orphaned", 127, "interpreter"),
        ("orphaned", 127, "write ./orphaned"),
    ],
)
def test_a_command_that_cannot_run(record, tmp_path, command, status, message):
    (tmp_path / "plain").write_text("text")
    (tmp_path / "orphaned").write_text("#!/no/such/shell\n")
    (tmp_path / "orphaned").chmod(0o755)
    done = record(command, cwd=tmp_path)
    assert done.status == status
    assert message in done.stderr
    assert not done.path.exists()


def test_a_failed_launch_leaves_an_earlier_recording(tmp_path):
    path, script = tmp_path / "kept.ispy", tmp_path / "orphaned"
    path.write_text("precious")
    script.write_text("#!/no/such/shell\n")
    script.chmod(0o755)
    for command in ("no-such-program", script):
        assert inferspy("run", "--force", "-o", path, command).returncode == 127
        assert path.read_text() == "precious"


def test_a_file_is_overwritten_only_with_force(tmp_path):
    path = tmp_path / "kept.ispy"
    path.write_text("precious")
    refused = inferspy("run", "-o", path, "echo", "ran")
    assert (refused.returncode, refused.stdout) == (125, "")
    assert "--force" in refused.stderr
    assert path.read_text() == "precious"
    inferspy("run", "-o", path, "--force", "true", check=True)
    assert read_report(path)["complete"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("path", "cause"), [("/no/such/folder/a.ispy", "No such file"), ("/dev/full", "No space left")]
)
def test_an_unwritable_output_stops_before_the_program_starts(path, cause):
    done = inferspy("run", "-o", path, "echo", "ran")
    assert (done.returncode, done.stdout) == (125, "")
    assert path in done.stderr
    assert cause in done.stderr
    assert Path("/dev/full").is_char_device()


def test_a_disk_that_fills_up_costs_only_the_rest_of_the_file(tmp_path):
    folder, copy = tmp_path / "small", tmp_path / "copy.ispy"
    folder.mkdir()
    private = [need_program("unshare"), "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size=16k none {folder}"
    if execute(*private, mount).returncode != 0:
        pytest.skip("this machine allows no private mount")
    script = f'{mount}; "$@"; status=$?; cp {folder}/a {copy}; exit $status'
    program = ["sh", "-c", "sleep 6; echo finished"]
    done = execute(
        *private, script, "sh", INFERSPY, "run", "--hz=1000", "-o", folder / "a", *program
    )
    assert (done.returncode, done.stdout) == (125, "finished\n")
    assert "No space left" in done.stderr
    assert "sleep" in done.stderr
    assert not read_report(copy)["complete"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "needs a command"),
        (["run", "--hz", "0", "true"], "from 1 to 1000"),
        (["run", "--hz=1001", "true"], "from 1 to 1000"),
        (["run", "--hz", "nan", "true"], "from 1 to 1000"),
        (["run", "--hz", "2.5", "true"], "whole number"),
        (["run", "-o", "--", "true"], "needs a value"),
        (["run", "--colour", "true"], "no option --colour"),
        (["profile"], "no command 'profile'"),
        ([], "Usage"),
    ],
)
def test_wrong_use(arguments, message):
    done = inferspy(*arguments)
    assert done.returncode == 2
    assert message in done.stderr


def test_help_and_version():
    assert re.fullmatch(r"inferspy \d+\.\d+\.\d+\n", inferspy("--version", check=True).stdout)
    listing = inferspy("--help", check=True).stdout.partition("Examples:")[0]
    commands = re.findall(r"^  ([a-z]+) ", listing, re.MULTILINE)
    assert {"run", "report", "export", "doctor"} <= set(commands)
    for command in commands:
        assert f"Usage: inferspy {command}" in inferspy(command, "--help", check=True).stdout


def test_doctor_tries_each_source(deny_perf, context_switches):
    def checks(*under):
        report = json.loads(execute(*under, INFERSPY, "doctor", "--json", check=True).stdout)
        return {check["what"]: check for check in report["checks"]}

    assert checks()["context switches"]["works"] == context_switches
    assert checks()["process counters"]["works"]
    denied = checks(deny_perf)["context switches"]
    assert not denied["works"]
    assert "perf" in denied["fix"]
    assert denied["fix"] in " ".join(execute(deny_perf, INFERSPY, "doctor").stdout.split())


def test_nothing_of_ours_outlives_a_kill(start):
    process = start(INFERSPY, "run", "sh", "-c", "echo $$; read line")
    program = process.stdout.readline().strip()
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    (witness,) = set(children) - {program}
    process.kill()

    def is_gone():
        with contextlib.suppress(OSError):
            return ") Z" in Path(f"/proc/{witness}/stat").read_text()
        return True

    wait_until(is_gone, "the witness to end")
