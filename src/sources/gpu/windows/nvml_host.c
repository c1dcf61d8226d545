#include "sources/gpu/nvml.h"

const char nvml_library_name[] = "nvml.dll";

bool nvml_sees_our_pids(void)
{
    return true;
}
