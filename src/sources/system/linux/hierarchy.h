/* One controller's view of a control group and its ancestors, and which of them limits it most. */
#pragma once

#include "base/array.h"
#include "formats/cgroup.h"

enum controller {
    CONTROLLER_CPU,
    CONTROLLER_MEMORY,
};

struct hierarchy_level {
    int length;        /* of its folder, which begins the group's own */
    int limit, period; /* descriptors, or -1. Only a version 1 quota has its period apart. */
};

/* Closed when all zeros. */
struct hierarchy {
    enum controller controller;
    struct cgroup_place place;
    ARRAY(struct hierarchy_level) levels; /* from the group upwards */
};

/* False, and closed, if no mount shows the group. */
bool hierarchy_open(struct hierarchy *hierarchy, enum controller controller, const char *membership,
                    const char *mountinfo);
void hierarchy_close(struct hierarchy *hierarchy);

/* In thousandths of a core or in bytes; CGROUP_NO_LIMIT; or UNKNOWN if a limit cannot be read.
 * `level` becomes the one that sets it, or else the nearest where the controller is on. */
int64_t hierarchy_tightest_limit(const struct hierarchy *hierarchy, size_t *level);

/* Opens a file in a level's folder. -1 with errno set. */
int hierarchy_open_file(const struct hierarchy *hierarchy, size_t level, const char *name);

/* The number at the start of a file, or UNKNOWN. Takes -1 too. */
int64_t hierarchy_read_number(int descriptor);
