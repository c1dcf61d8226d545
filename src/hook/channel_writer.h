/* Adds records to a channel. Any thread may, and none ever waits. */
#pragma once

#include "hook/channel.h"

struct channel_record {
    struct event *event; /* the start of the fixed part; its size is filled in */
    size_t fixed_size;
    const char *text;
    size_t text_size;
};

/* False if there is no room within `reach`. `ring` is the calling thread's own note of the ring
 * that it last used, and starts at 0. */
bool channel_write(struct channel *channel, uint32_t *ring, enum channel_reach reach,
                   const struct channel_record *record);
