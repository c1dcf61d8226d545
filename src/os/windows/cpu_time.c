#include "os/windows/cpu_time.h"

#include <string.h>

#include "os/clock.h"
#include "os/machine.h"

#include <realtimeapiset.h>

#define TRIALS 6
#define TRIAL_NS (500 * NS_PER_US)
#define USUAL_STEP_NS (15625 * NS_PER_US)

static enum cycle_kind kind;
static double ns_per_cycle;

/* Cycles for each ns of spinning, or 0. Any interruption makes it too low, never too high. */
static double spin_rate(void)
{
    ULONG64 first, last;
    int64_t began_ns = os_clock_ns();
    if (!QueryThreadCycleTime(GetCurrentThread(), &first))
        return 0;
    while (os_clock_ns() - began_ns < TRIAL_NS)
        continue;
    if (!QueryThreadCycleTime(GetCurrentThread(), &last) || last <= first)
        return 0;
    return (double)(last - first) / (double)(os_clock_ns() - began_ns);
}

static BOOL WINAPI calibrate(INIT_ONCE *once, void *argument, void **result)
{
    (void)once, (void)argument, (void)result;
    ULONG64 cycles = 0;
    if (!QueryProcessCycleTime(GetCurrentProcess(), &cycles) || !cycles)
        return TRUE;
    double best = 0;
    for (int i = 0; i < TRIALS; i++) {
        double rate = spin_rate();
        best = rate > best ? rate : best;
    }
    if (best > 0) {
        struct os_machine machine;
        os_machine_describe(&machine);
        kind = strcmp(machine.architecture, "x86_64") == 0 ? CYCLES_STEADY : CYCLES_VARYING;
        ns_per_cycle = 1 / best;
    }
    return TRUE;
}

enum cycle_kind windows_cycle_kind(void)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, calibrate, NULL, NULL);
    return kind;
}

double windows_ns_per_cycle(void)
{
    return windows_cycle_kind() == CYCLES_STEADY ? ns_per_cycle : 0;
}

int64_t windows_clock_step_ns(void)
{
    DWORD adjustment, increment;
    BOOL disabled;
    return GetSystemTimeAdjustment(&adjustment, &increment, &disabled) && increment
               ? (int64_t)increment * NS_PER_FILETIME
               : USUAL_STEP_NS;
}

typedef BOOL WINAPI times_query(HANDLE, FILETIME *, FILETIME *, FILETIME *, FILETIME *);
typedef BOOL WINAPI cycles_query(HANDLE, ULONG64 *);

static int64_t coarse_ns(times_query *query, HANDLE subject)
{
    FILETIME created, ended, kernel, user;
    return query(subject, &created, &ended, &kernel, &user)
               ? (windows_filetime(kernel) + windows_filetime(user)) * NS_PER_FILETIME
               : UNKNOWN;
}

static int64_t fine_ns(cycles_query *query_cycles, times_query *query_times, HANDLE subject,
                       struct cycle_meter *meter)
{
    ULONG64 cycles;
    if (!query_cycles(subject, &cycles))
        return UNKNOWN;
    return cycle_meter_read(meter, ns_per_cycle, cycles,
                            kind == CYCLES_STEADY ? UNKNOWN : coarse_ns(query_times, subject));
}

int64_t windows_process_cpu_ns(HANDLE process, struct cycle_meter *meter)
{
    return windows_cycle_kind() == CYCLES_NONE
               ? UNKNOWN
               : fine_ns(QueryProcessCycleTime, GetProcessTimes, process, meter);
}

int64_t windows_thread_cpu_ns(HANDLE thread, struct cycle_meter *meter)
{
    return windows_cycle_kind() == CYCLES_NONE
               ? coarse_ns(GetThreadTimes, thread)
               : fine_ns(QueryThreadCycleTime, GetThreadTimes, thread, meter);
}

int64_t windows_process_coarse_ns(HANDLE process)
{
    return coarse_ns(GetProcessTimes, process);
}

int64_t windows_own_cpu_ns(void)
{
    static SRWLOCK lock = SRWLOCK_INIT;
    static struct cycle_meter meter;
    AcquireSRWLockExclusive(&lock);
    int64_t cpu_ns = windows_process_cpu_ns(GetCurrentProcess(), &meter);
    ReleaseSRWLockExclusive(&lock);
    return cpu_ns != UNKNOWN ? cpu_ns : max_i64(0, windows_process_coarse_ns(GetCurrentProcess()));
}
