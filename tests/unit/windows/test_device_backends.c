/* The backends for GPUs, NPUs and energy, against stand-ins for PDH and the graphics kernel. The
 * second is built on the program's own structures, so it checks the logic and not their layout. */
#include "support/unit.h"

#include <string.h>

#include "../../standins/windows/pdh.c" // NOLINT(bugprone-suspicious-include)
#include "sources/energy/windows/energy_meter.h"
#include "sources/gpu/windows/d3dkmt.h"
#include "sources/gpu/windows/gpu_counters.h"
#include "sources/gpu/windows/kmt.h"
#include "sources/gpu/windows/wmi_query.h"

#include <winternl.h>

#define TICKS_PER_S 10000000
#define NOT_SUPPORTED ((LONG)0xC00000BB)
#define ACCESS_DENIED ((LONG)0xC0000022)

enum {
    GPU_HANDLE = 1,
    SOFTWARE_HANDLE,
    NPU_HANDLE
};

static struct kmt_world {
    bool is_real, has_adapters, is_silent, is_old;
    LONG process_status;
    int open_handles;
} kmt;

static LONG WINAPI list_adapters(struct kmt_enum_adapters2 *list)
{
    list->count = kmt.has_adapters ? 2 : 0;
    list->adapters[0] = (struct kmt_adapter_info){.handle = GPU_HANDLE, .luid = {0xC2F1, 0}};
    list->adapters[1] = (struct kmt_adapter_info){.handle = SOFTWARE_HANDLE, .luid = {0xBEEF, 0}};
    kmt.open_handles += (int)list->count;
    return 0;
}

static LONG WINAPI list_all_adapters(struct kmt_enum_adapters3 *query)
{
    if (kmt.is_old)
        return NOT_SUPPORTED;
    list_adapters(&query->list);
    if (kmt.has_adapters && query->filter & 1) {
        query->list.adapters[query->list.count++] =
            (struct kmt_adapter_info){.handle = NPU_HANDLE, .luid = {0xD000, 1}};
        kmt.open_handles++;
    }
    return 0;
}

static LONG WINAPI close_adapter(const UINT *handle)
{
    (void)handle;
    kmt.open_handles--;
    return 0;
}

static LONG WINAPI describe(const struct kmt_query_info *query)
{
    static const UINT types[] = {0, 0x3, 0x5, 0x800};
    struct kmt_node_metadata *node = query->data;
    if (query->type == KMT_ADAPTER_TYPE)
        *(UINT *)query->data = types[query->handle];
    else if (query->handle != GPU_HANDLE)
        return NOT_SUPPORTED;
    else if (query->type == KMT_ADDRESS)
        *(struct kmt_address *)query->data = (struct kmt_address){0x2b, 0, 0};
    else if (query->type == KMT_REGISTRY_INFO)
        wcscpy(query->data, L"Tarjeta gr\u00e1fica");
    else if (query->type == KMT_SEGMENT_SIZES)
        ((struct kmt_segment_sizes *)query->data)->dedicated_video = 8192 * MIB;
    else if (query->type == KMT_ADAPTER_PERF_DATA)
        ((struct kmt_adapter_perf_data *)query->data)->decicelsius = 615;
    else if (query->type == KMT_NODE_PERF_DATA)
        ((struct kmt_node_perf_data *)query->data)->hz = 1500000000;
    else if (query->type == KMT_NODE_METADATA)
        *node = node->node ? (struct kmt_node_metadata){.name = L"Compute"}
                           : (struct kmt_node_metadata){.engine_type = 1};
    else
        return query->type == KMT_DRIVER_DESCRIPTION ? KMT_INVALID_PARAMETER : NOT_SUPPORTED;
    return 0;
}

static LONG WINAPI give_statistics(struct kmt_statistics *query)
{
    bool is_npu = query->luid.HighPart == 1;
    union kmt_result *result = &query->result;
    if (kmt.is_silent)
        return 0;
    if (is_npu && pdh_world.is_npu_gone)
        return KMT_INVALID_PARAMETER;
    if (query->process && (is_npu || kmt.process_status))
        return is_npu ? KMT_INVALID_PARAMETER : kmt.process_status;
    if (query->type == KMT_OF_ADAPTER) {
        result->adapter.node_count = is_npu ? 1 : 2;
        result->adapter.segment_count = is_npu ? 0 : 2;
    } else if (query->type == KMT_OF_NODE) {
        result->running_ticks = pdh_world.ticks * (is_npu ? 6 : 8 * query->index) / 10;
    } else if (query->type == KMT_OF_PROCESS_NODE) {
        result->running_ticks = pdh_world.ticks * query->index / 2;
    } else if (query->type == KMT_OF_SEGMENT) {
        result->segment.limit_bytes = 8192 * MIB;
        result->segment.resident_bytes = query->index ? 90 * MIB : 900 * MIB;
        result->segment.is_aperture = query->index;
    } else {
        result->process_committed_bytes = query->index ? 30 * MIB : 300 * MIB;
    }
    return 0;
}

