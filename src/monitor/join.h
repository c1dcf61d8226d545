/* Joins the sources' activity, in time order, into processes, threads, sessions and spans. */
#pragma once

#include "sources/source.h"

struct join;

/* NULL when out of memory. `context` must outlive it. */
struct join *join_create(const struct source_context *context, int64_t start_ns);
void join_add(struct join *join, const struct activity *activity);
/* Joins all activity up to then. Any that arrives later still counts, as of that moment. */
void join_advance(struct join *join, int64_t until_ns);
/* How long the threads of the runs so far were kept from their CPUs. */
int64_t join_run_delay_ns(const struct join *join);
/* Call before each chunk is written, so that a recording that is cut there shows what was open. */
void join_checkpoint(struct join *join);
/* Joins what is left, ends all that is alive, and frees `join`, which may be NULL. */
void join_finish(struct join *join, int64_t end_ns);
