#include "sources/process/windows/native.h"

#include "base/text.h"

#include <winternl.h>

#define THREAD_RIGHTS (THREAD_QUERY_LIMITED_INFORMATION | SYNCHRONIZE)

typedef NTSTATUS NTAPI process_query(HANDLE, PROCESSINFOCLASS, void *, ULONG, ULONG *);
typedef NTSTATUS NTAPI thread_walk(HANDLE, HANDLE, ACCESS_MASK, ULONG, ULONG, HANDLE *);
typedef HRESULT WINAPI name_query(HANDLE, wchar_t **);

static struct calls {
    process_query *query_process;
    thread_walk *next_thread;
    name_query *thread_name;
} found;

static BOOL WINAPI look_up(INIT_ONCE *once, void *argument, void **result)
{
    (void)once, (void)argument, (void)result;
    found = (struct calls){
        (process_query *)windows_function(L"ntdll.dll", "NtQueryInformationProcess"),
        (thread_walk *)windows_function(L"ntdll.dll", "NtGetNextThread"),
        (name_query *)windows_function(L"kernelbase.dll", "GetThreadDescription"),
    };
    return TRUE;
}

static const struct calls *calls(void)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, look_up, NULL, NULL);
    return &found;
}

static bool query(HANDLE process, PROCESSINFOCLASS what, void *out, ULONG size)
{
    return calls()->query_process && calls()->query_process(process, what, out, size, NULL) >= 0;
}

HANDLE native_open_process(int32_t pid)
{
    /* Only the walk over threads needs the fuller right, which an elevated process refuses. */
    DWORD least = PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE;
    HANDLE process = OpenProcess(least | PROCESS_QUERY_INFORMATION, FALSE, (DWORD)pid);
    return process ? process : OpenProcess(least, FALSE, (DWORD)pid);
}

HANDLE native_open_thread(int32_t pid, int32_t tid)
{
    HANDLE thread = OpenThread(THREAD_RIGHTS, FALSE, (DWORD)tid);
    if (thread && GetProcessIdOfThread(thread) != (DWORD)pid)
        windows_close(&thread);
    return thread;
}

HANDLE native_next_thread(HANDLE process, HANDLE previous)
{
    HANDLE next = NULL;
    thread_walk *walk = calls()->next_thread;
    return walk && walk(process, previous, THREAD_RIGHTS, 0, 0, &next) >= 0 ? next : NULL;
}

bool native_has_ended(HANDLE process_or_thread)
{
    return WaitForSingleObject(process_or_thread, 0) == WAIT_OBJECT_0;
}

int64_t native_creation_time(HANDLE process)
{
    FILETIME created, ended, kernel, user;
    return GetProcessTimes(process, &created, &ended, &kernel, &user) ? windows_filetime(created)
                                                                      : 0;
}

int32_t native_parent_pid(HANDLE process)
{
    PROCESS_BASIC_INFORMATION basic;
    return query(process, ProcessBasicInformation, &basic, sizeof basic)
               ? (int32_t)basic.InheritedFromUniqueProcessId
               : 0;
}

bool native_memory(HANDLE process, struct native_memory *memory)
{
    /* GetProcessMemoryInfo makes this call, and drops the virtual size. */
    VM_COUNTERS counters;
    if (!query(process, ProcessVmCounters, &counters, sizeof counters))
        return false;
    *memory = (struct native_memory){
        .working_set_bytes = (int64_t)counters.WorkingSetSize,
        .private_bytes = (int64_t)counters.PagefileUsage, /* the commit charge, despite its name */
        .virtual_bytes = (int64_t)counters.VirtualSize,
        .page_faults = counters.PageFaultCount,
    };
    return true;
}

int64_t native_handle_count(HANDLE process)
{
    DWORD count;
    return GetProcessHandleCount(process, &count) ? (int64_t)count : UNKNOWN;
}

bool native_process_name(HANDLE process, char *out, size_t capacity)
{
    /* The native form of the path can still be had when the process has ended. */
    wchar_t path[4096];
    DWORD length = COUNT_OF(path);
    if (!QueryFullProcessImageNameW(process, PROCESS_NAME_NATIVE, path, &length) || !length)
        return false;
    const wchar_t *slash = wcsrchr(path, L'\\');
    windows_copy_text(out, capacity, slash ? slash + 1 : path);
    return true;
}

bool native_thread_name(HANDLE thread, char *out, size_t capacity)
{
    wchar_t *name = NULL;
    if (!calls()->thread_name || FAILED(calls()->thread_name(thread, &name)))
        return false;
    bool has_name = name && *name;
    if (has_name)
        windows_copy_text(out, capacity, name);
    LocalFree(name);
    return has_name;
}
