"""`inferspy.exe run` as a wrapper: the program behaves as it does unwatched."""

import json

import pytest

import wine
from harness import inferspy

# Prints its command line and each argument as UTF-8, copies its input, and exits with 42.
ECHO = r"""
#include <windows.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
static void show(const wchar_t *text) {
    char out[4096];
    WideCharToMultiByte(CP_UTF8, 0, text, -1, out, sizeof out, NULL, NULL);
    printf("%s\n", out);
}
int wmain(int count, wchar_t **arguments) {
    _setmode(1, _O_BINARY);
    show(GetCommandLineW());
    for (int i = 1; i < count; i++) show(arguments[i]);
    for (int c; (c = getchar()) != EOF;) putchar(c);
    fputs("oops", stderr);
    return 42;
}
"""

# Runs the rest of its command line, and prints the whole 32-bit exit code.
EXIT_CODE_OF = r"""
#include <windows.h>
#include <stdio.h>
int main(void) {
    STARTUPINFOW startup = {.cb = sizeof startup};
    PROCESS_INFORMATION process;
    DWORD code;
    if (!CreateProcessW(NULL, wcsstr(GetCommandLineW(), L" : ") + 3, NULL, NULL, TRUE, 0, NULL,
                        NULL, &startup, &process)) return 1;
    WaitForSingleObject(process.hProcess, INFINITE);
    GetExitCodeProcess(process.hProcess, &code);
    printf("%lx", code);
    return 0;
}
"""

# Raises Ctrl-C for its whole console, as the key does, and says how often it got it.
CTRL_C = r"""
#include <windows.h>
#include <stdio.h>
static volatile LONG count;
static BOOL WINAPI note(DWORD event) { return event == CTRL_C_EVENT && ++count; }
int main(void) {
    SetConsoleCtrlHandler(NULL, FALSE);
    SetConsoleCtrlHandler(note, TRUE);
    if (!GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0)) return 1;
    while (!count) Sleep(10);
    Sleep(300);
    printf("count %ld\n", count);
    return 7;
}
"""

# Runs the rest of its command line in a console of its own, with Ctrl-C on.
IN_A_CONSOLE = r"""
#include <windows.h>
int main(void) {
    STARTUPINFOW startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES,
                            .hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE),
                            .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION process;
    DWORD code;
    SetConsoleCtrlHandler(NULL, FALSE);
    if (!CreateProcessW(NULL, wcsstr(GetCommandLineW(), L" : ") + 3, NULL, NULL, TRUE,
                        CREATE_NO_WINDOW, NULL, NULL, &startup, &process)) return 1;
    WaitForSingleObject(process.hProcess, INFINITE);
    GetExitCodeProcess(process.hProcess, &code);
    return (int)code;
}
"""

AWKWARD = ["a b", "", 'say "hi"', "dir\\", "dir with\\", '\\"', "模型 é😀", "--help", "%PATH%", "*"]


@pytest.fixture
def echo(compile_windows):
    return compile_windows(ECHO, "-municode", name="écho 程序.exe")


def test_arguments_streams_and_status_pass_through(record_windows, echo):
    alone = wine.execute(echo, *AWKWARD, input="in\n")
    done = record_windows(echo, *AWKWARD, input="in\n")
    assert done.stdout.split("\n")[1:] == [*AWKWARD, "in", ""]
    assert done.stdout.split('.exe"', 1)[1] == alone.stdout.split('.exe"', 1)[1]
    assert done.stderr.startswith("oops")
    assert done.status == done.report["target"]["exit_code"] == 42
    assert done.report["target"]["name"] == "écho 程序.exe"
    assert done.report["complete"]


def test_a_program_is_found_on_the_path_without_its_extension(record_windows, echo, tmp_path):
    assert record_windows("écho 程序", env={"WINEPATH": tmp_path}).status == 42
    assert record_windows("écho 程序", cwd=tmp_path).status == 42


def test_a_batch_file_gets_its_arguments(record_windows, tmp_path):
    (tmp_path / "my job").write_text("#!/bin/sh\n")
    (tmp_path / "my job.cmd").write_bytes(b"@echo [%~1][%2]\r\n@exit /b 5\r\n")
    done = record_windows("my job", "a b", "c", cwd=tmp_path)
    assert (done.status, done.stdout.strip()) == (5, "[a b][c]")


