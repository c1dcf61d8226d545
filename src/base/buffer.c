#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (buffer->bytes && size <= buffer->capacity - buffer->size)
        return buffer->bytes + buffer->size;
    if (size > SIZE_MAX - buffer->size ||
        !array_grow(&buffer->bytes, &buffer->capacity, buffer->size + size, 1)) {
        buffer->failed = true;
        return NULL;
    }
    return buffer->bytes + buffer->size;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    uint8_t *out = size ? buffer_reserve(buffer, size) : NULL;
    if (!out)
        return;
    memcpy(out, bytes, size);
    buffer->size += size;
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *out = buffer_reserve(buffer, VARINT_MAX_SIZE);
    if (out)
        buffer->size += (size_t)(varint_store(out, value) - out);
}

void buffer_add_signed(struct buffer *buffer, int64_t value)
{
    buffer_add_varint(buffer, zigzag_encode(value));
}

void buffer_add_block(struct buffer *buffer, const void *bytes, size_t size)
{
    buffer_add_varint(buffer, size);
    buffer_add(buffer, bytes, size);
}

void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

void buffer_empty(struct buffer *buffer)
{
    buffer_clear(buffer);
    array_trim(&buffer->bytes, &buffer->capacity, 0, 1);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

struct cursor cursor_over(const void *bytes, size_t size)
{
    const uint8_t *at = bytes ? bytes : "";
    return (struct cursor){.at = at, .end = at + size};
}

bool cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
    return false;
}

struct cursor cursor_block(struct cursor *cursor)
{
    uint64_t size = cursor_varint(cursor);
    if (cursor->failed || size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return *cursor;
    }
    cursor->at += size;
    return (struct cursor){.at = cursor->at - size, .end = cursor->at};
}

void little_endian_store(uint8_t *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        out[i] = (uint8_t)(value >> (8 * i));
}

uint64_t little_endian_load(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}
