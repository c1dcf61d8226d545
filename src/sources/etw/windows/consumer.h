/* Reads this program's session on a thread of its own, into a queue. */
#pragma once

#include "os/windows/windows.h"
#include "sources/etw/event_queue.h"

struct consumer;

/* The session must be running. NULL with a Windows error code in `cause`. */
struct consumer *consumer_start(struct event_queue *queue, ULONG *cause);

/* Writes a marker event into the session. Call it before each flush: when one arrives, everything
 * before the previous one has too. */
void consumer_mark(struct consumer *consumer);

bool consumer_saw_marker(struct consumer *consumer);
bool consumer_saw_switch(struct consumer *consumer);
bool consumer_saw_sample(struct consumer *consumer);
bool consumer_has_ended(struct consumer *consumer);

/* Call it once the session is stopped. It waits a while for the last events, and is false if they
 * did not all come. Takes NULL. */
bool consumer_finish(struct consumer *consumer);
