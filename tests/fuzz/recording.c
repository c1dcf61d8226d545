/* A recording, through the report and every export. */
#include "export/profiles.h"
#include "export/records.h"
#include "fuzz.h"
#include "timeline/chunk.h"
#include "timeline/file.h"

#define PLAIN_HEADER_SIZE 44

/* No mutation would get past a checksum, so chunks come plain and are sealed here. */
static void seal_chunks(const uint8_t *at, const uint8_t *end, struct buffer *file)
{
    struct buffer chunk = {0};
    recording_file_add_header(file);
    while (end - at >= PLAIN_HEADER_SIZE) {
        int64_t times[5];
        for (size_t i = 0; i < COUNT_OF(times); i++)
            times[i] = (int64_t)little_endian_load(at + 4 + 8 * i, 8);
        const struct chunk_header header = {.flags = at[2],
                                            .sequence = at[3],
                                            .times = {times[0], times[1], times[2], times[3], 0, 0},
                                            .since_ns = times[4]};
        struct buffer records = {.bytes = (uint8_t *)at + PLAIN_HEADER_SIZE,
                                 .size = little_endian_load(at, 2)};
        if (records.size > (size_t)(end - records.bytes))
            records.size = (size_t)(end - records.bytes);
        if (chunk_seal(&chunk, &header, &records))
            buffer_add(file, chunk.bytes, chunk.size);
        at = records.bytes + records.size;
    }
    buffer_free(&chunk);
}

static bool export_as(const char *path, unsigned format)
{
    struct losses losses = {0};
    struct error error;
    if (format > PROFILE_FOLDED) {
        const struct export_options rows = {
            .recording = path, .output = "/dev/null", .format = format % 2 ? ROWS_CSV : ROWS_JSONL};
        return export_records(&rows, &losses, &error);
    }
    const struct profile_options profile = {
        .recording = path, .output = "/dev/null", .format = (enum profile_format)format};
    return export_profile(&profile, &losses, &error);
}

bool fuzz_recording(const uint8_t *bytes, size_t size)
{
    if (!size)
        return false;
    struct buffer file = {0};
    if (bytes[0] & 8)
        buffer_add(&file, bytes + 1, size - 1);
    else
        seal_chunks(bytes + 1, bytes + size, &file);
    const char *path = fuzz_file(file.bytes, file.size);
    buffer_free(&file);
    unsigned output = bytes[0] & 7;
    return output < 2 ? fuzz_report(path, output) : export_as(path, output - 2);
}
