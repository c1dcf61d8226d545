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

const char py_spy_permission_fix[] =
    "run inferspy from a terminal that was started as administrator";

/* py-spy cannot write its trace to a pipe here. It gets a file that goes when our handle does, and
 * that is read whenever py-spy says something, as it does right after writing. */
struct py_spy_process {
    PROCESS_INFORMATION started;
    HANDLE job, trace, messages, complaints;
    OVERLAPPED request; /* for `messages` */
    bool is_pending, pauses, shares_console;
    char message[256];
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

static wchar_t *command_line_of(const char *const *arguments, const char *trace_path)
{
    char line[OS_PATH_BYTES] = "py-spy";
    for (; *arguments; arguments++)
        snprintf(line + strlen(line), sizeof line - strlen(line), " %s", *arguments);
    snprintf(line + strlen(line), sizeof line - strlen(line), " --output \"%s\"", trace_path);
    return windows_wide(line);
}

static bool create_trace_file(struct py_spy_process *process, char *path, size_t capacity)
{
    wchar_t folder[MAX_PATH + 1], name[MAX_PATH];
    if (!GetTempPathW(COUNT_OF(folder), folder) || !GetTempFileNameW(folder, L"spy", 0, name))
        return false;
    process->trace = CreateFileW(
        name, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
        OPEN_EXISTING, FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, NULL);
    windows_copy_text(path, capacity, name);
    return process->trace != INVALID_HANDLE_VALUE;
}

/* A named pipe, as no other kind can be read with a deadline. Gives py-spy's end. */
static bool open_messages(struct py_spy_process *process, HANDLE *other_end)
{
    static volatile LONG serial;
    char name[96];
    snprintf(name, sizeof name, "\\\\.\\pipe\\inferspy-py-spy-%lu-%ld", GetCurrentProcessId(),
             InterlockedIncrement(&serial));
    process->messages = CreateNamedPipeA(
        name, PIPE_ACCESS_INBOUND | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE,
        PIPE_REJECT_REMOTE_CLIENTS, 1, 0, PIPE_BYTES, 0, NULL);
    if (process->messages == INVALID_HANDLE_VALUE ||
        !(process->request.hEvent = CreateEventW(NULL, TRUE, FALSE, NULL)))
        return false;
    SECURITY_ATTRIBUTES passed_on = {sizeof passed_on, NULL, TRUE};
    *other_end = CreateFileA(name, GENERIC_WRITE, 0, &passed_on, OPEN_EXISTING, 0, NULL);
    return *other_end != INVALID_HANDLE_VALUE;
}

/* It inherits the two handles, and no others. */
static bool create_process(struct py_spy_process *process, const wchar_t *program, wchar_t *line,
                           HANDLE messages, HANDLE complaints)
{
    STARTUPINFOEXW startup = {.StartupInfo = {.cb = sizeof startup,
                                              .dwFlags = STARTF_USESTDHANDLES,

                                              .hStdOutput = messages,
                                              .hStdError = complaints}};
    HANDLE inherited[] = {messages, complaints};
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
    HANDLE messages = NULL, complaints = NULL;
    char trace_path[3 * MAX_PATH];
    wchar_t *program = windows_wide(path), *line = NULL;
    bool created = program && create_trace_file(process, trace_path, sizeof trace_path) &&
                   open_messages(process, &messages) &&
                   (line = command_line_of(arguments, trace_path)) &&
                   CreatePipe(&process->complaints, &complaints, NULL, PIPE_BYTES) &&
                   SetHandleInformation(complaints, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) &&
                   create_process(process, program, line, messages, complaints);
    DWORD cause = GetLastError();
    windows_close(&messages);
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

static bool read_trace(struct py_spy_process *process, struct buffer *output)
{
    uint8_t *room;
    DWORD size = 0;
    while (output->size <= PY_SPY_MAX_OUTPUT_BYTES && (room = buffer_reserve(output, PIPE_BYTES)) &&
           ReadFile(process->trace, room, PIPE_BYTES, &size, NULL) && size)
        output->size += size;
    return !output->failed;
}

bool py_spy_process_read(struct py_spy_process *process, struct buffer *output, int64_t deadline_ns)
{
    bool is_open = process->is_pending ||
                   ReadFile(process->messages, process->message, sizeof process->message, NULL,
                            &process->request) ||
                   GetLastError() == ERROR_IO_PENDING;
    int64_t wait_ms = (max_i64(0, deadline_ns - os_clock_ns()) + NS_PER_MS - 1) / NS_PER_MS;
    process->is_pending =
        is_open && WaitForSingleObject(process->request.hEvent, (DWORD)wait_ms) == WAIT_TIMEOUT;
    if (process->is_pending)
        return true;
    is_open =
        is_open && GetOverlappedResult(process->messages, &process->request, &(DWORD){0}, FALSE);
    return read_trace(process, output) && is_open;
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
        CancelIoEx(process->messages, &process->request);
        GetOverlappedResult(process->messages, &process->request, &size, TRUE);
    }
    if (process->started.hProcess && !process->pauses)
        TerminateProcess(process->started.hProcess, EXIT_FAILURE);
    if (!PeekNamedPipe(process->complaints, complaint->text, sizeof complaint->text - 1, &size,
                       NULL, NULL))
        size = 0;
    complaint->text[size] = '\0';
    windows_close(&process->started.hThread);
    windows_close(&process->started.hProcess);
    windows_close(&process->job);
    windows_close(&process->messages);
    windows_close(&process->trace);
    windows_close(&process->complaints);
    windows_close(&process->request.hEvent);
    free(process);
}
