/* Any GPU or NPU, from the statistics of Windows' graphics kernel. */
#pragma once

#include "sources/devices/backend.h"

extern const struct device_backend d3dkmt_backend;
