#include "os/cycle_meter.h"

/* Sixteen steps of the coarse clock, so that one step more or less changes the rate little. */
#define WINDOW_NS (250 * NS_PER_MS)

int64_t cycle_meter_read(struct cycle_meter *meter, double ns_per_cycle, uint64_t cycles,
                         int64_t coarse_ns)
{
    if (cycles <= meter->anchor_cycles)
        return meter->cpu_ns;
    double passed = (double)(cycles - meter->anchor_cycles);
    int64_t estimate_ns =
        meter->anchor_ns +
        (int64_t)(passed * (meter->ns_per_cycle > 0 ? meter->ns_per_cycle : ns_per_cycle));
    if (coarse_ns - meter->anchor_ns >= WINDOW_NS) {
        meter->ns_per_cycle = (double)(coarse_ns - meter->anchor_ns) / passed;
        meter->anchor_cycles = cycles;
        meter->anchor_ns = estimate_ns = coarse_ns;
    }
    meter->cpu_ns = max_i64(meter->cpu_ns, estimate_ns);
    return meter->cpu_ns;
}
