/* The readers, over a file. */
#include <errno.h>
#include <string.h>

#include "base/buffer.h"
#include "os/file.h"
#include "trades/reader.h"

#define STEP ((size_t)1 << 20)

/* A pipe is read to just past the limit, which the parser then names. */
static bool load(const char *path, struct buffer *bytes, struct error *error)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : os_file_open(path, error);
    if (!file)
        return false;
    if (file != stdin && os_file_exceeds(file, SHEET_MAX_BYTES)) {
        fclose(file);
        return error_set(error, "%s: it is larger than 1 GiB", path);
    }
    size_t got = STEP;
    for (uint8_t *room;
         got == STEP && bytes->size <= SHEET_MAX_BYTES && (room = buffer_reserve(bytes, STEP));)
        bytes->size += got = fread(room, 1, STEP, file);
    bool fine = !ferror(file) || error_set(error, "cannot read %s: %s", path, strerror(errno));
    if (file != stdin)
        fclose(file);
    return fine && (!bytes->failed || error_no_memory(error));
}

bool trade_sheet_read(const char *path, const struct sheet_options *options,
                      struct trade_sheet *sheet, struct error *error)
{
    struct buffer bytes = {0};
    struct error why;
    *sheet = (struct trade_sheet){0};
    bool fine = load(path, &bytes, error) &&
                (trade_sheet_parse((const char *)bytes.bytes, bytes.size, options, sheet, &why) ||
                 error_set(error, "%s: %s", path, why.text));
    buffer_free(&bytes);
    return fine;
}

bool benchmark_sheet_read(const char *path, const struct sheet_options *options,
                          struct benchmark_sheet *sheet, struct error *error)
{
    struct buffer bytes = {0};
    struct error why;
    *sheet = (struct benchmark_sheet){0};
    bool fine =
        load(path, &bytes, error) &&
        (benchmark_sheet_parse((const char *)bytes.bytes, bytes.size, options, sheet, &why) ||
         error_set(error, "%s: %s", path, why.text));
    buffer_free(&bytes);
    return fine;
}
