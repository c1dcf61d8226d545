/* Any GPU or NPU, from the performance counters that Task Manager shows: directly, or by WMI. */
#pragma once

#include "sources/devices/backend.h"

extern const struct device_backend pdh_backend, wmi_backend;
