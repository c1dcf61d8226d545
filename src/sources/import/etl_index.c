#include "sources/import/etl_index.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "formats/xpress.h"

/* A buffer's header, and enough to unpack its first time stamp. */
#define PROBE_SIZE (ETL_BUFFER_HEADER_SIZE + 2 * ETL_PEEK_SIZE)
#define SEARCH_SIZE 16384

size_t etl_index_read(struct etl_index *index, int64_t offset, uint8_t *out, size_t size)
{
    FILE *stream = index->input->stream;
    if (index->failed)
        return 0;
    bool is_there = fseeko(stream, offset, SEEK_SET) == 0;
    size_t got = is_there ? fread(out, 1, size, stream) : 0;
    if (!is_there || ferror(stream)) {
        index->failed = true;
        error_set(&index->error, "cannot read %s: %s", index->input->path, strerror(errno));
    }
    return got;
}

bool etl_index_run_out_of_memory(struct etl_index *index)
{
    index->failed = true;
    return error_no_memory(&index->error);
}

size_t etl_unpack(const struct etl_buffer *buffer, const uint8_t *stored, size_t stored_size,
                  uint8_t *out, size_t capacity)
{
    const uint8_t *body = stored + ETL_BUFFER_HEADER_SIZE;
    size_t size =
        (size_t)min_i64((int64_t)stored_size, buffer->stored_size) - ETL_BUFFER_HEADER_SIZE;
    capacity = (size_t)min_i64((int64_t)capacity, buffer->event_bytes);
    if (buffer->is_compressed)
        return xpress_unpack(body, size, out, capacity);
    size = size < capacity ? size : capacity;
    memcpy(out, body, size);
    return size;
}

static bool probe(const uint8_t *bytes, size_t size, struct etl_place *place)
{
    uint8_t first[ETL_PEEK_SIZE];
    if (!etl_read_buffer(bytes, size, &place->buffer))
        return false;
    place->first_ticks =
        etl_peek_ticks(first, etl_unpack(&place->buffer, bytes, size, first, sizeof first));
    return true;
}

/* Where the next buffer after damage begins, or the file's end. Buffers have no magic number, so
 * it takes a sound header, of a buffer that was saved, with an event behind it. */
static int64_t search(struct etl_index *index, int64_t from)
{
    uint8_t bytes[SEARCH_SIZE + PROBE_SIZE];
    bool only_zeros = true;
    int64_t offset = from;
    for (size_t size; (size = etl_index_read(index, offset, bytes, sizeof bytes));) {
        /* No buffer begins in zeros, which may go on for gigabytes. */
        if (size == sizeof bytes && !bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0) {
            offset += SEARCH_SIZE;
            continue;
        }
        for (size_t at = 0; at < size && at < SEARCH_SIZE; at++, offset++) {
            struct etl_place place;
            if (probe(bytes + at, size - at, &place) && place.first_ticks > 0 &&
                little_endian_load(bytes + at + 4, 4) != 0) {
                index->scan.skipped_bytes += offset - from;
                return offset;
            }
            only_zeros &= !bytes[at];
        }
    }
    /* A file may be made at its full size before it is filled. */
    if (!only_zeros && offset - from < ETL_BUFFER_HEADER_SIZE)
        index->scan.is_cut = true;
    else if (!only_zeros)
        index->scan.skipped_bytes += offset - from;
    return index->file_size;
}

static int compare_places(const void *left, const void *right)
{
    const struct etl_place *a = left, *b = right;
    if (a->first_ticks != b->first_ticks)
        return a->first_ticks < b->first_ticks ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void keep_earliest(struct etl_index *index)
{
    if (index->window.count)
        qsort(index->window.items, index->window.count, sizeof *index->window.items,
              compare_places);
    if (index->window.count > ETL_INDEX_WINDOW) {
        index->window.count = ETL_INDEX_WINDOW;
        index->is_last_window = false;
    }
}

static void consider(struct etl_index *index, const struct etl_place *place)
{
    if (index->window.count == (size_t)2 * ETL_INDEX_WINDOW)
        keep_earliest(index);
    bool is_too_late = !index->is_last_window &&
                       compare_places(place, &index->window.items[ETL_INDEX_WINDOW - 1]) > 0;
    if (!is_too_late && !ARRAY_PUSH(index->window, *place))
        etl_index_run_out_of_memory(index);
}

/* Replaces the window with the buffers that follow it. */
static void scan(struct etl_index *index)
{
    struct etl_place last = {.first_ticks = ETL_NO_TICKS, .offset = -1}, place = {0};
    if (index->window.count)
        last = index->window.items[index->window.count - 1];
    index->window.count = index->next = 0;
    index->is_last_window = true;
    index->scan = (struct etl_scan){0};
    while (place.offset < index->file_size && !index->failed) {
        uint8_t bytes[PROBE_SIZE];
        if (!probe(bytes, etl_index_read(index, place.offset, bytes, sizeof bytes), &place)) {
            place.offset = search(index, place.offset);
            continue;
        }
        if (++index->scan.buffers > ETL_MAX_BUFFERS) {
            index->failed = true;
            error_set(&index->error, "cannot import %s: it has more than %d buffers",
                      index->input->path, ETL_MAX_BUFFERS);
        } else if (compare_places(&place, &last) > 0) {
            consider(index, &place);
        }
        int64_t end = place.offset + place.buffer.stored_size;
        /* A damaged size would hide the buffers that it seems to cover. */
        if (end > index->file_size) {
            int64_t skipped_bytes = index->scan.skipped_bytes;
            end = search(index, place.offset + ETL_BUFFER_HEADER_SIZE);
            if (end == index->file_size) {
                index->scan.skipped_bytes = skipped_bytes;
                index->scan.is_cut = true;
            }
        }
        place.offset = end;
    }
    keep_earliest(index);
}

const struct etl_place *etl_index_peek(struct etl_index *index)
{
    if (index->next == index->window.count && !index->is_last_window)
        scan(index);
    return index->next < index->window.count && !index->failed ? &index->window.items[index->next]
                                                               : NULL;
}
