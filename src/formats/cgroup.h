/* Where a process's Linux control group lies, and what its files say. Versions 1 and 2. */
#pragma once

#include "base/common.h"

#define CGROUP_PATH_MAX 4096
#define CGROUP_NO_LIMIT INT64_MAX
/* Version 1 writes "no limit" as the largest whole number of pages. */
#define CGROUP_HUGE_LIMIT (INT64_C(1) << 62)

struct cgroup_place {
    int version;
    char folder[CGROUP_PATH_MAX];
    /* How much of `folder` is the mount point. Ancestors above it cannot be seen. */
    size_t mount_length;
};

/* Finds a controller, such as "cpu", from the text of /proc/PID/cgroup and of mountinfo. False if
 * no mount shows that group, as when it lies outside the reader's cgroup namespace. */
bool cgroup_locate(const char *membership, const char *mountinfo, const char *controller,
                   struct cgroup_place *place);

/* The first word of cpu.max, cpu.cfs_quota_us, memory.max or memory.limit_in_bytes: a number,
 * CGROUP_NO_LIMIT or UNKNOWN. Moves `*text` past a number. */
int64_t cgroup_parse_limit(const char **text);

/* A quota in thousandths of a core, and at least 1. It passes on CGROUP_NO_LIMIT and UNKNOWN. */
int64_t cgroup_millicores(int64_t quota_us, int64_t period_us);

/* Each is UNKNOWN where the file lacks it. Version 1 keeps the CPU time elsewhere. */
struct cgroup_cpu_stat {
    int64_t cpu_ns, periods, throttled_periods, throttled_ns;
};

struct cgroup_cpu_stat cgroup_parse_cpu_stat(const char *text);

/* Usage less the inactive file cache, which the kernel takes back before the limit bites. */
int64_t cgroup_memory_used(int64_t usage_bytes, const char *memory_stat);

/* True if the text of /proc/PID/stat is of a task that is ending, or is malformed. Version 1 shows
 * such a task in the root group, wherever it ran. */
bool cgroup_task_is_leaving(const char *stat);
