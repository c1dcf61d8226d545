/* CPU time that is finer than the 15.6 ms steps of GetProcessTimes. */
#pragma once

#include "os/windows/windows.h"

/* Of all this program's threads. */
int64_t windows_own_cpu_ns(void);
