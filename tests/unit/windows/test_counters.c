/* The paths that Wine cannot take: cycle counts, a job's totals and disk counters. The calls that
 * give them are stand-ins, built on the system's own structures; the processes are real. */
#include "support/unit.h"

#include <stdlib.h>

#include "os/clock.h"
#include "os/windows/cpu_time.h"
#include "sources/process/process.h"
#include "sources/system/windows/counters.h"

#include <winioctl.h>

#define GIGAHERTZ 3

static int64_t child_ns, brief_children_ns, disk_bytes;
static DWORD job_processes = 1;

static BOOL WINAPI count_cycles(HANDLE subject, ULONG64 *cycles)
{
    bool is_own = subject == GetCurrentThread() || subject == GetCurrentProcess();
    *cycles = (ULONG64)(is_own ? os_clock_ns() : child_ns) * GIGAHERTZ;
    return TRUE;
}

static BOOL WINAPI give_times(HANDLE process, FILETIME *created, FILETIME *ended, FILETIME *kernel,
                              FILETIME *user)
{
    (void)process;
    *created = *ended = *kernel = (FILETIME){0};
    *user = (FILETIME){.dwLowDateTime = (DWORD)(child_ns / NS_PER_FILETIME)};
    return TRUE;
}

static BOOL WINAPI give_totals(HANDLE job, JOBOBJECTINFOCLASS what, void *out, DWORD size,
                               DWORD *used)
{
    (void)job, (void)used;
    JOBOBJECT_BASIC_AND_IO_ACCOUNTING_INFORMATION *totals = out;
    assert_int_equal(what, JobObjectBasicAndIoAccountingInformation);
    assert_int_equal(size, sizeof *totals);
    *totals = (JOBOBJECT_BASIC_AND_IO_ACCOUNTING_INFORMATION){
        .BasicInfo = {.TotalUserTime.QuadPart = child_ns / NS_PER_FILETIME,
                      .TotalKernelTime.QuadPart = brief_children_ns / NS_PER_FILETIME,
                      .TotalProcesses = job_processes}};
    return TRUE;
}

static BOOL WINAPI control_disk(HANDLE disk, DWORD code, void *in, DWORD in_size, void *out,
                                DWORD out_size, DWORD *used, OVERLAPPED *overlapped)
{
    (void)disk, (void)in, (void)in_size, (void)overlapped;
    if (code != IOCTL_DISK_PERFORMANCE)
        return FALSE;
    assert_int_equal(out_size, sizeof(DISK_PERFORMANCE));
    *(DISK_PERFORMANCE *)out = (DISK_PERFORMANCE){.BytesRead.QuadPart = disk_bytes,
                                                  .BytesWritten.QuadPart = 2 * disk_bytes,
                                                  .QueryTime.QuadPart = 1};
    *used = out_size;
    return TRUE;
}

/* Code reaches a DLL's function through a pointer of this name. */
#define STAND_IN(name, function) __typeof__(&(name)) __imp_##name = (function)
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
STAND_IN(QueryThreadCycleTime, count_cycles);
STAND_IN(QueryProcessCycleTime, count_cycles);
STAND_IN(GetProcessTimes, give_times);
STAND_IN(QueryInformationJobObject, give_totals);
STAND_IN(DeviceIoControl, control_disk);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static struct activity latest[ACTIVITY_SAMPLE];

static void keep(void *context, const struct activity *activity)
{
    (void)context;
    latest[activity->kind] = *activity;
}

static bool discard(void *context, const uint8_t *chunk, size_t size)
{
    (void)context, (void)chunk, (void)size;
    return true;
}

static void take_sample(void *threads, void *processes)
{
    static struct tick tick = {.sample = true};
    tick.now_ns = max_i64(os_clock_ns(), tick.now_ns + 100 * MS);
    threads_source.sample(threads, &tick);
    process_source.sample(processes, &tick);
}

