/* Energy, temperature and clocks of Intel GPUs, through Level Zero's Sysman. */
#pragma once

#include "sources/devices/backend.h"

extern const struct device_backend level_zero_backend;
