#include "sources/etw/provider_counts.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/kernel_event.h"
#include "formats/tracelogging.h"

struct provider {
    struct guid guid;
    uint32_t id;
    bool changed;
    int64_t events;
    char name[128];
};

struct provider_counts {
    struct recorder *recorder;
    struct map providers; /* by a hash of the GUID; one that collides takes the next key */
    struct definition trace;
    bool changed;
    char file[256], covers[256], damage[1024];
};

struct provider_counts *provider_counts_create(struct recorder *recorder, const char *file)
{
    struct provider_counts *counts = memory_allocate(sizeof *counts);
    if (!counts)
        return NULL;
    *counts = (struct provider_counts){
        .recorder = recorder,
        .trace = {.kind = DEFINITION_TRACE,
                  .trace = {counts->file, 0, 0, 0, counts->covers, counts->damage}},
        .changed = true,
    };
    text_copy(counts->file, sizeof counts->file, file ? file : "");
    return counts;
}

/* NULL past the limit, or when out of memory. */
static struct provider *provider_of(struct provider_counts *counts, const struct guid *guid)
{
    uint64_t halves[2];
    memcpy(halves, guid, sizeof halves);
    uint64_t key = halves[0] * 31 + halves[1];
    struct provider *provider;
    for (; (provider = map_get(&counts->providers, key)); key++)
        if (guid_equal(&provider->guid, guid))
            return provider;
    provider =
        counts->providers.count < PROVIDER_COUNTS_MAX ? memory_allocate(sizeof *provider) : NULL;
    if (!provider || !map_put(&counts->providers, key, provider)) {
        free(provider);
        return NULL;
    }
    *provider = (struct provider){.guid = *guid};
    const char *name = kernel_provider_name(guid);
    text_copy(provider->name, sizeof provider->name, name ? name : "");
    return provider;
}

void provider_counts_take(struct provider_counts *counts, const struct etw_event *event)
{
    struct trace_definition *trace = &counts->trace.trace;
    struct kernel_event kernel;
    counts->changed = true;
    trace->events++;
    if (kernel_event_read(event, &kernel) && kernel.kind == KERNEL_SAMPLE) {
        trace->cpu_samples++;
        trace->busy_cpu_samples += !kernel.sample.is_idle;
    }
    struct provider *provider = provider_of(counts, &event->provider);
    if (!provider)
        return;
    provider->changed = true;
    provider->events++;
    const char *name = *provider->name ? NULL : tracelogging_provider_name(event);
    if (name)
        text_copy(provider->name, sizeof provider->name, name);
}

void provider_counts_name(struct provider_counts *counts, const struct guid *provider,
                          const char *name)
{
    struct provider *named = provider_of(counts, provider);
    if (!named)
        return;
    if (name && *name)
        text_copy(named->name, sizeof named->name, name);
    named->changed = counts->changed = true;
}

void provider_counts_describe(struct provider_counts *counts, const char *covers,
                              const char *damage)
{
    text_copy(counts->covers, sizeof counts->covers, covers);
    text_copy(counts->damage, sizeof counts->damage, damage);
    counts->changed = true;
}

void provider_counts_record(struct provider_counts *counts)
{
    if (!counts->changed)
        return;
    counts->changed = false;
    counts->trace.id = recorder_define(counts->recorder, &counts->trace);
    struct provider *provider;
    MAP_FOR_EACH (provider, &counts->providers) {
        if (!provider->changed)
            continue;
        char guid[GUID_TEXT_BYTES];
        guid_format(guid, &provider->guid);
        provider->changed = false;
        provider->id = recorder_define(
            counts->recorder,
            &(struct definition){.kind = DEFINITION_PROVIDER,
                                 .id = provider->id,
                                 .provider = {guid, provider->name, provider->events}});
    }
}

void provider_counts_destroy(struct provider_counts *counts)
{
    if (!counts)
        return;
    struct provider *provider;
    MAP_FOR_EACH (provider, &counts->providers)
        free(provider);
    map_free(&counts->providers);
    free(counts);
}
