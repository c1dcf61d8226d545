#include "sources/gpu/windows/adapters.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "sources/gpu/windows/dxcore.h"

#define LISTED_MAX 128

static kmt_call find_call(const char *name)
{
    return (kmt_call)windows_function(L"gdi32.dll", name);
}

static LUID split_luid(uint64_t luid)
{
    return (LUID){.LowPart = (DWORD)luid, .HighPart = (LONG)(luid >> 32)};
}

bool adapter_info(const struct adapters *adapters, const struct adapter *adapter,
                  enum kmt_info_type type, void *data, size_t size)
{
    struct kmt_query_info query = {adapter->handle, type, data, (UINT)size};
    return adapters->query_info(&query) == 0;
}

LONG adapter_statistics(const struct adapters *adapters, const struct adapter *adapter,
                        enum kmt_statistics_type type, HANDLE process, ULONG index,
                        union kmt_result *result)
{
    struct kmt_statistics query;
    memset(&query, 0, sizeof query);
    query.type = type;
    query.luid = split_luid(adapter->luid);
    query.process = process;
    query.index = index;
    LONG status = adapters->query_statistics(&query);
    *result = query.result;
    return status;
}

struct device_identity adapter_identity_of_luid(uint64_t luid)
{
    struct device_identity identity = {.kind = DEVICE_GPU};
    snprintf(identity.id, sizeof identity.id, "luid_0x%08x_0x%08x", (unsigned)(luid >> 32),
             (unsigned)luid);
    text_copy(identity.other_id, sizeof identity.other_id, identity.id);
    snprintf(identity.name, sizeof identity.name, "Adapter %08x", (unsigned)luid);
    return identity;
}

static void read_name(const struct adapters *adapters, struct adapter *adapter)
{
    WCHAR text[KMT_DESCRIPTION_LENGTH + 1] = {0};
    if (!adapter_info(adapters, adapter, KMT_DRIVER_DESCRIPTION, text,
                      KMT_DESCRIPTION_LENGTH * sizeof *text) &&
        !adapter_info(adapters, adapter, KMT_REGISTRY_INFO, text,
                      KMT_REGISTRY_INFO_LENGTH * sizeof *text))
        return;
    if (*text)
        windows_copy_text(adapter->identity.name, sizeof adapter->identity.name, text);
}

static void read_address(const struct adapters *adapters, struct adapter *adapter)
{
    /* One that is not on a PCI bus has all zeros, or numbers out of range. */
    struct kmt_address at = {0};
    if (!adapter_info(adapters, adapter, KMT_ADDRESS, &at, sizeof at) || at.bus > 255 ||
        at.device > 31 || at.function > 7 || !(at.bus | at.device | at.function))
        return;
    char id[16];
    snprintf(id, sizeof id, "0000:%02x:%02x.%x", at.bus, at.device, at.function);
    /* The PCI domain is not given, so two adapters may seem to share an address. */
    for (size_t i = 0; i < adapters->count; i++)
        if (strcmp(adapters->items[i].identity.id, id) == 0)
            return;
    text_copy(adapter->identity.id, sizeof adapter->identity.id, id);
}

static bool add_if_hardware(struct adapters *adapters, const struct kmt_adapter_info *info)
{
    uint64_t luid = (uint64_t)(DWORD)info->luid.HighPart << 32 | info->luid.LowPart;
    struct adapter adapter = {adapter_identity_of_luid(luid), luid, info->handle, UNKNOWN, 0, 0};
    UINT type = 0;
    if (!adapter_info(adapters, &adapter, KMT_ADAPTER_TYPE, &type, sizeof type) || !type)
        return false;
    adapters->is_complete = true;
    if (type & (KMT_TYPE_SOFTWARE | KMT_TYPE_INDIRECT_DISPLAY) ||
        !(type & (KMT_TYPE_RENDERS | KMT_TYPE_COMPUTE_ONLY)) || adapters->count == DEVICES_MAX)
        return false;

    read_name(adapters, &adapter);
    read_address(adapters, &adapter);
    adapter.identity.kind =
        dxcore_kind(info->luid, type & KMT_TYPE_COMPUTE_ONLY ? DEVICE_NPU : DEVICE_GPU);
    struct kmt_segment_sizes sizes = {0};
    if (adapter_info(adapters, &adapter, KMT_SEGMENT_SIZES, &sizes, sizeof sizes) &&
        (int64_t)(sizes.dedicated_video + sizes.dedicated_system) > 0)
        adapter.memory_total_bytes = (int64_t)(sizes.dedicated_video + sizes.dedicated_system);
    union kmt_result result;
    if (adapter_statistics(adapters, &adapter, KMT_OF_ADAPTER, NULL, 0, &result) == 0) {
        adapter.node_count = result.adapter.node_count;
        adapter.segment_count = result.adapter.segment_count;
    }
    adapters->items[adapters->count++] = adapter;
    return true;
}

/* Only the newer call lists compute-only adapters, which is what NPUs are. */
static ULONG enumerate(struct kmt_adapter_info listed[LISTED_MAX])
{
    kmt_call newer = find_call("D3DKMTEnumAdapters3"), older = find_call("D3DKMTEnumAdapters2");
    struct kmt_enum_adapters3 query = {KMT_INCLUDE_COMPUTE_ONLY, {LISTED_MAX, listed}};
    if (newer && newer(&query) == 0)
        return query.list.count;
    query.list.count = LISTED_MAX;
    return older && older(&query.list) == 0 ? query.list.count : 0;
}

void adapters_open(struct adapters *adapters)
{
    adapters->count = 0;
    adapters->is_complete = false;
    adapters->query_info = find_call("D3DKMTQueryAdapterInfo");
    adapters->query_statistics = find_call("D3DKMTQueryStatistics");
    adapters->close = find_call("D3DKMTCloseAdapter");
    if (!adapters->query_info || !adapters->query_statistics || !adapters->close)
        return;
    struct kmt_adapter_info listed[LISTED_MAX] = {0};
    ULONG count = enumerate(listed);
    for (ULONG i = 0; i < count && i < LISTED_MAX; i++)
        if (listed[i].handle && !add_if_hardware(adapters, &listed[i]))
            adapters->close(&listed[i].handle);
}

void adapters_close(struct adapters *adapters)
{
    while (adapters->count)
        adapters->close(&adapters->items[--adapters->count].handle);
}

void adapters_explain_absence(struct backend_lack *lack)
{
    error_set(&lack->why, "Windows lists no GPU or NPU");
    lack->fix = "if there is one, install its maker's driver";
    lack->is_absent = true;
}
