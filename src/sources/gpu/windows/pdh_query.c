#include "sources/gpu/windows/pdh_query.h"

#include <pdh.h>
#include <pdhmsg.h>
#include <stdlib.h>

#define BUFFER_MAX_BYTES (64 * 1024 * 1024)
#define ATTEMPTS_MAX 4

#define CALL(name) __typeof__(&(name)) name // NOLINT(bugprone-macro-parentheses)
#define FIND(query, name) ((query)->name = (__typeof__(name) *)windows_function(L"pdh.dll", #name))

struct pdh_query {
    struct pdh_calls {
        CALL(PdhOpenQueryW);
        CALL(PdhAddEnglishCounterW);
        CALL(PdhCollectQueryData);
        CALL(PdhGetRawCounterArrayW);
        CALL(PdhCloseQuery);
    } calls;
    PDH_HQUERY handle;
    PDH_RAW_COUNTER_ITEM_W *items;
    DWORD size;
};

struct pdh_query *pdh_query_open(struct error *error)
{
    struct pdh_query *query = calloc(1, sizeof *query);
    if (!query) {
        error_no_memory(error);
        return NULL;
    }
    struct pdh_calls *calls = &query->calls;
    if (FIND(calls, PdhOpenQueryW) && FIND(calls, PdhAddEnglishCounterW) &&
        FIND(calls, PdhCollectQueryData) && FIND(calls, PdhGetRawCounterArrayW) &&
        FIND(calls, PdhCloseQuery) && calls->PdhOpenQueryW(NULL, 0, &query->handle) == 0)
        return query;
    error_set(error, "Windows' performance counters (pdh.dll) cannot be opened");
    free(query);
    return NULL;
}

HANDLE pdh_query_add(struct pdh_query *query, const wchar_t *path)
{
    PDH_HCOUNTER counter = NULL;
    return query->calls.PdhAddEnglishCounterW(query->handle, path, 0, &counter) ? NULL : counter;
}

static bool means_no_instances(DWORD status)
{
    return status == (DWORD)PDH_NO_DATA || status == (DWORD)PDH_CSTATUS_NO_INSTANCE;
}

bool pdh_query_collect(struct pdh_query *query)
{
    DWORD status = (DWORD)query->calls.PdhCollectQueryData(query->handle);
    return status == 0 || means_no_instances(status);
}

static DWORD fetch(struct pdh_query *query, HANDLE counter, DWORD *count)
{
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        DWORD size = query->size;
        DWORD status =
            (DWORD)query->calls.PdhGetRawCounterArrayW(counter, &size, count, query->items);
        if (status != (DWORD)PDH_MORE_DATA)
            return status;
        /* The size that it asks for can be trusted only if it was given no buffer. */
        bool had_buffer = query->items != NULL;
        free(query->items);
        query->items = NULL;
        query->size = 0;
        if (had_buffer)
            continue;
        if (!size || size > BUFFER_MAX_BYTES || !(query->items = malloc(size)))
            break;
        query->size = size;
    }
    return (DWORD)PDH_MORE_DATA;
}

bool pdh_query_visit(struct pdh_query *query, HANDLE counter, instance_visitor visit, void *context)
{
    /* Wine has none of the counters, and ends the process that asks it for an array. */
    if (!counter)
        return false;
    DWORD count = 0, status = fetch(query, counter, &count);
    if (status != 0)
        return means_no_instances(status);
    for (DWORD i = 0; query->items && i < count; i++) {
        const PDH_RAW_COUNTER_ITEM_W *item = &query->items[i];
        if (item->RawValue.CStatus != PDH_CSTATUS_VALID_DATA &&
            item->RawValue.CStatus != PDH_CSTATUS_NEW_DATA)
            continue;
        char name[256];
        windows_copy_text(name, sizeof name, item->szName);
        visit(context, name, item->RawValue.FirstValue);
    }
    return true;
}

void pdh_query_close(struct pdh_query *query)
{
    if (!query)
        return;
    query->calls.PdhCloseQuery(query->handle);
    free(query->items);
    free(query);
}