NTSTATUS NTAPI LdrGetProcedureAddress(HMODULE, const ANSI_STRING *, ULONG, FARPROC *);

static FARPROC WINAPI find_function(HMODULE module, LPCSTR name)
{
#define AS(name, function)                                                                         \
    {                                                                                              \
        name, (void (*)(void))(function)                                                           \
    }
#define PDH(name) AS(#name, name)
    static const struct {
        const char *name;
        void (*function)(void);
    } stand_ins[] = {
        PDH(PdhOpenQueryW),
        PDH(PdhAddCounterW),
        PDH(PdhAddEnglishCounterW),
        PDH(PdhCollectQueryData),
        PDH(PdhGetRawCounterArrayW),
        PDH(PdhCloseQuery),
        AS("D3DKMTEnumAdapters2", list_adapters),
        AS("D3DKMTEnumAdapters3", list_all_adapters),
        AS("D3DKMTCloseAdapter", close_adapter),
        AS("D3DKMTQueryAdapterInfo", describe),
        AS("D3DKMTQueryStatistics", give_statistics),
    };
    for (size_t i = 0; i < COUNT_OF(stand_ins) && !kmt.is_real; i++)
        if (strcmp(name, stand_ins[i].name) == 0)
            return (FARPROC)stand_ins[i].function;
    ANSI_STRING counted;
    RtlInitAnsiString(&counted, name);
    FARPROC function;
    return LdrGetProcedureAddress(module, &counted, 0, &function) == 0 ? function : NULL;
}

__typeof__(&GetProcAddress) __imp_GetProcAddress = find_function;

static const struct device_backend *backend;
static void *opened;
static struct device_identity devices[DEVICES_MAX];
static struct device_reading readings[DEVICES_MAX];
static enum device_state states[DEVICES_MAX];
static struct backend_lack lack;
static size_t count;

static int reset(void **state)
{
    (void)state;
    pdh_world =
        (struct pdh_world){.ticks = 1000LL * TICKS_PER_S, .user_pid = GetCurrentProcessId()};
    kmt = (struct kmt_world){.has_adapters = true};
    return 0;
}

static bool open_backend(const struct device_backend *chosen)
{
    backend = chosen;
    lack = (struct backend_lack){0};
    opened = backend->open(devices, &count, &lack);
    return opened;
}

static void close_backend(void)
{
    backend->close(opened);
    assert_int_equal(kmt.open_handles, 0);
    assert_int_equal(pdh_world.open_queries, 0);
}

static void pass_seconds(int seconds)
{
    while (seconds--) {
        pdh_world.ticks += TICKS_PER_S;
        int32_t pid = (int32_t)pdh_world.user_pid;
        struct device_request request = {
            .now_ns = pdh_world.ticks * 100, .pids = &pid, .pid_count = !pdh_world.has_user_ended};
        for (size_t i = 0; i < count; i++) {
            readings[i] = device_reading_unknown();
            states[i] = backend->read(opened, i, &request, &readings[i]);
        }
    }
}

static void check_gpu_and_npu(const struct device_backend *chosen)
{
    assert_true(open_backend(chosen));
    assert_int_equal(count, 2);
    assert_string_equal(devices[0].id, "0000:2b:00.0");
    assert_string_equal(devices[0].other_id, "luid_0x00000000_0x0000c2f1");
    assert_string_equal(devices[0].name, "Tarjeta gr\xc3\xa1"
                                         "fica");
    assert_string_equal(devices[1].id, "luid_0x00000001_0x0000d000");
    assert_int_equal(devices[0].kind, DEVICE_GPU);
    assert_int_equal(devices[1].kind, DEVICE_NPU);

    struct device_reading *gpu = &readings[0], *npu = &readings[1];
    pass_seconds(1);
    pdh_world.extra_processes = 40;
    pass_seconds(1);
    assert_int_equal(device_engine(&gpu->whole, "3D")->busy_ns, 0);
    assert_int_equal(device_engine(&gpu->whole, "Compute")->busy_ns, 800 * MS);
    assert_int_equal(device_engine(&gpu->own, "Compute")->busy_ns, 500 * MS);
    assert_int_equal(gpu->memory_total_bytes, 8192 * MIB);
    assert_int_equal(gpu->whole.memory_used_bytes, 900 * MIB);
    assert_int_equal(gpu->whole.shared_memory_used_bytes, 90 * MIB);
    assert_int_equal(gpu->own.memory_used_bytes, 300 * MIB);
    assert_int_equal(gpu->own.shared_memory_used_bytes, 30 * MIB);
    assert_int_equal(npu->whole.engine_count, 1);
    assert_int_equal(npu->whole.engines[0].busy_ns, 600 * MS);
    assert_int_equal(npu->own.engines[0].busy_ns, 0);
    assert_int_equal(npu->whole.memory_used_bytes, UNKNOWN);
    assert_int_equal(npu->temperature_mk, UNKNOWN);

    pdh_world.has_user_ended = pdh_world.is_npu_gone = true;
    pass_seconds(3);
    assert_int_equal(device_engine(&gpu->own, "Compute")->busy_ns, 500 * MS);
    assert_int_equal(gpu->own.memory_used_bytes, 0);
    assert_int_equal(states[0], DEVICE_READ);
    assert_int_equal(states[1], DEVICE_LOST);
    close_backend();
}

