#include "sources/process/windows/abilities.h"

#include "formats/nt_system.h"
#include "os/windows/cpu_time.h"
#include "os/windows/processes.h"
#include "sources/process/windows/job.h"
#include "sources/process/windows/native.h"

static bool counts_io(void)
{
    HANDLE from, to;
    DWORD written;
    if (CreatePipe(&from, &to, NULL, 0)) {
        WriteFile(to, "", 1, &written, NULL);
        CloseHandle(from);
        CloseHandle(to);
    }
    IO_COUNTERS io;
    return GetProcessIoCounters(GetCurrentProcess(), &io) && io.WriteTransferCount > 0;
}

static void test_process_list(bool can[ABILITIES])
{
    struct buffer list = {0};
    struct nt_process process;
    windows_list_processes(&list);
    for (size_t offset = 0; nt_process_next(list.bytes, list.size, &offset, &process);) {
        if (process.pid != (int32_t)GetCurrentProcessId())
            continue;
        for (size_t i = 0; i < process.thread_count; i++) {
            can[CAN_THREADS] = true;
            can[CAN_SWITCHES] |= nt_process_thread(&process, i).switches > 0;
        }
    }
    buffer_free(&list);
}

void abilities_test(bool can[ABILITIES])
{
    struct native_memory memory = {0};
    native_memory(GetCurrentProcess(), &memory);
    can[CAN_CYCLES] = windows_cycle_kind() != CYCLES_NONE;
    can[CAN_MEMORY] = memory.working_set_bytes > 0;
    can[CAN_FAULTS] = memory.page_faults > 0;
    can[CAN_IO] = counts_io();
    can[CAN_HANDLES] = native_handle_count(GetCurrentProcess()) > 0;
    can[CAN_JOB_TOTALS] = job_keeps_totals();
    can[CAN_THREADS] = can[CAN_SWITCHES] = false;
    test_process_list(can);
}

struct probe_result ability_describe(enum ability ability, bool works)
{
    static const char not_counted[] = "this system does not count them";
    static const struct {
        const char *what, *how, *lack;
    } words[ABILITIES] = {
        [CAN_CYCLES] = {"cycle counts", "CPU time of processes and threads, finer than clock ticks",
                        "this system has none, so CPU time moves in clock ticks"},
        [CAN_MEMORY] = {"process memory", "working set, private and virtual bytes",
                        "this system does not give it"},
        [CAN_FAULTS] = {"page faults", "soft and hard together", not_counted},
        [CAN_IO] = {"process I/O", "from GetProcessIoCounters", "this system does not count it"},
        [CAN_HANDLES] = {"handles", "from GetProcessHandleCount", not_counted},
        [CAN_THREADS] = {"thread counters", "each thread's name and CPU time",
                         "the system's list of processes cannot be read"},
        [CAN_SWITCHES] = {"context switch counts", "from the system's list of processes",
                          not_counted},
        [CAN_JOB_TOTALS] = {"short-lived children", "counted in the totals of a job object",
                            "this system keeps no totals for a job, so what ends between two "
                            "samples is missed"},
    };
    const char *fix = windows_wine_version() ? "run on Windows itself, not under Wine" : "";
    return (struct probe_result){words[ability].what, works,
                                 works ? words[ability].how : words[ability].lack,
                                 works ? NULL : fix};
}
