/* One client's usage of a GPU or NPU, from /proc/PID/fdinfo/N. See the kernel's drm-usage-stats. */
#pragma once

#include "base/common.h"

/* Engines past this many, and names that do not fit, are left out. */
#define DRM_ENGINES_MAX 16
#define DRM_NAME_SIZE 32

/* A driver gives either a time, or cycles together with total cycles. The rest is UNKNOWN. */
struct drm_engine {
    char name[DRM_NAME_SIZE];
    int64_t busy_ns;
    int64_t cycles, total_cycles; /* the total is the GPU's clock, the same for every client */
    int64_t capacity;             /* how many engines of this kind add to the count; at least 1 */
};

struct drm_fdinfo {
    char driver[DRM_NAME_SIZE];
    char pdev[DRM_NAME_SIZE]; /* the PCI address, or "" */
    int64_t client_id;        /* or UNKNOWN */
    struct drm_engine engines[DRM_ENGINES_MAX];
    size_t engine_count;
    /* Resident bytes, or allocated ones where that is all the driver tells. Or UNKNOWN. */
    int64_t device_memory_bytes, system_memory_bytes;
};

/* False if the text names no DRM driver. Keys and units that it does not know are ignored. */
bool drm_fdinfo_parse(const char *text, struct drm_fdinfo *info);

/* The sum of those that are known, which stops at INT64_MAX. UNKNOWN if neither is. */
int64_t drm_add_known(int64_t a, int64_t b);
