/*
 * CPU time that is finer than the 15.6 ms steps of GetProcessTimes.
 *
 * The hook has no access to this, and must give nanoseconds that mean the same. On x64, a cycle is
 * a tick of the time-stamp counter, so one rate, measured against QPC, holds for every thread. On
 * ARM64, and for x64 code emulated there, cycles can follow the core's changing clock: no fixed
 * rate may be applied, and the total must follow GetThreadTimes. Wine counts no cycles.
 */
#pragma once

#include "os/cycle_meter.h"
#include "os/windows/windows.h"

enum cycle_kind {
    CYCLES_NONE,
    CYCLES_STEADY,
    CYCLES_VARYING,
};

/* The first call tries the counters and measures their rate, which takes 3 ms. */
enum cycle_kind windows_cycle_kind(void);

/* The rate to hand to the hook: 0 unless CYCLES_STEADY, and it then uses GetThreadTimes. */
double windows_ns_per_cycle(void);

/* The step of the times that Windows charges at each clock interrupt. */
int64_t windows_clock_step_ns(void);

/* Each subject needs a meter of its own. UNKNOWN on failure, and for a process with CYCLES_NONE:
 * GetProcessTimes cannot be trusted there, as Wine answers with the caller's times. */
int64_t windows_process_cpu_ns(HANDLE process, struct cycle_meter *meter);
int64_t windows_thread_cpu_ns(HANDLE thread, struct cycle_meter *meter);

/* GetProcessTimes's sum, or UNKNOWN. */
int64_t windows_process_coarse_ns(HANDLE process);

/* Of all this program's threads. */
int64_t windows_own_cpu_ns(void);
