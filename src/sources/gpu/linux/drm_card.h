/* Finding DRM devices, and reading what sysfs says of each as a whole. */
#pragma once

#include "sources/devices/backend.h"

#define DRM_NODE_SIZE 24

enum drm_family {
    DRM_OTHER,
    DRM_AMDGPU,
    DRM_I915,
    DRM_XE,
    DRM_MALI,
    DRM_AMDXDNA
};

struct drm_card {
    struct device_identity identity;
    enum drm_family family;
    /* An engine that the driver is known to count time on, or NULL. */
    const char *main_engine;
    char folder[48];                 /* such as "/sys/class/drm/card0" */
    char node[DRM_NODE_SIZE];        /* its name under /dev/dri or /dev/accel */
    char render_node[DRM_NODE_SIZE]; /* or "" */
    char pci_address[32];            /* or "" */
    char hwmon[DRM_NODE_SIZE];       /* or "" */
    int64_t kfd_gpu_id;              /* ROCm's name for it, or UNKNOWN */
};

/* Returns how many there are, ordered by their ids. It wakes none of them. */
size_t drm_cards_find(struct drm_card cards[DEVICES_MAX]);

enum device_state drm_card_read(const struct drm_card *card, struct device_reading *reading);

/* The number in a file, by its path within the card's folder. UNKNOWN with errno set. */
int64_t drm_card_number(const struct drm_card *card, const char *format, ...) PRINTF_LIKE(2, 3);
