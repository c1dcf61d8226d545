/* Turns a channel's records into activity. The other process can write anything there, at any
 * time, so each record is copied out and checked before it is used. */
#pragma once

#include "hook/channel.h"
#include "sources/activity.h"

struct live_profiles;

struct channel_reader {
    /* The owner sets these, and zeroes the rest. */
    struct channel *channel;
    int32_t pid;
    bool foreign_tids; /* the process numbers its threads otherwise than the collector does */
    bool came_late;    /* the hook did, so a session that names no pool may have one all the same */
    int64_t earliest_ns;            /* no true record is older */
    struct live_profiles *profiles; /* NULL unless operators are wanted */

    /* For the owner to take and reset. */
    int64_t lost[LOSS_KINDS], damaged;
    const char *memory_problem; /* why the hook stopped reading memory; or NULL */
    char problem[256];
    bool saw_session;

    int64_t latest_ns;
    uint32_t tails[CHANNEL_RINGS];
    uint64_t lost_before[LOSS_KINDS];
};

/* Gives every whole record that is there now. */
void channel_reader_drain(struct channel_reader *reader, const struct activity_sink *sink);

/* True if a ring has filled since the last drain. */
bool channel_reader_is_filling(const struct channel_reader *reader);
