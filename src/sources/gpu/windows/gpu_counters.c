#include "sources/gpu/windows/gpu_counters.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/counter_instance.h"
#include "sources/gpu/engine_ledger.h"
#include "sources/gpu/windows/adapters.h"
#include "sources/gpu/windows/wmi_query.h"

#define MISSES_WHEN_LOST 3
#define WMI_CLASS(name) L"Win32_PerfRawData_GPUPerformanceCounters_" name
#define REBUILD_FIX "update the device's driver, or rebuild the counters with `lodctr /R`"

enum figure {
    RUNNING_TIME,
    DEDICATED,
    SHARED,
    PROCESS_DEDICATED,
    PROCESS_SHARED,
    FIGURES
};

static const struct {
    const wchar_t *path, *wmi_class, *wmi_property;
} figures[FIGURES] = {
    {L"\\GPU Engine(*)\\Running Time", WMI_CLASS("GPUEngine"), L"RunningTime"},
    {L"\\GPU Adapter Memory(*)\\Dedicated Usage", WMI_CLASS("GPUAdapterMemory"), L"DedicatedUsage"},
    {L"\\GPU Adapter Memory(*)\\Shared Usage", WMI_CLASS("GPUAdapterMemory"), L"SharedUsage"},
    {L"\\GPU Process Memory(*)\\Dedicated Usage", WMI_CLASS("GPUProcessMemory"), L"DedicatedUsage"},
    {L"\\GPU Process Memory(*)\\Shared Usage", WMI_CLASS("GPUProcessMemory"), L"SharedUsage"},
};

struct row {
    enum figure figure;
    struct gpu_instance instance;
    int64_t value;
};

struct device {
    uint64_t luid;
    int64_t memory_total_bytes;
    struct engine_ledger ledger;
    int64_t sample; /* the last that it was read from */
    int misses;
    bool was_seen;
};

struct counters {
    bool uses_wmi, has_tried;
    struct wmi *wmi;
    struct pdh_query *pdh;
    HANDLE handles[FIGURES];
    /* One sample has the rows of every adapter. */
    ARRAY(struct row) rows;
    int64_t sample;
    enum figure collecting;
    bool is_sample_whole;
    struct device devices[DEVICES_MAX];
    size_t device_count;
};

static void connect_once(struct counters *counters, struct error *error)
{
    if (counters->has_tried)
        return;
    counters->has_tried = true;
    if (counters->uses_wmi)
        counters->wmi = wmi_connect(error);
    else
        counters->pdh = pdh_query_open(error);
    for (size_t i = 0; counters->pdh && i < FIGURES && (i == 0 || counters->handles[0]); i++)
        counters->handles[i] = pdh_query_add(counters->pdh, figures[i].path);
}

static void add_row(void *context, const char *name, int64_t value)
{
    struct counters *counters = context;
    struct row row = {.figure = counters->collecting, .value = value};
    if (gpu_instance_parse(name, &row.instance) &&
        (row.figure == RUNNING_TIME) == (row.instance.engine != UNKNOWN) &&
        !ARRAY_PUSH(counters->rows, row))
        counters->is_sample_whole = false;
}

static void take_sample(struct counters *counters)
{
    counters->sample++;
    counters->rows.count = 0;
    counters->is_sample_whole =
        counters->wmi || (counters->handles[RUNNING_TIME] && pdh_query_collect(counters->pdh));
    for (enum figure i = 0; i < FIGURES && counters->is_sample_whole; i++) {
        size_t before = counters->rows.count;
        counters->collecting = i;
        if (counters->wmi ? wmi_visit(counters->wmi, figures[i].wmi_class, figures[i].wmi_property,
                                      add_row, counters)
                          : pdh_query_visit(counters->pdh, counters->handles[i], add_row, counters))
            continue;
        counters->rows.count = before;
        if (i == RUNNING_TIME)
            counters->is_sample_whole = false;
    }
}

static void add_device(struct counters *counters, uint64_t luid, int64_t memory_total_bytes)
{
    counters->devices[counters->device_count++] = (struct device){
        .luid = luid, .memory_total_bytes = memory_total_bytes, .sample = counters->sample};
}

static bool has_engines(const struct counters *counters, uint64_t luid, const char *type)
{
    for (size_t i = 0; i < counters->rows.count; i++) {
        const struct row *row = &counters->rows.items[i];
        if (row->figure == RUNNING_TIME && row->instance.luid == luid &&
            (!type || _stricmp(row->instance.engine_type, type) == 0))
            return true;
    }
    return false;
}

/* Where the graphics kernel describes no adapter, the counters' names are all that is known. */
static void list_from_rows(struct counters *counters, struct device_identity devices[DEVICES_MAX])
{
    for (size_t i = 0; i < counters->rows.count && counters->device_count < DEVICES_MAX; i++) {
        uint64_t luid = counters->rows.items[i].instance.luid;
        bool is_new = counters->rows.items[i].figure == RUNNING_TIME;
        for (size_t known = 0; known < counters->device_count; known++)
            is_new &= counters->devices[known].luid != luid;
        if (!is_new)
            continue;
        struct device_identity *identity = &devices[counters->device_count];
        *identity = adapter_identity_of_luid(luid);
        identity->kind = has_engines(counters, luid, "3D") ? DEVICE_GPU : DEVICE_NPU;
        add_device(counters, luid, UNKNOWN);
    }
}

