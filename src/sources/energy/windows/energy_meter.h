/* The energy of CPU packages and DRAM, from Windows' Energy Meter counters. */
#pragma once

#include "sources/devices/backend.h"

extern const struct device_backend energy_meter_backend;
