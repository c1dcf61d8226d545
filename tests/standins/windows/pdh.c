/* A stand-in for pdh.dll on a Spanish Windows. Its GPU has 3D idle and Compute at 80%, of which
 * `user_pid` has 50 points. Its NPU has only a Neural engine, at 60%. Its package draws 36 W. */
#include <windows.h>

#include <pdh.h>
#include <pdhmsg.h>
#include <stdbool.h>
#include <stdio.h>
#include <tlhelp32.h>
#include <wchar.h>

#define GPU L"luid_0x00000000_0x0000C2F1_phys_0"
#define NPU L"luid_0x00000001_0x0000D000_phys_0"
#define MIB (1024LL * 1024)
#define NAME_LENGTH 96

static struct pdh_world {
    LONGLONG ticks;    /* of 100 ns; 0 for the real clock */
    unsigned user_pid; /* 0 until a child with "user" in its name is found */
    bool has_user_ended, is_npu_gone, is_meter_gone, lacks_counters, lacks_memory;
    int extra_processes, open_queries, refused_buffers;
} pdh_world;

enum {
    ENGINE,
    DEDICATED,
    SHARED,
    PROCESS_DEDICATED,
    PROCESS_SHARED,
    ENERGY,
    COUNTERS
};

static const wchar_t *const english_paths[COUNTERS] = {
    L"\\GPU Engine(*)\\Running Time",         L"\\GPU Adapter Memory(*)\\Dedicated Usage",
    L"\\GPU Adapter Memory(*)\\Shared Usage", L"\\GPU Process Memory(*)\\Dedicated Usage",
    L"\\GPU Process Memory(*)\\Shared Usage", L"\\Energy Meter(*)\\Energy"};

struct query {
    LONGLONG ticks;
    struct counter {
        struct query *query;
        int kind;
    } counters[COUNTERS];
};

struct listing {
    DWORD count;
    wchar_t names[64][NAME_LENGTH];
    LONGLONG values[64];
};

static void list(struct listing *listing, unsigned pid, const wchar_t *name, LONGLONG value)
{
    wchar_t *out = listing->names[listing->count];
    if (pid)
        _snwprintf(out, NAME_LENGTH, L"pid_%u_%ls", pid, name);
    else
        _snwprintf(out, NAME_LENGTH, L"%ls", name);
    listing->values[listing->count++] = value;
}

static void list_instances(const struct counter *counter, struct listing *out)
{
    LONGLONG ticks = counter->query->ticks;
    unsigned user = pdh_world.has_user_ended ? 0 : pdh_world.user_pid;
    if (counter->kind == ENGINE) {
        list(out, 4, GPU "_eng_0_engtype_3D", 777);
        list(out, 4, GPU "_eng_1_engtype_Compute", ticks * 3 / 10);
        if (user)
            list(out, user, GPU "_eng_1_engtype_Compute", ticks / 2);
        for (int i = 0; i < pdh_world.extra_processes; i++)
            list(out, 900000 + (unsigned)i, GPU "_eng_0_engtype_3D", 0);
        if (!pdh_world.is_npu_gone)
            list(out, 4, NPU "_eng_0_engtype_Neural", ticks * 6 / 10);
    } else if (counter->kind == DEDICATED || counter->kind == SHARED) {
        list(out, 0, GPU, counter->kind == DEDICATED ? 900 * MIB : 90 * MIB);
    } else if (counter->kind != ENERGY) {
        list(out, 4, GPU, MIB);
        if (user)
            list(out, user, GPU, counter->kind == PROCESS_DEDICATED ? 300 * MIB : 30 * MIB);
    } else if (!pdh_world.is_meter_gone) {
        /* 36 W is 1000 pWh in each 100 ns. */
        list(out, 0, L"RAPL_Package0_PKG", ticks * 1000);
        list(out, 0, L"RAPL_Package0_PP0", ticks * 700);
        list(out, 0, L"RAPL_Package0_DRAM", ticks * 100);
        list(out, 0, L"RAPL_Package1_DRAM", 0);
        list(out, 0, L"SYS", ticks * 2000);
        list(out, 0, L"_Total", ticks * 3800);
    }
}

