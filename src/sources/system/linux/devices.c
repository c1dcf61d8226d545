#include "sources/system/linux/devices.h"

#include <string.h>

#include "sources/linux/kernel_file.h"

static bool sysfs_has(const char *folder, const char *name, const char *entry)
{
    int descriptor = kernel_file_open("/sys/%s/%s/%s", folder, name, entry);
    bool found = descriptor >= 0;
    kernel_file_close(&descriptor);
    return found;
}

/* Partitions are not in /sys/block, and loop, dm, md and zram have no device behind them. An NVMe
 * multipath disk, whose device has an I/O policy, repeats what its paths count. */
static enum device_rank rank_disk(void *cursor, const char *name)
{
    (void)cursor;
    bool hardware =
        sysfs_has("block", name, "device") && !sysfs_has("block", name, "device/iopolicy");
    return hardware ? RANK_HARDWARE : RANK_IGNORED;
}

/* Bridges, bonds, tunnels and veth pairs repeat what the hardware counts. */
static enum device_rank rank_interface(void *cursor, const char *name)
{
    (void)cursor;
    if (strcmp(name, "lo") == 0)
        return RANK_IGNORED;
    return sysfs_has("class/net", name, "device") ? RANK_HARDWARE : RANK_VIRTUAL;
}

static bool next_disk(void *text, struct proc_device *device)
{
    return proc_diskstats_next(text, device);
}

static bool next_interface(void *text, struct proc_device *device)
{
    return proc_net_dev_next(text, device);
}

bool devices_update_disks(struct devices *devices, const char *diskstats)
{
    return devices_update(devices, next_disk, rank_disk, (void *)&diskstats);
}

bool devices_update_network(struct devices *devices, const char *net_dev)
{
    return devices_update(devices, next_interface, rank_interface, (void *)&net_dev);
}
