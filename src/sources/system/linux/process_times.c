#include "sources/system/process_times.h"

#include <time.h>

#include "base/text.h"
#include "os/processes.h"
#include "sources/linux/kernel_file.h"

struct visitor {
    void (*visit)(void *context, int32_t pid, int64_t cpu_ns);
    void *context;
};

/* Anybody may read a process's clock, which is cheaper and finer than its stat file. */
static void read_clock(void *context, int32_t pid, int64_t birth)
{
    (void)birth;
    const struct visitor *visitor = context;
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0)
        visitor->visit(visitor->context, pid, time.tv_sec * NS_PER_S + time.tv_nsec);
}

bool process_times_each(void (*visit)(void *context, int32_t pid, int64_t cpu_ns), void *context,
                        struct error *error)
{
    return os_pids_each(read_clock, &(struct visitor){visit, context}, error);
}

void process_times_name(int32_t pid, char *out, size_t capacity)
{
    char name[128];
    ssize_t length = kernel_file_read_once(name, sizeof name, "/proc/%d/comm", pid);
    if (length <= 1)
        return;
    name[length - 1] = '\0'; /* its newline */
    text_copy(out, capacity, name);
}
