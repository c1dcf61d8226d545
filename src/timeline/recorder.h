/* Collects records and packs them into chunks. Any thread may add records; one thread flushes. */
#pragma once

#include "timeline/records.h"
#include "timeline/retention.h"

struct recorder;

/* Takes one whole stored chunk, valid during the call. It runs on the flushing thread. Returning
 * false says that the chunk was lost, so the next one starts a segment. */
typedef bool recorder_output(void *context, const uint8_t *chunk, size_t size);

/* NULL when out of memory. */
struct recorder *recorder_create(recorder_output *output, void *context);
void recorder_destroy(struct recorder *recorder);
/* Before the first flush. */
void recorder_set_storage(struct recorder *recorder, struct retention retention, bool uncompressed);

/*
 * Adding never fails for the caller: what does not fit in memory is counted, and noted as dropped.
 * Text is copied, and made valid UTF-8. Samples, spans and retirements for the id 0 are ignored.
 */

/* With id 0, defines something new and returns its id (0 if lost). Otherwise replaces that one. */
uint32_t recorder_define(struct recorder *recorder, const struct definition *definition);
/* Ends a definition. What was added for it before, in the same chunk too, is kept. */
void recorder_retire(struct recorder *recorder, uint32_t id, int64_t time_ns);
/* A track's samples come in time order. Samples that share a time are cheaper to store. */
void recorder_sample(struct recorder *recorder, uint32_t track, int64_t time_ns, int64_t value);
void recorder_span(struct recorder *recorder, const struct span *span);
/* For many at once, wait for a flush whenever the recorder is full. */
void recorder_operator(struct recorder *recorder, const struct operator_span *span);
void recorder_cpu_sample(struct recorder *recorder, const struct cpu_sample *sample);
void recorder_stack(struct recorder *recorder, const struct stack_sample *sample);
void recorder_note(struct recorder *recorder, const struct note *note);
void recorder_mark(struct recorder *recorder, const struct mark *mark);

/* Says that `span` is still in flight at its end_ns. It holds for the next chunk alone: if the
 * recording is cut off after that chunk, a reader gives the span as unfinished. */
void recorder_open_span(struct recorder *recorder, const struct span *span);

/* Short for defining a track. */
uint32_t recorder_track(struct recorder *recorder, const struct track_definition *track);
/* Says that `what` cannot be measured. Only the first call for each `what` counts. */
void recorder_unavailable(struct recorder *recorder, const char *what, const char *why,
                          const char *fix);

/* True when so much has gathered that a flush is due before its time. */
bool recorder_is_full(struct recorder *recorder);

/* Packs what has gathered into a chunk, or into several if it is large. The two times name one
 * moment on the timeline's clock and on the wall clock. `last` marks the recording as complete. */
void recorder_flush(struct recorder *recorder, int64_t now_ns, int64_t wall_ns, bool last);
