#include "base/protobuf.h"

#include <string.h>

enum wire_type {
    WIRE_VARINT,
    WIRE_FIXED64,
    WIRE_SIZED,
};

static void add_tag(struct buffer *out, uint32_t field, enum wire_type type)
{
    buffer_add_varint(out, (uint64_t)field << 3 | type);
}

void protobuf_unsigned(struct buffer *out, uint32_t field, uint64_t value)
{
    add_tag(out, field, WIRE_VARINT);
    buffer_add_varint(out, value);
}

void protobuf_integer(struct buffer *out, uint32_t field, int64_t value)
{
    protobuf_unsigned(out, field, (uint64_t)value);
}

void protobuf_fixed64(struct buffer *out, uint32_t field, uint64_t value)
{
    uint8_t bytes[sizeof value];
    little_endian_store(bytes, value, sizeof bytes);
    add_tag(out, field, WIRE_FIXED64);
    buffer_add(out, bytes, sizeof bytes);
}

void protobuf_double(struct buffer *out, uint32_t field, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    protobuf_fixed64(out, field, bits);
}

void protobuf_bytes(struct buffer *out, uint32_t field, const void *bytes, size_t size)
{
    add_tag(out, field, WIRE_SIZED);
    buffer_add_block(out, bytes, size);
}

void protobuf_text(struct buffer *out, uint32_t field, const char *text)
{
    protobuf_bytes(out, field, text, strlen(text));
}

size_t protobuf_begin(struct buffer *out, uint32_t field)
{
    /* Most messages are short, so one byte is left for the size. */
    protobuf_bytes(out, field, "", 0);
    return out->size;
}

void protobuf_end(struct buffer *out, size_t begun)
{
    if (out->failed)
        return;
    size_t size = out->size - begun;
    uint8_t prefix[VARINT_MAX_SIZE];
    size_t extra = (size_t)(varint_store(prefix, size) - prefix) - 1;
    if (extra) {
        if (!buffer_reserve(out, extra))
            return;
        memmove(out->bytes + begun + extra, out->bytes + begun, size);
        out->size += extra;
    }
    memcpy(out->bytes + begun - 1, prefix, extra + 1);
}
