/* How much of a recording a ring keeps. It drops whole segments, so a small one needs them short.
 */
#pragma once

#include "base/common.h"

/* Each is 0 for the ring's default. */
struct retention {
    size_t bytes;
    int64_t age_ns;
};

#define LONGEST_SEGMENT_NS (30 * NS_PER_S)
#define LARGEST_SEGMENT_BYTES (INT64_C(4) << 20)
#define SEGMENTS_IN_RING 8

static inline int64_t retention_segment_ns(struct retention kept)
{
    return kept.age_ns ? min_i64(kept.age_ns / SEGMENTS_IN_RING, LONGEST_SEGMENT_NS)
                       : LONGEST_SEGMENT_NS;
}

static inline size_t retention_segment_bytes(struct retention kept)
{
    int64_t share = (int64_t)kept.bytes / SEGMENTS_IN_RING;
    return (size_t)(share ? min_i64(share, LARGEST_SEGMENT_BYTES) : LARGEST_SEGMENT_BYTES);
}

/* For ring_create(), which holds up to a segment more than it is told. */
static inline int64_t retention_ring_age_ns(struct retention kept)
{
    return kept.age_ns ? kept.age_ns - retention_segment_ns(kept) : 0;
}
