/* Waits for the next program that creates an ONNX Runtime session. Each OS has its own. */
#pragma once

#include "sources/source.h"

struct waiter;

/* Programs that are running when this returns are ignored. */
struct waiter *waiter_open(const struct source_options *options, struct error *error);

/* NULL if it sees sessions being created. Otherwise it only sees the runtime being loaded, and
 * this says why and gives the fix. */
const struct probe_result *waiter_lack(const struct waiter *waiter);

struct newcomer {
    int32_t pid;
    int64_t since_ns; /* just before its session's creation began, or when it was noticed */
};

/* False at the deadline. After true, put the waiter in the source_options of a recording. */
bool waiter_wait(struct waiter *waiter, int64_t deadline_ns, struct newcomer *newcomer);

/* Takes NULL. Call it once that recording's sources are closed. */
void waiter_close(struct waiter *waiter);
