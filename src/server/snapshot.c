#include "server/snapshot.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/clock.h"
#include "timeline/fields.h"
#include "timeline/file.h"

#define BATCH_BYTES ((size_t)512 << 10)
/* For the file's header and the closing chunk. */
#define FRAME_BYTES 2048
/* An inference is on the timeline this long after its end, at the latest. */
#define JOIN_DELAY_NS (200 * NS_PER_MS)
/* A recording that has stalled is not waited for any longer. */
#define PATIENCE_NS (30 * NS_PER_S)

struct snapshot {
    struct feed *feed;
    struct snapshot_cause cause;
    int64_t origin_ns, end_ns, heard_ns;
    size_t room;
    bool has_begun, hurries;

    struct feed_place place;
    struct ring_excerpt taken; /* held, so that the ring's turnover takes none of it */
    size_t next;

    /* Of the latest chunk that was added. */
    struct chunk_header last;
    struct buffer records;
    bool recording_has_ended;
};

/* A quarter of the room is kept for what comes after. */
static size_t first_that_fits(const struct ring_excerpt *past, size_t room)
{
    size_t first = 0, left = past->size;
    for (size_t i = 0; i < past->chunks.count; i++) {
        const struct ring_chunk *chunk = past->chunks.items[i];
        if (chunk->header.flags & CHUNK_STARTS_SEGMENT) {
            first = i;
            if (left <= room - room / 4)
                break;
        }
        left -= chunk->size;
    }
    return first;
}

static bool take_past(struct snapshot *snapshot, struct error *error)
{
    /* The ring may drop its oldest segment between the two calls. */
    for (int tries = 0; tries < 8 && !snapshot->taken.chunks.count; tries++) {
        struct feed_extent extent;
        feed_extent(snapshot->feed, &extent);
        snapshot->place = extent.start;
        feed_take(snapshot->feed, &snapshot->place, SIZE_MAX, &snapshot->taken);
    }
    if (!snapshot->taken.chunks.count)
        return error_set(error, "nothing has been recorded yet");
    snapshot->next = first_that_fits(&snapshot->taken, snapshot->room);
    return snapshot->taken.chunks.items[snapshot->next]->size <= snapshot->room ||
           error_set(error, "snapshots.quota_mb is too small for any of the recording");
}

struct snapshot *snapshot_begin(struct feed *feed, const struct snapshot_cause *cause,
                                int64_t end_ns, size_t max_bytes, struct error *error)
{
    struct snapshot *snapshot = malloc(sizeof *snapshot);
    if (!snapshot) {
        error_no_memory(error);
        return NULL;
    }
    *snapshot = (struct snapshot){.feed = feed,
                                  .cause = *cause,
                                  .heard_ns = os_clock_ns(),
                                  .end_ns = end_ns + JOIN_DELAY_NS,
                                  .room = max_bytes > FRAME_BYTES ? max_bytes - FRAME_BYTES : 0};
    if (!take_past(snapshot, error)) {
        snapshot_destroy(snapshot);
        return NULL;
    }
    struct feed_status status;
    feed_status(feed, &status);
    snapshot->origin_ns = status.start_ns;
    return snapshot;
}

void snapshot_destroy(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    if (snapshot->hurries)
        feed_unwatch(snapshot->feed);
    ring_excerpt_free(&snapshot->taken);
    buffer_free(&snapshot->records);
    free(snapshot);
}

void snapshot_extend(struct snapshot *snapshot, int64_t end_ns)
{
    snapshot->end_ns = max_i64(snapshot->end_ns, end_ns + JOIN_DELAY_NS);
}

void snapshot_add_cause(struct snapshot *snapshot, const struct snapshot_cause *cause)
{
    char *text = snapshot->cause.text;
    size_t length = strlen(text), room = sizeof snapshot->cause.text - length;
    if ((size_t)snprintf(text + length, room, "; then %s", cause->text) >= room)
        text[length] = '\0';
}

int64_t snapshot_origin_ns(const struct snapshot *snapshot)
{
    return snapshot->origin_ns;
}

static void add_sealed(struct buffer *out, const struct chunk_header *header,
                       const struct buffer *records)
{
    struct buffer sealed = {0};
    if (chunk_seal(&sealed, header, records))
        buffer_add(out, sealed.bytes, sealed.size);
    else
        out->failed = true;
    buffer_free(&sealed);
}

static void unpack(struct snapshot *snapshot, const struct ring_chunk *chunk)
{
    buffer_clear(&snapshot->records);
    uint8_t *records = buffer_reserve(&snapshot->records, chunk->header.record_bytes);
    if (records && chunk_unpack(chunk->bytes, &chunk->header, records))
        snapshot->records.size = chunk->header.record_bytes;
}

