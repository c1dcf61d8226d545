#include "timeline/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/file.h"
#include "timeline/chunk.h"

#define FORMAT_VERSION 1
#define FILE_HEADER_SIZE 12
#define READ_SIZE ((size_t)64 << 10)

static const uint8_t file_magic[8] = {0x89, 'I', 'S', 'P', 'Y', '\r', '\n', 0x1A};

struct recording_file {
    FILE *stream;
    char *path;
    int failure; /* the errno of the first write that failed */
};

static void make_header(uint8_t header[FILE_HEADER_SIZE])
{
    memcpy(header, file_magic, sizeof file_magic);
    little_endian_store(header + sizeof file_magic, FORMAT_VERSION, 4);
}

void recording_file_add_header(struct buffer *out)
{
    uint8_t header[FILE_HEADER_SIZE];
    make_header(header);
    buffer_add(out, header, sizeof header);
}

bool recording_file_append(struct recording_file *file, const uint8_t *chunk, size_t size,
                           struct error *error)
{
    errno = 0;
    if (!file->failure && fwrite(chunk, 1, size, file->stream) != size)
        file->failure = errno ? errno : EIO;
    return !file->failure ||
           error_set(error, "cannot write %s: %s", file->path, strerror(file->failure));
}

struct recording_file *recording_file_create(const char *path, bool overwrite, struct error *error)
{
    struct recording_file *file = calloc(1, sizeof *file);
    char *path_copy = text_duplicate(path);
    if (!file || !path_copy)
        error_no_memory(error);
    else
        file->stream = os_file_create(path, overwrite, error);
    if (!file || !file->stream) {
        free(path_copy);
        free(file);
        return NULL;
    }
    file->path = path_copy;
    setvbuf(file->stream, NULL, _IONBF, 0);
    uint8_t header[FILE_HEADER_SIZE];
    make_header(header);
    if (recording_file_append(file, header, sizeof header, error))
        return file;
    recording_file_close(file, NULL);
    os_file_remove(path);
    return NULL;
}

bool recording_file_close(struct recording_file *file, struct error *error)
{
    if (!file)
        return true;
    bool written = os_file_close(file->stream, file->path, error);
    if (file->failure)
        written = error_set(error, "cannot write %s: %s", file->path, strerror(file->failure));
    free(file->path);
    free(file);
    return written;
}

/* A window on a stream, which need not be able to seek. */
struct reader {
    FILE *stream;
    const char *path;
    struct buffer window;
    size_t at;
    uint64_t offset; /* of `at`, in the file */
    int failure;     /* an errno */
};

static const uint8_t *reader_bytes(const struct reader *reader)
{
    return reader->window.bytes + reader->at;
}

static size_t reader_left(const struct reader *reader)
{
    return reader->window.size - reader->at;
}

static void reader_skip(struct reader *reader, size_t size)
{
    reader->at += size;
    reader->offset += size;
}

/* False if the file ends before `size` more bytes. */
static bool reader_has(struct reader *reader, size_t size)
{
    size_t left = reader_left(reader);
    if (left >= size || reader->failure || feof(reader->stream))
        return left >= size;
    if (left)
        memmove(reader->window.bytes, reader_bytes(reader), left);
    reader->window.size = left;
    reader->at = 0;
    uint8_t *room = buffer_reserve(&reader->window, size + READ_SIZE);
    if (room)
        reader->window.size += fread(room, 1, size + READ_SIZE, reader->stream);
    if (!room || ferror(reader->stream))
        reader->failure = errno ? errno : EIO;
    return reader_left(reader) >= size;
}

static bool check_reading(const struct reader *reader, struct error *error)
{
    return !reader->failure ||
           error_set(error, "cannot read %s: %s", reader->path, strerror(reader->failure));
}

