/* Linux's machine-wide counters: /proc/stat, /proc/meminfo, /proc/diskstats and /proc/net/dev. */
#pragma once

#include "base/common.h"

/* The kernel counts CPU time for programs in hundredths of a second, whatever its own tick is. */
#define PROC_CPU_STEP_NS (10 * NS_PER_MS)
#define PROC_ALL_CPUS (-1)
#define PROC_CPU_LIMIT 65536

struct proc_cpu {
    int32_t number;  /* or PROC_ALL_CPUS */
    int64_t busy_ns; /* all but idle and iowait */
};

/* Each `next` reads one entry and moves `*text` past it, skipping lines that are malformed. It
 * gives false at the end. */
bool proc_stat_next_cpu(const char **text, struct proc_cpu *cpu);

struct proc_memory {
    int64_t total_bytes, used_bytes; /* used is the total less what is available */
};

bool proc_meminfo_parse(const char *text, struct proc_memory *memory);

struct proc_device {
    char name[64];
    int64_t bytes[2]; /* read and written, or received and sent */
};

/* The name is that under /sys/block, where a slash is written as '!'. */
bool proc_diskstats_next(const char **text, struct proc_device *device);
bool proc_net_dev_next(const char **text, struct proc_device *device);
