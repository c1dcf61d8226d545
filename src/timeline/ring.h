/* The recent past of a recording, in memory: whole segments, of which the oldest go first. */
#pragma once

#include <stdatomic.h>

#include "base/array.h"
#include "timeline/chunk.h"

/* It never changes, and lives until the ring and each excerpt have let go of it. */
struct ring_chunk {
    atomic_size_t holders;
    struct chunk_header header;
    size_t size;
    uint8_t bytes[];
};

/* Some chunks, in order. It needs no lock, and may outlive its ring. All zeros is empty. */
struct ring_excerpt {
    ARRAY(struct ring_chunk *) chunks;
    size_t size; /* of all their bytes */
};

/* The caller keeps calls on one ring apart. A chunk's position counts those added before it. */
struct ring;

/* A segment is dropped when the ring takes more than `max_bytes`, or when the later ones cover
 * `max_age_ns`. The newest is never dropped. NULL when out of memory. */
struct ring *ring_create(size_t max_bytes, int64_t max_age_ns);
/* Takes NULL. */
void ring_destroy(struct ring *ring);

/* Copies a stored chunk. False if it has no sound header, or when out of memory. */
bool ring_add(struct ring *ring, const uint8_t *chunk, size_t size);

/* The positions of the oldest chunk, of the newest segment, and of the chunk to come. */
uint64_t ring_start(const struct ring *ring);
uint64_t ring_newest_segment(const struct ring *ring);
uint64_t ring_end(const struct ring *ring);
/* The position that follows the chunk with this sequence number. False if what followed it has
 * been dropped, or there has been no such chunk. */
bool ring_find_after(const struct ring *ring, uint32_t sequence, uint64_t *position);

/* Adds up to `most` chunks, from a position between the start and the end. False when out of
 * memory. */
bool ring_take(const struct ring *ring, uint64_t position, size_t most,
               struct ring_excerpt *excerpt);
/* Leaves it empty. */
void ring_excerpt_free(struct ring_excerpt *excerpt);

/* Streams an excerpt to `consumer`, as recording_file_read() does a file. It passes over the
 * segments at either end that are far from the range. False if the consumer stopped, or when out of
 * memory. */
bool ring_excerpt_read(const struct ring_excerpt *excerpt, int64_t from_ns, int64_t to_ns,
                       const struct consumer *consumer, struct losses *losses);
