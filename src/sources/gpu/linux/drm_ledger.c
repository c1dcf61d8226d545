#include "sources/gpu/linux/drm_ledger.h"

#include <string.h>

static void add_time(struct drm_ledger *ledger, const char *engine, int64_t busy_ns)
{
    /* AMD's own module and the kernel's name the same engine differently. */
    struct engine_reading *total =
        device_engine(&ledger->totals, strcmp(engine, "npu-amdxdna") == 0 ? "npu" : engine);
    if (total)
        total->busy_ns = drm_add_known(total->busy_ns, busy_ns);
}

void drm_ledger_expect(struct drm_ledger *ledger, const char *engine)
{
    add_time(ledger, engine, 0);
}

/* The busy time since `mark`, which is moved up. A counter that stepped back adds nothing until it
 * has caught up. */
static int64_t advance(struct drm_engine *mark, const struct drm_engine *now, int64_t elapsed_ns)
{
    const struct drm_engine before = *mark;
    mark->busy_ns = max_i64(before.busy_ns, now->busy_ns);
    mark->cycles = max_i64(before.cycles, now->cycles);
    mark->total_cycles = now->total_cycles;
    if (now->busy_ns != UNKNOWN)
        return before.busy_ns == UNKNOWN ? 0 : (mark->busy_ns - before.busy_ns) / now->capacity;
    if (before.total_cycles == UNKNOWN || now->total_cycles <= before.total_cycles)
        return 0;
    double share = (double)(mark->cycles - before.cycles) /
                   (double)(now->total_cycles - before.total_cycles) / (double)now->capacity;
    return share < 1 ? (int64_t)(share * (double)elapsed_ns) : elapsed_ns;
}

static struct drm_engine *mark_for(struct drm_fdinfo *highest, const struct drm_engine *engine,
                                   bool was_idle)
{
    for (size_t i = 0; i < highest->engine_count; i++)
        if (strcmp(highest->engines[i].name, engine->name) == 0)
            return &highest->engines[i];
    if (highest->engine_count == DRM_ENGINES_MAX)
        return NULL;
    struct drm_engine *mark = &highest->engines[highest->engine_count++];
    *mark = *engine;
    if (was_idle)
        mark->busy_ns = 0;
    return mark;
}

static struct drm_client *client_for(struct drm_ledger *ledger, const struct drm_fdinfo *info,
                                     int64_t now_ns)
{
    for (size_t i = 0; i < ledger->clients.count; i++)
        if (ledger->clients.items[i].highest.client_id == info->client_id)
            return &ledger->clients.items[i];
    const struct drm_client client = {.highest = *info, .read_ns = now_ns};
    return ARRAY_PUSH(ledger->clients, client) ? &ledger->clients.items[ledger->clients.count - 1]
                                               : NULL;
}

bool drm_ledger_add(struct drm_ledger *ledger, const struct drm_fdinfo *info, int64_t now_ns)
{
    struct drm_client *client = client_for(ledger, info, now_ns);
    if (!client || client->is_seen)
        return client != NULL;
    int64_t elapsed_ns = max_i64(now_ns - client->read_ns, 0);
    for (size_t i = 0; i < info->engine_count; i++) {
        const struct drm_engine *engine = &info->engines[i];
        struct drm_engine *mark = mark_for(&client->highest, engine, ledger->omits_idle_engines);
        if (mark)
            add_time(ledger, engine->name, advance(mark, engine, elapsed_ns));
    }
    client->is_seen = true;
    if (info->engine_count > 0)
        client->read_ns = now_ns;
    client->highest.device_memory_bytes = info->device_memory_bytes;
    client->highest.system_memory_bytes = info->system_memory_bytes;
    ledger->has_device_memory |= info->device_memory_bytes != UNKNOWN;
    ledger->has_system_memory |= info->system_memory_bytes != UNKNOWN;
    return true;
}

void drm_ledger_end_round(struct drm_ledger *ledger)
{
    for (size_t i = ledger->clients.count; i-- > 0;) {
        if (ledger->clients.items[i].is_seen)
            ledger->clients.items[i].is_seen = false;
        else
            ARRAY_SWAP_REMOVE(ledger->clients, i);
    }
}

void drm_ledger_sleep(struct drm_ledger *ledger)
{
    for (size_t i = 0; i < ledger->clients.count; i++) {
        struct drm_fdinfo *highest = &ledger->clients.items[i].highest;
        for (size_t j = 0; j < highest->engine_count; j++)
            highest->engines[j].total_cycles = UNKNOWN;
    }
}

void drm_ledger_report(const struct drm_ledger *ledger, struct device_load *load)
{
    *load = ledger->totals;
    load->memory_used_bytes = ledger->has_device_memory ? 0 : UNKNOWN;
    load->shared_memory_used_bytes = ledger->has_system_memory ? 0 : UNKNOWN;
    for (size_t i = 0; i < ledger->clients.count; i++) {
        const struct drm_fdinfo *info = &ledger->clients.items[i].highest;
        load->memory_used_bytes = drm_add_known(load->memory_used_bytes, info->device_memory_bytes);
        load->shared_memory_used_bytes =
            drm_add_known(load->shared_memory_used_bytes, info->system_memory_bytes);
    }
}
