/* The parts of the graphics kernel's interface (d3dkmthk.h in the Windows SDK) that are used here.
 * mingw-w64 does not have that header. The sizes are those of 64-bit Windows. */
#pragma once

#include "os/windows/windows.h"

#define KMT_INVALID_PARAMETER ((LONG)0xC000000D)
#define KMT_DEVICE_REMOVED ((LONG)0xC00002B6)

/* Each D3DKMT call takes one structure and gives an NTSTATUS. */
typedef LONG(WINAPI *kmt_call)(void *arguments);

struct kmt_adapter_info {
    UINT handle;
    LUID luid;
    ULONG source_count;
    BOOL prefers_precise_regions;
};

struct kmt_enum_adapters2 {
    ULONG count;
    struct kmt_adapter_info *adapters;
};

#define KMT_INCLUDE_COMPUTE_ONLY 1

struct kmt_enum_adapters3 {
    uint64_t filter;
    struct kmt_enum_adapters2 list;
};

enum kmt_info_type {
    KMT_SEGMENT_SIZES = 3,
    KMT_ADDRESS = 6,
    KMT_REGISTRY_INFO = 8,
    KMT_ADAPTER_TYPE = 15,
    KMT_NODE_METADATA = 25,
    KMT_NODE_PERF_DATA = 61,
    KMT_ADAPTER_PERF_DATA = 62,
    KMT_DRIVER_DESCRIPTION = 65,
};

struct kmt_query_info {
    UINT handle, type;
    void *data;
    UINT size;
};

enum {
    KMT_TYPE_RENDERS = 1 << 0,
    KMT_TYPE_SOFTWARE = 1 << 2,
    KMT_TYPE_INDIRECT_DISPLAY = 1 << 6,
    KMT_TYPE_COMPUTE_ONLY = 1 << 11,
};

#define KMT_DESCRIPTION_LENGTH 4096
#define KMT_REGISTRY_INFO_LENGTH (4 * MAX_PATH) /* four strings, of which the name is first */

struct kmt_segment_sizes {
    uint64_t dedicated_video, dedicated_system, shared_system;
};

struct kmt_address {
    UINT bus, device, function;
};

#pragma pack(push, 1)
struct kmt_node_metadata {
    UINT node, engine_type;
    WCHAR name[32];
    UINT flags;
    BOOLEAN has_gpu_mmu, has_io_mmu;
};
#pragma pack(pop)

struct kmt_node_perf_data {
    UINT node, link;
    uint64_t hz, max_hz, overclocked_hz;
    ULONG millivolts[3];
    uint64_t transition_latency;
};

struct kmt_adapter_perf_data {
    UINT link;
    uint64_t memory_hz, max_memory_hz, overclocked_memory_hz, memory_bytes, pcie_bytes;
    ULONG fan_rpm, power_permille, decicelsius;
    UCHAR power_state_override;
};

enum kmt_statistics_type {
    KMT_OF_ADAPTER = 0,
    KMT_OF_SEGMENT = 3,
    KMT_OF_PROCESS_SEGMENT = 4,
    KMT_OF_NODE = 5,
    KMT_OF_PROCESS_NODE = 6,
};

/* Only the first fields of each result are named. */
union kmt_result {
    struct {
        ULONG segment_count, node_count;
    } adapter;
    struct {
        uint64_t limit_bytes, committed_bytes, resident_bytes, evicted_bytes;
        ULONG committed_allocations, resident_allocations, is_aperture;
    } segment;
    uint64_t process_committed_bytes;
    int64_t running_ticks; /* of 100 ns; for a node, and for a process on one */
    char whole[0x308];
};

struct kmt_statistics {
    UINT type;
    LUID luid;
    HANDLE process;
    union kmt_result result;
    ULONG index; /* of the segment or node */
};

_Static_assert(sizeof(struct kmt_adapter_info) == 20, "D3DKMT_ADAPTERINFO");
_Static_assert(sizeof(struct kmt_enum_adapters2) == 16, "D3DKMT_ENUMADAPTERS2");
_Static_assert(sizeof(struct kmt_enum_adapters3) == 24, "D3DKMT_ENUMADAPTERS3");
_Static_assert(sizeof(struct kmt_query_info) == 24, "D3DKMT_QUERYADAPTERINFO");
_Static_assert(sizeof(struct kmt_node_metadata) == 78, "D3DKMT_NODEMETADATA");
_Static_assert(sizeof(struct kmt_node_perf_data) == 56, "D3DKMT_NODE_PERFDATA");
_Static_assert(sizeof(struct kmt_adapter_perf_data) == 64, "D3DKMT_ADAPTER_PERFDATA");
_Static_assert(sizeof(struct kmt_statistics) == 0x328, "D3DKMT_QUERYSTATISTICS");
_Static_assert(offsetof(struct kmt_statistics, index) == 0x320, "its QueryNode");
_Static_assert(offsetof(union kmt_result, segment.is_aperture) == 40, "a segment's Aperture");
