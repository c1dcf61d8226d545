/* The sampler's side of a live session: gives the watched processes' events to the interpreters. */
#pragma once

#include "sources/etw/event_queue.h"
#include "sources/etw/request.h"
#include "sources/source.h"

/* By then a new process has been found, and its hook has reported. */
#define FEED_SHORTEST_DELAY_NS (250 * NS_PER_MS)
/* The join waits no longer than this for a session that has stalled. */
#define FEED_LONGEST_DELAY_NS (5 * NS_PER_S)

struct feed;

/* NULL when out of memory. Until etw_feed_begin() it only notes which processes are watched. */
struct feed *etw_feed_create(struct source_context *context);
/* Takes NULL. */
void etw_feed_destroy(struct feed *feed);

/* Call it once context->has_switches is settled, with the rate of the session's clock. False when
 * out of memory. */
bool etw_feed_begin(struct feed *feed, const struct etw_request *request, int64_t ticks_per_s);

void etw_feed_watch(struct feed *feed, int32_t pid);
void etw_feed_unwatch(struct feed *feed, int32_t pid, int64_t now_ns);

/* `adopt` is asked about other processes that write ONNX Runtime's events. It is true for one that
 * it has just given ACTIVITY_PROCESS_START. */
void etw_feed_adopt_with(struct feed *feed, bool (*adopt)(void *context, int32_t pid),
                         void *context);

/* Holds events back for a rundown, so that the runs before its answer get their session's name. */
void etw_feed_hold(struct feed *feed);
/* The hold ends when these processes have answered, or after a while. */
void etw_feed_await_replays(struct feed *feed, const int32_t *pids, size_t count, int64_t now_ns);

/* True if a watched process has written any of ONNX Runtime's events. */
bool etw_feed_saw_runtime(const struct feed *feed);

/* Interprets the events that can no longer be overtaken, or all of them at the last tick, and sets
 * context->activity_delay_ns to how far behind that is. */
void etw_feed_advance(struct feed *feed, struct event_queue *queue, const struct tick *tick);
