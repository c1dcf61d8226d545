/* Threads and clocks. */
#include "hook/windows/hook.h"

#define NS_PER_FILETIME 100

static SRWLOCK lock = SRWLOCK_INIT;
static int64_t ticks_per_s;
static double cycle_ns;

/* GCC's own thread-local variables are allocated, and are freed when the hook is told of the exit.
 * Other DLLs may release their sessions after that. */
static DWORD slots[THREAD_WORDS];

bool threads_start(void)
{
    LARGE_INTEGER frequency;
    QueryPerformanceFrequency(&frequency);
    ticks_per_s = frequency.QuadPart;
    for (size_t word = 0; word < THREAD_WORDS; word++) {
        slots[word] = TlsAlloc();
        if (slots[word] == TLS_OUT_OF_INDEXES) {
            while (word--)
                TlsFree(slots[word]);
            return false;
        }
    }
    return true;
}

void threads_use_cycles(double ns_per_cycle)
{
    cycle_ns = ns_per_cycle;
}

uint64_t platform_thread_word(enum thread_word word)
{
    DWORD saved_error = GetLastError();
    uint64_t value = (uintptr_t)TlsGetValue(slots[word]);
    SetLastError(saved_error);
    return value;
}

void platform_set_thread_word(enum thread_word word, uint64_t value)
{
    TlsSetValue(slots[word], (void *)(uintptr_t)value);
}

void platform_lock(void)
{
    AcquireSRWLockExclusive(&lock);
}

void platform_unlock(void)
{
    ReleaseSRWLockExclusive(&lock);
}

int64_t platform_clock_ns(void)
{
    LARGE_INTEGER count;
    QueryPerformanceCounter(&count);
    return ticks_to_ns(count.QuadPart, ticks_per_s);
}

static int64_t ns_of(FILETIME time)
{
    return (int64_t)((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) * NS_PER_FILETIME;
}

static int64_t cpu_ns_of(HANDLE thread)
{
    ULONG64 cycles = 0;
    if (cycle_ns > 0)
        return QueryThreadCycleTime(thread, &cycles) ? (int64_t)((double)cycles * cycle_ns)
                                                     : UNKNOWN;
    FILETIME created, ended, kernel, user;
    return GetThreadTimes(thread, &created, &ended, &kernel, &user) ? ns_of(kernel) + ns_of(user)
                                                                    : UNKNOWN;
}

int64_t platform_thread_cpu_ns(int32_t tid)
{
    DWORD saved_error = GetLastError();
    int64_t cpu_ns = UNKNOWN;
    HANDLE other = tid ? OpenThread(THREAD_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)tid) : NULL;
    if (!tid)
        cpu_ns = cpu_ns_of(GetCurrentThread());
    else if (other && GetProcessIdOfThread(other) == GetCurrentProcessId())
        cpu_ns = cpu_ns_of(other);
    if (other)
        CloseHandle(other);
    SetLastError(saved_error);
    return cpu_ns;
}

int32_t platform_thread_id(void)
{
    return (int32_t)GetCurrentThreadId();
}
