/* The files that Linux keeps for each process and thread, as proc(5) describes them. */
#pragma once

#include "base/common.h"

struct proc_stat {
    char name[64];
    char state;
    int64_t parent_pid, threads;
    int64_t processor; /* the CPU that it last ran on, or UNKNOWN */
    int64_t minor_faults, major_faults;
    /* Of the descendants that it has waited for. CPU time is in clock ticks. */
    int64_t children_minor_faults, children_major_faults, children_cpu_ticks;
    bool ignores_children; /* SIGCHLD is ignored, so their counters never become its own */
    bool is_kernel_thread;
    bool is_fork; /* it has not called exec */
    /* UNKNOWN if the file lacks them. The last two are 0 to those who may not trace it. */
    int64_t start_ticks, stack_start, exit_status;
};

struct proc_statm {
    int64_t virtual_pages, resident_pages;
};

/* These include the descendants that it has waited for. */
struct proc_io {
    int64_t read_bytes, write_bytes, disk_read_bytes, disk_write_bytes;
};

struct proc_schedstat {
    int64_t cpu_ns, wait_ns, time_slices;
};

/* Each takes terminated text, and is false if that is not such a file. */
bool proc_stat_parse(const char *text, struct proc_stat *stat);
bool proc_statm_parse(const char *text, struct proc_statm *statm);
bool proc_io_parse(const char *text, struct proc_io *io);
bool proc_schedstat_parse(const char *text, struct proc_schedstat *schedstat);
