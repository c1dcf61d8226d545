#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "export/report_json.h"
#include "export/report_text.h"
#include "fuzz.h"
#include "os/scratch.h"
#include "timeline/file.h"

static struct os_scratch *scratch;

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

static void remove_scratch(void)
{
    os_scratch_destroy(scratch);
}

void fuzz_path(char path[FUZZ_PATH_BYTES], const char *name)
{
    if (!scratch) {
        scratch = os_scratch_create(NULL);
        REQUIRE(scratch && atexit(remove_scratch) == 0);
    }
    REQUIRE(snprintf(path, FUZZ_PATH_BYTES, "%s/%s", os_scratch_path(scratch), name) <
            FUZZ_PATH_BYTES);
}

const char *fuzz_file(const void *bytes, size_t size)
{
    static char path[FUZZ_PATH_BYTES];
    fuzz_path(path, "input");
    /* Some file systems write a truncated file to the disk at once. */
    remove(path);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && (!size || fwrite(bytes, size, 1, file) == 1) && fclose(file) == 0);
    return path;
}

FILE *fuzz_sink(void)
{
    static FILE *sink;
    if (!sink)
        sink = fopen("/dev/null", "wb");
    REQUIRE(sink);
    return sink;
}

void *fuzz_copy(const void *bytes, size_t size, bool is_text)
{
    void *copy = calloc(1, size + (is_text || !size));
    REQUIRE(copy);
    return memcpy(copy, bytes, size);
}

void fuzz_require_json(const uint8_t *bytes, size_t size)
{
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    REQUIRE(parser && yajl_parse(parser, bytes, size) == yajl_status_ok &&
            yajl_complete_parse(parser) == yajl_status_ok);
    yajl_free(parser);
}

bool fuzz_report(const char *path, bool by_session)
{
    struct analysis *analysis =
        analysis_create(&(struct analysis_options){.by_session = by_session, .explained_runs = 2});
    REQUIRE(analysis);
    struct consumer consumer = analysis_consumer(analysis);
    struct losses losses = {0};
    struct error error;
    const struct summary *summary = recording_file_read(path, &consumer, &losses, &error)
                                        ? analysis_finish(analysis, &losses, &error)
                                        : NULL;
    if (summary) {
        struct buffer json = {0};
        report_text_write(fuzz_sink(), summary, &(struct text_style){.columns = 80});
        REQUIRE(report_json_add(&json, summary));
        fuzz_require_json(json.bytes, json.size);
        buffer_free(&json);
    }
    analysis_destroy(analysis);
    return summary != NULL;
}