static void list_devices(struct counters *counters, const struct adapters *adapters,
                         struct device_identity devices[DEVICES_MAX], struct backend_lack *lack)
{
    if (!adapters->count && (adapters->is_complete || counters->uses_wmi)) {
        adapters_explain_absence(lack);
        return;
    }
    /* Connecting is slow. Where the kernel's statistics cover every adapter, these counters are
     * read only if the user asks for them, so it is put off until then. */
    bool is_needed = !adapters->count;
    for (size_t i = 0; i < adapters->count; i++)
        is_needed |= !adapters->items[i].node_count;
    error_set(&lack->why, "Windows has no GPU Engine counters");
    lack->fix = REBUILD_FIX;
    if (is_needed) {
        connect_once(counters, &lack->why);
        take_sample(counters);
    }
    for (size_t i = 0; i < adapters->count; i++) {
        const struct adapter *adapter = &adapters->items[i];
        if (is_needed && !has_engines(counters, adapter->luid, NULL))
            continue;
        devices[counters->device_count] = adapter->identity;
        add_device(counters, adapter->luid, adapter->memory_total_bytes);
    }
    if (!adapters->count) {
        list_from_rows(counters, devices);
        lack->is_absent = !counters->device_count;
    }
}

static void close_counters(void *state)
{
    struct counters *counters = state;
    if (!counters)
        return;
    for (size_t i = 0; i < counters->device_count; i++)
        engine_ledger_free(&counters->devices[i].ledger);
    wmi_close(counters->wmi);
    pdh_query_close(counters->pdh);
    free(counters->rows.items);
    free(counters);
}

static void *open_counters(bool uses_wmi, struct device_identity devices[DEVICES_MAX],
                           size_t *count, struct backend_lack *lack)
{
    struct counters *counters = calloc(1, sizeof *counters);
    if (!counters) {
        error_no_memory(&lack->why);
        return NULL;
    }
    counters->uses_wmi = uses_wmi;
    struct adapters adapters;
    adapters_open(&adapters);
    list_devices(counters, &adapters, devices, lack);
    adapters_close(&adapters);
    *count = counters->device_count;
    for (size_t i = 0; i < *count; i++)
        devices[i].min_period_ns = uses_wmi ? NS_PER_S : 0;
    if (*count)
        return counters;
    close_counters(counters);
    return NULL;
}

static bool is_watched(const struct device_request *request, int64_t pid)
{
    for (size_t i = 0; i < request->pid_count; i++)
        if (request->pids[i] == pid)
            return true;
    return false;
}

static void apply_row(struct device *device, const struct row *row, bool is_own,
                      struct device_reading *reading)
{
    const struct gpu_instance *instance = &row->instance;
    if (row->figure == RUNNING_TIME) {
        engine_ledger_name(&device->ledger, instance->engine, instance->engine_type);
        engine_ledger_note(&device->ledger, instance->pid, instance->engine, row->value,
                           LEDGER_WHOLE | (is_own ? LEDGER_OWN : 0));
        return;
    }
    bool is_whole = row->figure == DEDICATED || row->figure == SHARED;
    struct device_load *load = is_whole ? &reading->whole : &reading->own;
    int64_t *total = row->figure == SHARED || row->figure == PROCESS_SHARED
                         ? &load->shared_memory_used_bytes
                         : &load->memory_used_bytes;
    /* Another process's row shows that the counter works, and so that no row means no memory. */
    if (row->value >= 0 && row->value <= INT64_MAX >> 16)
        *total = max_i64(*total, 0) + (is_whole || is_own ? row->value : 0);
}

static enum device_state read_counters(void *state, size_t index,
                                       const struct device_request *request,
                                       struct device_reading *reading)
{
    struct counters *counters = state;
    struct device *device = &counters->devices[index];
    connect_once(counters, NULL);
    if (device->sample == counters->sample)
        take_sample(counters);
    device->sample = counters->sample;

    bool is_listed = false;
    for (size_t i = 0; counters->is_sample_whole && i < counters->rows.count; i++) {
        const struct row *row = &counters->rows.items[i];
        if (row->instance.luid != device->luid)
            continue;
        if (!is_listed)
            engine_ledger_begin(&device->ledger, request->now_ns);
        is_listed = true;
        apply_row(device, row, is_watched(request, row->instance.pid), reading);
    }
    if (is_listed) {
        device->was_seen = true;
        device->misses = 0;
        reading->memory_total_bytes = device->memory_total_bytes;
        engine_ledger_report(&device->ledger, LEDGER_WHOLE | LEDGER_OWN, reading);
    } else if (!device->was_seen) {
        reading->lack = "Windows has no GPU Engine counters for it";
        reading->lack_fix = REBUILD_FIX;
    } else if (counters->is_sample_whole && ++device->misses == MISSES_WHEN_LOST) {
        return DEVICE_LOST;
    }
    return DEVICE_READ;
}

static void *open_pdh(struct device_identity devices[DEVICES_MAX], size_t *count,
                      struct backend_lack *lack)
{
    return open_counters(false, devices, count, lack);
}

static void *open_wmi(struct device_identity devices[DEVICES_MAX], size_t *count,
                      struct backend_lack *lack)
{
    return open_counters(true, devices, count, lack);
}

const struct device_backend pdh_backend = {
    .name = "pdh", .open = open_pdh, .read = read_counters, .close = close_counters};
const struct device_backend wmi_backend = {
    .name = "wmi", .open = open_wmi, .read = read_counters, .close = close_counters};
