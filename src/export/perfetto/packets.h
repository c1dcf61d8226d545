/* Writes a trace's packets, with their interned texts and their tracks. */
#pragma once

#include <stdio.h>

#include "analysis/task_names.h"
#include "base/protobuf.h"
#include "export/perfetto/fields.h"

/* Start one with only `stream` and `names` set. */
struct packets {
    FILE *stream;
    const struct task_names *names;
    uint32_t sequence;
    struct buffer body;     /* of the next packet, for the caller to add to */
    struct buffer interned; /* what goes out with it */
    struct buffer whole;
    struct intern_table texts; /* of this sequence */
    struct map tasks;          /* the track of each process and thread */
    struct intern_table groups;
    uint64_t track_count;
    bool out_of_memory;
};

/* Forgets what was interned. */
void packets_start_sequence(struct packets *packets);
/* Writes `body` out. `time_ns` may be UNKNOWN. */
void packets_send(struct packets *packets, int64_t time_ns);
/* False after any failure. */
bool packets_are_fine(const struct packets *packets);
void packets_free(struct packets *packets);

/* The id of a text in the interned list `field`. `is_new` may be NULL. */
uint64_t packets_intern(struct packets *packets, uint32_t field, const char *text, bool *is_new);

/* These send a packet, so `body` must be empty. A parent of 0 is none, and a unit makes a counter.
 */
uint64_t packets_new_track(struct packets *packets, uint64_t parent, const char *name,
                           const char *unit);
/* The same track for the same parent and name. */
uint64_t packets_group_track(struct packets *packets, uint64_t parent, const char *name);
/* A thread's track; with no tid its process's; with no pid one for the program. */
uint64_t packets_task_track(struct packets *packets, int64_t pid, int64_t tid);
/* `fields` are more of the event's own, already encoded. */
void packets_event(struct packets *packets, uint64_t track, int type, int64_t time_ns,
                   const void *fields, size_t size);
void packets_counter(struct packets *packets, uint64_t track, int64_t time_ns, double value);
