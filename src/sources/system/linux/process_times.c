#include "sources/system/process_times.h"

#include <stdlib.h>
#include <time.h>

#include "base/array.h"
#include "base/text.h"
#include "os/processes.h"
#include "sources/linux/kernel_file.h"

/* Anybody may read a process's clock, which is cheaper and finer than its stat file. */
static void keep_clock(void *context, int32_t pid, int64_t birth)
{
    (void)birth;
    struct map *clocks = context;
    clockid_t clock; /* negative, and so never NULL */
    if (!map_get(clocks, (uint64_t)pid) && clock_getcpuclockid(pid, &clock) == 0)
        map_put(clocks, (uint64_t)pid, (void *)(intptr_t)clock);
}

bool process_times_each(struct process_times *times,
                        void (*visit)(void *context, int32_t pid, int64_t cpu_ns), void *context,
                        struct error *error)
{
    struct map *clocks = &times->clocks;
    if (!os_new_pids_each(&times->cursor, keep_clock, clocks, error))
        return false;
    ARRAY(uint64_t) gone = {0};
    const void *clock;
    for (size_t position = 0; (clock = map_next(clocks, &position));) {
        uint64_t pid = clocks->slots[position - 1].key;
        struct timespec time;
        if (clock_gettime((clockid_t)(intptr_t)clock, &time) == 0)
            visit(context, (int32_t)pid, time.tv_sec * NS_PER_S + time.tv_nsec);
        else
            (void)ARRAY_PUSH(gone, pid); /* or the next reading finds it gone */
    }
    for (size_t i = 0; i < gone.count; i++)
        map_remove(clocks, gone.items[i]);
    free(gone.items);
    return true;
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
