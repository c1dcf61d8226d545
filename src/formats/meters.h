/* The text of Linux's whole-device meters: Rockchip's NPU load, RAPL's zones and thermal zones. */
#pragma once

#include "base/common.h"

#define RKNPU_CORES_MAX 8

/* Each core's load in percent, from "NPU load:  Core0: 86%, Core1: 84%," or "NPU load: 86%".
 * Returns how many cores there are, or 0 for any other text. */
size_t rknpu_parse_load(const char *text, int64_t percent[RKNPU_CORES_MAX]);

enum rapl_zone {
    RAPL_OTHER, /* such as core and uncore, which their package already counts */
    RAPL_PACKAGE,
    RAPL_DRAM,
    RAPL_PLATFORM,
};

enum rapl_zone rapl_zone_from_name(const char *name);

/* Millikelvin, from a thermal zone's thousandths of a degree Celsius. Or UNKNOWN. */
int64_t thermal_parse_temperature(const char *text);
