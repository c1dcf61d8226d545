#include "analysis/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PROCESSES_KEPT 256

void session_memory_add(struct session_memory *memory, const struct range *range,
                        const char *instance, const struct sample *samples, size_t count)
{
    enum allocation_part part = 0;
    while (part < ALLOCATION_PARTS && strcmp(instance, allocation_part_name(part)) != 0)
        part++;
    for (size_t i = 0; part < ALLOCATION_PARTS && i < count; i++) {
        if (samples[i].time_ns >= range->to_ns || samples[i].value < 0)
            continue;
        if ((double)samples[i].value > memory->bytes[part])
            memory->grew_ns = max_i64(memory->grew_ns, samples[i].time_ns);
        memory->bytes[part] = (double)samples[i].value;
        memory->known[part] = true;
    }
}

double session_memory_at_creation(const struct session_memory *memory)
{
    return memory->known[ALLOCATED_AT_CREATION] ? memory->bytes[ALLOCATED_AT_CREATION] : NAN;
}

double session_memory_growth(const struct session_memory *memory)
{
    if (!memory->known[ALLOCATED_IN_FIRST_RUNS] && !memory->known[ALLOCATED_FOR_NEW_SHAPES])
        return NAN;
    return memory->bytes[ALLOCATED_IN_FIRST_RUNS] + memory->bytes[ALLOCATED_FOR_NEW_SHAPES];
}

static void drop_stalest(struct process_memories *memories)
{
    size_t stalest = 0;
    for (size_t i = 1; i < memories->kept.count; i++) {
        if (memories->kept.items[i]->last_run_ns < memories->kept.items[stalest]->last_run_ns)
            stalest = i;
    }
    free(map_remove(&memories->by_pid, (uint64_t)memories->kept.items[stalest]->pid));
    ARRAY_SWAP_REMOVE(memories->kept, stalest);
}

bool process_memories_watch(struct process_memories *memories, int64_t pid)
{
    if (pid <= 0 || map_get(&memories->by_pid, (uint64_t)pid))
        return true;
    if (memories->kept.count == PROCESSES_KEPT)
        drop_stalest(memories);
    struct process_memory *memory = calloc(1, sizeof *memory);
    if (!memory || !ARRAY_RESERVE(memories->kept, memories->kept.count + 1) ||
        !map_put(&memories->by_pid, (uint64_t)pid, memory)) {
        free(memory);
        return false;
    }
    memory->pid = pid;
    memories->kept.items[memories->kept.count++] = memory;
    return true;
}

static struct floors *floors_of(struct process_memory *memory, enum metric metric)
{
    switch (metric) {
    case METRIC_ALLOCATED:
        return &memory->allocated;
    case METRIC_RSS:
        return &memory->resident;
    case METRIC_VMS:
        return &memory->mapped;
    case METRIC_MAJOR_FAULTS:
        return &memory->major_faults;
    default:
        return NULL;
    }
}

static struct process_memory *find(struct process_memories *memories, int64_t pid)
{
    return pid > 0 ? map_get(&memories->by_pid, (uint64_t)pid) : NULL;
}

void process_memories_add(struct process_memories *memories, const struct range *range, int64_t pid,
                          enum metric metric, const struct sample *samples, size_t count)
{
    struct process_memory *memory = find(memories, pid);
    struct floors *floors = memory ? floors_of(memory, metric) : NULL;
    for (size_t i = 0; floors && i < count; i++) {
        if (range_holds(range, samples[i].time_ns))
            floors_add(floors, samples[i]);
    }
}

void process_memories_add_run(struct process_memories *memories, int64_t pid,
                              const struct span *span)
{
    struct process_memory *memory = find(memories, pid);
    if (!memory)
        return;
    memory->first_run_ns =
        memory->inferences++ ? min_i64(memory->first_run_ns, span->start_ns) : span->start_ns;
    memory->last_run_ns = max_i64(memory->last_run_ns, span->start_ns);
}

void process_memories_free(struct process_memories *memories)
{
    for (size_t i = 0; i < memories->kept.count; i++)
        free(memories->kept.items[i]);
    free(memories->kept.items);
    map_free(&memories->by_pid);
}

int64_t process_memory_warm_ns(const struct process_memory *memory)
{
    return memory->first_run_ns + (memory->last_run_ns - memory->first_run_ns) / 4;
}

struct climb process_memory_climb(const struct process_memory *memory, const struct floors *floors)
{
    return floors_climb(floors, process_memory_warm_ns(memory), memory->last_run_ns);
}
