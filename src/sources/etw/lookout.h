/* Looks through a live session's events for the first session creation of a new process. It drops
 * the events from before that, less those that say what threads and images the process has. */
#pragma once

#include "sources/etw/event_queue.h"
#include "sources/waiter.h"

struct lookout_options {
    int64_t since_ns; /* creations before this do not count */
    bool has_switches;
    /* Asked at a creation. True if the process is one to wait for. */
    bool (*is_new)(void *context, int32_t pid);
    void *context;
};

enum lookout_result {
    LOOKOUT_WAITING,
    LOOKOUT_FOUND, /* the queue holds every event from newcomer->since_ns on */
    LOOKOUT_ENDED, /* the session has */
};

struct lookout;

/* NULL when out of memory. */
struct lookout *lookout_create(const struct lookout_options *options);
enum lookout_result lookout_step(struct lookout *lookout, struct event_queue *queue,
                                 struct newcomer *newcomer);
/* Takes NULL. */
void lookout_destroy(struct lookout *lookout);
