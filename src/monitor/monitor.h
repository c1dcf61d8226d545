/* Runs the sources on one clock, and turns what they see into chunks of a recording. */
#pragma once

#include "base/error.h"
#include "monitor/adaptive.h"
#include "monitor/spool.h"
#include "sources/source.h"
#include "timeline/retention.h"

#define MONITOR_DEFAULT_HZ 100
#define MONITOR_MAX_HZ 1000
/* How long an event may take from reading the clock to being seen by its source. */
#define MONITOR_JOIN_DELAY_NS (50 * NS_PER_MS)

struct monitor_options {
    int hz;
    struct adaptive_bounds adaptive;
    struct retention retention;
    bool uncompressed;
    /* For a stack profile that is asked for without them; 0 for the defaults. */
    int profile_hz;
    int64_t profile_ns;
    const char *program;  /* the file that is about to be launched; NULL to attach */
    spool_output *output; /* takes each chunk, on a thread of the monitor's */
    void *output_context;
    /* While this is true, chunks come ten times a second. The sampler asks, so it must not block.
     * May be NULL. */
    bool (*is_watched)(void *context);
    void *watched_context;
    bool is_guest; /* in another program, whose CPU time is not the monitor's cost */
    struct source_options sources;
};

struct monitor;
struct target_rules;

/* Opens the sources, which may change the environment for the program to come. Starts no thread. */
struct monitor *monitor_create(const struct monitor_options *options, struct error *error);
/* Begins the recording, with the target held before its first instruction. */
bool monitor_watch(struct monitor *monitor, int32_t pid, struct error *error);
/* Or begins it on running processes, the first of which is the target. Children that they start
 * from now on are followed. `start_ns` is now, or the time that a waiter gave. */
bool monitor_attach(struct monitor *monitor, const int32_t *pids, size_t count, int64_t start_ns,
                    struct error *error);
/* Or begins a lasting one, on whatever the rules take from now on and whatever reports on the
 * hook's socket. It needs `is_standing` among the sources' options. */
bool monitor_stand(struct monitor *monitor, const struct target_rules *rules, struct error *error);
/* Why that will get no inferences but the hook's, with the fix in `*fix`; or NULL. */
const char *monitor_tracing_failure(const struct monitor *monitor, const char **fix);
/* Has a lasting recording take that process too. Any thread may call it, until monitor_stop(). */
void monitor_adopt(struct monitor *monitor, int32_t pid);
/* Begins to sample, once the target is running. */
void monitor_start(struct monitor *monitor);
/* Any thread may call it, until monitor_stop(). */
void monitor_mark(struct monitor *monitor, const struct mark *mark);
/* Samples stacks from now on, as stacks_start() does. Any thread may call these two, from
 * the recording's beginning until monitor_stop(). A rate or a duration of 0 is the options'. */
bool monitor_start_stacks(struct monitor *monitor, int hz, int64_t duration_ns,
                          struct error *error);
/* When that ends: OS_FOREVER for the recording's end, and 0 if stacks are not being sampled. */
int64_t monitor_stacks_until_ns(const struct monitor *monitor);
/* Takes the last sample, and passes on the last chunk. `ending` says how the target ended, or that
 * it runs on. */
void monitor_stop(struct monitor *monitor, const struct note *ending);
/* Takes NULL. */
void monitor_destroy(struct monitor *monitor);

/* Tries each source for real. */
void monitor_probe(const struct probe_sink *sink);
