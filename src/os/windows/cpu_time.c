#include "os/windows/cpu_time.h"

int64_t windows_own_cpu_ns(void)
{
    FILETIME created, ended, kernel = {0}, user = {0};
    GetProcessTimes(GetCurrentProcess(), &created, &ended, &kernel, &user);
    return (windows_filetime(kernel) + windows_filetime(user)) * NS_PER_FILETIME;
}
