#include "base/utf16.h"

#include <string.h>

#include "base/text.h"

#define HIGH_SURROGATE 0xD800U
#define LOW_SURROGATE 0xDC00U
#define SURROGATE_MASK 0xFC00U
#define FIRST_PAIRED 0x10000U

static uint32_t unit_at(const uint8_t *bytes, size_t index)
{
    return bytes[2 * index] | (uint32_t)bytes[2 * index + 1] << 8;
}

size_t utf16_to_text(char *out, size_t capacity, const void *bytes, size_t units)
{
    static const uint8_t lead_bits[] = {0, 0, 0xC0, 0xE0, 0xF0};
    if (capacity == 0)
        return 0;
    size_t length = 0;
    for (size_t at = 0; at < units && unit_at(bytes, at); at++) {
        uint32_t code = unit_at(bytes, at);
        if ((code & SURROGATE_MASK) == HIGH_SURROGATE && at + 1 < units &&
            (unit_at(bytes, at + 1) & SURROGATE_MASK) == LOW_SURROGATE)
            code = FIRST_PAIRED + ((code - HIGH_SURROGATE) << 10) +
                   (unit_at(bytes, ++at) - LOW_SURROGATE);
        size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < FIRST_PAIRED ? 3 : 4;
        if (length + size >= capacity)
            break;
        for (size_t i = size - 1; i > 0; i--, code >>= 6)
            out[length + i] = (char)(0x80 | (code & 0x3F));
        out[length] = (char)(lead_bits[size] | code);
        length += size;
    }
    out[length] = '\0';
    return length;
}

static bool is_lone_surrogate(const uint8_t *bytes, size_t size)
{
    return size >= 3 && bytes[0] == 0xED && (bytes[1] & 0xE0) == 0xA0 && (bytes[2] & 0xC0) == 0x80;
}

size_t utf16_from_text(uint16_t *out, size_t capacity, const char *text)
{
    if (capacity == 0)
        return 0;
    size_t length = 0;
    for (size_t left = strlen(text); left;) {
        const uint8_t *bytes = (const uint8_t *)text;
        size_t size = is_lone_surrogate(bytes, left) ? 3 : text_character_length(text, left);
        uint32_t code = size == 0 ? 0xFFFD : size == 1 ? bytes[0] : bytes[0] & (0x7FU >> size);
        for (size_t i = 1; i < size; i++)
            code = code << 6 | (bytes[i] & 0x3FU);
        if (length + 1 + (code >= FIRST_PAIRED) >= capacity)
            break;
        if (code >= FIRST_PAIRED) {
            out[length++] = (uint16_t)(HIGH_SURROGATE + ((code - FIRST_PAIRED) >> 10));
            code = LOW_SURROGATE + (code & 0x3FF);
        }
        out[length++] = (uint16_t)code;
        size += size == 0;
        text += size;
        left -= size;
    }
    out[length] = 0;
    return length;
}