static void pdh_reads_every_engine(void **state)
{
    (void)state;
    check_gpu_and_npu(&pdh_backend);
    assert_true(pdh_world.refused_buffers > 0);
}

static void d3dkmt_reads_every_engine_and_the_sensors(void **state)
{
    (void)state;
    check_gpu_and_npu(&d3dkmt_backend);
    assert_int_equal(readings[0].temperature_mk, 334650);
    assert_int_equal(readings[0].clock_count, 1);
    assert_int_equal(readings[0].clocks[0].hz, 1500000000);
}

static void a_share_that_is_denied_is_unknown(void **state)
{
    (void)state;
    kmt.is_old = true;
    kmt.process_status = ACCESS_DENIED;
    assert_true(open_backend(&d3dkmt_backend));
    assert_int_equal(count, 1);
    pass_seconds(1);
    assert_int_equal(readings[0].whole.engine_count, 2);
    assert_int_equal(readings[0].own.engine_count, 0);
    assert_int_equal(readings[0].own.memory_used_bytes, UNKNOWN);
    assert_non_null(readings[0].lack);
    close_backend();
}

static void calls_that_deliver_nothing_decline(void **state)
{
    (void)state;
    kmt.is_silent = pdh_world.lacks_memory = true;
    assert_false(open_backend(&d3dkmt_backend));
    assert_false(lack.is_absent);
    assert_true(open_backend(&pdh_backend));
    pass_seconds(2);
    assert_int_equal(device_engine(&readings[1].whole, "Neural")->busy_ns, 600 * MS);
    assert_int_equal(readings[0].own.memory_used_bytes, UNKNOWN);
    close_backend();

    pdh_world.lacks_counters = true;
    assert_false(open_backend(&pdh_backend));
    assert_false(open_backend(&wmi_backend));
    assert_false(lack.is_absent);
    assert_false(open_backend(&energy_meter_backend));
    assert_true(lack.is_absent);
    close_backend();
}

static void energy_is_in_microjoules_and_never_overlaps(void **state)
{
    (void)state;
    assert_true(open_backend(&energy_meter_backend));
    assert_int_equal(count, 3);
    assert_int_equal(devices[0].kind, DEVICE_CPU);
    assert_int_equal(devices[1].kind, DEVICE_DRAM);
    assert_int_equal(devices[2].kind, DEVICE_PLATFORM);
    pass_seconds(2);
    assert_int_equal(readings[0].energy_uj, 1002 * INT64_C(36000000));
    assert_int_equal(readings[1].energy_uj, 1002 * INT64_C(3600000));
    pdh_world.is_meter_gone = true;
    pass_seconds(3);
    assert_int_equal(readings[0].energy_uj, UNKNOWN);
    assert_int_equal(states[0], DEVICE_LOST);
    close_backend();
}

static void wine_has_no_devices(void **state)
{
    (void)state;
    kmt.is_real = true;
    if (!windows_wine_version())
        skip();
    const struct device_backend *all[] = {&d3dkmt_backend, &pdh_backend, &wmi_backend,
                                          &energy_meter_backend};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        assert_false(open_backend(all[i]));
        assert_true(lack.is_absent);
    }
}

static void note_own_process(void *context, const char *name, int64_t value)
{
    if (value == GetCurrentProcessId() && strstr(name, "test_device_backends"))
        *(int64_t *)context = value;
}

static void note_size(void *context, const char *name, int64_t value)
{
    (void)name;
    *(int64_t *)context = value;
}

static void the_real_wmi_gives_numbers_of_both_widths(void **state)
{
    (void)state;
    struct wmi *wmi = wmi_connect(NULL);
    assert_non_null(wmi);
    int64_t pid = 0, size = 0;
    MEMORYSTATUSEX memory = {.dwLength = sizeof memory};
    assert_true(GlobalMemoryStatusEx(&memory));
    assert_true(wmi_visit(wmi, L"Win32_Process", L"ProcessId", note_own_process, &pid));
    assert_true(wmi_visit(wmi, L"Win32_ComputerSystem", L"TotalPhysicalMemory", note_size, &size));
    assert_int_equal(pid, GetCurrentProcessId());
    assert_int_equal(size, memory.ullTotalPhys);
    wmi_close(wmi);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(pdh_reads_every_engine, reset),
        cmocka_unit_test_setup(d3dkmt_reads_every_engine_and_the_sensors, reset),
        cmocka_unit_test_setup(a_share_that_is_denied_is_unknown, reset),
        cmocka_unit_test_setup(calls_that_deliver_nothing_decline, reset),
        cmocka_unit_test_setup(energy_is_in_microjoules_and_never_overlaps, reset),
        cmocka_unit_test_setup(wine_has_no_devices, reset),
        cmocka_unit_test_setup(the_real_wmi_gives_numbers_of_both_widths, reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
