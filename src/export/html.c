#include "export/html.h"

#include <errno.h>
#include <string.h>

#include "analysis/summary.h"
#include "base/base64.h"
#include "export/dashboard.h"
#include "export/report_causes.h"
#include "export/report_json.h"
#include "os/file.h"

#define DATA_MARK "<!--data-->"
/* A multiple of 3, so that only the last piece of base64 is padded. */
#define PIECE_BYTES ((size_t)48 << 10)

static bool read_all(FILE *file, const char *path, struct buffer *recording, struct error *error)
{
    /* The report is a second reading. */
    if (fseek(file, 0, SEEK_SET) != 0)
        return error_set(error, "--html cannot read %s twice: save it to a file first", path);
    bool is_too_large = os_file_exceeds(file, HTML_MAX_RECORDING_BYTES);
    while (!is_too_large && !feof(file)) {
        uint8_t *room = buffer_reserve(recording, PIECE_BYTES);
        if (!room)
            return error_no_memory(error);
        recording->size += fread(room, 1, PIECE_BYTES, file);
        if (ferror(file))
            return error_set(error, "cannot read %s: %s", path, strerror(errno));
        is_too_large = recording->size > HTML_MAX_RECORDING_BYTES;
    }
    return !is_too_large || error_set(error, "%s is over the %zu MiB that a page can hold", path,
                                      HTML_MAX_RECORDING_BYTES >> 20);
}

bool html_read_recording(const char *path, struct buffer *recording, struct error *error)
{
    FILE *file = os_file_open(path, error);
    if (!file)
        return false;
    bool read = read_all(file, path, recording, error);
    fclose(file);
    return read;
}

static bool write_recording(FILE *stream, const struct buffer *recording)
{
    struct buffer text = {0};
    fputs("<script type=\"application/octet-stream\" id=\"recording\">", stream);
    for (size_t at = 0; at < recording->size && !text.failed; at += PIECE_BYTES) {
        size_t left = recording->size - at;
        buffer_clear(&text);
        base64_add(&text, recording->bytes + at, left < PIECE_BYTES ? left : PIECE_BYTES);
        if (text.size)
            fwrite(text.bytes, 1, text.size, stream);
    }
    fputs("</script>", stream);
    bool whole = !text.failed;
    buffer_free(&text);
    return whole;
}

static void write_json(FILE *stream, const char *id, const struct buffer *text)
{
    fprintf(stream, "<script type=\"application/json\" id=\"%s\">", id);
    /* Only a "<" can end the element, and JSON has one only within a string. */
    for (size_t i = 0; i < text->size; i++) {
        if (text->bytes[i] == '<')
            fputs("\\u003c", stream);
        else
            fputc(text->bytes[i], stream);
    }
    fputs("</script>", stream);
}

static bool write_report(FILE *stream, const struct summary *summary)
{
    struct buffer report = {0}, explanations = {0};
    bool whole = report_json_add(&report, summary) && !report.failed &&
                 causes_json_add_slowest(&explanations, &summary->models);
    write_json(stream, "report", &report);
    write_json(stream, "explanations", &explanations);
    buffer_free(&report);
    buffer_free(&explanations);
    return whole;
}

bool html_write(FILE *stream, const struct buffer *recording, const struct summary *summary)
{
    const char *page = (const char *)dashboard_page;
    const char *mark = strstr(page, DATA_MARK); /* the build checks that there is one */
    fwrite(page, 1, (size_t)(mark - page), stream);
    if (!write_recording(stream, recording) || !write_report(stream, summary))
        return false;
    fputs(mark + strlen(DATA_MARK), stream);
    return true;
}
