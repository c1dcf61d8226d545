/* A session with its request and its events. It may begin before there is a recording, and keeps
 * what it has to say until then. */
#pragma once

#include "sources/etw/windows/session.h"

/* About 200,000 context switches. */
#define TRACE_QUEUE_BYTES ((size_t)32 << 20)

struct trace_gap {
    struct error what, why, fix;
};

struct etw_trace {
    struct etw_request request;
    struct event_queue *queue;
    struct etw_session *session; /* NULL unless it is running */
    struct trace_gap failure;    /* why it could not start */

    struct os_mutex *mutex; /* for the rest */
    struct recorder *recorder;
    struct trace_gap early_gaps[ETW_MAX_PROVIDERS + 8];
    size_t early_gap_count;
};

/* NULL when out of memory. */
struct etw_trace *etw_trace_create(void);
/* Asks for what the options list, and for ONNX Runtime's events in any case. */
bool etw_trace_request_sessions(struct etw_trace *trace, const struct source_options *options,
                                struct error *error);
/* As etw_session_start. Sets `session` or `failure`. */
void etw_trace_start(struct etw_trace *trace, const struct source_options *options);
/* Every gap but `failure` goes there, the earlier ones too. */
void etw_trace_report_to(struct etw_trace *trace, struct recorder *recorder);
/* After a failure: the command that would give this very recording its events. */
void etw_trace_fix_for_sessions(const struct etw_trace *trace, struct error *fix);
/* Leaves the last events in the queue. */
void etw_trace_stop(struct etw_trace *trace);
/* Takes NULL. */
void etw_trace_destroy(struct etw_trace *trace);

/* The waiter's trace, running or failed, for the caller to destroy. NULL the second time. */
struct etw_trace *waiter_take_trace(struct waiter *waiter);
