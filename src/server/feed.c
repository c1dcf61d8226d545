#include "server/feed.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/state.h"
#include "server/shared_totals.h"
#include "timeline/file.h"

#define MAX_FILE_BYTES ((size_t)1 << 30)

struct feed {
    size_t max_bytes;
    int64_t max_age_ns;
    atomic_int watchers; /* the sampler reads it, and so takes no lock */
    struct shared_totals *totals;

    struct os_mutex *lock; /* guards what follows, and is never held for long */
    struct feed_status status;
    struct ring *ring; /* NULL if there is no recording */
    uint64_t recordings;
    ARRAY(struct os_event *) subscribers;
};

struct feed *feed_create(const struct feed_options *options, struct error *error)
{
    struct feed *feed = calloc(1, sizeof *feed);
    if (!feed || !(feed->lock = os_mutex_create()) || !(feed->totals = shared_totals_create())) {
        feed_destroy(feed);
        error_no_memory(error);
        return NULL;
    }
    feed->max_bytes = options->max_bytes ? options->max_bytes : FEED_DEFAULT_BYTES;
    feed->max_age_ns = options->max_age_ns ? options->max_age_ns : FEED_DEFAULT_AGE_NS;
    struct feed_status *status = &feed->status;
    status->mode = options->mode;
    status->can_control = options->can_control;
    status->start_ns = status->flushed_ns = UNKNOWN;
    if (options->playground)
        text_copy(status->playground, sizeof status->playground, options->playground);
    return feed;
}

void feed_destroy(struct feed *feed)
{
    if (!feed)
        return;
    ring_destroy(feed->ring);
    shared_totals_destroy(feed->totals);
    os_mutex_destroy(feed->lock);
    free((void *)feed->subscribers.items);
    free(feed);
}

static void wake_and_unlock(struct feed *feed)
{
    for (size_t i = 0; i < feed->subscribers.count; i++)
        os_event_signal(feed->subscribers.items[i]);
    os_mutex_unlock(feed->lock);
}

void feed_close(struct feed *feed)
{
    os_mutex_lock(feed->lock);
    feed->status.is_closed = true;
    wake_and_unlock(feed);
}

/* Status. */

static void change_status(struct feed_status *status, enum feed_state state, const char *title,
                          const char *message, const char *fix)
{
    status->revision++;
    status->state = state;
    if (title)
        text_copy(status->title, sizeof status->title, title);
    text_copy(status->message, sizeof status->message, message ? message : "");
    text_copy(status->fix, sizeof status->fix, fix ? fix : "");
}

void feed_set_state(struct feed *feed, enum feed_state state, const char *title,
                    const char *message, const char *fix)
{
    os_mutex_lock(feed->lock);
    change_status(&feed->status, state, title, message, fix);
    wake_and_unlock(feed);
}

void feed_set_stacks(struct feed *feed, int64_t until_ns)
{
    os_mutex_lock(feed->lock);
    struct feed_status *status = &feed->status;
    status->revision += status->stacks_until_ns != until_ns;
    status->stacks_until_ns = until_ns;
    wake_and_unlock(feed);
}

void feed_status(struct feed *feed, struct feed_status *status)
{
    os_mutex_lock(feed->lock);
    *status = feed->status;
    os_mutex_unlock(feed->lock);
}

/* Filling. */

static void replace_recording(struct feed *feed, struct ring *ring, enum feed_state state,
                              const char *title)
{
    os_mutex_lock(feed->lock);
    struct feed_status *status = &feed->status;
    struct ring *replaced = feed->ring;
    feed->ring = ring;
    snprintf(status->recording, sizeof status->recording, "%" PRIx64 "-%" PRIx64,
             (uint64_t)os_wall_clock_ns() / NS_PER_US, ++feed->recordings);
    status->start_ns = status->flushed_ns = UNKNOWN;
    change_status(status, state, title, NULL, NULL);
    wake_and_unlock(feed);
    ring_destroy(replaced);
}

struct shared_totals *feed_totals(struct feed *feed)
{
    return feed->totals;
}

/* A title begins with the program's name. Its pid would make new series at each restart. */
static bool begin_totals(struct feed *feed, const char *title)
{
    char name[TOTALS_LABEL_BYTES];
    const char *pid = strstr(title, " (pid ");
    text_copy_bytes(name, sizeof name, title, pid ? (size_t)(pid - title) : strlen(title));
    return shared_totals_begin(feed->totals, name);
}

