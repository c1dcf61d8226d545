/* Processes that are already running. */
#pragma once

#include "base/error.h"

struct os_process_info {
    int32_t pid, parent_pid;
    /* Orders processes by age, and with the pid identifies one. No clock step changes it. */
    int64_t birth;
    const char *name; /* the OS's own, which Linux cuts at 15 bytes */
};

/* Visits each live process but this one and the kernel's. `info` is valid during the call. */
bool os_processes_each(void (*visit)(void *context, const struct os_process_info *info),
                       void *context, struct error *error);

/* True if the process has ONNX Runtime's library or Python module loaded. It can block. */
bool os_process_has_runtime(int32_t pid);
