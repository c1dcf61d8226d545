#include "sources/system/devices.h"

#include <string.h>

/* The OS keeps its order, so the search begins at `*next`, just after the last one found. */
static struct device *find_device(struct devices *devices, const char *name, size_t *next)
{
    for (size_t tried = 0; tried < devices->known.count; tried++) {
        struct device *device = &devices->known.items[(*next)++ % devices->known.count];
        if (strcmp(device->last.name, name) == 0)
            return device;
    }
    return NULL;
}

/* Returns the best rank among those that stay. */
static enum device_rank forget_absent(struct devices *devices)
{
    enum device_rank best = RANK_IGNORED;
    size_t kept = 0;
    for (size_t i = 0; i < devices->known.count; i++) {
        struct device device = devices->known.items[i];
        if (!device.present)
            continue;
        device.present = false;
        best = device.rank > best ? device.rank : best;
        devices->known.items[kept++] = device;
    }
    devices->known.count = kept;
    return best;
}

static int64_t add_capped(int64_t total, int64_t more)
{
    return total + min_i64(more, INT64_MAX - total);
}

bool devices_update(struct devices *devices, device_reader *read, device_ranker *rank, void *cursor)
{
    int64_t moved[RANK_HARDWARE + 1][2] = {{0}};
    size_t next = 0;
    for (struct proc_device now; read(cursor, &now);) {
        struct device *device = find_device(devices, now.name, &next);
        if (!device) {
            /* Without memory for it, it is tried again at the next reading. */
            (void)ARRAY_PUSH(devices->known, (struct device){now, rank(cursor, now.name), true});
            continue;
        }
        /* A counter that fell belongs to a new device with the old name. */
        for (size_t way = 0; way < 2; way++) {
            int64_t *sum = &moved[device->rank][way];
            *sum = add_capped(*sum, max_i64(0, now.bytes[way] - device->last.bytes[way]));
        }
        device->last = now;
        device->present = true;
    }
    enum device_rank best = forget_absent(devices);
    if (best == RANK_IGNORED)
        return false;
    for (size_t way = 0; way < 2; way++)
        devices->bytes[way] = add_capped(devices->bytes[way], moved[best][way]);
    return true;
}