bool feed_begin(struct feed *feed, const char *title, struct error *error)
{
    struct ring *ring = ring_create(feed->max_bytes, feed->max_age_ns);
    if (!ring || !begin_totals(feed, title)) {
        ring_destroy(ring);
        return error_no_memory(error);
    }
    replace_recording(feed, ring, FEED_RECORDING, title);
    return true;
}

static bool note_start(void *start_ns, struct entry *entry)
{
    if (entry->definition->kind == DEFINITION_RECORDING)
        *(int64_t *)start_ns = entry->definition->recording.start_ns;
    return true;
}

/* UNKNOWN if the chunk does not say. */
static int64_t start_stated_in(const uint8_t *chunk, size_t size)
{
    int64_t start_ns = UNKNOWN;
    struct decoder *decoder =
        decoder_create(&(struct consumer){.context = &start_ns, .define = note_start});
    if (decoder)
        decoder_feed(decoder, chunk, size);
    decoder_destroy(decoder);
    return start_ns;
}

void feed_chunk(void *context, const uint8_t *chunk, size_t size)
{
    struct feed *feed = context;
    struct chunk_header header;
    if (!chunk_read_header(chunk, size, &header))
        return;
    /* First, so that whoever hears of a chunk finds it counted. */
    shared_totals_feed(feed->totals, chunk, size);
    os_mutex_lock(feed->lock);
    /* One that finds no memory leaves a gap in the sequence, which readers report. */
    if (feed->ring && ring_add(feed->ring, chunk, size)) {
        feed->status.flushed_ns = header.times.now_ns;
        if (feed->status.stacks_until_ns && header.times.now_ns >= feed->status.stacks_until_ns) {
            feed->status.stacks_until_ns = 0;
            feed->status.revision++;
        }
        if (feed->status.start_ns == UNKNOWN && header.flags & CHUNK_STARTS_SEGMENT)
            feed->status.start_ns = start_stated_in(chunk, size);
    }
    wake_and_unlock(feed);
}

struct loading {
    struct ring *ring;
    size_t size;
    int64_t start_ns, flushed_ns;
};

static bool load_chunk(void *context, const uint8_t *chunk, size_t size)
{
    struct loading *loading = context;
    struct chunk_header header;
    if (chunk_read_header(chunk, size, &header) && chunk_is_intact(chunk, size, &header)) {
        loading->size += size;
        loading->flushed_ns = header.times.now_ns;
        if (loading->start_ns == UNKNOWN && header.flags & CHUNK_STARTS_SEGMENT)
            loading->start_ns = start_stated_in(chunk, size);
        return loading->size <= MAX_FILE_BYTES && ring_add(loading->ring, chunk, size);
    }
    return true;
}

static bool refuse_size(const char *path, struct error *error)
{
    return error_set(error,
                     "%s is over 1 GiB, which is more than the dashboard can show; "
                     "`inferspy report` and `inferspy export` read any size",
                     path);
}

bool feed_open_file(struct feed *feed, const char *path, struct error *error)
{
    if (os_state_file_size(path) > (int64_t)MAX_FILE_BYTES)
        return refuse_size(path, error);
    struct loading loading = {ring_create(SIZE_MAX, INT64_MAX), 0, UNKNOWN, UNKNOWN};
    if (!loading.ring)
        return error_no_memory(error);
    if (!recording_file_read_chunks(path, load_chunk, &loading, error)) {
        if (loading.size > MAX_FILE_BYTES)
            refuse_size(path, error);
        ring_destroy(loading.ring);
        return false;
    }
    replace_recording(feed, loading.ring, FEED_STOPPED, text_file_name(path));
    os_mutex_lock(feed->lock);
    feed->status.start_ns = loading.start_ns;
    feed->status.flushed_ns = loading.flushed_ns;
    os_mutex_unlock(feed->lock);
    return true;
}

/* Watching. */

bool feed_is_watched(void *feed)
{
    return atomic_load(&((struct feed *)feed)->watchers) > 0;
}

void feed_watch(struct feed *feed)
{
    atomic_fetch_add(&feed->watchers, 1);
}

void feed_unwatch(struct feed *feed)
{
    atomic_fetch_sub(&feed->watchers, 1);
}

