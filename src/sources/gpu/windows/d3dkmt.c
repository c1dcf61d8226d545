#include "sources/gpu/windows/d3dkmt.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "sources/gpu/engine_ledger.h"
#include "sources/gpu/windows/adapters.h"

#define SEGMENTS_MAX 64
#define NODES_MAX 64
#define ZERO_CELSIUS_MK 273150

enum segment_kind {
    SEGMENT_UNREAD,
    SEGMENT_DEDICATED,
    SEGMENT_SHARED
};

struct device {
    const struct adapters *adapters;
    const struct adapter *adapter;
    ULONG node_count, segment_count;
    enum segment_kind segments[SEGMENTS_MAX];
    struct engine_ledger ledger;
};

struct d3dkmt {
    struct adapters adapters;
    struct device devices[DEVICES_MAX];
};

static LONG query(const struct device *device, enum kmt_statistics_type type, HANDLE process,
                  ULONG index, union kmt_result *result)
{
    return adapter_statistics(device->adapters, device->adapter, type, process, index, result);
}

static void name_engine(struct device *device, ULONG node)
{
    /* By DXGK_ENGINE_TYPE. The driver names those of the first type, "other". */
    static const char *const types[] = {
        "",     "3D",      "VideoDecode", "VideoEncode", "VideoProcessing", "SceneAssembly",
        "Copy", "Overlay", "Crypto",      "VideoCodec"};
    struct kmt_node_metadata about = {.node = node};
    char name[32] = "";
    if (adapter_info(device->adapters, device->adapter, KMT_NODE_METADATA, &about, sizeof about)) {
        WCHAR given[COUNT_OF(about.name) + 1] = {0};
        memcpy(given, (const char *)&about + offsetof(struct kmt_node_metadata, name),
               sizeof about.name);
        windows_copy_text(name, sizeof name, given);
        if (!*name && about.engine_type < COUNT_OF(types))
            text_copy(name, sizeof name, types[about.engine_type]);
    }
    engine_ledger_name(&device->ledger, node, name);
}

static void close_d3dkmt(void *state)
{
    struct d3dkmt *d3dkmt = state;
    if (!d3dkmt)
        return;
    for (size_t i = 0; i < DEVICES_MAX; i++)
        engine_ledger_free(&d3dkmt->devices[i].ledger);
    adapters_close(&d3dkmt->adapters);
    free(d3dkmt);
}

static void *open_d3dkmt(struct device_identity devices[DEVICES_MAX], size_t *count,
                         struct backend_lack *lack)
{
    struct d3dkmt *d3dkmt = calloc(1, sizeof *d3dkmt);
    if (!d3dkmt) {
        error_no_memory(&lack->why);
        return NULL;
    }
    adapters_open(&d3dkmt->adapters);
    *count = 0;
    for (size_t i = 0; i < d3dkmt->adapters.count; i++) {
        const struct adapter *adapter = &d3dkmt->adapters.items[i];
        if (!adapter->node_count)
            continue;
        struct device *device = &d3dkmt->devices[*count];
        device->adapters = &d3dkmt->adapters;
        device->adapter = adapter;
        device->node_count = (ULONG)min_i64(adapter->node_count, NODES_MAX);
        device->segment_count = (ULONG)min_i64(adapter->segment_count, SEGMENTS_MAX);
        for (ULONG node = 0; node < device->node_count; node++)
            name_engine(device, node);
        devices[(*count)++] = adapter->identity;
    }
    if (*count)
        return d3dkmt;
    if (d3dkmt->adapters.count)
        error_set(&lack->why, "Windows gives no statistics for its adapters");
    else
        adapters_explain_absence(lack);
    close_d3dkmt(d3dkmt);
    return NULL;
}

static void add_memory(struct device_load *load, enum segment_kind kind, uint64_t bytes)
{
    int64_t *total =
        kind == SEGMENT_SHARED ? &load->shared_memory_used_bytes : &load->memory_used_bytes;
    if (kind != SEGMENT_UNREAD && bytes <= INT64_MAX >> 16)
        *total = max_i64(*total, 0) + (int64_t)bytes;
}

static void read_segments(struct device *device, struct device_load *load)
{
    for (ULONG i = 0; i < device->segment_count; i++) {
        union kmt_result result;
        device->segments[i] = SEGMENT_UNREAD;
        if (query(device, KMT_OF_SEGMENT, NULL, i, &result) != 0 || !result.segment.limit_bytes)
            continue;
        device->segments[i] = result.segment.is_aperture ? SEGMENT_SHARED : SEGMENT_DEDICATED;
        add_memory(load, device->segments[i], result.segment.resident_bytes);
    }
}

