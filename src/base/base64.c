#include "base/base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_add(struct buffer *out, const void *bytes, size_t size)
{
    const uint8_t *in = bytes;
    size_t length = (size + 2) / 3 * 4;
    uint8_t *at = length ? buffer_reserve(out, length) : NULL;
    if (!at)
        return;
    for (size_t i = 0; i < size; i += 3) {
        size_t left = size - i;
        uint32_t group = (uint32_t)in[i] << 16 | (left > 1 ? (uint32_t)in[i + 1] << 8 : 0) |
                         (left > 2 ? in[i + 2] : 0);
        for (size_t digit = 0; digit < 4; digit++)
            *at++ = (uint8_t)(digit > left ? '=' : alphabet[group >> (18 - 6 * digit) & 63]);
    }
    out->size += length;
}
