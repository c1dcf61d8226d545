/* The frame of a stored chunk, and the format's limits. docs/format.md specifies the bytes. */
#pragma once

#include "base/buffer.h"
#include "timeline/decoder.h"

#define CHUNK_HEADER_SIZE 68
#define CHUNK_MAGIC "\xC9\x53\x43\x4B"

#define CHUNK_MAX_RECORD_BYTES ((size_t)4 << 20)
#define CHUNK_MAX_SAMPLES 65536
#define CHUNK_MAX_SPANS 65536
#define CHUNK_MAX_OPERATORS 65536
#define CHUNK_MAX_CPU_SAMPLES 65536
#define CHUNK_MAX_STACKS 65536
#define LIVE_MAX_DEFINITIONS ((size_t)1 << 20)
#define LIVE_MAX_BYTES ((size_t)128 << 20)
#define TIME_LIMIT_NS (INT64_C(1) << 62)

enum chunk_flag {
    CHUNK_STARTS_SEGMENT = 1,
    CHUNK_ENDS_RESTATING = 2, /* with this one, the segment has named all that is alive */
    CHUNK_IS_LAST = 4,
    CHUNK_FOLLOWS_LOSS = 8, /* the writer could not store the one before it */
};

enum record_kind {
    RECORD_DEFINITION = 1,
    RECORD_SAMPLES,
    RECORD_SPANS,
    RECORD_NOTE,
    RECORD_RETIREMENT,
    RECORD_OPEN_SPANS,
    RECORD_CPU_SAMPLES,
    RECORD_MARK,
    RECORD_OPERATORS,
    RECORD_STACKS = 10,
};

struct chunk_header {
    uint32_t flags, sequence;
    struct chunk_times times;
    int64_t since_ns;  /* the flush before this chunk's */
    bool uncompressed; /* only asks it of chunk_seal: such a chunk is read like any other */
    /* chunk_seal fills these in. */
    uint32_t stored_size, record_bytes, checksum;
};

static inline bool time_is_valid(int64_t time_ns)
{
    return time_ns >= 0 && time_ns < TIME_LIMIT_NS;
}

/* Replaces `out` with a whole chunk. False when out of memory, or if `records` is too large. */
bool chunk_seal(struct buffer *out, const struct chunk_header *header,
                const struct buffer *records);

/* False if the bytes do not begin with a whole, sound header. */
bool chunk_read_header(const uint8_t *bytes, size_t size, struct chunk_header *header);
/* True if `size` is that of the chunk, and its checksum holds. */
bool chunk_is_intact(const uint8_t *chunk, size_t size, const struct chunk_header *header);
/* Writes the `record_bytes` bytes of an intact chunk. False if it does not hold that many. */
bool chunk_unpack(const uint8_t *chunk, const struct chunk_header *header, uint8_t *records);