PDH_FUNCTION PdhOpenQueryW(LPCWSTR source, DWORD_PTR data, PDH_HQUERY *query)
{
    (void)source, (void)data;
    *query = calloc(1, sizeof(struct query));
    pdh_world.open_queries++;
    return *query ? 0 : (PDH_STATUS)PDH_MEMORY_ALLOCATION_FAILURE;
}

/* This call takes only translated names. */
PDH_FUNCTION PdhAddCounterW(PDH_HQUERY query, LPCWSTR path, DWORD_PTR data, PDH_HCOUNTER *counter)
{
    if (wcscmp(path, L"\\Motor de GPU(*)\\Tiempo de ejecuci\u00f3n") != 0)
        return (PDH_STATUS)PDH_CSTATUS_NO_OBJECT;
    return PdhAddEnglishCounterW(query, english_paths[ENGINE], data, counter);
}

PDH_FUNCTION PdhAddEnglishCounterW(PDH_HQUERY handle, LPCWSTR path, DWORD_PTR data,
                                   PDH_HCOUNTER *counter)
{
    (void)data;
    struct query *query = handle;
    for (int kind = 0; kind < COUNTERS && !pdh_world.lacks_counters; kind++) {
        if (wcscmp(path, english_paths[kind]) != 0 ||
            (pdh_world.lacks_memory && wcsstr(path, L"Memory")))
            continue;
        query->counters[kind] = (struct counter){query, kind};
        *counter = &query->counters[kind];
        return 0;
    }
    return (PDH_STATUS)PDH_CSTATUS_NO_OBJECT;
}

static void look_for_user(void)
{
    HANDLE processes = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    PROCESSENTRY32W entry = {.dwSize = sizeof entry};
    for (BOOL more = Process32FirstW(processes, &entry); more;
         more = Process32NextW(processes, &entry))
        if (entry.th32ParentProcessID == GetCurrentProcessId() && wcsstr(entry.szExeFile, L"user"))
            pdh_world.user_pid = entry.th32ProcessID;
    CloseHandle(processes);
}

PDH_FUNCTION PdhCollectQueryData(PDH_HQUERY query)
{
    if (!pdh_world.user_pid)
        look_for_user();
    LARGE_INTEGER now, rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    LONGLONG ticks = (LONGLONG)((double)now.QuadPart * 1e7 / (double)rate.QuadPart);
    ((struct query *)query)->ticks = pdh_world.ticks ? pdh_world.ticks : ticks;
    return 0;
}

PDH_FUNCTION PdhGetRawCounterArrayW(PDH_HCOUNTER counter, LPDWORD size, LPDWORD count,
                                    PPDH_RAW_COUNTER_ITEM_W items)
{
    struct listing listing = {0};
    list_instances(counter, &listing);
    if (!listing.count)
        return (PDH_STATUS)PDH_NO_DATA;
    DWORD needed = listing.count * (DWORD)(sizeof *items + sizeof listing.names[0]);
    if (*size < needed) {
        /* The manual says not to rely on the size that comes back for a buffer that is too small.
         */
        pdh_world.refused_buffers += *size != 0;
        *size = *size ? 1 : needed;
        return (PDH_STATUS)PDH_MORE_DATA;
    }
    wchar_t *names =
        memcpy(items + listing.count, listing.names, listing.count * sizeof listing.names[0]);
    for (size_t i = 0; i < listing.count; i++)
        items[i] =
            (PDH_RAW_COUNTER_ITEM_W){names + i * NAME_LENGTH, {.FirstValue = listing.values[i]}};
    *size = needed;
    *count = listing.count;
    return 0;
}

PDH_FUNCTION PdhCloseQuery(PDH_HQUERY query)
{
    pdh_world.open_queries--;
    free(query);
    return 0;
}
