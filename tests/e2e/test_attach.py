"""`inferspy attach` and `inferspy next` as commands: what they pick, say and leave behind."""

import fcntl
import os
import pty
import select
import shutil
import signal
import struct
import sys
import tempfile
import termios
import uuid
from pathlib import Path

import pytest

from harness import (
    INFERSPY,
    NEW_ORT,
    execute,
    inferspy,
    need_program,
    read_report,
    wait_until,
)

BRIEFLY = ["--duration", "0.05"]
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
OWN_PIDS = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]

# Obeys one letter at a time, and answers each with its pid. At the end of its input it exits.
PUPPET = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>
int main(int count, char **arguments) {
    for (char order; read(0, &order, 1) == 1;) {
        if (order == 'l' && !dlopen(arguments[count - 1], RTLD_LAZY)) return 1;
        if (order == 'f' && fork() != 0) pause();     /* a child takes over */
        if (order == 'd' && fork() != 0) return 0;    /* an orphan does */
        printf("%d\n", getpid());
        fflush(stdout);
    }
    return 3;
}
"""

# Runs its arguments as on a kernel before 5.3.
NO_PIDFD = r"""
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
int main(int count, char **arguments) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pidfd_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return count < 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) ||
           execv(arguments[1], arguments + 1);
}
"""


def tell(puppet, order="?"):
    puppet.stdin.write(order)
    puppet.stdin.flush()
    return int(puppet.stdout.readline())


def read_until(process, start):
    lines = []
    while not lines or not lines[-1].startswith(start):
        lines.append(process.stderr.readline())
        assert lines[-1], f"no line starts with {start!r}: {lines}"
    return lines[-1]


def finish(process):
    process.wait(timeout=120)
    return process.stdout.read(), process.stderr.read()


def attached_line(*arguments, **options):
    result = inferspy("attach", *arguments, *BRIEFLY, check=True, **options)
    return result.stderr.splitlines()[0]


def refusal(*arguments):
    result = inferspy("attach", *arguments, *BRIEFLY)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


@pytest.fixture
def name():
    """No other process has it, and it is longer than Linux's own names."""
    return f"Inference.{uuid.uuid4().hex[:8]}.Agent"


