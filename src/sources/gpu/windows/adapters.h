/* The GPUs and NPUs that Windows' graphics kernel knows, named alike for every backend. */
#pragma once

#include "sources/devices/backend.h"
#include "sources/gpu/windows/kmt.h"

struct adapter {
    struct device_identity identity;
    uint64_t luid;
    UINT handle;
    int64_t memory_total_bytes;
    ULONG node_count, segment_count; /* 0 where it gives no statistics */
};

struct adapters {
    struct adapter items[DEVICES_MAX];
    size_t count;
    /* Whether the kernel described any adapter, if only a software one. Then `items` has all the
     * hardware that there is. */
    bool is_complete;
    kmt_call query_info, query_statistics, close;
};

void adapters_open(struct adapters *adapters);
void adapters_close(struct adapters *adapters);
/* Says that there is no adapter. */
void adapters_explain_absence(struct backend_lack *lack);

/* For an adapter of which only the LUID is known. */
struct device_identity adapter_identity_of_luid(uint64_t luid);

bool adapter_info(const struct adapters *adapters, const struct adapter *adapter,
                  enum kmt_info_type type, void *data, size_t size);
/* Gives an NTSTATUS. `process` is NULL for the figures of the whole adapter. */
LONG adapter_statistics(const struct adapters *adapters, const struct adapter *adapter,
                        enum kmt_statistics_type type, HANDLE process, ULONG index,
                        union kmt_result *result);
