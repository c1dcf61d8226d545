/* Tells an NPU from a GPU. */
#pragma once

#include "os/windows/windows.h"
#include "sources/devices/backend.h"

/* `otherwise` where DXCore does not say, as before Windows 11 24H2. */
enum device_kind dxcore_kind(LUID luid, enum device_kind otherwise);
