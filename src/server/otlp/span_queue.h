/* Encoded spans that wait to be sent, bounded in number and in bytes. Any thread may call these. */
#pragma once

#include "analysis/totals.h"
#include "base/buffer.h"
#include "os/thread.h"
#include "server/otlp/settings.h"

struct span_queue;

/* `wake` is signalled when a batch is full, and when a span is dropped. */
struct span_queue *span_queue_create(const struct otlp_settings *settings, struct os_event *wake,
                                     struct error *error);
/* Takes NULL. */
void span_queue_destroy(struct span_queue *queue);

/* A slow_inference_hook. It never waits for a request: a span that finds no room is dropped. */
void span_queue_add(void *queue, const struct slow_inference *inference);

bool span_queue_has_full_batch(struct span_queue *queue);
/* Moves the oldest batch to the end of `out`, and returns how many spans that is. */
size_t span_queue_take(struct span_queue *queue, struct buffer *out);
/* How many were dropped since the last call. */
size_t span_queue_take_drops(struct span_queue *queue);
