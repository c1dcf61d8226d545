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

/* Gives the next device of one reading, or false at its end. */
typedef bool device_reader(void *cursor, struct proc_device *device);
/* Is asked once for each device, just after the reader first gave it. */
typedef enum device_rank device_ranker(void *cursor, const char *name);

/* False if the reading has no device that counts. */
bool devices_update(struct devices *devices, device_reader *read, device_ranker *rank,
                    void *cursor);
