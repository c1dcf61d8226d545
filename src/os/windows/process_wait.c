/* Holds on to a process that is not our child, and waits for its end or for Ctrl-C. */
#include <stdlib.h>

#include "os/clock.h"
#include "os/processes.h"
#include "os/windows/windows.h"

struct os_process {
    HANDLE handle; /* while it is open, the pid goes to no other process */
};

static HANDLE stop_event;

static bool explain(int32_t pid, DWORD cause, struct error *error)
{
    if (cause == ERROR_ACCESS_DENIED)
        return error_set(error,
                         "process %d may not be read: it is another user's or protected; run "
                         "inferspy as an administrator",
                         pid);
    HANDLE thread = OpenThread(THREAD_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)pid);
    DWORD owner = thread ? GetProcessIdOfThread(thread) : 0;
    windows_close(&thread);
    if (owner)
        return error_set(error, "%d is a thread of process %lu; attach to that", pid, owner);
    if (cause == ERROR_INVALID_PARAMETER)
        return error_set(error, "there is no process %d", pid);
    return error_set(error, "cannot open process %d: %s", pid, windows_message(cause).text);
}

static bool check(struct os_process *process, int32_t pid, int64_t birth, struct error *error)
{
    FILETIME created, ended, kernel, user;
    /* OpenProcess ignores an id's two lowest bits. */
    if (GetProcessId(process->handle) != (DWORD)pid)
        return error_set(error, "there is no process %d", pid);
    if (birth != UNKNOWN && GetProcessTimes(process->handle, &created, &ended, &kernel, &user) &&
        windows_filetime(created) != birth)
        return error_set(error, "process %d has exited, and its id now belongs to another", pid);
    return !os_process_has_ended(process) || error_set(error, "process %d has exited", pid);
}

struct os_process *os_process_open(int32_t pid, int64_t birth, struct error *error)
{
    struct os_process *process = malloc(sizeof *process);
    if (!process) {
        error_no_memory(error);
        return NULL;
    }
    process->handle =
        OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE, FALSE, (DWORD)pid);
    if (process->handle ? check(process, pid, birth, error) : explain(pid, GetLastError(), error))
        return process;
    os_process_close(process);
    return NULL;
}

bool os_process_has_ended(struct os_process *process)
{
    return WaitForSingleObject(process->handle, 0) == WAIT_OBJECT_0;
}

bool os_process_ending(struct os_process *process, struct os_ending *ending)
{
    DWORD code;
    if (!GetExitCodeProcess(process->handle, &code))
        return false;
    *ending = (struct os_ending){.code = code};
    return true;
}

void os_process_close(struct os_process *process)
{
    if (process)
        windows_close(&process->handle);
    free(process);
}

static BOOL WINAPI ask_to_stop(DWORD event)
{
    SetEvent(stop_event);
    /* Returning from the others would end this process at once; Windows allows a few seconds. */
    if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT)
        Sleep(INFINITE);
    return TRUE;
}

bool os_wait_prepare(struct error *error)
{
    stop_event = CreateEventW(NULL, TRUE, FALSE, NULL);
    return (stop_event && SetConsoleCtrlHandler(ask_to_stop, TRUE)) ||
           error_set(error, "cannot wait for Ctrl-C: %s", windows_message(GetLastError()).text);
}

enum os_wake os_wait(struct os_process *process, int64_t deadline_ns)
{
    HANDLE watched[] = {stop_event, process ? process->handle : NULL};
    for (;;) {
        int64_t left_ns = min_i64(max_i64(deadline_ns - os_clock_ns(), 0), 3600 * NS_PER_S);
        DWORD woken = WaitForMultipleObjects(process ? 2 : 1, watched, FALSE,
                                             (DWORD)((left_ns + NS_PER_MS - 1) / NS_PER_MS));
        if (woken != WAIT_TIMEOUT)
            return woken == WAIT_OBJECT_0 + 1 ? WAKE_ENDED : WAKE_STOP;
        if (os_clock_ns() >= deadline_ns)
            return WAKE_NOTHING;
    }
}