static bool read_file_header(struct reader *reader, struct error *error)
{
    bool whole = reader_has(reader, FILE_HEADER_SIZE);
    size_t size = reader_left(reader);
    if (!check_reading(reader, error))
        return false;
    if (size == 0)
        return error_set(error, "%s is empty, so it is not an inferspy recording", reader->path);
    if (memcmp(reader_bytes(reader), file_magic,
               size < sizeof file_magic ? size : sizeof file_magic) != 0)
        return error_set(error, "%s is not an inferspy recording", reader->path);
    if (!whole)
        return error_set(error, "%s was cut short within its header", reader->path);
    uint64_t version = little_endian_load(reader_bytes(reader) + sizeof file_magic, 4);
    if (version == 0)
        return error_set(error, "%s has a damaged header: there is no format version 0",
                         reader->path);
    if (version > FORMAT_VERSION)
        return error_set(error,
                         "%s has format version %" PRIu64
                         ", and this inferspy reads up to version %d: use a newer inferspy",
                         reader->path, version, FORMAT_VERSION);
    reader_skip(reader, FILE_HEADER_SIZE);
    return true;
}

/* Moves to the next sound header. False at the end of the file. */
static bool find_chunk(struct reader *reader, struct chunk_header *header)
{
    while (reader_has(reader, CHUNK_HEADER_SIZE)) {
        const uint8_t *bytes = reader_bytes(reader);
        size_t left = reader_left(reader);
        if (chunk_read_header(bytes, left, header))
            return true;
        const uint8_t *next = memchr(bytes + 1, CHUNK_MAGIC[0], left - 1);
        reader_skip(reader, next ? (size_t)(next - bytes) : left);
    }
    return false;
}

/* False if the taker stopped. */
static bool feed_chunks(struct reader *reader, chunk_taker *take, void *context,
                        size_t *intact_count)
{
    uint64_t expected = reader->offset; /* where the last chunk said that it ends */
    for (;;) {
        struct chunk_header header;
        bool found = find_chunk(reader, &header);
        if (reader->offset > expected && !take(context, NULL, 0))
            return false;
        if (!found)
            return true;
        size_t size = CHUNK_HEADER_SIZE + (size_t)header.stored_size;
        bool whole = reader_has(reader, size);
        bool intact = whole && chunk_is_intact(reader_bytes(reader), size, &header);
        if (whole && !take(context, reader_bytes(reader), size))
            return false;
        *intact_count += intact;
        /* Bytes may be missing from a bad chunk, so the next may begin inside it. Looking only one
         * deep keeps the work linear. */
        bool skip_all = intact || (whole && reader->offset < expected);
        expected = reader->offset + size;
        reader_skip(reader, skip_all ? size : CHUNK_HEADER_SIZE);
    }
}

static bool fail_as_stopped(const char *path, struct error *error)
{
    return error_set(error, "stopped reading %s: out of memory, or the output failed", path);
}

static bool read_chunks(struct reader *reader, chunk_taker *take, void *context,
                        struct error *error)
{
    size_t intact_count = 0;
    bool fed = feed_chunks(reader, take, context, &intact_count);
    if (!check_reading(reader, error))
        return false;
    if (!fed)
        return fail_as_stopped(reader->path, error);
    return intact_count > 0 ||
           error_set(error,
                     "%s holds no whole chunk: it is damaged, or was cut short in its first second",
                     reader->path);
}

bool recording_file_read_chunks(const char *path, chunk_taker *take, void *context,
                                struct error *error)
{
    struct reader reader = {.stream = os_file_open(path, error), .path = path};
    if (!reader.stream)
        return false;
    bool read = read_file_header(&reader, error) && read_chunks(&reader, take, context, error);
    fclose(reader.stream);
    buffer_free(&reader.window);
    return read;
}

static bool decode(void *decoder, const uint8_t *chunk, size_t size)
{
    return decoder_feed(decoder, chunk, size);
}

bool recording_file_read(const char *path, const struct consumer *consumer, struct losses *losses,
                         struct error *error)
{
    struct decoder *decoder = decoder_create(consumer);
    if (!decoder)
        return error_no_memory(error);
    bool read = recording_file_read_chunks(path, decode, decoder, error);
    bool finished = decoder_finish(decoder, losses);
    decoder_destroy(decoder);
    return read && (finished || fail_as_stopped(path, error));
}
