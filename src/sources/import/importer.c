#include "sources/import/importer.h"

#include <errno.h>
#include <string.h>

static const struct importer *const importers[] = {&etl_importer, &profile_importer};

#define UNPACK(kind) "it is " kind "; unpack it, and import the file inside"

static const struct {
    const char *magic, *reason;
} near_misses[] = {
    {"PK\3\4", UNPACK("a zip archive")},
    {"7z\xBC\xAF\x27\x1C", UNPACK("a 7z archive")},
    {"\3757zXZ", UNPACK("packed with xz")},
    {"\x1F\x8B", UNPACK("packed with gzip")},
    {"\x28\xB5\x2F\xFD", UNPACK("packed with zstd")},
    {"MSCF", UNPACK("a cabinet archive")},
    {"\xFF\xFE", "it is UTF-16 text; save it as UTF-8"},
    {"\xFE\xFF", "it is UTF-16 text; save it as UTF-8"},
    {"\x89ISPY", "it is a recording already, which `inferspy report` reads"},
};

static const char *reason_for(const uint8_t *head, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(near_misses); i++) {
        size_t length = strlen(near_misses[i].magic);
        if (size >= length && memcmp(head, near_misses[i].magic, length) == 0)
            return near_misses[i].reason;
    }
    return size
               ? "it is not an ETW trace (.etl) or a profile of ONNX Runtime (.json), or its start "
                 "is damaged"
               : "it is empty; ONNX Runtime's profile stays so until profiling ends";
}

const struct importer *importer_for(const struct import_input *input, struct error *error)
{
    if (fseek(input->stream, 0, SEEK_SET) != 0) {
        error_set(error, "cannot import %s: it must be read twice, so save it as a file first",
                  input->path);
        return NULL;
    }
    uint8_t head[IMPORT_HEAD_SIZE];
    size_t size = fread(head, 1, sizeof head, input->stream);
    if (ferror(input->stream)) {
        error_set(error, "cannot read %s: %s", input->path, strerror(errno));
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(importers); i++)
        if (importers[i]->recognises(head, size))
            return importers[i];
    error_set(error, "cannot import %s: %s", input->path, reason_for(head, size));
    return NULL;
}
