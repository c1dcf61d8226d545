#include "timeline/ring.h"

#include <stdlib.h>
#include <string.h>

/* A line between two samples can cross a range's edge, and no track is read less often. */
#define NEIGHBOUR_NS (10 * NS_PER_S)

struct ring {
    size_t max_bytes, bytes;
    int64_t max_age_ns;
    ARRAY(struct ring_chunk *) chunks;
    uint64_t start, newest_segment;
    size_t second_segment; /* an index into `chunks`; 0 if there is only one */
};

static bool starts_segment(const struct ring_chunk *chunk)
{
    return chunk->header.flags & CHUNK_STARTS_SEGMENT;
}

/* A quiet program's chunks are so small that their upkeep counts. */
static size_t footprint(const struct ring_chunk *chunk)
{
    return sizeof(struct ring_chunk *) + sizeof *chunk + chunk->size;
}

static void let_go(struct ring_chunk *chunk)
{
    if (atomic_fetch_sub(&chunk->holders, 1) == 1)
        free(chunk);
}

struct ring *ring_create(size_t max_bytes, int64_t max_age_ns)
{
    struct ring *ring = malloc(sizeof *ring);
    if (ring)
        *ring = (struct ring){.max_bytes = max_bytes, .max_age_ns = max_age_ns};
    return ring;
}

void ring_destroy(struct ring *ring)
{
    if (!ring)
        return;
    for (size_t i = 0; i < ring->chunks.count; i++)
        let_go(ring->chunks.items[i]);
    free((void *)ring->chunks.items);
    free(ring);
}

static void drop_oldest_segment(struct ring *ring)
{
    struct ring_chunk **chunks = ring->chunks.items;
    size_t dropped = ring->second_segment;
    for (size_t i = 0; i < dropped; i++) {
        ring->bytes -= footprint(chunks[i]);
        let_go(chunks[i]);
    }
    ring->start += dropped;
    ring->chunks.count -= dropped;
    memmove((void *)chunks, (void *)(chunks + dropped),
            ring->chunks.count * sizeof(struct ring_chunk *));
    ring->second_segment = 0;
    for (size_t i = 1; i < ring->chunks.count && !ring->second_segment; i++)
        if (starts_segment(chunks[i]))
            ring->second_segment = i;
}

static bool holds_too_much(const struct ring *ring, int64_t now_ns)
{
    return ring->second_segment &&
           (ring->bytes > ring->max_bytes ||
            now_ns - ring->chunks.items[ring->second_segment]->header.since_ns >= ring->max_age_ns);
}

bool ring_add(struct ring *ring, const uint8_t *bytes, size_t size)
{
    struct chunk_header header;
    if (!chunk_read_header(bytes, size, &header))
        return false;
    struct ring_chunk *chunk = malloc(sizeof *chunk + size);
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    if (!chunk || !ARRAY_PUSH(ring->chunks, chunk)) {
        free(chunk);
        return false;
    }
    atomic_init(&chunk->holders, 1);
    chunk->header = header;
    chunk->size = size;
    memcpy(chunk->bytes, bytes, size);
    ring->bytes += footprint(chunk);
    if (starts_segment(chunk)) {
        ring->newest_segment = ring_end(ring) - 1;
        if (!ring->second_segment)
            ring->second_segment = ring->chunks.count - 1;
    }
    while (holds_too_much(ring, header.times.now_ns))
        drop_oldest_segment(ring);
    return true;
}

uint64_t ring_start(const struct ring *ring)
{
    return ring->start;
}

uint64_t ring_newest_segment(const struct ring *ring)
{
    return ring->newest_segment;
}

uint64_t ring_end(const struct ring *ring)
{
    return ring->start + ring->chunks.count;
}

bool ring_find_after(const struct ring *ring, uint32_t sequence, uint64_t *position)
{
    size_t after = ring->chunks.count;
    while (after && ring->chunks.items[after - 1]->header.sequence != sequence)
        after--;
    *position = ring->start + after;
    return after || (ring->chunks.count && ring->chunks.items[0]->header.sequence - 1 == sequence);
}

bool ring_take(const struct ring *ring, uint64_t position, size_t most,
               struct ring_excerpt *excerpt)
{
    size_t first = (size_t)(position - ring->start), left = ring->chunks.count - first;
    size_t count = left < most ? left : most;
    if (!ARRAY_RESERVE(excerpt->chunks, excerpt->chunks.count + count))
        return false;
    for (size_t i = first; i < first + count; i++) {
        struct ring_chunk *chunk = ring->chunks.items[i];
        atomic_fetch_add(&chunk->holders, 1);
        excerpt->chunks.items[excerpt->chunks.count++] = chunk;
        excerpt->size += chunk->size;
    }
    return true;
}

void ring_excerpt_free(struct ring_excerpt *excerpt)
{
    for (size_t i = 0; i < excerpt->chunks.count; i++)
        let_go(excerpt->chunks.items[i]);
    free((void *)excerpt->chunks.items);
    *excerpt = (struct ring_excerpt){0};
}

static size_t first_needed(const struct ring_excerpt *excerpt, int64_t from_ns)
{
    size_t first = 0;
    for (size_t i = 0; i < excerpt->chunks.count; i++) {
        const struct ring_chunk *chunk = excerpt->chunks.items[i];
        if (starts_segment(chunk))
            first = i;
        if (chunk->header.times.last_ns + NEIGHBOUR_NS >= from_ns)
            break;
    }
    return first;
}

/* A long run is stored when it ends, so any later chunk may reach back into the range. */
static size_t end_of_needed(const struct ring_excerpt *excerpt, size_t first, int64_t to_ns)
{
    size_t end = excerpt->chunks.count;
    for (size_t i = end; i > first + 1; i--) {
        const struct ring_chunk *chunk = excerpt->chunks.items[i - 1];
        if (chunk->header.times.first_ns - NEIGHBOUR_NS <= to_ns)
            break;
        if (starts_segment(chunk))
            end = i - 1;
    }
    return end;
}

bool ring_excerpt_read(const struct ring_excerpt *excerpt, int64_t from_ns, int64_t to_ns,
                       const struct consumer *consumer, struct losses *losses)
{
    struct decoder *decoder = decoder_create(consumer);
    if (!decoder)
        return false;
    size_t first = first_needed(excerpt, from_ns), end = end_of_needed(excerpt, first, to_ns);
    for (size_t i = first; i < end; i++)
        if (!decoder_feed(decoder, excerpt->chunks.items[i]->bytes, excerpt->chunks.items[i]->size))
            break;
    bool finished = decoder_finish(decoder, losses);
    decoder_destroy(decoder);
    return finished;
}
