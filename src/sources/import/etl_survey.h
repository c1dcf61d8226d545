/*
 * What a first pass over a trace finds out: which processes to cover, what can be measured, and
 * what was there before the trace began. WPR often lists that only at the trace's end.
 */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "formats/kernel_event.h"

/* Of processes, threads and images: those alive at once, and those older than the trace. */
#define SURVEY_MAX_TASKS 1000000
#define SURVEY_MAX_BYTES ((size_t)256 << 20)

/* One that is all zeros but for `asked` is empty. */
struct survey {
    const char *asked; /* the pid or name to cover; NULL for the processes with ORT's events */

    int64_t events, first_ns, last_ns; /* the first is that of the first event that is no header */
    int64_t samples, switches, switch_batches, runtime_events;
    int64_t last_measured_ns;   /* the last sample, switch or event of the runtime */
    int64_t sample_interval_ns; /* the first that it states; or 0 */
    const char *architecture;   /* or NULL */

    /* For what is older than the trace, an event that says so, with no time. */
    ARRAY(struct etw_event *) elders;
    size_t elder_bytes;

    int32_t first_pid; /* of the chosen */

    struct map alive, old; /* sets, of what began in the trace and of what the elders describe */
    struct map births;     /* by pid, for the live processes that began in the trace */
    struct map chosen;     /* a set, by pid and birth */
};

/* False when out of memory, or past a limit. */
bool survey_take(struct survey *survey, const struct etw_event *event);
/* `born_ns` is 0 for a process that is older than the trace. */
bool survey_chose(const struct survey *survey, int32_t pid, int64_t born_ns);
void survey_free(struct survey *survey);
