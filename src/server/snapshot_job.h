/* One snapshot, from its cause to its files: for a trigger and for a request alike. */
#pragma once

#include "server/snapshot.h"
#include "server/snapshot_store.h"
#include "server/stack_switch.h"

/* What all of a server's jobs work with. */
struct snapshot_means {
    struct feed *feed;
    struct stack_switch *stacks;
    struct snapshot_store *store;
    int64_t quota_bytes;
    struct config_profiling profiling;
};

struct snapshot_order {
    struct snapshot_cause cause;
    int64_t after_ns;
    bool wants_stacks;
    bool is_download; /* the caller reads `snapshot` itself, and no file is made */
};

struct snapshot_job {
    const struct snapshot_means *means;
    struct snapshot *snapshot;
    struct snapshot_file file;
    bool has_file;
    int64_t stacks_from_ns;  /* from the recording's start; UNKNOWN if none were asked for */
    struct error stack_flaw; /* why stacks are missing, in part or in all; or "" */
};

enum snapshot_progress {
    SNAPSHOT_WRITING,
    SNAPSHOT_WAITING, /* for the feed's next chunk */
    SNAPSHOT_SAVED,
    SNAPSHOT_FAILED,
};

struct snapshot_job *snapshot_job_begin(const struct snapshot_means *means,
                                        const struct snapshot_order *order, struct error *error);
/* Makes it cover another order too. */
void snapshot_job_join(struct snapshot_job *job, const struct snapshot_order *order);
/* Writes what there is to write. */
enum snapshot_progress snapshot_job_step(struct snapshot_job *job, struct error *error);
/* Takes NULL. */
void snapshot_job_destroy(struct snapshot_job *job);
