/*
 * Turns a thread's or a process's cycle count into CPU time.
 *
 * Where the counter runs at a steady rate, that is one multiplication. Where it follows the core's
 * clock, no one rate is right: the total then follows the OS's coarse CPU time for the same
 * subject, and cycles fill in between its steps at the rate that the subject last showed.
 */
#pragma once

#include "base/common.h"

/* All zeros at first. */
struct cycle_meter {
    uint64_t anchor_cycles;
    int64_t anchor_ns, cpu_ns;
    double ns_per_cycle;
};

/* Never falls. `coarse_ns` is UNKNOWN for a steady counter, whose rate is `ns_per_cycle`. For any
 * other, that is only the first guess. */
int64_t cycle_meter_read(struct cycle_meter *meter, double ns_per_cycle, uint64_t cycles,
                         int64_t coarse_ns);
