#include "formats/proc_task.h"

#include <string.h>

#include "base/text.h"
#include "formats/scan.h"

#define SIGCHLD_BIT (INT64_C(1) << 16)
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000

bool proc_stat_parse(const char *text, struct proc_stat *stat)
{
    /* The name may hold brackets, blanks and line breaks of its own. */
    const char *name = strchr(text, '(');
    const char *at = strrchr(text, ')');
    if (!name || !at || at < name || at[1] != ' ' || !at[2])
        return false;
    text_copy_bytes(stat->name, sizeof stat->name, name + 1, (size_t)(at - name - 1));
    stat->state = at[2];
    at += 3;
    stat->parent_pid = scan_number(&at);
    scan_skip_words(&at, 4); /* pgrp to tpgid */
    int64_t flags = max_i64(scan_number(&at), 0);
    stat->is_kernel_thread = flags & PF_KTHREAD;
    stat->is_fork = flags & PF_FORKNOEXEC;
    stat->minor_faults = scan_number(&at);
    stat->children_minor_faults = scan_number(&at);
    stat->major_faults = scan_number(&at);
    stat->children_major_faults = scan_number(&at);
    scan_skip_words(&at, 2); /* utime and stime */
    int64_t user_ticks = scan_number(&at);
    int64_t system_ticks = scan_number(&at);
    scan_skip_words(&at, 2); /* priority and nice */
    stat->threads = scan_number(&at);
    scan_skip_words(&at, 1); /* itrealvalue */
    stat->start_ticks = scan_number(&at);
    scan_skip_words(&at, 5); /* vsize to endcode */
    stat->stack_start = scan_number(&at);
    scan_skip_words(&at, 4); /* kstkesp to blocked */
    int64_t ignored = scan_number(&at);
    stat->ignores_children = ignored != UNKNOWN && (ignored & SIGCHLD_BIT);
    scan_skip_words(&at, 5); /* sigcatch to exit_signal */
    stat->processor = scan_number(&at);
    scan_skip_words(&at, 12); /* rt_priority to env_end */
    stat->exit_status = scan_number(&at);

    const int64_t counts[] = {stat->parent_pid,   stat->minor_faults, stat->children_minor_faults,
                              stat->major_faults, stat->threads,      stat->children_major_faults,
                              user_ticks,         system_ticks};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i] == UNKNOWN || counts[i] > INT64_MAX / 4)
            return false;
    stat->children_cpu_ticks = user_ticks + system_ticks;
    return true;
}

bool proc_statm_parse(const char *text, struct proc_statm *statm)
{
    statm->virtual_pages = scan_number(&text);
    statm->resident_pages = scan_number(&text);
    return statm->virtual_pages != UNKNOWN && statm->resident_pages != UNKNOWN;
}

bool proc_io_parse(const char *text, struct proc_io *io)
{
    io->read_bytes = scan_keyed_number(text, "rchar:");
    io->write_bytes = scan_keyed_number(text, "wchar:");
    io->disk_read_bytes = scan_keyed_number(text, "read_bytes:");
    io->disk_write_bytes = scan_keyed_number(text, "write_bytes:");
    return io->read_bytes != UNKNOWN && io->write_bytes != UNKNOWN;
}

bool proc_schedstat_parse(const char *text, struct proc_schedstat *schedstat)
{
    schedstat->cpu_ns = scan_number(&text);
    schedstat->wait_ns = scan_number(&text);
    schedstat->time_slices = scan_number(&text);
    return schedstat->cpu_ns != UNKNOWN && schedstat->wait_ns != UNKNOWN &&
           schedstat->time_slices != UNKNOWN;
}
