/* The device backends of Windows. */
#include "sources/devices/backend.h"
#include "sources/energy/windows/energy_meter.h"
#include "sources/gpu/nvml.h"
#include "sources/gpu/windows/d3dkmt.h"
#include "sources/gpu/windows/gpu_counters.h"
#include "sources/gpu/windows/level_zero.h"

const struct device_backend *const *device_backends_of_this_os(size_t *count)
{
    static const struct device_backend *const backends[] = {
        &nvml_backend,       &d3dkmt_backend,       &pdh_backend, &wmi_backend,
        &level_zero_backend, &energy_meter_backend, NULL,
    };
    *count = COUNT_OF(backends) - 1;
    return backends;
}