static void add_chunk(struct snapshot *snapshot, const struct ring_chunk *chunk, struct buffer *out)
{
    snapshot->room -= chunk->size;
    snapshot->last = chunk->header;
    snapshot->recording_has_ended = chunk->header.flags & CHUNK_IS_LAST;
    if (!snapshot->recording_has_ended) {
        buffer_add(out, chunk->bytes, chunk->size);
        return;
    }
    /* The closing chunk is still to come. */
    snapshot->last.flags &= ~(uint32_t)CHUNK_IS_LAST;
    unpack(snapshot, chunk);
    add_sealed(out, &snapshot->last, &snapshot->records);
}

static void add_note(struct buffer *records, const struct note *note)
{
    struct buffer fields = {0};
    note_write(&fields, note);
    buffer_add_varint(records, RECORD_NOTE);
    buffer_add_block(records, fields.bytes, fields.size);
    records->failed |= fields.failed;
    buffer_free(&fields);
}

/* Open spans count only in a file's last chunk, and a hung run is often why it was saved. */
static void add_open_spans(struct buffer *records, const struct buffer *latest, size_t room)
{
    for (struct cursor in = cursor_over(latest->bytes, latest->size); cursor_left(&in);) {
        uint64_t kind = cursor_varint(&in);
        struct cursor block = cursor_block(&in);
        if (kind != RECORD_OPEN_SPANS || records->size + cursor_left(&block) > room)
            continue;
        buffer_add_varint(records, kind);
        buffer_add_block(records, block.at, cursor_left(&block));
    }
}

static void add_closing_chunk(struct snapshot *snapshot, struct buffer *out)
{
    const struct snapshot_cause *cause = &snapshot->cause;
    struct chunk_header header = snapshot->last;
    int64_t now_ns = header.times.now_ns;
    header.flags = CHUNK_IS_LAST;
    header.sequence++;
    header.since_ns = now_ns;
    struct buffer records = {0};
    int64_t cause_ns = min_i64(cause->time_ns, now_ns);
    header.times.first_ns = min_i64(header.times.first_ns, cause_ns);
    header.times.last_ns = now_ns;
    add_note(&records, &(struct note){NOTE_SNAPSHOT, cause_ns, cause->pid, UNKNOWN, cause->text});
    if (!snapshot->recording_has_ended)
        add_note(&records, &(struct note){NOTE_TARGET_RUNNING, now_ns, UNKNOWN, UNKNOWN, ""});
    add_open_spans(&records, &snapshot->records, (snapshot->room + FRAME_BYTES) / 2);
    add_sealed(out, &header, &records);
    buffer_free(&records);
}

/* False if no more will come. */
static bool take_more(struct snapshot *snapshot)
{
    struct feed_status status;
    feed_status(snapshot->feed, &status); /* first, so that no chunk slips in between */
    ring_excerpt_free(&snapshot->taken);
    snapshot->next = 0;
    if (!feed_take(snapshot->feed, &snapshot->place, SIZE_MAX, &snapshot->taken))
        return false;
    int64_t now_ns = os_clock_ns();
    if (now_ns + JOIN_DELAY_NS >= snapshot->end_ns && !snapshot->hurries) {
        snapshot->hurries = true;
        feed_watch(snapshot->feed);
    }
    if (snapshot->taken.chunks.count)
        snapshot->heard_ns = now_ns;
    return snapshot->taken.chunks.count || (status.state == FEED_RECORDING && !status.is_closed &&
                                            now_ns < snapshot->heard_ns + PATIENCE_NS);
}

/* One flush can make several chunks, and only the next one shows that they have all come. */
static bool lies_beyond(const struct snapshot *snapshot, const struct ring_chunk *chunk)
{
    int64_t flushed_ns = snapshot->last.times.now_ns;
    return chunk->size > snapshot->room ||
           (flushed_ns >= snapshot->end_ns && chunk->header.times.now_ns > flushed_ns);
}

bool snapshot_read(struct snapshot *snapshot, struct buffer *out)
{
    if (!snapshot->has_begun)
        recording_file_add_header(out);
    snapshot->has_begun = true;
    bool goes_on = snapshot->next < snapshot->taken.chunks.count || take_more(snapshot);
    const struct ring_chunk *added = NULL;
    while (goes_on && snapshot->next < snapshot->taken.chunks.count && out->size < BATCH_BYTES) {
        const struct ring_chunk *chunk = snapshot->taken.chunks.items[snapshot->next++];
        if ((goes_on = !lies_beyond(snapshot, chunk))) {
            add_chunk(snapshot, added = chunk, out);
            goes_on = !snapshot->recording_has_ended;
        }
    }
    if (added)
        unpack(snapshot, added);
    if (!goes_on)
        add_closing_chunk(snapshot, out);
    return goes_on;
}
