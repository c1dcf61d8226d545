#include "sources/system/windows/counters.h"

#include <inttypes.h>
#include <stdio.h>

/* In this order: the later ones declare things only where the earlier were included. */
#include <winsock2.h>

#include <ws2ipdef.h>

#include <iphlpapi.h>
#include <winioctl.h>
#include <winternl.h>

#include "formats/nt_system.h"
#include "os/windows/windows.h"

/* Disks are numbered from 0, with a gap where one was removed. */
#define LONGEST_DISK_GAP 16
#define BUS_FILE_BACKED 15 /* BusTypeFileBackedVirtual */

_Static_assert(sizeof(SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION) == NT_CPU_BYTES, "the layout");

typedef NTSTATUS NTAPI system_query(SYSTEM_INFORMATION_CLASS, void *, ULONG, ULONG *);
typedef NTSTATUS NTAPI group_query(SYSTEM_INFORMATION_CLASS, void *, ULONG, void *, ULONG, ULONG *);
typedef DWORD WINAPI table_query(MIB_IF_TABLE2 **);
typedef void WINAPI table_release(void *);

size_t counters_cpu_groups(void)
{
    return (size_t)max_i64(1, GetActiveProcessorGroupCount());
}

size_t counters_read_cpus(size_t group, int64_t busy_ns[CPUS_A_GROUP])
{
    static _Thread_local system_query *ask;
    static _Thread_local group_query *ask_group;
    if (!ask) {
        ask = (system_query *)windows_function(L"ntdll.dll", "NtQuerySystemInformation");
        ask_group = (group_query *)windows_function(L"ntdll.dll", "NtQuerySystemInformationEx");
    }
    SYSTEM_PROCESSOR_PERFORMANCE_INFORMATION cpus[CPUS_A_GROUP];
    const SYSTEM_INFORMATION_CLASS what = SystemProcessorPerformanceInformation;
    USHORT number = (USHORT)group;
    ULONG size = 0;
    /* The plain call answers for whichever group the calling thread is in. */
    bool fine = counters_cpu_groups() == 1 ? ask && ask(what, cpus, sizeof cpus, &size) >= 0
                                           : ask_group && ask_group(what, &number, sizeof number,
                                                                    cpus, sizeof cpus, &size) >= 0;
    size_t count = fine && size <= sizeof cpus ? size / sizeof *cpus : 0;
    for (size_t i = 0; i < count; i++)
        busy_ns[i] = nt_cpu_busy_ns((const uint8_t *)&cpus[i]);
    return count;
}

bool counters_read_memory(int64_t *used_bytes, int64_t *total_bytes)
{
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    if (!GlobalMemoryStatusEx(&status) || status.ullAvailPhys >= status.ullTotalPhys)
        return false;
    *total_bytes = (int64_t)status.ullTotalPhys;
    *used_bytes = (int64_t)(status.ullTotalPhys - status.ullAvailPhys);
    return true;
}

struct disk_walk {
    unsigned number, gap;
    HANDLE disk; /* open only during a reading, so that a disk can be removed */
    DWORD cause;
};

static bool next_disk(void *cursor, struct proc_device *device)
{
    struct disk_walk *walk = cursor;
    while (walk->gap < LONGEST_DISK_GAP) {
        windows_close(&walk->disk);
        snprintf(device->name, sizeof device->name, "\\\\.\\PhysicalDrive%u", walk->number++);
        /* Asking for no access needs no administrator. */
        walk->disk = CreateFileA(device->name, 0, FILE_SHARE_READ | FILE_SHARE_WRITE, NULL,
                                 OPEN_EXISTING, 0, NULL);
        walk->gap = walk->disk == INVALID_HANDLE_VALUE ? walk->gap + 1 : 0;
        if (walk->gap)
            continue;
        DISK_PERFORMANCE totals = {0};
        DWORD size;
        if (!DeviceIoControl(walk->disk, IOCTL_DISK_PERFORMANCE, NULL, 0, &totals, sizeof totals,
                             &size, NULL)) {
            walk->cause = GetLastError();
        } else if (totals.QueryTime.QuadPart) { /* a stub leaves all zeros */
            device->bytes[0] = totals.BytesRead.QuadPart;
            device->bytes[1] = totals.BytesWritten.QuadPart;
            return true;
        }
    }
    return false;
}

/* A mounted VHD or ISO repeats what the disk under it counts. */
static enum device_rank rank_disk(void *cursor, const char *name)
{
    (void)name;
    const struct disk_walk *walk = cursor;
    STORAGE_PROPERTY_QUERY query = {.PropertyId = StorageDeviceProperty,
                                    .QueryType = PropertyStandardQuery};
    STORAGE_DEVICE_DESCRIPTOR descriptor = {0};
    DWORD size;
    DeviceIoControl(walk->disk, IOCTL_STORAGE_QUERY_PROPERTY, &query, sizeof query, &descriptor,
                    sizeof descriptor, &size, NULL);
    return (int)descriptor.BusType == BUS_FILE_BACKED ? RANK_VIRTUAL : RANK_HARDWARE;
}

bool counters_read_disks(struct devices *disks, struct error *error)
{
    struct disk_walk walk = {0};
    bool found = devices_update(disks, next_disk, rank_disk, &walk);
    windows_close(&walk.disk);
    if (found)
        return true;
    return walk.cause ? error_set(error, "no disk gives its counters: %s",
                                  windows_message(walk.cause).text)
                      : error_set(error, "no disk gives its counters");
}

struct interface_walk {
    const MIB_IF_TABLE2 *table;
    const MIB_IF_ROW2 *row;
    ULONG index;
};

static bool next_interface(void *cursor, struct proc_device *device)
{
    struct interface_walk *walk = cursor;
    if (walk->index == walk->table->NumEntries)
        return false;
    const MIB_IF_ROW2 *rows = walk->table->Table;
    walk->row = &rows[walk->index++];
    snprintf(device->name, sizeof device->name, "%" PRIx64, walk->row->InterfaceLuid.Value);
    device->bytes[0] = (int64_t)(walk->row->InOctets & INT64_MAX);
    device->bytes[1] = (int64_t)(walk->row->OutOctets & INT64_MAX);
    return true;
}

/* Each filter on an adapter is listed with the adapter's counts. Virtual switches, VPNs and
 * tunnels repeat them too. */
static enum device_rank rank_interface(void *cursor, const char *name)
{
    (void)name;
    const MIB_IF_ROW2 *row = ((const struct interface_walk *)cursor)->row;
    if (row->Type == IF_TYPE_SOFTWARE_LOOPBACK || row->InterfaceAndOperStatusFlags.FilterInterface)
        return RANK_IGNORED;
    return row->InterfaceAndOperStatusFlags.HardwareInterface ? RANK_HARDWARE : RANK_VIRTUAL;
}

bool counters_read_network(struct devices *interfaces, struct error *error)
{
    table_query *ask = (table_query *)windows_function(L"iphlpapi.dll", "GetIfTable2");
    table_release *release = (table_release *)windows_function(L"iphlpapi.dll", "FreeMibTable");
    MIB_IF_TABLE2 *table = NULL;
    DWORD cause = ask && release ? ask(&table) : ERROR_PROC_NOT_FOUND;
    if (cause || !release)
        return error_set(error, "cannot list the network adapters: %s",
                         windows_message(cause).text);
    bool found = devices_update(interfaces, next_interface, rank_interface,
                                &(struct interface_walk){.table = table});
    release(table);
    return found || error_set(error, "there is no network adapter besides loopback");
}