bool feed_follow(struct feed *feed, struct os_event *event)
{
    os_mutex_lock(feed->lock);
    bool added = ARRAY_PUSH(feed->subscribers, event);
    os_mutex_unlock(feed->lock);
    return added;
}

bool feed_subscribe(struct feed *feed, struct os_event *event)
{
    bool added = feed_follow(feed, event);
    if (added)
        feed_watch(feed);
    return added;
}

static bool remove_subscriber(struct feed *feed, struct os_event *event)
{
    os_mutex_lock(feed->lock);
    size_t i = 0;
    while (i < feed->subscribers.count && feed->subscribers.items[i] != event)
        i++;
    bool found = i < feed->subscribers.count;
    if (found)
        ARRAY_SWAP_REMOVE(feed->subscribers, i);
    os_mutex_unlock(feed->lock);
    return found;
}

void feed_unfollow(struct feed *feed, struct os_event *event)
{
    remove_subscriber(feed, event);
}

void feed_unsubscribe(struct feed *feed, struct os_event *event)
{
    if (remove_subscriber(feed, event))
        feed_unwatch(feed);
}

bool feed_wait_for(struct feed *feed, int64_t time_ns, int64_t deadline_ns)
{
    struct os_event *event = os_event_create();
    bool waits = event && feed_subscribe(feed, event);
    struct feed_status status;
    do
        feed_status(feed, &status);
    while (status.flushed_ns < time_ns && waits && status.state == FEED_RECORDING &&
           !status.is_closed && os_clock_ns() < deadline_ns && os_event_wait(event, deadline_ns));
    feed_unsubscribe(feed, event);
    os_event_destroy(event);
    return status.flushed_ns >= time_ns;
}

/* Reading. */

void feed_extent(struct feed *feed, struct feed_extent *extent)
{
    *extent = (struct feed_extent){0};
    os_mutex_lock(feed->lock);
    if (feed->ring) {
        memcpy(extent->start.recording, feed->status.recording, FEED_ID_BYTES);
        extent->start.position = ring_start(feed->ring);
        extent->newest_segment = ring_newest_segment(feed->ring);
        extent->end = ring_end(feed->ring);
    }
    os_mutex_unlock(feed->lock);
}

static bool is_current(const struct feed *feed, const struct feed_place *place)
{
    return strcmp(place->recording, feed->status.recording) == 0;
}

bool feed_find_after(struct feed *feed, uint32_t sequence, struct feed_place *place)
{
    os_mutex_lock(feed->lock);
    bool found = feed->ring && is_current(feed, place) &&
                 ring_find_after(feed->ring, sequence, &place->position);
    os_mutex_unlock(feed->lock);
    return found;
}

bool feed_take(struct feed *feed, struct feed_place *place, size_t most,
               struct ring_excerpt *excerpt)
{
    size_t count_before = excerpt->chunks.count;
    os_mutex_lock(feed->lock);
    bool taken = is_current(feed, place) &&
                 (!feed->ring || (place->position >= ring_start(feed->ring) &&
                                  ring_take(feed->ring, place->position, most, excerpt)));
    os_mutex_unlock(feed->lock);
    place->position += excerpt->chunks.count - count_before;
    return taken;
}

bool feed_take_all(struct feed *feed, char id[FEED_ID_BYTES], struct ring_excerpt *excerpt)
{
    os_mutex_lock(feed->lock);
    memcpy(id, feed->status.recording, FEED_ID_BYTES);
    bool taken = !feed->ring || ring_take(feed->ring, ring_start(feed->ring), SIZE_MAX, excerpt);
    os_mutex_unlock(feed->lock);
    return taken;
}

bool feed_replay(struct feed *feed, const char *id, int64_t from_ns, int64_t to_ns,
                 const struct consumer *consumer, struct losses *losses, struct error *error)
{
    char current[FEED_ID_BYTES];
    struct ring_excerpt excerpt = {0};
    bool read = false;
    if (!feed_take_all(feed, current, &excerpt))
        error_no_memory(error);
    else if (id && strcmp(id, current) != 0)
        error_set(error, "another recording has taken this one's place");
    else if (!excerpt.chunks.count)
        error_set(error, "nothing has been recorded yet");
    else
        read =
            ring_excerpt_read(&excerpt, from_ns, to_ns, consumer, losses) || error_no_memory(error);
    ring_excerpt_free(&excerpt);
    return read;
}
