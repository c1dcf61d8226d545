"""`inferspy.exe attach` as a command: what it picks, and how it ends."""

import re
import shutil

import wine

# Prints its pid, and exits with 3 at the end of its input.
WAITER = r"""
#include <windows.h>
#include <stdio.h>
int main(void) {
    printf("%lu\n", GetCurrentProcessId());
    fflush(stdout);
    while (getchar() != EOF) continue;
    return 3;
}
"""

# Has its first argument attach to it, in a console of their own, and then presses Ctrl-C.
CTRL_C = r"""
#include <windows.h>
#include <stdio.h>
static BOOL WINAPI survive(DWORD event) { (void)event; return TRUE; }
int main(int count, char **arguments) {
    STARTUPINFOA startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES,
                            .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE)};
    PROCESS_INFORMATION child;
    HANDLE said;
    DWORD code;
    char line[2048], letter = 0;
    CreatePipe(&said, &startup.hStdError, &(SECURITY_ATTRIBUTES){24, NULL, TRUE}, 0);
    FreeConsole();
    AllocConsole();
    SetConsoleCtrlHandler(NULL, FALSE);
    SetConsoleCtrlHandler(survive, TRUE);
    sprintf(line, "\"%s\" attach %lu", arguments[count - 1], GetCurrentProcessId());
    if (!CreateProcessA(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child)) return 9;
    while (letter != '\n' && ReadFile(said, &letter, 1, &code, NULL)) continue;
    GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0);
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &code);
    return code;
}
"""

NAME = "Inference.Command.Agent"


def attach(*arguments, **options):
    return wine.inferspy("attach", *arguments, "--duration", "0.05", **options)


def attached_pids(*arguments, **options):
    said = attach(*arguments, check=True, **options).stderr
    line = next(line for line in said.splitlines() if line.startswith("Attached to"))
    return [int(pid) for pid in re.findall(r"\(pid (\d+)\)", line)]


def test_targets(compile_windows, start_windows, tmp_path):
    program = compile_windows(WAITER, name=f"{NAME}.exe")
    first = int(start_windows(program).stdout.readline())
    second = int(start_windows(program).stdout.readline())
    assert attached_pids(NAME) == [first]
    assert attached_pids(f".\\{NAME}.exe", "--all", cwd=tmp_path) == [first, second]
    assert attached_pids(second) == [second]

    missed = attach(NAME.lower())
    assert missed.returncode == 1
    assert f"did you mean {NAME}.exe (pid " in missed.stderr

    interpreter = shutil.copy(program, tmp_path / "node.exe")
    third = int(start_windows(interpreter, "my server.js", cwd=tmp_path).stdout.readline())
    assert attached_pids("my server.js") == [third]
    assert attached_pids(tmp_path / "my server.js") == [third]


def test_the_heading_says_how_it_ended(compile_windows, start_windows):
    target = start_windows(compile_windows(WAITER))
    pid = int(target.stdout.readline())
    assert "still running" in attach(pid, check=True).stdout

    watcher = start_windows(wine.need_inferspy(), "attach", pid)
    assert any(line.startswith("Attached to") for line in watcher.stderr)
    target.stdin.close()
    assert "exit code 3" in watcher.stdout.read()
    assert watcher.wait() == 0


def test_ctrl_c_prints_the_report(compile_windows):
    result = wine.execute(compile_windows(CTRL_C), wine.need_inferspy(), check=True)
    assert "still running" in result.stdout
