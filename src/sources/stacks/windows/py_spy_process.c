#include "sources/stacks/py_spy_process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/clock.h"
#include "os/windows/windows.h"

#include <psapi.h>

#define PIPE_BYTES 65536
#define MAX_MODULES 1024
#define MAX_VARIABLE_UNITS 32768

const char py_spy_permission_fix[] = "run inferspy from a terminal that was started as administrator";

struct py_spy_process {
    PROCESS_INFORMATION started;
    HANDLE job, output, complaints;
    OVERLAPPED request; /* first for the connection, then for each read */
    bool is_pending, is_connected, pauses, shares_console;
    uint8_t piece[PIPE_BYTES];
};

bool py_spy_find(char path[OS_PATH_BYTES])
{
    wchar_t *folders = calloc(MAX_VARIABLE_UNITS, sizeof *folders), found[OS_PATH_BYTES / 3];
    DWORD length = folders && GetEnvironmentVariableW(L"PATH", folders, MAX_VARIABLE_UNITS)
                       ? SearchPathW(folders, L"py-spy.exe", NULL, COUNT_OF(found), found, NULL)
                       : 0;
    free(folders);
    if (!length || length >= COUNT_OF(found))
        return false;
    windows_copy_text(path, OS_PATH_BYTES, found);
    return true;
}

bool py_spy_suits(int32_t pid)
{
    HANDLE process = OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ, FALSE, (DWORD)pid);
    HMODULE modules[MAX_MODULES];
    DWORD bytes = 0;
    if (!process || !EnumProcessModules(process, modules, sizeof modules, &bytes))
        bytes = 0;
    bool found = false;
    /* Not python.exe: a virtual environment's is only a launcher. */
    for (size_t i = 0; !found && i < bytes / sizeof(HMODULE) && i < MAX_MODULES; i++) {
        wchar_t name[MAX_PATH];
        found = GetModuleBaseNameW(process, modules[i], name, COUNT_OF(name)) > 11 &&
                _wcsnicmp(name, L"python3", 7) == 0 && name[7] >= L'0' && name[7] <= L'9' &&
                _wcsicmp(name + wcslen(name) - 4, L".dll") == 0;
    }
    windows_close(&process);
    return found;
}

static wchar_t *command_line_of(const char *const *arguments, const char *pipe)
{
    char line[1024] = "py-spy";
    for (; *arguments; arguments++)
        snprintf(line + strlen(line), sizeof line - strlen(line), " %s", *arguments);
    snprintf(line + strlen(line), sizeof line - strlen(line), " --output %s", pipe);
    return windows_wide(line);
}

static bool open_output(struct py_spy_process *process, char *name, size_t capacity)
{
    static volatile LONG serial;
    snprintf(name, capacity, "\\\\.\\pipe\\inferspy-py-spy-%lu-%ld", GetCurrentProcessId(),
             InterlockedIncrement(&serial));
    process->output = CreateNamedPipeA(
        name, PIPE_ACCESS_INBOUND | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
        PIPE_REJECT_REMOTE_CLIENTS, 1, 0, PIPE_BYTES, 0, NULL);
    if (process->output == INVALID_HANDLE_VALUE ||
        !(process->request.hEvent = CreateEventW(NULL, TRUE, FALSE, NULL)))
        return false;
    ConnectNamedPipe(process->output, &process->request);
    return process->is_pending = GetLastError() == ERROR_IO_PENDING;
}

/* It inherits the two handles, and no others. */
static bool create_process(struct py_spy_process *process, const wchar_t *program, wchar_t *line,
                           HANDLE nothing, HANDLE complaints)
{
    STARTUPINFOEXW startup = {.StartupInfo = {.cb = sizeof startup,
                                              .dwFlags = STARTF_USESTDHANDLES,
                                              .hStdInput = nothing,
                                              .hStdOutput = nothing,
                                              .hStdError = complaints}};
    HANDLE inherited[] = {nothing, complaints};
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    LPPROC_THREAD_ATTRIBUTE_LIST list = startup.lpAttributeList = malloc(size);
    if (!list || !InitializeProcThreadAttributeList(list, 1, 0, &size)) {
        free(list);
        return false;
    }
    /* In a group of its own it misses the user's Ctrl-C, and can be sent a Ctrl-Break alone. */
    process->shares_console = GetConsoleProcessList(&(DWORD){0}, 1) > 0;
    DWORD flags = EXTENDED_STARTUPINFO_PRESENT | CREATE_NEW_PROCESS_GROUP | CREATE_SUSPENDED |
                  (process->shares_console ? 0 : DETACHED_PROCESS);
    bool created = UpdateProcThreadAttribute(list, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, inherited,
                                             sizeof inherited, NULL, NULL) &&
                   CreateProcessW(program, line, NULL, NULL, TRUE, flags, NULL, NULL,
                                  &startup.StartupInfo, &process->started);
    DWORD cause = GetLastError();
    DeleteProcThreadAttributeList(list);
    free(list);
    SetLastError(cause);
    return created;
}

