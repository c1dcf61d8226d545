/* A provider's GUID from its name: the SHA-1 of a fixed prefix and the name in capital UTF-16. */
#include "formats/tracelogging.h"

#include <string.h>

#include "base/buffer.h"

#define LONGEST_NAME 255
#define BLOCK_BYTES 64

static uint32_t rotate(uint32_t value, int bits)
{
    return value << bits | value >> (32 - bits);
}

/* As FIPS 180-4 gives it. */
static void sha1_block(uint32_t hash[5], const uint8_t *block)
{
    uint32_t words[80] = {0};
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        words[i / 4] = words[i / 4] << 8 | block[i];
    for (size_t i = 16; i < 80; i++)
        words[i] = rotate(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
    uint32_t a = hash[0], b = hash[1], c = hash[2], d = hash[3], e = hash[4];
    for (size_t i = 0; i < 80; i++) {
        uint32_t mixed = i < 20   ? ((b & c) | (~b & d)) + 0x5A827999
                         : i < 40 ? (b ^ c ^ d) + 0x6ED9EBA1
                         : i < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8F1BBCDC
                                  : (b ^ c ^ d) + 0xCA62C1D6;
        uint32_t next = rotate(a, 5) + mixed + e + words[i];
        e = d, d = c, c = rotate(b, 30), b = a, a = next;
    }
    hash[0] += a, hash[1] += b, hash[2] += c, hash[3] += d, hash[4] += e;
}

bool tracelogging_guid_of_name(const char *name, struct guid *guid)
{
    uint8_t message[16 + 2 * LONGEST_NAME + 2 * BLOCK_BYTES] = {0x48, 0x2C, 0x2D, 0xB2, 0xC3, 0x90,
                                                                0x47, 0xC8, 0x87, 0xF8, 0x1A, 0x15,
                                                                0xBF, 0xC1, 0x30, 0xFB};
    size_t size = 16;
    if (!*name || strlen(name) > LONGEST_NAME)
        return false;
    for (const uint8_t *at = (const uint8_t *)name; *at; at++, size += 2) {
        if (*at >= 0x80)
            return false;
        message[size + 1] = *at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at;
    }
    size_t padded = (size + 8) / BLOCK_BYTES * BLOCK_BYTES + BLOCK_BYTES;
    message[size] = 0x80;
    message[padded - 2] = (uint8_t)(size * 8 >> 8);
    message[padded - 1] = (uint8_t)(size * 8);
    uint32_t hash[5] = {0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0};
    for (size_t at = 0; at < padded; at += BLOCK_BYTES)
        sha1_block(hash, message + at);

    uint8_t bytes[16];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(hash[i / 4] >> (24 - 8 * (i % 4)));
    bytes[7] = (bytes[7] & 0x0F) | 0x50; /* the version of a GUID made from a name */
    *guid = (struct guid){(uint32_t)little_endian_load(bytes, 4),
                          (uint16_t)little_endian_load(bytes + 4, 2),
                          (uint16_t)little_endian_load(bytes + 6, 2),
                          {0}};
    memcpy(guid->data4, bytes + 8, sizeof guid->data4);
    return true;
}
