/* Lists a trace's buffers in the order of their first events, in a fixed amount of memory. */
#pragma once

#include "base/array.h"
#include "formats/etl.h"
#include "sources/import/importer.h"

/* The file's buffer headers are scanned once for each this many buffers. */
#define ETL_INDEX_WINDOW 16384
#define ETL_MAX_BUFFERS 1000000

struct etl_place {
    int64_t first_ticks, offset;
    struct etl_buffer buffer;
};

/* What the latest scan found. */
struct etl_scan {
    int64_t buffers;
    int64_t skipped_bytes; /* that belong to no buffer */
    bool is_cut;           /* the file ends inside a buffer */
};

/* All zeros, with `input` and `file_size` set, is one at its start. */
struct etl_index {
    const struct import_input *input;
    int64_t file_size;
    struct etl_scan scan;
    ARRAY(struct etl_place) window;
    size_t next;
    bool is_last_window;
    bool failed; /* and `error` says why */
    struct error error;
};

/* The next buffer, which stays the next until `index->next` is raised. NULL at the end, and after
 * a failure. */
const struct etl_place *etl_index_peek(struct etl_index *index);
/* Returns how many bytes there were. */
size_t etl_index_read(struct etl_index *index, int64_t offset, uint8_t *out, size_t size);
/* Always false. */
bool etl_index_run_out_of_memory(struct etl_index *index);

/* The first of a buffer's event bytes, from as much of the buffer as there is. */
size_t etl_unpack(const struct etl_buffer *buffer, const uint8_t *stored, size_t stored_size,
                  uint8_t *out, size_t capacity);
