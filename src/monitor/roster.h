/* The processes of a lasting recording, and the target that each belongs to. It is the sampler's,
 * but for roster_ask(); a thread of its own looks for newcomers. */
#pragma once

#include "monitor/target_rules.h"
#include "sources/source.h"

struct roster;

/* Looks once before it returns. NULL when out of memory or threads. */
struct roster *roster_create(const struct target_rules *rules, struct source_context *context);
/* Takes NULL. */
void roster_destroy(struct roster *roster);

/* Has a process taken whatever the rules say. Any thread may call it. */
void roster_ask(struct roster *roster, int32_t pid);
/* Gives ACTIVITY_PROCESS_START for each that has been found since the last call. */
void roster_adopt(struct roster *roster, int64_t now_ns);

/* Completes any source's ACTIVITY_PROCESS_START, with labels that last until the next call. */
void roster_enter(struct roster *roster, struct activity *start);
/* Takes each ACTIVITY_PROCESS_END, and notes a root's. */
void roster_leave(struct roster *roster, const struct activity *end);
/* That process is gone, and its id may be used again. */
void roster_forget(struct roster *roster, int32_t pid);
