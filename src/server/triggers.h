/* Reads a live recording for what its triggers ask about. It keeps nothing for a run or a worker.
 */
#pragma once

#include "monitor/config.h"
#include "timeline/decoder.h"

/* Why a snapshot is saved. */
struct snapshot_cause {
    const char *kind; /* "manual", "latency", "memory" or "exit" */
    int64_t time_ns, pid;
    char text[512];
};

/* `index` is the trigger's place in its list. */
typedef void trigger_action(void *context, size_t index, const struct snapshot_cause *cause);

struct trigger_watch;

/* `triggers` outlives it. NULL when out of memory. */
struct trigger_watch *trigger_watch_create(const struct config_triggers *triggers,
                                           trigger_action *fire, void *context);
/* Takes NULL. */
void trigger_watch_destroy(struct trigger_watch *watch);
/* The next chunk starts a segment, and need not follow the last. Cool-downs go on. */
void trigger_watch_restart(struct trigger_watch *watch);
void trigger_watch_feed(struct trigger_watch *watch, const uint8_t *chunk, size_t size);