static void the_rate_of_cycles_is_measured(void **state)
{
    (void)state;
    assert_int_equal(windows_cycle_kind(), CYCLES_STEADY);
    assert_near(1 / windows_ns_per_cycle(), GIGAHERTZ, 0.03);
}

static void cycles_and_brief_children_make_the_targets_time(void **state)
{
    (void)state;
    wchar_t path[MAX_PATH];
    GetModuleFileNameW(NULL, path, MAX_PATH);
    STARTUPINFOW startup = {.cb = sizeof startup};
    PROCESS_INFORMATION child;
    assert_true(CreateProcessW(path, NULL, NULL, NULL, FALSE, CREATE_SUSPENDED, NULL, NULL,
                               &startup, &child));
    struct source_context context = {.recorder = recorder_create(discard, NULL),
                                     .activity = {keep, NULL},
                                     .program = "launched.exe",
                                     .sample_period_ns = 10 * MS};
    void *threads = threads_source.open(&context, NULL);
    void *processes = process_source.open(&context, NULL);
    threads_source.watch(threads, (int32_t)child.dwProcessId, os_clock_ns());
    process_source.watch(processes, (int32_t)child.dwProcessId, os_clock_ns());

    child_ns = 2 * MS;
    take_sample(threads, processes);
    struct activity first_thread = latest[ACTIVITY_THREAD_USAGE];
    TerminateProcess(child.hProcess, 0);
    WaitForSingleObject(child.hProcess, INFINITE);
    assert_int_equal(context.cpu_step_ns, 0);
    assert_int_equal(first_thread.tid, child.dwThreadId);
    assert_near(first_thread.usage.cpu_ns, 2 * MS, MS / 50);
    assert_near(latest[ACTIVITY_TARGET_USAGE].usage.cpu_ns, 2 * MS, MS / 50);
    assert_int_equal(latest[ACTIVITY_THREADS_READ].until_ns - first_thread.time_ns, 10 * MS);

    /* What it used just before its end is read after it. */
    child_ns = 50 * MS;
    brief_children_ns = 30 * MS;
    job_processes = 5;
    take_sample(threads, processes);
    assert_near(latest[ACTIVITY_THREAD_USAGE].usage.cpu_ns, 50 * MS, MS);
    assert_int_equal(latest[ACTIVITY_THREAD_END].tid, child.dwThreadId);
    assert_near(latest[ACTIVITY_PROCESS_USAGE].usage.cpu_ns, 50 * MS, MS);
    assert_true(latest[ACTIVITY_PROCESS_END].lingers);
    take_sample(threads, processes);
    assert_false(latest[ACTIVITY_PROCESS_END].lingers);

    /* Late word of it, while a handle keeps it readable, must not count it again. */
    threads_source.watch(threads, (int32_t)child.dwProcessId, os_clock_ns());
    process_source.watch(processes, (int32_t)child.dwProcessId, os_clock_ns());
    take_sample(threads, processes);
    assert_near(latest[ACTIVITY_TARGET_USAGE].usage.cpu_ns, 80 * MS, MS);

    process_source.close(processes);
    threads_source.close(threads);
    recorder_destroy(context.recorder);
    CloseHandle(child.hThread);
    CloseHandle(child.hProcess);
}

static void disks_count_from_their_first_reading(void **state)
{
    (void)state;
    struct devices disks = {0};
    disk_bytes = 1000;
    assert_true(counters_read_disks(&disks, NULL));
    disk_bytes = 1500;
    assert_true(counters_read_disks(&disks, NULL));
    assert_int_equal(disks.bytes[0], 500 * disks.known.count);
    assert_int_equal(disks.bytes[1], 1000 * disks.known.count);
    free(disks.known.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rate_of_cycles_is_measured),
        cmocka_unit_test(cycles_and_brief_children_make_the_targets_time),
        cmocka_unit_test(disks_count_from_their_first_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
