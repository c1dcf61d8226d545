/* The device backends of Linux. */
#include "sources/devices/backend.h"
#include "sources/energy/linux/rapl.h"
#include "sources/gpu/linux/drm.h"
#include "sources/gpu/linux/jetson.h"
#include "sources/gpu/nvml.h"
#include "sources/npu/linux/npu.h"

const struct device_backend *const *device_backends_of_this_os(size_t *count)
{
    static const struct device_backend *const backends[] = {
        &nvml_backend, &drm_backend, &jetson_backend, &npu_backend, &rapl_backend, NULL,
    };
    *count = COUNT_OF(backends) - 1;
    return backends;
}