@pytest.fixture
def open_folder():
    """One that any user may use."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.fixture
def program(compile_c, open_folder, name):
    return Path(shutil.copy(compile_c(PUPPET, "-ldl"), open_folder / name))


@pytest.fixture
def puppet(start, program):
    def start_puppet(*command):
        process = start(*(command or [program]))
        tell(process)
        return process

    return start_puppet


@pytest.fixture
def unprivileged(open_folder):
    """The command that runs inferspy as an ordinary user."""
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
    need_program("setpriv")
    return [*NOBODY, shutil.copy(INFERSPY, open_folder)]


def test_a_target_is_a_pid_a_name_or_a_path(puppet, program, name, tmp_path):
    pid = puppet().pid
    (tmp_path / "link").symlink_to(program)
    expected = f"Attached to {name} (pid {pid}). Ctrl-C stops."
    for target in [pid, name, f"{name}.exe", program, "./link"]:
        assert attached_line(target, cwd=tmp_path) == expected
    program.unlink()
    for target in [name, program]:
        assert attached_line(target) == expected


def test_a_script_is_found_by_its_name_and_path(puppet, name, tmp_path):
    script = tmp_path / f"{name}.py"
    script.write_text("import sys\nsys.stdin.read(1)\nprint(1)\nsys.stdin.read()\n")
    pid = puppet("env", "-C", tmp_path, sys.executable, "-u", script.name).pid
    for target in [script.name, script]:
        assert f" {script.name} (pid {pid})" in attached_line(target)


def test_several_matches_give_the_oldest_or_all(puppet, name, tmp_path):
    first, second = puppet(), puppet()
    child = tell(second, "f")
    said = inferspy("attach", name, *BRIEFLY, check=True).stderr.splitlines()
    assert said[0] == f"Attached to {name} (pid {first.pid}). Ctrl-C stops."
    assert f"(pid {second.pid})" in said[1]
    assert "--all" in said[1]

    def recorded(*arguments):
        attached_line(*arguments, "-f", "-o", tmp_path / "a.ispy")
        return {process["pid"] for process in read_report(tmp_path / "a.ispy")["processes"]}

    assert recorded(name, "--all") == {first.pid, second.pid, child}
    assert recorded(second.pid) == {second.pid, child}


def test_near_misses_are_named_harmlessly(puppet, program, name, tmp_path):
    pid = puppet(program.rename(program.with_name(f"{name}\033[2J"))).pid
    said = refusal(name.lower(), "-o", tmp_path / "a.ispy")
    assert f"did you mean {name}" in said
    assert f"(pid {pid})" in said
    assert "\033" not in said + attached_line(pid)
    assert not list(tmp_path.glob("a.ispy*"))


def test_it_never_picks_itself_or_what_started_it(open_folder, name):
    itself = shutil.copy(INFERSPY, open_folder / name)
    assert "no process is named" in execute(itself, "attach", name).stderr
    assert "itself" in execute("sh", "-c", 'exec "$0" attach $$', INFERSPY).stderr
    wrapper = shutil.copy(need_program("timeout"), open_folder / f"{name}2")
    said = execute(wrapper, "100", INFERSPY, "attach", f"{name}2", *BRIEFLY).stderr
    assert "no process is named" in said


def test_what_is_no_live_process_is_explained(puppet):
    script = "import threading,sys\nt=threading.Thread(target=sys.stdin.read)\nt.start()\nprint(1)"
    pid = puppet(sys.executable, "-uc", script).pid
    (thread,) = set(os.listdir(f"/proc/{pid}/task")) - {str(pid)}
    assert f"is a thread of process {pid}" in refusal(thread)

    zombie = puppet()
    zombie.stdin.close()
    os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
    assert "zombie" in refusal(zombie.pid)
    for absent in [0, 2**31 - 1, 2**32 + pid, 10**30]:
        assert f"there is no process {absent}" in refusal(absent)


@pytest.mark.parametrize(
    "words",
    [
        ["attach"],
        ["attach", ""],
        ["attach", "a", "b"],
        ["attach", "a", "--duration", "0"],
        ["next", "--duration", "soon"],
        ["next", "a"],
    ],
)
def test_wrong_use(words):
    result = inferspy(*words)
    assert result.returncode == 2
    assert f"Usage: inferspy {words[0]}" in result.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_it_and_not_the_target(puppet, start, stop, tmp_path):
    target = puppet()
    command = ["env", "--default-signal", INFERSPY, "attach", target.pid]
    watcher = start(*command, "-o", tmp_path / "a.ispy")
    read_until(watcher, "Attached to")
    watcher.send_signal(stop)
    assert "still running" in finish(watcher)[0]
    assert watcher.returncode == 0
    assert tell(target) == target.pid
    report = read_report(tmp_path / "a.ispy")
    assert report["complete"]
    assert (report["target"]["state"], report["target"]["exit_code"]) == ("running", None)


@pytest.mark.parametrize("killed", [False, True])
def test_it_stops_when_all_targets_have_ended(puppet, start, name, killed, tmp_path):
    first, second = puppet(), puppet()
    watcher = start(INFERSPY, "attach", name, "--all", "-o", tmp_path / "a.ispy")
    read_until(watcher, "Attached to")
    (first.kill if killed else first.stdin.close)()
    os.waitid(os.P_PID, first.pid, os.WEXITED | os.WNOWAIT)
    child = tell(second, "d")
    assert ("killed by SIGKILL" if killed else "exit code 3") in finish(watcher)[0]
    assert watcher.returncode == 0
    report = read_report(tmp_path / "a.ispy")
    assert report["target"]["state"] == "exited"
    assert report["target"]["exit_code"] == (None if killed else 3)
    assert tell(second) == child


def test_an_exit_code_that_is_gone_is_not_made_up(puppet, start, compile_c, tmp_path):
    target = puppet()
    watcher = start(compile_c(NO_PIDFD), INFERSPY, "attach", target.pid, "-o", tmp_path / "a.ispy")
    read_until(watcher, "Attached to")
    watcher.send_signal(signal.SIGSTOP)
    os.waitpid(watcher.pid, os.WUNTRACED)
    target.communicate()
    watcher.send_signal(signal.SIGCONT)
    assert ", exited\n" in finish(watcher)[0]
    report = read_report(tmp_path / "a.ispy")
    assert (report["target"]["state"], report["target"]["exit_code"]) == ("exited", None)


def test_an_ordinary_user_gets_counters_and_the_fix(
    puppet, program, start, unprivileged, open_folder
):
    result = execute(*unprivileged, "attach", puppet().pid, *BRIEFLY)
    assert result.returncode == 1
    assert "belongs to another user" in result.stderr

    target = puppet(*NOBODY, program, shutil.copy(NEW_ORT.library, open_folder))
    tell(target, "l")
    watcher = start(*unprivileged, "attach", program.name, "-o", open_folder / "a.ispy")
    assert f"(pid {target.pid})" in read_until(watcher, "Attached to")
    assert "sudo " in read_until(watcher, "To get them")
    watcher.terminate()
    finish(watcher)
    assert read_report(open_folder / "a.ispy")["target"]["pid"] == target.pid


def test_the_table_gives_the_terminal_back(puppet, start, name):
    borrow, give_back = b"\033[?1049h", b"\033[?1049l"
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    shown = bytearray()

    def shows(text, times=1):
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 4096))
        return shown.count(text) >= times

    command = ["setsid", "--ctty", INFERSPY, "attach", puppet().pid]
    watcher = start(*command, stdin=theirs, stderr=theirs, start_new_session=False)
    wait_until(lambda: shows(b"Process"), "the table")
    os.write(ours, b"\x1a")
    wait_until(lambda: shows(give_back), "Ctrl-Z to take effect")
    watcher.send_signal(signal.SIGCONT)
    wait_until(lambda: shows(borrow, 2), "the table to come back")
    os.write(ours, b"\x03")
    assert name[:15] in watcher.communicate(timeout=120)[0]
    wait_until(lambda: shows(give_back, shown.count(borrow)), "the terminal")
    assert shown.endswith(give_back)
    os.close(ours)
    os.close(theirs)


@pytest.fixture
def island(start):
    """The start of a command that runs in a PID namespace with nothing else in it."""
    if execute(*OWN_PIDS, "true").returncode != 0:
        pytest.skip("this user may not make a PID namespace")
    keeper = start(*OWN_PIDS, "sh", "-c", "echo && exec cat")
    keeper.stdout.readline()
    spaces = f"/proc/{keeper.pid}/ns"
    return ["nsenter", f"--pid={spaces}/pid_for_children", f"--mount={spaces}/mnt"]


def test_next_without_privilege_takes_only_a_new_program(
    island, unprivileged, puppet, program, start, open_folder
):
    command = [*island, *NOBODY, program, shutil.copy(NEW_ORT.library, open_folder)]
    loaded, late, daemon = (puppet(*command) for _ in range(3))
    tell(loaded, "l")
    watcher = start(*island, *unprivileged, "next", "-o", open_folder / "a.ispy")
    read_until(watcher, "Waiting for")
    assert "sudo " in read_until(watcher, "To get them")
    tell(loaded, "f")
    tell(late, "l")
    tell(daemon, "d")
    tell(daemon, "l")

    new = puppet(*command)
    pid = tell(new, "f")
    tell(new, "l")
    assert f"(pid {pid})" in read_until(watcher, "Attached to")
    new.stdin.close()
    assert "To get them" not in finish(watcher)[1]
    assert watcher.returncode == 0
    target = read_report(open_folder / "a.ispy")["target"]
    assert (target["pid"], target["state"]) == (pid, "exited")


def test_stopping_next_early_leaves_no_file(island, start, tmp_path):
    (tmp_path / "old.ispy").write_text("old")
    for options in [["-o", tmp_path / "new.ispy"], ["-f", "-o", tmp_path / "old.ispy"]]:
        watcher = start(*island, INFERSPY, "next", *options)
        read_until(watcher, "Waiting for")
        children = Path(f"/proc/{watcher.pid}/task/{watcher.pid}/children")
        os.kill(int(children.read_text()), signal.SIGINT)
        assert "nothing was recorded" in finish(watcher)[1]
        assert watcher.returncode == 0
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.ispy": "old"}
