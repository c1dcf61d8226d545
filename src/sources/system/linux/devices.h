/* Sums the byte counters of disks or network interfaces that come and go. */
#pragma once

#include "base/array.h"
#include "formats/proc_system.h"

enum device_rank {
    RANK_IGNORED,
    RANK_VIRTUAL, /* counts only while there is no hardware, as in a container */
    RANK_HARDWARE,
};

struct device {
    struct proc_device last;
    enum device_rank rank;
    bool present;
};

/* Empty when all zeros; `free(devices.known.items)` releases it. */
struct devices {
    ARRAY(struct device) known;
    /* What moved while each device was known, so that one that comes or goes makes no step. */
    int64_t bytes[2];
};

/* Both take a reading of the file. False if it lists no device that counts. */
bool devices_update_disks(struct devices *devices, const char *diskstats);
bool devices_update_network(struct devices *devices, const char *net_dev);
