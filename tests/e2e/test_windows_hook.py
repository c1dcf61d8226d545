"""How the hook gets into Windows programs, and what happens where it cannot. Runs under Wine."""

import json
import re
import shutil

import pytest

import wine
from harness import PATIENCE_S, ROOT, execute, need_program
from host_support import counts, sessions

PRELUDE = r"""
#include <windows.h>
#include <process.h>
#include <stdio.h>
#include <string.h>
#define CHECK(condition) \
    ((condition) ? (void)0 : (printf("failed: %s\n", #condition), fflush(stdout), ExitProcess(1)))
static inline int is_hooked(void) { return GetModuleHandleA("inferspy_hook.dll") != NULL; }
"""

# work(library, model, runs) loads the runtime by hand, and leaves the session in `session`.
RUNTIME = r"""
#include "onnxruntime_c_api.h"
static const OrtApi *api;
static OrtEnv *env;
static OrtSession *session;
static void infer(int runs)
{
    static float ones[64];
    OrtMemoryInfo *memory;
    OrtValue *input;
    CHECK(!api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    CHECK(!api->CreateTensorWithDataAsOrtValue(memory, ones, sizeof ones, (int64_t[]){1, 64}, 2,
                                               ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    while (runs--) {
        OrtValue *output = NULL;
        CHECK(!api->Run(session, NULL, (const char *[]){"x"}, (const OrtValue *[]){input}, 1,
                        (const char *[]){"y"}, 1, &output));
        api->ReleaseValue(output);
    }
}
static HMODULE work(const char *library, const char *model, int runs)
{
    HMODULE module = LoadLibraryA(library);
    CHECK(module);
    const OrtApiBase *(*base)(void) = (void *)GetProcAddress(module, "OrtGetApiBase");
    api = base()->GetApi(ORT_API_VERSION);
    wchar_t path[1024];
    MultiByteToWideChar(CP_ACP, 0, model, -1, path, 1024);
    OrtSessionOptions *options;
    CHECK(!api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "test", &env));
    CHECK(!api->CreateSessionOptions(&options) && !api->SetIntraOpNumThreads(options, 3));
    CHECK(!api->CreateSession(env, path, options, &session));
    infer(runs);
    return module;
}
"""

PARENT = r"""
static DWORD status_of(PROCESS_INFORMATION child)
{
    DWORD status = 0;
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    return status;
}
int main(int count, char **words)
{
    if (count > 1)
        return 10 + is_hooked();
    char self[1024], line[] = "child 1";
    wchar_t wide_self[1024], wide_line[] = L"child 1";
    GetModuleFileNameA(NULL, self, 1024);
    GetModuleFileNameW(NULL, wide_self, 1024);
    STARTUPINFOA a = {sizeof a};
    STARTUPINFOW w = {sizeof w};
    PROCESS_INFORMATION child;
    HANDLE user;
    CHECK(OpenProcessToken(GetCurrentProcess(), TOKEN_ALL_ACCESS, &user));
#define HOOKS(call) CHECK((call) && status_of(child) == 11)
    HOOKS(CreateProcessA(self, line, 0, 0, 0, 0, 0, 0, &a, &child));
    HOOKS(CreateProcessW(wide_self, wide_line, 0, 0, 0, 0, 0, 0, &w, &child));
    HOOKS(CreateProcessA(self, line, 0, 0, 0, 0, "ONLY=this\0", 0, &a, &child));
    HOOKS(CreateProcessAsUserA(user, self, line, 0, 0, 0, 0, 0, 0, &a, &child));
    HOOKS(CreateProcessAsUserW(user, wide_self, wide_line, 0, 0, 0, 0, 0, 0, &w, &child));
    __typeof__(CreateProcessW) *found =
        (void *)GetProcAddress(GetModuleHandleA("kernel32"), "CreateProcessW");
    HOOKS(found(wide_self, wide_line, 0, 0, 0, 0, 0, 0, &w, &child));
    CHECK(_spawnl(_P_WAIT, self, "child", "1", NULL) == 11);
    __typeof__(_spawnl) *spawn = (void *)GetProcAddress(LoadLibraryA("ucrtbase"), "_spawnl");
    CHECK(spawn(_P_WAIT, self, "child", "1", NULL) == 11);

    CHECK(CreateProcessA(self, line, 0, 0, 0, CREATE_SUSPENDED, 0, 0, &a, &child));
    HOOKS(ResumeThread(child.hThread) == 1);
    CHECK(!CreateProcessA("absent.exe", line, 0, 0, 0, 0, 0, 0, &a, &child) &&
          GetLastError() == ERROR_FILE_NOT_FOUND);
    puts("all hooked");
}
"""

SAYS_IF_HOOKED = PRELUDE + 'int main(void) { printf("hooked %d", is_hooked()); return 7; }'


