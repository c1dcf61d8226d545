/* NVIDIA GPUs, through the NVML library that comes with the driver. */
#pragma once

#include "sources/devices/backend.h"

extern const struct device_backend nvml_backend;

/* Each OS defines these. */
extern const char nvml_library_name[];
/* False in a container, where the driver may give the host's pids or list no process at all. */
bool nvml_sees_our_pids(void);
