#include "sources/system/process_times.h"

#include "base/text.h"
#include "formats/nt_system.h"
#include "os/processes.h"
#include "os/windows/processes.h"

bool process_times_each(struct process_times *times,
                        void (*visit)(void *context, int32_t pid, int64_t cpu_ns), void *context,
                        struct error *error)
{
    (void)times; /* one call lists and reads them all */
    struct buffer list = {0};
    struct nt_process process;
    bool listed = windows_list_processes(&list);
    /* Pid 0 stands for the idle time. */
    for (size_t at = 0; listed && nt_process_next(list.bytes, list.size, &at, &process);)
        if (process.pid && process.pid != os_own_pid() && process.cpu_ns != UNKNOWN)
            visit(context, process.pid, process.cpu_ns);
    buffer_free(&list);
    return listed || error_set(error, "Windows does not list its processes");
}

struct search {
    int32_t pid;
    char name[64];
};

static void take_name(void *context, const struct os_process_info *info)
{
    struct search *search = context;
    if (info->pid == search->pid)
        text_copy(search->name, sizeof search->name, info->name);
}

/* The list also names those that cannot be opened, such as a virus scanner. */
void process_times_name(int32_t pid, char *out, size_t capacity)
{
    struct search search = {.pid = pid};
    struct error error;
    if (os_processes_each(take_name, &search, &error) && *search.name)
        text_copy(out, capacity, search.name);
}
