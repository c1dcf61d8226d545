/* The GPU of an NVIDIA Jetson board, as a whole device. */
#pragma once

#include "sources/devices/backend.h"

extern const struct device_backend jetson_backend;
