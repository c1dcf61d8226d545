/* Finds the hook's file, and has the target load it. */
#include "sources/onnxruntime/windows/launch.h"

#include <psapi.h>
#include <stdio.h>
#include <stdlib.h>
#include <tlhelp32.h>
#include <wchar.h>

#include "base/utf16.h"
#include "hook/windows/invite.h"
#include "os/machine.h"
#include "os/windows/windows.h"

#define HOOK_FILE "inferspy_hook.dll"
#define HOOK_FIX "put the " HOOK_FILE " of this build beside inferspy.exe"
#define PATH_BYTES UTF16_TEXT_BYTES(HANDOVER_PATH_UNITS)
#define PROBE_PATIENCE_MS 30000

void refusal_describe(struct refusal refusal, struct obstacle *obstacle)
{
    static const struct {
        const char *why, *fix;
    } texts[REFUSAL_KINDS] = {
        [REFUSAL_32_BIT] = {"it is a 32-bit program", "run a 64-bit build of it"},
        [REFUSAL_ARCHITECTURE] = {"it is built for another processor than inferspy is",
                                  "use the build of inferspy, x64 or ARM64, that matches it"},
        [REFUSAL_SIGNED_ONLY] = {"it loads only DLLs that Microsoft signed", NULL},
        [REFUSAL_EXPLOIT_PROTECTION] = {"its exploit protection settings rule the hook out", NULL},
        [REFUSAL_OTHER_USER] = {"it runs as another user, or in another session",
                                "run inferspy there, as that user"},
        [REFUSAL_SANDBOX] = {"it runs in a sandbox", NULL},
        [REFUSAL_NO_SPARE_CHANNEL] = {"too many processes loaded ONNX Runtime at once, so its "
                                      "first second or more is missing",
                                      NULL},
    };
    bool has_text = refusal.kind < REFUSAL_KINDS && texts[refusal.kind].why;
    obstacle->fix = has_text ? texts[refusal.kind].fix : NULL;
    if (has_text)
        error_set(&obstacle->why, "%s", texts[refusal.kind].why);
    else
        error_set(&obstacle->why, "Windows refused: %s", windows_message(refusal.error).text);
}

/* A file that cannot be loaded could make the program show an error box, so it is tried here. */
static bool check_hook(const wchar_t *wide, const char *path, struct error *error)
{
    DWORD mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
    HMODULE hook = LoadLibraryW(wide);
    DWORD cause = GetLastError();
    SetThreadErrorMode(mode, NULL);
    if (!hook)
        return error_set(error, "%s does not load: %s", path, windows_message(cause).text);
    const uint32_t *version = (const uint32_t *)module_export(hook, "inferspy_channel_version");
    bool matches = version && *version == CHANNEL_VERSION;
    FreeLibrary(hook);
    return matches || error_set(error, "%s comes from another version of inferspy", path);
}

/* Completes the port's invitation with the hook's file, whose path is given as text too. */
static bool prepare(const struct port *port, struct invitation *invitation, char path[PATH_BYTES],
                    struct obstacle *obstacle)
{
    *invitation = *port_invitation(port);
    char folder[PATH_BYTES - sizeof HOOK_FILE];
    obstacle->fix = HOOK_FIX;
    if (!os_program_folder(folder, sizeof folder, &obstacle->why))
        return false;
    snprintf(path, PATH_BYTES, "%s\\" HOOK_FILE, folder);
    uint16_t wide[PATH_BYTES];
    size_t units = utf16_from_text(wide, COUNT_OF(wide), path);
    if (units >= HANDOVER_PATH_UNITS)
        return error_set(&obstacle->why, "the path of " HOOK_FILE " is longer than %d characters",
                         HANDOVER_PATH_UNITS - 1);
    wmemcpy(invitation->hook_path, wide, units + 1);
    if (GetFileAttributesW(wide) == INVALID_FILE_ATTRIBUTES)
        return error_set(&obstacle->why, HOOK_FILE " is not in %s", folder);
    if (!check_hook(wide, path, &obstacle->why))
        return false;
    obstacle->fix = NULL;
    return true;
}

void hook_install(const char *program, struct obstacle *obstacle)
{
    /* Nothing is inherited here: hook_enter() does the work, once there is a process. */
    (void)program;
    (void)obstacle;
}

/* NULL with the last error set. */
static HANDLE open_first_thread(int32_t pid)
{
    HANDLE list = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    if (list == INVALID_HANDLE_VALUE)
        return NULL;
    THREADENTRY32 entry = {.dwSize = sizeof entry};
    bool found = Thread32First(list, &entry);
    while (found && entry.th32OwnerProcessID != (DWORD)pid)
        found = Thread32Next(list, &entry);
    CloseHandle(list);
    SetLastError(ERROR_NOT_FOUND);
    return found ? OpenThread(THREAD_SET_CONTEXT, FALSE, entry.th32ThreadID) : NULL;
}

static bool invite(int32_t pid, const struct invitation *invitation, struct obstacle *obstacle)
{
    HANDLE process = OpenProcess(
        PROCESS_QUERY_INFORMATION | PROCESS_VM_OPERATION | PROCESS_VM_WRITE, FALSE, (DWORD)pid);
    HANDLE thread = process ? open_first_thread(pid) : NULL;
    struct refusal refusal = thread
                                 ? invite_process(process, thread, invitation)
                                 : (struct refusal){pid, REFUSAL_SYSTEM, (uint16_t)GetLastError()};
    windows_close(&thread);
    windows_close(&process);
    if (refusal.kind == REFUSAL_NONE)
        return true;
    struct obstacle cause;
    refusal_describe(refusal, &cause);
    obstacle->fix = cause.fix;
    return error_set(&obstacle->why, "the program cannot be hooked: %s", cause.why.text);
}

bool hook_enter(struct port *port, int32_t pid, struct obstacle *obstacle)
{
    struct invitation invitation;
    char path[PATH_BYTES];
    if (!prepare(port, &invitation, path, obstacle) || !invite(pid, &invitation, obstacle))
        return false;
    port_expect_hook(port, pid);
    return true;
}

/* Runs `inferspy --version`, with nowhere to print, as `run` would. */
static bool try_launch(struct port *port, struct obstacle *detail)
{
    wchar_t program[HANDOVER_PATH_UNITS] = L"", line[] = L"inferspy --version";
    GetModuleFileNameW(NULL, program, COUNT_OF(program));
    STARTUPINFOW startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES};
    PROCESS_INFORMATION child;
    if (!CreateProcessW(program, line, NULL, NULL, FALSE, CREATE_SUSPENDED | DETACHED_PROCESS, NULL,
                        NULL, &startup, &child))
        return error_set(&detail->why, "cannot start a process to try the hook in: %s",
                         windows_message(GetLastError()).text);
    bool entered = hook_enter(port, (int32_t)child.dwProcessId, detail);
    if (!entered || ResumeThread(child.hThread) == (DWORD)-1 ||
        WaitForSingleObject(child.hProcess, PROBE_PATIENCE_MS) != WAIT_OBJECT_0)
        TerminateProcess(child.hProcess, EXIT_FAILURE);
    CloseHandle(child.hThread);
    CloseHandle(child.hProcess);
    return entered && !hook_is_overdue(port, true, detail);
}

bool hook_probe(struct obstacle *detail)
{
    struct invitation invitation;
    char path[PATH_BYTES];
    struct port *port = port_open(&detail->why);
    bool works = port && prepare(port, &invitation, path, detail) && try_launch(port, detail);
    port_close(port);
    if (works)
        error_set(&detail->why, "a new process loaded %s, which reports through shared memory",
                  path);
    return works;
}
