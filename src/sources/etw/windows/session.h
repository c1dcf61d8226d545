/* A session from start to end: gets what it can of a request, and proves that events arrive. */
#pragma once

#include "sources/etw/event_queue.h"
#include "sources/etw/request.h"
#include "sources/source.h"

#define ETW_WHAT "ETW"
#define ETW_WHAT_SWITCHES "context switches"
/* Its members may trace. */
#define ETW_GROUP "Performance Log Users"

/* Told of each thing that cannot be had, on any thread. */
struct session_gaps {
    void (*report)(void *context, const char *what, const char *why, const char *fix);
    void *context;
};

struct etw_session;

/* Takes some tens of milliseconds, and seconds where nothing arrives. NULL once ETW_WHAT has been
 * reported. Names in `request` that are registered get their real GUIDs. */
struct etw_session *etw_session_start(struct etw_request *request,
                                      const struct source_options *options,
                                      struct event_queue *queue, struct session_gaps gaps);

/* True if a context switch has arrived. */
bool etw_session_has_switches(const struct etw_session *session);
/* True if a CPU sample has, and Windows agreed to add their stacks. */
bool etw_session_has_stacks(const struct etw_session *session);

/* Stops it, leaves its last events and losses in the queue, and frees it. Takes NULL. */
void etw_session_finish(struct etw_session *session);
