/* Writing and reading bytes. Both remember a failure, so that it is checked once, at the end. */
#pragma once

#include "base/common.h"

#define VARINT_MAX_SIZE 10

/* Growable bytes. One that is all zeros is empty. */
struct buffer {
    uint8_t *bytes;
    size_t size, capacity;
    bool failed; /* memory ran out, so something is missing */
};

/* Room for `size` more bytes, at the end. The caller adds what it used to `size`. Or NULL. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
/* Without its NUL. */
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_varint(struct buffer *buffer, uint64_t value);
void buffer_add_signed(struct buffer *buffer, int64_t value);
/* Adds a size as a varint, then that many bytes. */
void buffer_add_block(struct buffer *buffer, const void *bytes, size_t size);
/* Empties it and forgets a failure, but keeps the memory. */
void buffer_clear(struct buffer *buffer);
/* The same, but keeps only a little memory. */
void buffer_empty(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

/* Reads bytes that cannot be trusted. After a failure it is at its end, and gives zeros. */
struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

struct cursor cursor_over(const void *bytes, size_t size);
/* Always false. */
bool cursor_fail(struct cursor *cursor);
/* Reads what buffer_add_block wrote. */
struct cursor cursor_block(struct cursor *cursor);

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

/* Maps 0, -1, 1, -2 to 0, 1, 2, 3, so that small numbers of either sign make short varints. */
static inline uint64_t zigzag_encode(int64_t value)
{
    return ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t zigzag_decode(uint64_t value)
{
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

/* Writes seven bits a byte, lowest first, and returns the end. */
static inline uint8_t *varint_store(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < (shift == 63 ? 2 : 0x80))
            return value;
    }
    cursor->at = cursor->end;
    cursor->failed = true;
    return 0;
}

static inline int64_t cursor_signed(struct cursor *cursor)
{
    return zigzag_decode(cursor_varint(cursor));
}

void little_endian_store(uint8_t *out, uint64_t value, size_t size);
uint64_t little_endian_load(const uint8_t *bytes, size_t size);
