/* Memory by session, and how the memory of each process that has sessions went over time. */
#pragma once

#include "analysis/floors.h"
#include "analysis/range.h"
#include "base/array.h"
#include "base/map.h"
#include "timeline/metrics.h"

/* As it stood at the range's end. One that is all zeros is unknown. */
struct session_memory {
    bool known[ALLOCATION_PARTS];
    double bytes[ALLOCATION_PARTS];
    int64_t grew_ns; /* when it last did, on the timeline's clock */
};

struct process_memory {
    int64_t pid;
    int64_t inferences, first_run_ns, last_run_ns;
    struct floors allocated, resident, mapped, major_faults;
};

/* One that is all zeros is empty. When it is full, the process that ran longest ago gives way. */
struct process_memories {
    ARRAY(struct process_memory *) kept;
    struct map by_pid;
};

void session_memory_add(struct session_memory *memory, const struct range *range,
                        const char *instance, const struct sample *samples, size_t count);
/* Both are NAN when unknown. */
double session_memory_at_creation(const struct session_memory *memory);
double session_memory_growth(const struct session_memory *memory);

/* For a process that has a session. False when out of memory. */
bool process_memories_watch(struct process_memories *memories, int64_t pid);
void process_memories_add(struct process_memories *memories, const struct range *range, int64_t pid,
                          enum metric metric, const struct sample *samples, size_t count);
void process_memories_add_run(struct process_memories *memories, int64_t pid,
                              const struct span *span);
void process_memories_free(struct process_memories *memories);

/* The first quarter of the time in which a process ran inferences is its warm-up. */
int64_t process_memory_warm_ns(const struct process_memory *memory);
/* From the end of its warm-up to its last inference. */
struct climb process_memory_climb(const struct process_memory *memory, const struct floors *floors);
