/* GPUs under /sys/class/drm, and AMD's NPU: sysfs for the device, fdinfo for the target's share. */
#pragma once

#include "sources/devices/backend.h"

extern const struct device_backend drm_backend;
