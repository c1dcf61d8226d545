#include "sources/gpu/nvml.h"
#include "sources/uprobes/linux/traced.h"

const char nvml_library_name[] = "libnvidia-ml.so.1";

bool nvml_sees_our_pids(void)
{
    return own_pid_space().inode == 0;
}
