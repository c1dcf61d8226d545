/* The memory that this process has committed. A walk of its heaps would take far longer. */
#include "hook/windows/hook.h"

#include <psapi.h>

int64_t platform_allocated_bytes(void)
{
    DWORD saved_error = GetLastError();
    PROCESS_MEMORY_COUNTERS counters = {0};
    bool read = K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
    SetLastError(saved_error);
    return read && counters.PagefileUsage ? (int64_t)counters.PagefileUsage : UNKNOWN;
}