static void tie_to_this_program(struct py_spy_process *process)
{
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {0};
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    process->job = CreateJobObjectW(NULL, NULL);
    if (process->job && SetInformationJobObject(process->job, JobObjectExtendedLimitInformation,
                                                &limits, sizeof limits))
        AssignProcessToJobObject(process->job, process->started.hProcess);
}

struct py_spy_process *py_spy_process_start(const char *path, const char *const *arguments,
                                            bool pauses, struct error *error)
{
    struct py_spy_process *process = calloc(1, sizeof *process);
    if (!process) {
        error_no_memory(error);
        return NULL;
    }
    SECURITY_ATTRIBUTES passed_on = {sizeof passed_on, NULL, TRUE};
    HANDLE nothing = CreateFileW(L"NUL", GENERIC_READ | GENERIC_WRITE,
                                 FILE_SHARE_READ | FILE_SHARE_WRITE, &passed_on, OPEN_EXISTING, 0,
                                 NULL);
    HANDLE complaints = NULL;
    char pipe[96];
    wchar_t *program = windows_wide(path), *line = NULL;
    bool created = program && open_output(process, pipe, sizeof pipe) &&
                   (line = command_line_of(arguments, pipe)) &&
                   CreatePipe(&process->complaints, &complaints, NULL, PIPE_BYTES) &&
                   SetHandleInformation(complaints, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) &&
                   create_process(process, program, line, nothing, complaints);
    DWORD cause = GetLastError();
    windows_close(&nothing);
    windows_close(&complaints);
    free(program);
    free(line);
    if (!created) {
        py_spy_process_finish(process, &(struct error){0});
        error_set(error, "it could not start: %s", windows_message(cause).text);
        return NULL;
    }
    /* Killed at the wrong moment, one that pauses would leave its target suspended for good. It is
     * left to reach the end of its few seconds instead. */
    process->pauses = pauses;
    if (!pauses)
        tie_to_this_program(process);
    ResumeThread(process->started.hThread);
    return process;
}

bool py_spy_process_read(struct py_spy_process *process, struct buffer *output, int64_t deadline_ns)
{
    if (!process->is_pending &&
        !ReadFile(process->output, process->piece, PIPE_BYTES, NULL, &process->request) &&
        GetLastError() != ERROR_IO_PENDING)
        return false;
    process->is_pending = true;
    HANDLE awaited[] = {process->request.hEvent, process->started.hProcess};
    int64_t wait_ms = (max_i64(0, deadline_ns - os_clock_ns()) + NS_PER_MS - 1) / NS_PER_MS;
    DWORD woke =
        WaitForMultipleObjects(process->is_connected ? 1 : 2, awaited, FALSE, (DWORD)wait_ms);
    if (woke != WAIT_OBJECT_0)
        return woke == WAIT_TIMEOUT;
    DWORD size = 0;
    process->is_pending = false;
    if (!GetOverlappedResult(process->output, &process->request, &size, FALSE))
        return false;
    if (process->is_connected)
        buffer_add(output, process->piece, size);
    process->is_connected = true;
    return !output->failed;
}

bool py_spy_process_interrupt(struct py_spy_process *process)
{
    return process->shares_console &&
           GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, process->started.dwProcessId);
}

void py_spy_process_finish(struct py_spy_process *process, struct error *complaint)
{
    DWORD size = 0;
    if (process->is_pending) {
        CancelIoEx(process->output, &process->request);
        GetOverlappedResult(process->output, &process->request, &size, TRUE);
    }
    if (process->started.hProcess && !process->pauses)
        TerminateProcess(process->started.hProcess, EXIT_FAILURE);
    if (!PeekNamedPipe(process->complaints, complaint->text, sizeof complaint->text - 1, &size, NULL,
                       NULL))
        size = 0;
    complaint->text[size] = '\0';
    windows_close(&process->started.hThread);
    windows_close(&process->started.hProcess);
    windows_close(&process->job);
    windows_close(&process->output);
    windows_close(&process->complaints);
    windows_close(&process->request.hEvent);
    free(process);
}