@pytest.fixture
def with_runtime(compile_windows, tmp_path):
    """with_runtime(main, ort): a program that can call work(), beside that runtime."""

    def build(main, ort=wine.OLD_ORT):
        ort.place_in(tmp_path)
        return compile_windows(PRELUDE + RUNTIME + main, *ort.include_flags, "-w")

    return build


def copy_of_inferspy(folder):
    folder.mkdir()
    shutil.copy(wine.need_inferspy(), folder)
    shutil.copy(wine.HOOK, folder)
    return folder / "inferspy.exe"


def hook_line(program):
    """What `doctor` says of the hook."""
    checks = json.loads(wine.execute(program, "doctor", "--json").stdout)["checks"]
    (line,) = [check for check in checks if check["what"] == "sessions and inferences"]
    return line


def test_hook_needs_only_what_every_windows_has():
    wine.need_inferspy()
    tables = execute(need_program("x86_64-w64-mingw32-objdump"), "-p", wine.HOOK).stdout
    libraries = {name.lower() for name in re.findall(r"DLL Name: (\S+)", tables)}
    assert libraries == {"kernel32.dll", "ntdll.dll", "msvcrt.dll"}


def test_every_way_to_start_a_child(record_windows, compile_windows):
    recording = record_windows(compile_windows(PRELUDE + PARENT, "-w"))
    assert recording.stdout.strip() == "all hooked"


def test_hook_in_a_folder_with_spaces_and_any_script(record_windows, compile_windows, tmp_path):
    program = copy_of_inferspy(tmp_path / "my tools 工具 🙂")
    assert record_windows(compile_windows(SAYS_IF_HOOKED), program=program).stdout == "hooked 1"
    line = hook_line(program)
    assert line["works"]
    assert "my tools 工具 🙂" in line["detail"]


@pytest.mark.parametrize(("fault", "reason"), [("absent", "is not in"), ("junk", "does not load")])
def test_program_runs_without_a_sound_hook(
    record_windows, compile_windows, tmp_path, fault, reason
):
    program = copy_of_inferspy(tmp_path / "tools")
    hook = program.with_name(wine.HOOK.name)
    if fault == "absent":
        hook.unlink()
    else:
        hook.write_bytes(b"MZ, and nothing more")
    recording = record_windows(compile_windows(SAYS_IF_HOOKED), program=program)
    assert (recording.status, recording.stdout) == (7, "hooked 0")
    (entry,) = recording.unavailable("sessions")
    assert reason in entry["why"]
    assert not hook_line(program)["works"]


def test_load_that_fails_only_in_the_program(record_windows, compile_windows, tmp_path):
    # As when a policy blocks the DLL there.
    program = copy_of_inferspy(tmp_path / "tools")
    (version,) = re.findall(
        r"#define CHANNEL_VERSION (\d+)", (ROOT / "src/hook/channel.h").read_text()
    )
    source = f"""{PRELUDE}
    __declspec(dllexport) const unsigned inferspy_channel_version = {version};
    BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *unused)
    {{ return GetModuleHandleA("inferspy.exe") != NULL; }}"""
    shutil.copy(
        compile_windows(source, "-w", name="blocked.dll"), program.with_name(wine.HOOK.name)
    )
    recording = record_windows(compile_windows(SAYS_IF_HOOKED), program=program)
    assert (recording.status, recording.stdout) == (7, "hooked 0")
    (entry,) = recording.unavailable("sessions")
    assert "did not load the hook" in entry["why"]
    assert "did not load the hook" in hook_line(program)["detail"]


@pytest.mark.parametrize(
    ("kind", "structure", "field", "reason"),
    [
        ("Signature", "BINARY_SIGNATURE", "MicrosoftSignedOnly", "Microsoft signed"),
        ("ControlFlowGuard", "CONTROL_FLOW_GUARD", "EnableExportSuppression", "exploit protection"),
    ],
)
def test_child_with_a_policy_is_left_alone(
    record_windows, compile_windows, kind, structure, field, reason
):
    # Wine has no such policies, so the hook's import is given a stand-in that answers as Windows.
    source = f"""{PRELUDE}
    static BOOL WINAPI stand_in(HANDLE child, int kind, PROCESS_MITIGATION_{structure}_POLICY *out)
    {{
        out->{field} = kind == Process{kind}Policy;
        return TRUE;
    }}
    int main(int count, char **words)
    {{
        if (count > 1)
            return 10 + is_hooked();
        char *hook = (char *)GetModuleHandleA("inferspy_hook.dll");
        IMAGE_NT_HEADERS *headers = (void *)(hook + ((IMAGE_DOS_HEADER *)hook)->e_lfanew);
        void **slot = (void *)(hook +
            headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IAT].VirtualAddress);
        while (*slot != GetProcAddress(GetModuleHandleA("kernel32"), "GetProcessMitigationPolicy"))
            slot++;
        CHECK(VirtualProtect(slot, sizeof *slot, PAGE_READWRITE, &(DWORD){{0}}));
        *slot = stand_in;
        return _spawnl(_P_WAIT, words[0], "child", "1", NULL);
    }}"""
    recording = record_windows(compile_windows(source, "-w"))
    assert recording.status == 10
    (entry,) = recording.unavailable("sessions")
    assert "could not be hooked" in entry["why"]
    assert reason in entry["why"]


