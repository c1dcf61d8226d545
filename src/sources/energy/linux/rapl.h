/* The energy counters of Intel and AMD processors, their memory and their platform. */
#pragma once

#include "sources/devices/backend.h"

extern const struct device_backend rapl_backend;
