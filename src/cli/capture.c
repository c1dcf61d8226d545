#include "cli/capture.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "base/display.h"
#include "base/memory.h"
#include "cli/cli.h"
#include "export/report_text.h"
#include "os/file.h"
#include "os/thread.h"
#include "timeline/file.h"

struct capture {
    const char *path;
    struct recording_file *file;
    char earlier[4096]; /* where the file that was at `path` is kept; or "" */
    bool write_failed;
    enum capture_report report;
    struct os_mutex *lock; /* guards what follows */
    struct analysis *analysis;
    struct decoder *decoder;
    bool analysis_failed;
};

static bool create_file(struct capture *capture, bool overwrite, struct error *error)
{
    int length = snprintf(capture->earlier, sizeof capture->earlier, "%s.replaced", capture->path);
    if (!overwrite || (size_t)length >= sizeof capture->earlier ||
        !os_file_move(capture->path, capture->earlier))
        capture->earlier[0] = '\0';
    capture->file = recording_file_create(capture->path, overwrite, error);
    return capture->file != NULL;
}

void capture_choose_report(struct capture *capture, enum capture_report report)
{
    capture->report = report;
}

void capture_commit(struct capture *capture)
{
    if (capture->earlier[0])
        os_file_remove(capture->earlier);
    capture->earlier[0] = '\0';
}

static void free_capture(struct capture *capture)
{
    if (capture->earlier[0])
        os_file_move(capture->earlier, capture->path);
    decoder_destroy(capture->decoder);
    analysis_destroy(capture->analysis);
    os_mutex_destroy(capture->lock);
    free(capture);
}

struct capture *capture_open(const char *path, bool overwrite, struct error *error)
{
    struct capture *capture = calloc(1, sizeof *capture);
    if (!capture) {
        error_no_memory(error);
        return NULL;
    }
    capture->path = path;
    capture->lock = os_mutex_create();
    capture->analysis = analysis_create(&(struct analysis_options){0});
    if (capture->analysis) {
        struct consumer consumer = analysis_consumer(capture->analysis);
        capture->decoder = decoder_create(&consumer);
    }
    if (!capture->lock || !capture->decoder)
        error_no_memory(error);
    else if (!path || create_file(capture, overwrite, error))
        return capture;
    free_capture(capture);
    return NULL;
}

void capture_chunk(void *context, const uint8_t *chunk, size_t size)
{
    struct capture *capture = context;
    struct error error;
    if (capture->file && !capture->write_failed &&
        !recording_file_append(capture->file, chunk, size, &error)) {
        capture->write_failed = true;
        cli_fail("%s; the program runs on, and the report will still cover all of it", error.text);
    }
    os_mutex_lock(capture->lock);
    if (!capture->analysis_failed)
        capture->analysis_failed = !decoder_feed(capture->decoder, chunk, size);
    os_mutex_unlock(capture->lock);
}

void capture_status(struct capture *capture, struct analysis_status *status)
{
    os_mutex_lock(capture->lock);
    analysis_status(capture->analysis, status);
    os_mutex_unlock(capture->lock);
}

void capture_live_view(struct capture *capture, struct live_view *view)
{
    os_mutex_lock(capture->lock);
    analysis_live_view(capture->analysis, view);
    os_mutex_unlock(capture->lock);
}

static void tell_of_missing_stacks(const struct summary *summary)
{
    for (size_t i = 0; i < summary->unavailable.count; i++) {
        const struct unavailable_definition *lack = &summary->unavailable.items[i]->unavailable;
        if (strstr(lack->what, "stack") || strstr(lack->what, "Python"))
            cli_say("Not sampled: %s: %s%s%s", lack->what, lack->why,
                    *lack->fix ? ". To get them: " : "", lack->fix);
    }
    for (size_t i = 0; i < summary->drops.count; i++)
        if (strstr(summary->drops.items[i].what, "stack"))
            cli_say("Lost: %.0f %s", summary->drops.items[i].count, summary->drops.items[i].what);
}

static bool print_report(struct capture *capture, FILE *stream, struct error *error)
{
    struct losses losses;
    if (capture->analysis_failed || !decoder_finish(capture->decoder, &losses))
        return error_no_memory(error);
    const struct summary *summary = analysis_finish(capture->analysis, &losses, error);
    if (!summary)
        return false;
    struct text_style style = text_style_of(stream);
    if (capture->report == CAPTURE_FULL) {
        fputc('\n', stream);
        report_text_write(stream, summary, &style);
        return true;
    }
    tell_of_missing_stacks(summary);
    if (!hot_functions_ranking(&summary->hot, false) && !hot_functions_ranking(&summary->hot, true))
        cli_say("No stacks were sampled. A thread gives samples only while it uses a CPU.");
    else if (capture->report == CAPTURE_STACKS)
        report_text_write_functions(stream, summary, &style);
    return true;
}

bool capture_finish(struct capture *capture, FILE *report)
{
    struct error error;
    bool reported = print_report(capture, report, &error);
    if (!reported)
        cli_fail("no report: %s", error.text);
    if (memory_shortages())
        cli_fail("memory ran out while recording, so parts of the recording may be missing");
    bool saved = recording_file_close(capture->file, &error);
    if (!saved) {
        cli_fail("%s; the file holds the recording up to that point", error.text);
    } else if (capture->path && capture->report != CAPTURE_SILENT) {
        char path[4096];
        display_text(path, sizeof path, capture->path);
        fprintf(report, "Saved to %s\n", path);
    }
    free_capture(capture);
    return reported && saved;
}

void capture_discard(struct capture *capture)
{
    if (!capture)
        return;
    recording_file_close(capture->file, NULL);
    if (capture->path)
        os_file_remove(capture->path);
    free_capture(capture);
}
