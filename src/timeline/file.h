/* A recording on disk: a header, then chunks. docs/format.md specifies the bytes. */
#pragma once

#include "base/buffer.h"
#include "timeline/decoder.h"

struct recording_file;

/* Creates the file and writes its header, so that a full disk shows at once. */
struct recording_file *recording_file_create(const char *path, bool overwrite, struct error *error);
/* Hands a chunk to the OS. After a failure, later chunks are refused with the same error. */
bool recording_file_append(struct recording_file *file, const uint8_t *chunk, size_t size,
                           struct error *error);
/* Frees `file`, which may be NULL. False if any write failed. */
bool recording_file_close(struct recording_file *file, struct error *error);

/* Adds what a file holds before its chunks. */
void recording_file_add_header(struct buffer *out);

/* Streams a whole file to `consumer`, passing over damage. False if it cannot be read, is no
 * recording, is of a later format, holds no whole chunk, or if the consumer stopped. */
bool recording_file_read(const char *path, const struct consumer *consumer, struct losses *losses,
                         struct error *error);

/* Takes a chunk as decoder_feed() does: it may be damaged, or empty for a stretch that is none. */
typedef bool chunk_taker(void *context, const uint8_t *chunk, size_t size);
/* The same, without decoding. */
bool recording_file_read_chunks(const char *path, chunk_taker *take, void *context,
                                struct error *error);