def test_renamed_runtime_loaded_again_and_again(record_windows, with_runtime, models, tmp_path):
    program = with_runtime("""int main(int count, char **words) {
        for (int i = 0; i < 6; i++) {
            HMODULE module = work("engine.bin", words[1], 2);
            api->ReleaseSession(session);
            api->ReleaseEnv(env);
            FreeLibrary(module);
            CHECK(!GetModuleHandleA("engine.bin"));
        }
    }""")
    (tmp_path / "onnxruntime.dll").rename(tmp_path / "engine.bin")
    recording = record_windows(program, models / "dense.onnx")
    assert recording.status == 0, recording.stdout
    assert counts(recording.model("dense.onnx")) == (6, 12, 0, 0)
    assert [session["pool_threads"] for session in sessions(recording)] == [2] * 6


def test_process_that_is_ended_at_once_is_read_in_full(
    record_windows, with_runtime, windows_ort, models
):
    main = """int main(int count, char **words) {
        work("onnxruntime.dll", words[1], 300);
        TerminateProcess(GetCurrentProcess(), 9);
    }"""
    recording = record_windows(with_runtime(main, windows_ort), models / "dense.onnx")
    assert recording.status == 9, recording.stdout
    assert counts(recording.model("dense.onnx")) == (1, 300, 0, 0)


def test_more_processes_than_spare_channels(record_windows, compile_windows):
    # A library with no known version makes the hook take a channel, at far less cost than a model.
    child = r"""
    __declspec(dllexport) void *OrtGetApiBase(void) { return NULL; }
    static int channels(void)
    {
        int found = 0;
        MEMORY_BASIC_INFORMATION region;
        for (char *at = 0; VirtualQuery(at, &region, sizeof region); at += region.RegionSize)
            found += region.Type == MEM_MAPPED && region.State == MEM_COMMIT &&
                     region.Protect == PAGE_READWRITE && region.RegionSize >= 32 << 20;
        return found;
    }
    int main(int count, char **words)
    {
        if (count > 1)
            return channels();
        for (int got = 0, tries = 0; got < 70; tries++) {
            CHECK(tries < 500);
            got += _spawnl(_P_WAIT, words[0], "child", "1", NULL);
        }
    }"""
    recording = record_windows(compile_windows(PRELUDE + child, "-w"))
    assert recording.status == 0, recording.stdout
    (entry,) = recording.unavailable("sessions")
    assert "no version that is known" in entry["why"]


def test_program_runs_on_when_inferspy_is_killed(start_windows, with_runtime, models, tmp_path):
    program = with_runtime(r"""
    #include <winternl.h>
    int main(int count, char **words) {
        if (count == 1)
            return 10 + is_hooked();
        work("onnxruntime.dll", words[1], 1);
        PROCESS_BASIC_INFORMATION self;
        __typeof__(NtQueryInformationProcess) *query =
            (void *)GetProcAddress(GetModuleHandleA("ntdll"), "NtQueryInformationProcess");
        CHECK(!query(GetCurrentProcess(), ProcessBasicInformation, &self, sizeof self, NULL));
        HANDLE inferspy = OpenProcess(PROCESS_TERMINATE | SYNCHRONIZE, FALSE,
                                      (DWORD)self.InheritedFromUniqueProcessId);
        CHECK(TerminateProcess(inferspy, 1) && !WaitForSingleObject(inferspy, INFINITE));
        infer(1000);
        CHECK(_spawnl(_P_WAIT, words[0], "child", NULL) == 10);
        puts("ran on");
    }""")
    run = [wine.need_inferspy(), "run", "-o", tmp_path / "killed.ispy", "--"]
    stdout, _ = start_windows(*run, program, models / "dense.onnx").communicate(timeout=PATIENCE_S)
    assert stdout.strip() == "ran on"


def test_innermost_of_nested_collectors_gets_the_sessions(
    record_windows, with_runtime, models, tmp_path
):
    program = with_runtime('main(int n, char **words) { work("onnxruntime.dll", words[1], 3); }')
    inner = [copy_of_inferspy(tmp_path / "inner"), "run", "-o", tmp_path / "inner.ispy", "--"]
    assert record_windows(*inner, program, models / "dense.onnx").report["models"] == []
    (model,) = wine.read_report(tmp_path / "inner.ispy")["models"]
    assert counts(model) == (1, 3, 0, 0)