def test_a_crash_code_is_passed_on_whole(record_windows, compile_windows):
    crash = compile_windows("#include <windows.h>\nint main(void) { ExitProcess(0xC0000005); }")
    done = record_windows(crash, under=[compile_windows(EXIT_CODE_OF), ":"])
    assert done.stdout == "c0000005"
    assert done.report["target"]["exit_code"] == 0xC0000005
    assert "exit code 0xC0000005" in done.stderr


def test_ctrl_c_arrives_once_and_the_report_prints(record_windows, compile_windows):
    done = record_windows(compile_windows(CTRL_C), under=[compile_windows(IN_A_CONSOLE), ":"])
    assert (done.status, done.stdout.strip()) == (7, "count 1")
    assert "exit code 7" in done.stderr
    assert done.report["complete"]


def test_after_a_kill_the_program_runs_on_and_the_file_opens(record_windows, compile_windows):
    killer = compile_windows(r"""
#include <windows.h>
#include <stdio.h>
#include <winternl.h>
int main(void) {
    PROCESS_BASIC_INFORMATION own;
    NtQueryInformationProcess(GetCurrentProcess(), ProcessBasicInformation, &own, sizeof own, NULL);
    HANDLE parent = OpenProcess(PROCESS_ALL_ACCESS, FALSE, (DWORD)own.InheritedFromUniqueProcessId);
    Sleep(2500);
    TerminateProcess(parent, 9);
    WaitForSingleObject(parent, INFINITE);
    Sleep(300);
    puts("still here");
}
""", "-lntdll")  # fmt: skip
    done = record_windows(killer)
    assert done.stdout.strip() == "still here"
    assert not done.report["complete"]
    assert done.report["duration_s"] >= 1.5


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [("no-such-program", 127, "command not found"), ("notes.txt", 126, "cannot run")],
)
def test_a_command_that_cannot_run(record_windows, tmp_path, command, status, message):
    (tmp_path / "notes.txt").write_text("text")
    done = record_windows(command, cwd=tmp_path)
    assert done.status == status
    assert message in done.stderr
    assert not done.path.exists()


def test_output_files(echo, tmp_path):
    path = tmp_path / "記録 é.ispy"
    path.write_text("precious")
    for where, message in [(path, "--force"), (tmp_path / "no" / "a", "cannot write")]:
        refused = wine.inferspy("run", "-o", where, echo)
        assert (refused.returncode, refused.stdout) == (125, "")
        assert message in refused.stderr
    assert path.read_text() == "precious"
    assert path.name in wine.inferspy("run", "--force", "-o", path, echo).stderr
    assert wine.read_report(path)["complete"]
    assert not path.stat().st_mode & 0o007  # Wine gives the owner's rights to its group too
    assert "it is a folder" in wine.inferspy("report", tmp_path).stderr
    assert wine.inferspy("export", path, "--format=csv", "-o", path, "--force").returncode != 0
    assert wine.read_report(path)["complete"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--etw=ort,,gpu"], "--etw"),
        (["--etw", "--etw-buffer", "0"], "from 1 to 4096"),
        (["--etl", "a", "-o", "a"], "the same file"),
    ],
)
def test_wrong_use_of_etw(options, message):
    done = wine.inferspy("run", *options, "cmd")
    assert done.returncode == 2
    assert message in done.stderr


def test_etw_is_refused_on_linux():
    done = inferspy("run", "--etw", "true")
    assert done.returncode == 2
    assert "for Windows" in done.stderr


def test_doctor_says_what_works():
    report = json.loads(wine.inferspy("doctor", "--json", check=True).stdout)
    assert report["os"] == "windows"
    assert "Wine" in report["os_release"]
    checks = {check["what"]: check for check in report["checks"]}
    assert checks["sessions and inferences"]["works"]
    assert not any(check["works"] for what, check in checks.items() if "ETW" in what)
    assert any("ETW" in what for what in checks)
    assert all(check["detail"] for check in checks.values())
