/* An .etl file or an ONNX Runtime profile, through the join and into a report. */
#include "monitor/import.h"

#include "fuzz.h"
#include "os/file.h"
#include "timeline/file.h"

static bool keep_chunk(void *context, const uint8_t *chunk, size_t size)
{
    buffer_add(context, chunk, size);
    return true;
}

static bool import_with(const struct importer *importer, const uint8_t *bytes, size_t size)
{
    if (!importer->recognises(bytes, size < IMPORT_HEAD_SIZE ? size : IMPORT_HEAD_SIZE))
        return false;
    struct error error;
    const struct import_input input = {os_file_open(fuzz_file(bytes, size), &error), "input", NULL};
    REQUIRE(input.stream);
    struct buffer recording = {0};
    recording_file_add_header(&recording);
    struct import *import = import_open(&input, keep_chunk, &recording, &error);
    bool is_imported = import && import_run(import, &error);
    import_close(import);
    fclose(input.stream);
    if (is_imported)
        REQUIRE(fuzz_report(fuzz_file(recording.bytes, recording.size), false));
    buffer_free(&recording);
    return is_imported;
}

bool fuzz_etl(const uint8_t *bytes, size_t size)
{
    return import_with(&etl_importer, bytes, size);
}

bool fuzz_ort_profile(const uint8_t *bytes, size_t size)
{
    return import_with(&profile_importer, bytes, size);
}
