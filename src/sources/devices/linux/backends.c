/* The device backends of Linux. */
#include "sources/devices/backend.h"

const struct device_backend *const *device_backends_of_this_os(size_t *count)
{
    static const struct device_backend *const backends[] = {
        NULL,
    };
    *count = COUNT_OF(backends) - 1;
    return backends;
}
