/* The open sources of one recording, and the threads of those that can block. */
#pragma once

#include "sources/source.h"

struct source_set;

/* A source that cannot open is recorded as unavailable. NULL when out of memory. */
struct source_set *source_set_open(struct source_context *context);
void source_set_watch(struct source_set *set, int32_t pid, int64_t since_ns);
void source_set_unwatch(struct source_set *set, int32_t pid);
void source_set_start_background(struct source_set *set);
void source_set_sample(struct source_set *set, const struct tick *tick);
/* True if a source knows that the target has not run since the previous call. */
bool source_set_stood_still(struct source_set *set);
void source_set_stop_background(struct source_set *set);
/* True while a source has more to record after the last tick. */
bool source_set_finish(struct source_set *set);
/* Takes NULL. */
void source_set_close(struct source_set *set);
