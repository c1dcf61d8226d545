#include "analysis/energy_share.h"

#include <math.h>
#include <string.h>

#define NEARLY_ALL 0.99
/* With fewer in the range, the straight lines at its two ends count for much. */
#define FEWEST_READINGS 10

static double part_of(double own, double whole)
{
    return isnan(own) || (own > 0 && isnan(whole)) ? NAN : own > 0 ? own / fmax(whole, own) : 0;
}

/* NAN unless readings cover the range. */
static double joules_of(const struct device *device, int64_t duration_ns, bool *is_estimated)
{
    struct energy energy = device_energy(device, duration_ns);
    const struct figure *figure = energy.estimated ? &device->power : &device->energy;
    *is_estimated = energy.estimated || figure->resolution_ns > duration_ns / FEWEST_READINGS;
    return energy.partial || figure->measure.covered_ns < NEARLY_ALL * (double)duration_ns
               ? NAN
               : energy.joules;
}

struct energy_share energy_share_of_target(const struct summary *summary)
{
    double cpu_part = part_of(measure_total(&summary->target[METRIC_CPU_TIME]),
                              measure_total(&summary->system[METRIC_CPU_TIME]));
    struct energy_share share = {0};
    for (size_t i = 0; i < summary->devices.count; i++) {
        const struct device *device = summary->devices.items[i];
        const char *kind = device->definition->device.kind;
        bool is_estimated;
        double joules = joules_of(device, summary->duration_ns, &is_estimated), part = cpu_part;
        if (device->is_accelerator) {
            part = part_of(measure_total(&device->own.busiest.busy.measure),
                           measure_total(&device->whole.busiest.busy.measure));
            is_estimated |= !(part >= NEARLY_ALL);
            part = isnan(part) ? 1 : part;
        } else {
            is_estimated = true;
        }
        /* A platform's meter overlaps the others. */
        if (isnan(joules * part) || strcmp(kind, "platform") == 0)
            continue;
        share.joules += joules * part;
        share.is_estimated |= is_estimated && part > 0;
        share.covers_cpu |= strcmp(kind, "cpu") == 0;
    }
    /* An idle accelerator says nothing of what the work cost elsewhere. */
    if (!share.covers_cpu && share.joules <= 0)
        share.joules = NAN;
    return share;
}
