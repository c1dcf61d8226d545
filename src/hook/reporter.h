/* This process image's channel: made when first needed, and made anew in a forked child. */
#pragma once

#include "hook/channel_writer.h"

/* NULL while the collector cannot be reached. */
struct channel *reporter_channel(void);
/* When it was made, or 0 if the program has written over that. */
int64_t reporter_created_ns(const struct channel *channel);

/* Lets go of a channel whose standing collector has ended, so that the next one gets a new one.
 * Call it without the lock. */
void reporter_keep_in_touch(void);
/* Another number for each channel that this process has had; 0 while it has none. */
uint32_t reporter_channel_number(void);

/* Writes a record. If its tid is 0 it gets the calling thread's. */
bool reporter_write(enum channel_reach reach, const struct channel_record *record);
void reporter_count_loss(enum channel_loss loss);

/* Tells the user why a runtime in this process is not seen, or is seen only in part. */
void reporter_problem(const char *why);

/* A number that this process has not had before. Never 0. */
uint64_t reporter_new_key(void);

/* Makes `channel`, which may be NULL, the only one that is written to. See lodging.h. */
void reporter_lodge(struct channel *channel);
bool reporter_is_lodger(void);

/* Starts at 1, and is one more in a forked child. */
uint32_t reporter_generation(void);
/* Called in a forked child, while it has only one thread. */
void reporter_forked(void);
