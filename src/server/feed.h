/* The recording that a server shows, and its status. Any thread may call these. */
#pragma once

#include "os/thread.h"
#include "timeline/ring.h"

#define FEED_DEFAULT_BYTES ((size_t)64 << 20)
#define FEED_DEFAULT_AGE_NS (30 * (60 * NS_PER_S))
#define FEED_ID_BYTES 32
#define FEED_TEXT_BYTES 1024

enum feed_mode {
    FEED_SERVE,
    FEED_RUN,
    FEED_VIEW,
};

enum feed_state {
    FEED_IDLE,
    FEED_WAITING,
    FEED_RECORDING,
    FEED_STOPPED,
};

struct feed_options {
    enum feed_mode mode;
    bool can_control;
    const char *playground; /* its endpoint, which is copied; or NULL */
    /* How much of a live recording is kept; 0 for the defaults. */
    size_t max_bytes;
    int64_t max_age_ns;
};

/* Text that there is none of is "". */
struct feed_status {
    enum feed_mode mode;
    enum feed_state state;
    bool can_control, is_closed;
    int64_t stacks_until_ns; /* 0 while none are sampled; OS_FOREVER for the recording's end */
    uint64_t revision;       /* grows with each change that a client is told of */
    char recording[FEED_ID_BYTES]; /* new for each recording and each server */
    char title[FEED_TEXT_BYTES], message[FEED_TEXT_BYTES], fix[FEED_TEXT_BYTES];
    char playground[FEED_TEXT_BYTES];
    /* On the timeline's clock; UNKNOWN until the first chunk. */
    int64_t start_ns;   /* what --from and --to count from */
    int64_t flushed_ns; /* when the newest chunk was packed */
};

struct feed;
struct shared_totals;

/* Idle, with no recording. Starts no thread. */
struct feed *feed_create(const struct feed_options *options, struct error *error);
/* Ends each stream once it has sent what is left, and each wait. Call it before HTTP stops. */
void feed_close(struct feed *feed);
/* Call it after HTTP has stopped. Takes NULL. */
void feed_destroy(struct feed *feed);

/* Drops the recording for an empty one with a new id: FEED_RECORDING, with no message. Call it
 * before the monitor begins. */
bool feed_begin(struct feed *feed, const char *title, struct error *error);
/* A spool_output, whose context is the feed. It never waits for a client. */
void feed_chunk(void *feed, const uint8_t *chunk, size_t size);
/* Makes a file the recording, as it is now: FEED_STOPPED, with its name as the title. */
bool feed_open_file(struct feed *feed, const char *path, struct error *error);

/* What all of its live recordings add up to. They last as long as the feed. */
struct shared_totals *feed_totals(struct feed *feed);

/* The recording stays. A NULL title stays too; a NULL message or fix is none. */
void feed_set_state(struct feed *feed, enum feed_state state, const char *title,
                    const char *message, const char *fix);
/* The status goes back to no sampling by itself, with the first chunk after `until_ns`. */
void feed_set_stacks(struct feed *feed, int64_t until_ns);
void feed_status(struct feed *feed, struct feed_status *status);

/* For monitor_options.is_watched: true while a stream is open, or between the two calls below. */
bool feed_is_watched(void *feed);
void feed_watch(struct feed *feed);
void feed_unwatch(struct feed *feed);

/* Waits for a chunk packed at `time_ns` or later. False at the deadline, or if none will come. */
bool feed_wait_for(struct feed *feed, int64_t time_ns, int64_t deadline_ns);

/* Decodes what is held of recording `id` (NULL for the current one) into `consumer`, and finishes
 * the decoder. It may leave out segments that have no bearing on the range, which is on the
 * timeline's clock: 0 to INT64_MAX is all. It holds no lock meanwhile. `losses` may be NULL. */
bool feed_replay(struct feed *feed, const char *id, int64_t from_ns, int64_t to_ns,
                 const struct consumer *consumer, struct losses *losses, struct error *error);

/* Following a recording as it grows. Each reader keeps its own place, so a slow one holds nothing
 * up: it finds that its place has gone. */

struct feed_place {
    char recording[FEED_ID_BYTES];
    uint64_t position; /* in that recording's ring */
};

/* Where the current recording's chunks lie. Its id is "" if there is none. */
struct feed_extent {
    struct feed_place start;
    uint64_t newest_segment, end;
};

void feed_extent(struct feed *feed, struct feed_extent *extent);
/* Moves a place to just after that chunk. False if that is not held, or its recording has gone. */
bool feed_find_after(struct feed *feed, uint32_t sequence, struct feed_place *place);
/* Adds up to `most` chunks, and moves the place past them. False if the place has gone, or when out
 * of memory. */
bool feed_take(struct feed *feed, struct feed_place *place, size_t most,
               struct ring_excerpt *excerpt);
/* Adds all that is held, and gives its id: "" if there is none. False when out of memory. */
bool feed_take_all(struct feed *feed, char id[FEED_ID_BYTES], struct ring_excerpt *excerpt);

/* Until it is unsubscribed, `event` is signalled at each chunk and each change of status, and the
 * feed is watched. False when out of memory. */
bool feed_subscribe(struct feed *feed, struct os_event *event);
void feed_unsubscribe(struct feed *feed, struct os_event *event);
/* The same for a reader that is in no hurry: chunks come no more often for it. */
bool feed_follow(struct feed *feed, struct os_event *event);
void feed_unfollow(struct feed *feed, struct os_event *event);
