/* The instance names of Windows' performance counters for GPUs and energy meters. */
#pragma once

#include "base/common.h"

/* Such as "pid_12_luid_0x00000000_0x0000C2F1_phys_0_eng_3_engtype_Video Decode". The counters for
 * memory have no engine, and those of a whole adapter no pid either. */
struct gpu_instance {
    int64_t pid; /* or UNKNOWN */
    uint64_t luid;
    int64_t engine;       /* numbered apart for each of several linked adapters; or UNKNOWN */
    char engine_type[32]; /* may be empty */
};

bool gpu_instance_parse(const char *name, struct gpu_instance *instance);

enum energy_channel {
    ENERGY_CHANNEL_CPU,
    ENERGY_CHANNEL_DRAM,
    ENERGY_CHANNEL_OTHER,     /* it may overlap any other */
    ENERGY_CHANNEL_REDUNDANT, /* a part of a package, or Windows' sum of all channels */
};

enum energy_channel energy_channel_of(const char *name);

/* From the meters' picowatt-hours. A meter that is listed but does not count stays at 0, which
 * gives UNKNOWN. */
int64_t energy_meter_uj(int64_t picowatt_hours);