/* False if the process is there but cannot be read. */
static bool read_process(struct device *device, int32_t pid, struct device_load *load)
{
    HANDLE process = OpenProcess(PROCESS_QUERY_INFORMATION, FALSE, (DWORD)pid);
    if (!process)
        process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, (DWORD)pid);
    if (!process)
        return GetLastError() == ERROR_INVALID_PARAMETER;
    union kmt_result result;
    LONG status = KMT_INVALID_PARAMETER;
    for (ULONG node = 0; node < device->node_count; node++) {
        LONG node_status = query(device, KMT_OF_PROCESS_NODE, process, node, &result);
        if (node_status == 0)
            engine_ledger_note(&device->ledger, pid, node, result.running_ticks, LEDGER_OWN);
        if (status != 0)
            status = node_status;
    }
    for (ULONG i = 0; status == 0 && i < device->segment_count; i++)
        if (query(device, KMT_OF_PROCESS_SEGMENT, process, i, &result) == 0)
            add_memory(load, device->segments[i], result.process_committed_bytes);
    CloseHandle(process);
    /* The kernel has no record of a process that has not used the adapter. */
    return status == 0 || status == KMT_INVALID_PARAMETER;
}

/* A driver leaves at 0 what it does not measure. Its power is a share of a limit that it does not
 * give, so that is of no use. */
static void read_sensors(const struct device *device, struct device_reading *reading)
{
    struct kmt_node_perf_data node = {0};
    if (adapter_info(device->adapters, device->adapter, KMT_NODE_PERF_DATA, &node, sizeof node) &&
        (int64_t)node.hz > 0)
        device_add_clock(reading, "core", (int64_t)node.hz);
    struct kmt_adapter_perf_data all = {0};
    if (!adapter_info(device->adapters, device->adapter, KMT_ADAPTER_PERF_DATA, &all, sizeof all))
        return;
    if ((int64_t)all.memory_hz > 0)
        device_add_clock(reading, "memory", (int64_t)all.memory_hz);
    if (all.decicelsius)
        reading->temperature_mk = (int64_t)all.decicelsius * 100 + ZERO_CELSIUS_MK;
}

static enum device_state read_d3dkmt(void *state, size_t index,
                                     const struct device_request *request,
                                     struct device_reading *reading)
{
    struct device *device = &((struct d3dkmt *)state)->devices[index];
    union kmt_result result;
    LONG status = query(device, KMT_OF_ADAPTER, NULL, 0, &result);
    /* Once an adapter is gone, its LUID is no longer valid. */
    if (status == KMT_DEVICE_REMOVED || status == KMT_INVALID_PARAMETER)
        return DEVICE_LOST;

    engine_ledger_begin(&device->ledger, request->now_ns);
    unsigned totals = 0;
    for (ULONG node = 0; node < device->node_count; node++) {
        if (query(device, KMT_OF_NODE, NULL, node, &result) != 0)
            continue;
        engine_ledger_note(&device->ledger, UNKNOWN, node, result.running_ticks, LEDGER_WHOLE);
        totals = LEDGER_WHOLE | LEDGER_OWN;
    }
    if (!totals)
        reading->lack = "Windows gives no running times for its engines";
    read_segments(device, &reading->whole);
    read_sensors(device, reading);
    reading->memory_total_bytes = device->adapter->memory_total_bytes;

    struct device_load own = reading->own;
    for (ULONG i = 0; i < device->segment_count; i++)
        add_memory(&own, device->segments[i], 0);
    bool has_all = true;
    for (size_t i = 0; i < request->pid_count; i++)
        has_all &= read_process(device, request->pids[i], &own);
    if (has_all) {
        reading->own = own;
    } else {
        totals &= ~(unsigned)LEDGER_OWN;
        reading->lack = "Windows does not give a watched process's share of it";
        reading->lack_fix = "run as an administrator, or use --gpu pdh";
    }
    engine_ledger_report(&device->ledger, totals, reading);
    return DEVICE_READ;
}

const struct device_backend d3dkmt_backend = {
    .name = "d3dkmt", .open = open_d3dkmt, .read = read_d3dkmt, .close = close_d3dkmt};
