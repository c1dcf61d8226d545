#include "formats/xpress.h"

#include "base/buffer.h"

#define SHORTEST_MATCH 3

static uint32_t take(struct cursor *in, size_t size)
{
    if (cursor_left(in) < size)
        return cursor_fail(in);
    in->at += size;
    return (uint32_t)little_endian_load(in->at - size, size);
}

/* The length of a match whose first three bits are all set. Two such matches share a byte, and
 * `*spare` holds its second half, or -1. */
static uint64_t take_long_length(struct cursor *in, int *spare)
{
    uint32_t length = (uint32_t)*spare;
    if (*spare < 0) {
        length = take(in, 1);
        *spare = (int)(length >> 4);
        length &= 15;
    } else {
        *spare = -1;
    }
    if (length < 15)
        return 7 + length;
    length = take(in, 1);
    if (length < 255)
        return 7 + 15 + length;
    length = take(in, 2);
    if (!length)
        length = take(in, 4);
    return length >= 7 + 15 ? length : cursor_fail(in);
}

size_t xpress_unpack(const uint8_t *packed, size_t packed_size, uint8_t *out, size_t capacity)
{
    struct cursor in = cursor_over(packed, packed_size);
    size_t size = 0;
    uint32_t flags = 0, flags_left = 0;
    int spare = -1;
    while (size < capacity) {
        if (!flags_left) {
            flags = take(&in, 4);
            flags_left = 32;
        }
        if (!cursor_left(&in))
            break;
        if (!(flags >> --flags_left & 1)) {
            out[size++] = *in.at++;
            continue;
        }
        uint32_t match = take(&in, 2);
        size_t distance = match / 8 + 1;
        uint64_t length = match % 8 == 7 ? take_long_length(&in, &spare) : match % 8;
        if (in.failed || distance > size)
            break;
        for (length += SHORTEST_MATCH; length && size < capacity; length--, size++)
            out[size] = out[size - distance];
    }
    return size;
}
