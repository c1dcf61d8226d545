/* The statistics of accelerators and energy meters. An unknown double is NAN. */
#pragma once

#include "analysis/live.h"
#include "analysis/tally.h"
#include "timeline/metrics.h"

#define THROTTLE_REASONS 4
#define MICRO 1e-6
#define ZERO_CELSIUS_K 273.15

/* One that is all zeros is unknown. */
struct figure {
    struct measure measure;
    int64_t resolution_ns; /* the longest time between readings, or that one is averaged over */
    struct tally recent;   /* only of those that are divided among runs */
};

/* An engine, which has one of the two figures or both; or a clock. */
struct device_part {
    char name[32];
    struct figure busy, level;
};

typedef ARRAY(struct device_part *) part_list;

/* Of a whole device, or of the target's share of it. */
struct usage_of_device {
    struct device_part busiest;
    part_list engines;
    struct figure memory, shared_memory;
    struct trend trend;
    struct recent_rate recent_busy;
};

struct device {
    struct definition *definition;
    bool is_accelerator;
    int64_t lost_at_ns; /* from the recording's start; UNKNOWN if it was not lost */
    struct usage_of_device whole, own;
    struct figure memory_total, memory_utilization, temperature, power, energy, throttle;
    part_list clocks;
    double throttled_ns[THROTTLE_REASONS];
    bool energy_stepped_back;
    struct recent_rate recent_energy;
};

typedef ARRAY(struct device *) device_list;

/* Those that return bool are false when out of memory. */
bool devices_define(device_list *devices, struct entry *entry);
/* NULL if there is none. */
struct device *devices_find(const device_list *devices, int64_t id);
void devices_free(device_list *devices);

/* Finds the figure that a track feeds; NULL if no report shows it. */
bool device_figure(struct device *device, const struct track_definition *track, enum metric metric,
                   struct figure **figure);
/* In place of series_add(), for a series that feeds one of the device's figures. */
bool device_add(struct device *device, struct figure *figure, struct series *series,
                const struct range *range, struct sample next);

const char *throttle_reason_name(size_t reason);
/* The figure that an engine's utilisation comes from, and that utilisation. */
const struct figure *engine_figure(const struct device_part *engine);
struct spread engine_percent(const struct device_part *engine);
/* False also where the target's share covers under half the time, as when it turns to ROCm. */
bool device_share_is_known(const struct device *device);
struct spread device_celsius(const struct device *device);
/* From its energy counter, where it gives no power. */
const struct figure *device_power_figure(const struct device *device);
struct spread device_watts(const struct device *device);

struct energy {
    double joules;
    bool estimated; /* from power readings, as there is no counter */
    bool partial;   /* some of the time is left out */
};

/* `duration_ns` is that of the report's range. */
struct energy device_energy(const struct device *device, int64_t duration_ns);
