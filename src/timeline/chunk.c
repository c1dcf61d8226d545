#include "timeline/chunk.h"

#include <lz4.h>
#include <string.h>
#include <xxhash.h>

enum header_offset {
    AT_FLAGS = 4,
    AT_SEQUENCE = 8,
    AT_STORED_SIZE = 12,
    AT_RECORD_BYTES = 16,
    AT_FIRST = 20,
    AT_LAST = 28,
    AT_SINCE = 36,
    AT_NOW = 44,
    AT_WALL = 52,
    AT_CHECKSUM = 60,
    AT_HEADER_CHECKSUM = 64,
};

/* An LZ4 block of one run of literals: its length, in a nibble and then in bytes of up to 255. */
static int store_plainly(const char *source, char *stored, int size)
{
    uint8_t *at = (uint8_t *)stored;
    *at++ = (uint8_t)(min_i64(size, 15) << 4);
    for (int left = size - 15; left >= 0; left -= 255)
        *at++ = (uint8_t)min_i64(left, 255);
    memcpy(at, source, (size_t)size);
    return (int)(at - (uint8_t *)stored) + size;
}

bool chunk_seal(struct buffer *out, const struct chunk_header *header, const struct buffer *records)
{
    buffer_clear(out);
    if (records->failed || records->size > CHUNK_MAX_RECORD_BYTES)
        return false;
    int room = LZ4_compressBound((int)records->size);
    uint8_t *chunk = buffer_reserve(out, CHUNK_HEADER_SIZE + (size_t)room);
    if (!chunk)
        return false;
    char *stored = (char *)chunk + CHUNK_HEADER_SIZE;
    const char *source = records->bytes ? (const char *)records->bytes : "";
    int size = (int)records->size;
    size_t stored_size =
        (size_t)(header->uncompressed ? store_plainly(source, stored, size)
                                      : LZ4_compress_default(source, stored, size, room));
    memcpy(chunk, CHUNK_MAGIC, AT_FLAGS);
    little_endian_store(chunk + AT_FLAGS, header->flags, 4);
    little_endian_store(chunk + AT_SEQUENCE, header->sequence, 4);
    little_endian_store(chunk + AT_STORED_SIZE, stored_size, 4);
    little_endian_store(chunk + AT_RECORD_BYTES, records->size, 4);
    little_endian_store(chunk + AT_FIRST, (uint64_t)header->times.first_ns, 8);
    little_endian_store(chunk + AT_LAST, (uint64_t)header->times.last_ns, 8);
    little_endian_store(chunk + AT_SINCE, (uint64_t)header->since_ns, 8);
    little_endian_store(chunk + AT_NOW, (uint64_t)header->times.now_ns, 8);
    little_endian_store(chunk + AT_WALL, (uint64_t)header->times.wall_ns, 8);
    little_endian_store(chunk + AT_CHECKSUM, XXH32(stored, stored_size, 0), 4);
    little_endian_store(chunk + AT_HEADER_CHECKSUM, XXH32(chunk, AT_HEADER_CHECKSUM, 0), 4);
    out->size = CHUNK_HEADER_SIZE + stored_size;
    return stored_size > 0;
}

bool chunk_read_header(const uint8_t *bytes, size_t size, struct chunk_header *header)
{
    if (size < CHUNK_HEADER_SIZE || memcmp(bytes, CHUNK_MAGIC, AT_FLAGS) != 0 ||
        little_endian_load(bytes + AT_HEADER_CHECKSUM, 4) != XXH32(bytes, AT_HEADER_CHECKSUM, 0))
        return false;
    *header = (struct chunk_header){
        .flags = (uint32_t)little_endian_load(bytes + AT_FLAGS, 4),
        .sequence = (uint32_t)little_endian_load(bytes + AT_SEQUENCE, 4),
        .stored_size = (uint32_t)little_endian_load(bytes + AT_STORED_SIZE, 4),
        .record_bytes = (uint32_t)little_endian_load(bytes + AT_RECORD_BYTES, 4),
        .times.first_ns = (int64_t)little_endian_load(bytes + AT_FIRST, 8),
        .times.last_ns = (int64_t)little_endian_load(bytes + AT_LAST, 8),
        .since_ns = (int64_t)little_endian_load(bytes + AT_SINCE, 8),
        .times.now_ns = (int64_t)little_endian_load(bytes + AT_NOW, 8),
        .times.wall_ns = (int64_t)little_endian_load(bytes + AT_WALL, 8),
        .checksum = (uint32_t)little_endian_load(bytes + AT_CHECKSUM, 4),
    };
    const struct chunk_times *times = &header->times;
    return header->record_bytes <= CHUNK_MAX_RECORD_BYTES &&
           header->stored_size <= (uint32_t)LZ4_compressBound((int)header->record_bytes) &&
           time_is_valid(times->first_ns) && time_is_valid(times->last_ns) &&
           time_is_valid(times->now_ns) && time_is_valid(times->wall_ns) &&
           time_is_valid(header->since_ns) && times->first_ns <= times->last_ns;
}

bool chunk_is_intact(const uint8_t *chunk, size_t size, const struct chunk_header *header)
{
    return size == CHUNK_HEADER_SIZE + (size_t)header->stored_size &&
           XXH32(chunk + CHUNK_HEADER_SIZE, header->stored_size, 0) == header->checksum;
}

bool chunk_unpack(const uint8_t *chunk, const struct chunk_header *header, uint8_t *records)
{
    int size = (int)header->record_bytes;
    return LZ4_decompress_safe((const char *)chunk + CHUNK_HEADER_SIZE, (char *)records,
                               (int)header->stored_size, size) == size;
}
