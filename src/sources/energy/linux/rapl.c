#include "sources/energy/linux/rapl.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "formats/meters.h"
#include "sources/linux/sysfs_value.h"

#define POWERCAP "/sys/class/powercap"
/* AMD's zones have this name too. The colon leaves out intel-rapl-mmio, which repeats them. */
#define ZONE_PREFIX "intel-rapl:"
#define ZONES_MAX (4 * (size_t)DEVICES_MAX)
#define FIRST_STEP_TRIES 20
#define STILL_LIMIT_NS NS_PER_S
#define PERMISSION_FIX                                                                             \
    "run as root, or let every user read them until the next boot: "                               \
    "sudo chmod a+r " POWERCAP "/" ZONE_PREFIX "*/energy_uj"

struct zone {
    char folder[SYSFS_FOLDER_SIZE];
    int64_t range_uj, first_uj, first_read_ns;
    bool has_counted;
};

/* A subzone, such as intel-rapl:1:0, is told from its like by the name of its package. */
static void name_memory(const char *entry, struct device_identity *device)
{
    char parent[SYSFS_FOLDER_SIZE], package[32];
    int length = (int)(strrchr(entry, ':') - entry);
    snprintf(parent, sizeof parent, POWERCAP "/%.*s", length, entry);
    if (sysfs_value_line(parent, "name", package, sizeof package))
        snprintf(device->name, sizeof device->name, "DRAM of %s", package);
    else
        snprintf(device->name, sizeof device->name, "DRAM");
}

static bool identify(const char *entry, const char *folder, struct device_identity *device)
{
    char name[32];
    sysfs_value_line(folder, "name", name, sizeof name);
    *device = (struct device_identity){0};
    snprintf(device->id, sizeof device->id, "%.*s", SYSFS_NAME_SIZE, entry);
    switch (rapl_zone_from_name(name)) {
    case RAPL_PACKAGE:
        device->kind = DEVICE_CPU;
        snprintf(device->name, sizeof device->name, "CPU %s", name);
        return true;
    case RAPL_DRAM:
        device->kind = DEVICE_DRAM;
        name_memory(entry, device);
        return true;
    case RAPL_PLATFORM:
        device->kind = DEVICE_PLATFORM;
        snprintf(device->name, sizeof device->name, "%s", name);
        return true;
    default:
        return false;
    }
}

static bool is_refusal(int cause)
{
    return cause == EACCES || cause == EPERM;
}

static void explain(int cause, struct backend_lack *lack)
{
    lack->is_absent = !cause;
    if (!cause) {
        error_set(&lack->why, "there are no RAPL zones in " POWERCAP);
        lack->fix = "on an Intel or AMD machine that is not virtual: sudo modprobe intel_rapl_msr";
    } else if (is_refusal(cause)) {
        error_set(&lack->why, "only root may read RAPL's energy counters");
        lack->fix = PERMISSION_FIX;
    } else {
        error_set(&lack->why, "cannot read RAPL's energy counters: %s", strerror(cause));
    }
}

static void *open_rapl(struct device_identity devices[DEVICES_MAX], size_t *count,
                       struct backend_lack *lack)
{
    struct zone *zones = calloc(DEVICES_MAX, sizeof *zones);
    if (!zones) {
        error_no_memory(&lack->why);
        return NULL;
    }
    char entries[ZONES_MAX][SYSFS_NAME_SIZE];
    size_t entry_count = sysfs_folder_list(POWERCAP, ZONE_PREFIX, entries, ZONES_MAX);
    bool any_readable = false;
    int cause = 0;
    *count = 0;
    for (size_t i = 0; i < entry_count && *count < DEVICES_MAX; i++) {
        struct zone *zone = &zones[*count];
        snprintf(zone->folder, sizeof zone->folder, POWERCAP "/%.*s", SYSFS_NAME_SIZE, entries[i]);
        if (!identify(entries[i], zone->folder, &devices[*count]))
            continue;
        zone->first_read_ns = UNKNOWN;
        zone->first_uj = sysfs_value_number(zone->folder, "energy_uj");
        if (zone->first_uj == UNKNOWN)
            cause = errno;
        else
            any_readable = true;
        int64_t range_uj = sysfs_value_number(zone->folder, "max_energy_range_uj");
        zone->range_uj = range_uj > 0 ? range_uj : UNKNOWN;
        ++*count;
    }
    if (any_readable)
        return zones;
    *count = 0;
    free(zones);
    explain(cause, lack);
    return NULL;
}

static enum device_state read_rapl(void *state, size_t index, const struct device_request *request,
                                   struct device_reading *reading)
{
    struct zone *zone = (struct zone *)state + index;
    int64_t energy_uj = sysfs_value_number(zone->folder, "energy_uj");
    if (zone->first_read_ns == UNKNOWN) {
        zone->first_read_ns = request->now_ns;
        /* It steps about every millisecond, so it may not have since it was opened. */
        for (int i = 0; i < FIRST_STEP_TRIES && energy_uj == zone->first_uj; i++) {
            nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
            energy_uj = sysfs_value_number(zone->folder, "energy_uj");
        }
    }
    if (energy_uj == UNKNOWN) {
        if (is_refusal(errno)) {
            reading->lack = "only root may read its energy counter";
            reading->lack_fix = PERMISSION_FIX;
        }
        return sysfs_folder_is_gone(zone->folder) ? DEVICE_LOST : DEVICE_READ;
    }
    /* A virtual machine may list zones whose counters never move. */
    if (zone->first_uj == UNKNOWN)
        zone->first_uj = energy_uj;
    zone->has_counted |= energy_uj != zone->first_uj;
    if (zone->has_counted) {
        reading->energy_uj = energy_uj;
        reading->energy_range_uj = zone->range_uj;
    } else if (request->now_ns - zone->first_read_ns >= STILL_LIMIT_NS) {
        reading->lack = "its energy counter does not run";
    }
    return DEVICE_READ;
}

const struct device_backend rapl_backend = {
    .name = "rapl", .open = open_rapl, .read = read_rapl, .close = free};
