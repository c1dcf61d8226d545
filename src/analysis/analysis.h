/* Statistics over a timeline, in one pass, for a live recording and for a file alike. Memory
 * depends on what is alive at once, not on the recording's length. */
#pragma once

#include "analysis/live.h"
#include "timeline/decoder.h"

struct analysis;
struct summary; /* see summary.h */

struct analysis_options {
    int64_t from_ns, to_ns; /* from the recording's start; a to_ns of 0 is its end */
    bool by_session;        /* a row for each session, and not for each model */
    /* The range is one piece of work. So on a device that was idle before, all of the busy time
     * between the readings that enclose it is the range's, and is not spread evenly. */
    bool is_one_burst;
    bool lacks_status; /* analysis_status() will not be called, which saves work for each run */
    /* More runs to explain: so many of each model's slowest, and a session's at one moment. */
    size_t explained_runs;
    int64_t explained_session, explained_at_ns;
};

/* Rates and the latency are those of the last few seconds. Anything negative is unknown. */
struct analysis_status {
    int64_t elapsed_ns, sessions, inferences, failed, rss_bytes;
    double cpu_percent, inferences_per_s, latency_p50_ms;
};

/* NULL when out of memory. */
struct analysis *analysis_create(const struct analysis_options *options);
struct consumer analysis_consumer(struct analysis *analysis);
/* Cheap enough to call after each chunk. */
void analysis_status(struct analysis *analysis, struct analysis_status *status);
/* The same in more detail. Its latencies are unknown until it has been called once. */
void analysis_live_view(struct analysis *analysis, struct live_view *view);
/* The counts and measures up to now. What analysis_finish() works out is not in it. */
const struct summary *analysis_so_far(const struct analysis *analysis);
/* Call once, after decoder_finish(). The analysis owns the summary. NULL on failure. */
const struct summary *analysis_finish(struct analysis *analysis, const struct losses *losses,
                                      struct error *error);
/* `analysis` may be NULL. */
void analysis_destroy(struct analysis *analysis);
