/* Turns one process's probe records into sessions and runs. */
#pragma once

#include "sources/activity.h"
#include "sources/uprobes/linux/traced.h"

/* What has been met, for the source to explain. */
struct event_marks {
    bool saw_session, saw_run, saw_estimate, saw_partial_creation, saw_unknown_thread;
    int64_t lost_to_memory;
};

struct event_reader {
    struct activity_sink sink;
    const struct probes *probes;
    struct event_marks marks;
};

/* `position` is the place in the ring just after the record. */
void events_take(struct event_reader *reader, struct traced *process,
                 const struct probe_record *record, uint64_t position);
