/* Exits with 0 if this machine lets a process watch its own context switches through perf. */

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof event,
        .config = PERF_COUNT_SW_DUMMY,
        .exclude_kernel = 1,
        .context_switch = 1,
    };
    return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0;
}
