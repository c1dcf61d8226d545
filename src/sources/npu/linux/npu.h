/* Intel's and Rockchip's NPUs, as whole devices. AMD's is read through DRM. */
#pragma once

#include "sources/devices/backend.h"

extern const struct device_backend npu_backend;
