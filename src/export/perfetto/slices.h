/* Perfetto's slices must nest on their track, and records come in no such order. So they are
 * gathered, and then laid out. */
#pragma once

#include "export/perfetto/packets.h"

#define SLICES_MAX_BYTES ((size_t)512 << 20)
/* A profile's times are cut to microseconds, so an operator may stick out of its run by this. */
#define OPERATOR_ROUNDING_NS (2 * NS_PER_US)

/* Where two have the same start, the earlier role holds the later. */
enum slice_role {
    ROLE_ALONE, /* it is never inside another: they only overlap */
    ROLE_CALL,
    ROLE_OPERATOR,
};

struct slice {
    uint64_t track;
    int64_t start_ns, end_ns;
    uint32_t fields_at, fields_size;
    enum slice_role role;
};

/* One that is all zeros is empty. */
struct slices {
    ARRAY(struct slice) list;
    struct buffer fields; /* each slice's name and annotations, for the caller to add to */
    size_t fields_taken;
};

/* Takes the fields that were added since the last one. False when out of memory. */
bool slices_add(struct slices *slices, uint64_t track, enum slice_role role, int64_t start_ns,
                int64_t end_ns);
size_t slices_bytes(const struct slices *slices);
/* A slice that cannot nest on its track goes to a further track below that one. */
void slices_write(struct slices *slices, struct packets *packets);
void slices_free(struct slices *slices);
