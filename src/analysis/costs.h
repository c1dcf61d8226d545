/* What a session's or a model's inferences cost on each device. */
#pragma once

#include "analysis/devices.h"

/* A sum, and how many runs it is for: a run counts as far as readings cover it. */
struct charge {
    double amount, runs;
};

struct device_cost {
    const struct device *device;
    struct charge busy_ns, joules;
    bool is_of_whole_device; /* the target's own share of it was not known */
    bool is_estimated;       /* its joules come from power, or were split with other work */
};

typedef ARRAY(struct device_cost) cost_list;

/* It is added if it is new. NULL when out of memory. */
struct device_cost *costs_on(cost_list *costs, const struct device *device);

/* NAN when unknown. */
double charge_per_run(const struct charge *charge);
/* How it was divided, in words. */
const char *cost_method(const struct device_cost *cost);

/* For one inference, summed over the devices. NAN when unknown. */
struct total_cost {
    double busy_ns, joules;
    bool is_estimated;
};

struct total_cost costs_total(const cost_list *costs);
