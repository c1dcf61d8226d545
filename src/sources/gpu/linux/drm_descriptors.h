/* Which descriptors of the watched processes are open on a GPU or NPU. Only links are read, since
 * reading fdinfo can wake a device. */
#pragma once

#include "base/array.h"
#include "sources/gpu/linux/drm_card.h"

struct drm_descriptor {
    int32_t pid, number;
    char node[DRM_NODE_SIZE]; /* such as "renderD128", "accel0" or "kfd" */
};

/* All zeros to begin with; `free(descriptors.found.items)` releases it. */
struct drm_descriptors {
    ARRAY(struct drm_descriptor) found; /* a process's are next to each other */
    size_t hidden_count;                /* processes whose descriptors could not be listed */
    int64_t next_scan_ns;
};

/* Lists them again if that is due, which is less often the more there are to look through. */
void drm_descriptors_refresh(struct drm_descriptors *descriptors,
                             const struct device_request *request);

/* False if it has been closed since, its number reused, or its process is no longer watched. */
bool drm_descriptor_is_current(const struct drm_descriptor *descriptor,
                               const struct device_request *request);
