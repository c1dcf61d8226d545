/* Does what its first argument names, and prints what it measured of itself as lines of JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <windows.h>

#include <psapi.h>

#define MIB ((SIZE_T)1 << 20)
/* Long enough to be read on every lane, also on a loaded machine. */
#define LINGER_MS 600

static double seconds_of(FILETIME kernel, FILETIME user)
{
    double high = (double)kernel.dwHighDateTime + user.dwHighDateTime;
    return (high * 4294967296.0 + kernel.dwLowDateTime + user.dwLowDateTime) / 1e7;
}

static double thread_seconds(void)
{
    FILETIME created, ended, kernel, user;
    GetThreadTimes(GetCurrentThread(), &created, &ended, &kernel, &user);
    return seconds_of(kernel, user);
}

static void burn(double seconds)
{
    for (double until = thread_seconds() + seconds; thread_seconds() < until;)
        for (volatile int i = 0; i < 200000; i++)
            continue;
}

static void tell(const char *role)
{
    FILETIME created, ended, kernel, user;
    PROCESS_MEMORY_COUNTERS memory = {0};
    IO_COUNTERS io = {0};
    DWORD handles = 0;
    HANDLE self = GetCurrentProcess();
    GetProcessTimes(self, &created, &ended, &kernel, &user);
    GetProcessMemoryInfo(self, &memory, sizeof memory);
    GetProcessIoCounters(self, &io);
    GetProcessHandleCount(self, &handles);
    printf("{\"role\": \"%s\", \"pid\": %lu, \"cpu\": %.3f, \"rss\": %.0f, \"private\": %.0f, "
           "\"faults\": %lu, \"written\": %.0f, \"handles\": %lu}\n",
           role, GetCurrentProcessId(), seconds_of(kernel, user), (double)memory.WorkingSetSize,
           (double)memory.PagefileUsage, memory.PageFaultCount, (double)io.WriteTransferCount,
           handles);
    fflush(stdout);
}

struct task {
    const wchar_t *name;
    double seconds;
    DWORD linger_ms;
};

static volatile LONG yet_to_start;

static DWORD WINAPI work(void *argument)
{
    typedef HRESULT WINAPI namer(HANDLE, const wchar_t *);
    const struct task *task = argument;
    FARPROC found = GetProcAddress(GetModuleHandleW(L"kernelbase.dll"), "SetThreadDescription");
    ((namer *)(void (*)(void))found)(GetCurrentThread(), task->name);
    burn(task->seconds);
    /* Starting many takes long, and all of them are to be alive at once. */
    InterlockedDecrement(&yet_to_start);
    while (yet_to_start > 0)
        Sleep(50);
    Sleep(task->linger_ms);
    return 0;
}

static void run_threads(struct task *task, int count)
{
    HANDLE threads[128];
    yet_to_start = count;
    for (int i = 0; i < count; i++)
        threads[i] = CreateThread(NULL, 0, work, task, 0, NULL);
    for (int i = 0; i < count; i++) {
        WaitForSingleObject(threads[i], INFINITE);
        CloseHandle(threads[i]);
    }
}

static void run_child(const wchar_t *role, DWORD flags)
{
    wchar_t path[MAX_PATH], line[64] = L"workload ";
    STARTUPINFOW startup = {.cb = sizeof startup};
    PROCESS_INFORMATION child;
    GetModuleFileNameW(NULL, path, MAX_PATH);
    wcsncat(line, role, 32);
    if (!CreateProcessW(path, line, NULL, NULL, TRUE, flags, NULL, NULL, &startup, &child))
        ExitProcess(3);
    /* The handles stay open, so the child can still be opened after its end. */
    WaitForSingleObject(child.hProcess, INFINITE);
}

static void take_resources(void)
{
    char *memory = VirtualAlloc(NULL, 64 * MIB, MEM_COMMIT, PAGE_READWRITE);
    HANDLE sink = CreateFileW(L"NUL", GENERIC_WRITE, 0, NULL, OPEN_EXISTING, 0, NULL);
    DWORD written;
    if (!memory || !VirtualAlloc(NULL, 1024 * MIB, MEM_RESERVE, PAGE_NOACCESS))
        ExitProcess(3);
    memset(memory, 1, 64 * MIB);
    WriteFile(sink, memory, 8 * MIB, &written, NULL);
    for (int i = 0; i < 300; i++)
        CreateEventW(NULL, FALSE, FALSE, NULL);
}

static void wait_for_input(void)
{
    tell("ready");
    getchar();
}

int main(int count, char **arguments)
{
    const char *role = count > 1 ? arguments[1] : "";
    if (strcmp(role, "threads") == 0) {
        run_threads(&(struct task){L"heavy", 0.4, LINGER_MS}, 1);
        run_threads(&(struct task){L"\u63a8\u7406 \U0001F680", 0.15, LINGER_MS}, 1);
    } else if (strcmp(role, "churn") == 0) {
        for (int i = 0; i < 40; i++)
            run_threads(&(struct task){L"brief", 0.005, 0}, 1);
    } else if (strcmp(role, "crowd") == 0) {
        run_threads(&(struct task){L"idle", 0, 5 * LINGER_MS}, 100);
    } else if (strcmp(role, "family") == 0) {
        run_child(L"parent", 0);
        run_child(L"breakaway", CREATE_BREAKAWAY_FROM_JOB);
    } else if (strcmp(role, "parent") == 0) {
        run_child(L"burn", 0);
    } else if (strcmp(role, "burn") == 0 || strcmp(role, "breakaway") == 0) {
        burn(0.3);
    } else if (strcmp(role, "resources") == 0) {
        take_resources();
    } else if (strcmp(role, "wait") == 0) {
        wait_for_input();
        run_child(L"burn", 0);
    }
    Sleep(LINGER_MS);
    tell(role);
    return 0;
}
