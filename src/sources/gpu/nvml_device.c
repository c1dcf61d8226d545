#include "sources/gpu/nvml_device.h"

bool nv_check(struct nv_device *device, enum nv_call call, int status)
{
    device->status = status;
    if (status == NV_GPU_IS_LOST)
        device->is_lost = true;
    if (status == NV_NOT_SUPPORTED || status == NV_NO_PERMISSION || status == NV_DEPRECATED ||
        status == NV_FUNCTION_NOT_FOUND || status == NV_ARGUMENT_VERSION_MISMATCH)
        device->calls[call] = NULL;
    return status == NV_SUCCESS;
}

void nv_set_engine(struct device_load *load, enum nv_engine engine, int64_t percent)
{
    static const char *const names[NV_ENGINES] = {"compute", "encoder", "decoder"};
    struct engine_reading *reading = percent == UNKNOWN ? NULL : device_engine(load, names[engine]);
    if (reading)
        reading->utilization = min_i64(percent, 100) * (UTILIZATION_FULL / 100);
}
