#include "analysis/costs.h"

#include <math.h>

struct device_cost *costs_on(cost_list *costs, const struct device *device)
{
    for (size_t i = 0; i < costs->count; i++)
        if (costs->items[i].device == device)
            return &costs->items[i];
    if (!ARRAY_PUSH(*costs, (struct device_cost){.device = device}))
        return NULL;
    return &costs->items[costs->count - 1];
}

double charge_per_run(const struct charge *charge)
{
    return charge->runs > 0 ? charge->amount / charge->runs : NAN;
}

const char *cost_method(const struct device_cost *cost)
{
    if (!cost->device->is_accelerator)
        return "by share of the machine's busy CPU time";
    return cost->is_of_whole_device ? "the whole device's, by time in flight"
                                    : "the process's share, by time in flight";
}

static void add_known(double *sum, double value)
{
    if (!isnan(value))
        *sum = isnan(*sum) ? value : *sum + value;
}

struct total_cost costs_total(const cost_list *costs)
{
    struct total_cost total = {NAN, NAN, false};
    for (size_t i = 0; i < costs->count; i++) {
        add_known(&total.busy_ns, charge_per_run(&costs->items[i].busy_ns));
        add_known(&total.joules, charge_per_run(&costs->items[i].joules));
        total.is_estimated |= costs->items[i].is_estimated;
    }
    return total;
}
