/* The text report's head and foot, and the status line. */
#include "export/report_text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "export/report_findings.h"
#include "export/report_functions.h"
#include "export/report_marks.h"
#include "export/report_sections.h"
#include "os/file.h"
#include "os/machine.h"

#define USUAL_COLUMNS 80
#define FEWEST_COLUMNS 70
#define MOST_COLUMNS 110
#define PROVIDERS_SHOWN 5

struct text_style text_style_of(FILE *stream)
{
    int columns = os_terminal_columns(stream);
    const char *no_colour = os_environment_get("NO_COLOR");
    return (struct text_style){
        .columns = columns ? columns : USUAL_COLUMNS,
        .colour = columns && !(no_colour && *no_colour),
    };
}

static void write_head(struct page *page, const struct summary *summary)
{
    const struct task *target = summary_target(summary);
    const struct range *range = &summary->range;
    struct phrase phrase = {0};
    bool is_imported = summary_is_imported(summary);
    const char *stand_in = is_imported ? summary->trace->trace.file : "program";
    if (!is_imported && summary->recording.hz > 0 && summary->recording.target_pid == UNKNOWN)
        stand_in = "standing targets";
    phrase_add(&phrase, "", "%s",
               target && (*target->name || !is_imported) ? target->name : stand_in);
    if (summary->recording.target_pid > 0)
        phrase_add(&phrase, " ", "(pid %" PRId64 ")", summary->recording.target_pid);
    struct quantity whole = format_duration((double)(range->end_ns - range->origin_ns));
    if (range_offset_ns(range) || range->asked_to_ns)
        phrase_add(&phrase, ", ", "%s to %s of %s", format_moment(range_offset_ns(range)).text,
                   format_moment(range_offset_ns(range) + summary->duration_ns).text, whole.text);
    else
        phrase_add(&phrase, ", ", "%s", whole.text);

    if (summary->still_running)
        phrase_add(&phrase, ", ", "still running");
    else if (summary->gone)
        phrase_add(&phrase, ", ", "exited");
    else if (!summary->ended && is_imported)
        phrase_add(&phrase, ", ", "imported");
    else if (!summary->ended)
        phrase_add(&phrase, ", ", "its end was not recorded");
    else if (!summary->signalled && summary->exit_value > INT32_MAX) /* a Windows error status */
        phrase_add(&phrase, ", ", "exit code 0x%" PRIX64, (uint64_t)summary->exit_value);
    else if (!summary->signalled)
        phrase_add(&phrase, ", ", "exit code %" PRId64, summary->exit_value);
    else if (*summary->signal_name)
        phrase_add(&phrase, ", ", "killed by %s (signal %" PRId64 ")", summary->signal_name,
                   summary->exit_value);
    else
        phrase_add(&phrase, ", ", "killed by signal %" PRId64, summary->exit_value);
    page_left(page, TONE_HEADING, (int)strlen("inferspy: "), "inferspy:");
    page_wrap(page, summary->signalled ? TONE_BAD : TONE_STRONG, "%s", phrase.text);
    if (*summary->snapshot_cause)
        page_wrap(page, TONE_STRONG, "Snapshot at %s: %s.",
                  format_moment(summary->snapshot_ns - range->origin_ns).text,
                  summary->snapshot_cause);
}

static void write_losses(struct page *page, const struct summary *summary)
{
    const struct losses *losses = &summary->losses;
    if (summary->trace && *summary->trace->trace.damage)
        page_wrap(page, TONE_WARNING, "The trace is not whole: %s.", summary->trace->trace.damage);
    if (losses->cut_short) {
        page_wrap(page, TONE_WARNING, "The recording was cut short: what came after %s is missing.",
                  format_duration((double)(summary->range.end_ns - summary->range.origin_ns)).text);
    }
    if (losses->lost_chunks) {
        struct phrase length = {0};
        if (losses->lost_ns > 0)
            phrase_add(&length, "", " (about %s)", format_duration((double)losses->lost_ns).text);
        page_wrap(page, TONE_WARNING,
                  "The recording is damaged: %s chunk%s%s could not be read, so inferences and "
                  "readings are missing.",
                  format_count((double)losses->lost_chunks).text,
                  plural((double)losses->lost_chunks), length.text);
    }
}

static void write_cost(struct page *page, const struct summary *summary)
{
    struct phrase phrase = {0};
    if (isnan(summary_overhead_percent(summary)))
        phrase_add(&phrase, "", "not measured");
    else
        phrase_add(&phrase, "", "%s of one core",
                   format_percent(summary_overhead_percent(summary)).text);
    if (!isnan(summary_cpu_ns_per_sample(summary)))
        phrase_add(&phrase, ", ", "%s a sample",
                   format_duration(summary_cpu_ns_per_sample(summary)).text);
    page_label(page, "own cost");
    page_wrap(page, TONE_PLAIN, "%s", phrase.text);
}

static void write_samples(struct page *page, const struct summary *summary)
{
    struct phrase phrase = {0};
    phrase_add(&phrase, "", "%s",
               format_count(measure_total(&summary->collector[METRIC_SAMPLES])).text);
    if (summary->recording.hz > 0)
        phrase_add(&phrase, " ", "at %" PRId64 " Hz", summary->recording.hz);
    phrase_add(&phrase, ", ", "%s late",
               format_count(measure_total(&summary->collector[METRIC_LATE_SAMPLES])).text);
    if (!summary->drops.count)
        phrase_add(&phrase, ", ", "nothing dropped");
    page_label(page, "samples");
    page_wrap(page, TONE_PLAIN, "%s", phrase.text);
    const struct rate_changes *changes = &summary->rate_changes;
    if (!changes->count)
        return;
    const struct rate_change *last = &changes->latest[changes->kept - 1];
    page_label(page, "rate");
    page_wrap(page, TONE_PLAIN,
              "adapted %" PRId64 " time%s, down to %" PRId64 " Hz; last to %" PRId64 " Hz, %s",
              changes->count, changes->count == 1 ? "" : "s", changes->lowest_hz, last->hz,
              last->why);
}

static void write_drops(struct page *page, const struct summary *summary)
{
    struct phrase phrase = {0};
    for (size_t i = 0; i < summary->drops.count; i++) {
        const struct drop *drop = &summary->drops.items[i];
        phrase_add(&phrase, ", ", "%s %s", format_count(drop->count).text, drop->what);
    }
    if (phrase.length) {
        page_label(page, "dropped");
        page_wrap(page, TONE_BAD, "%s", phrase.text);
    }
}

static void write_trace(struct page *page, const struct summary *summary)
{
    if (!summary->trace)
        return;
    const struct trace_definition *trace = &summary->trace->trace;
    const definition_list *providers = &summary->providers;
    page_heading(page, summary_is_imported(summary) ? "Imported trace" : "ETW");
    page_end_line(page);
    if (summary_is_imported(summary)) {
        page_label(page, "file");
        page_wrap(page, TONE_PLAIN, "%s", trace->file);
        page_label(page, "covers");
        page_wrap(page, TONE_PLAIN, "%s", trace->covers);
    }
    if (trace->cpu_samples > 0) {
        page_label(page, "CPU samples");
        page_wrap(page, TONE_PLAIN, "%s, of which %s not idle",
                  format_count((double)trace->cpu_samples).text,
                  format_count((double)trace->busy_cpu_samples).text);
    }
    page_label(page, "events");
    struct phrase events = {0};
    phrase_add(&events, "", "%s", format_count((double)trace->events).text);
    if (providers->count)
        phrase_add(&events, " ", "from %s provider%s", format_count((double)providers->count).text,
                   plural((double)providers->count));
    page_wrap(page, TONE_PLAIN, "%s", events.text);
    for (size_t i = 0; i < providers->count && i < PROVIDERS_SHOWN; i++) {
        const struct provider_definition *provider = &providers->items[i]->provider;
        page_skip_to(page, PAGE_LABEL_COLUMNS);
        page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS,
                   format_count((double)provider->events).text);
        page_skip_to(page, page->column + 2);
        page_wrap(page, TONE_FAINT, "%s", *provider->name ? provider->name : provider->guid);
    }
}

static void write_foot(struct page *page, const struct summary *summary)
{
    page_heading(page, "Recording");
    page_end_line(page);
    if (!summary_is_imported(summary)) {
        write_cost(page, summary);
        write_samples(page, summary);
    }
    write_drops(page, summary);
    if (*summary->recording.thread_source) {
        page_label(page, "thread times");
        page_wrap(page, TONE_PLAIN, "%s", summary->recording.thread_source);
    }
    const char *label = "unavailable";
    for (size_t i = 0; i < summary->unavailable.count; i++) {
        const struct unavailable_definition *missing = &summary->unavailable.items[i]->unavailable;
        if (!summary->models.kept.count && strcmp(missing->what, "sessions") == 0)
            continue;
        page_label(page, label);
        page_wrap(page, TONE_WARNING, "%s: %s%s%s", missing->what, missing->why,
                  *missing->fix ? "; " : "", missing->fix);
        label = "";
    }
}

static struct page open_page(FILE *stream, const struct summary *summary,
                             const struct text_style *style)
{
    return (struct page){
        .stream = stream,
        .columns = (int)min_i64(max_i64(style->columns, FEWEST_COLUMNS), MOST_COLUMNS),
        .colour = style->colour,
        .duration_ns = summary->duration_ns,
    };
}

void report_text_write_functions(FILE *stream, const struct summary *summary,
                                 const struct text_style *style)
{
    struct page page = open_page(stream, summary, style);
    report_hot_functions(&page, &summary->hot);
}

void report_text_write(FILE *stream, const struct summary *summary, const struct text_style *style)
{
    struct page page = open_page(stream, summary, style);
    write_head(&page, summary);
    write_losses(&page, summary);
    report_findings(&page, &summary->findings);
    report_models(&page, summary);
    report_marks(&page, &summary->marks);
    report_hot_functions(&page, &summary->hot);
    report_devices(&page, summary);
    report_resources(&page, summary);
    write_trace(&page, summary);
    write_foot(&page, summary);
}

void status_line_format(char *out, size_t capacity, const struct analysis_status *status)
{
    int64_t seconds = max_i64(status->elapsed_ns, 0) / NS_PER_S;
    struct phrase line = {0};
    phrase_add(&line, "", "inferspy %" PRId64 ":%02d", seconds / 60, (int)(seconds % 60));
    if (status->sessions > 0 || status->inferences > 0) {
        phrase_add(&line, " | ", "%s run%s", format_count((double)status->inferences).text,
                   plural((double)status->inferences));
        if (status->failed > 0)
            phrase_add(&line, ", ", "%s failed", format_count((double)status->failed).text);
        if (status->inferences_per_s >= 0)
            phrase_add(&line, ", ", "%s/s", format_number(status->inferences_per_s).text);
        if (status->latency_p50_ms >= 0)
            phrase_add(&line, ", ", "p50 %s",
                       format_duration(status->latency_p50_ms * NS_PER_MS).text);
    } else {
        phrase_add(&line, " | ", "no sessions yet");
    }
    if (status->cpu_percent >= 0)
        phrase_add(&line, " | ", "CPU %s", format_percent(status->cpu_percent).text);
    if (status->rss_bytes >= 0)
        phrase_add(&line, " | ", "RSS %s", format_bytes((double)status->rss_bytes).text);
    if (status->sessions > 1)
        phrase_add(&line, " | ", "%s sessions", format_count((double)status->sessions).text);
    text_copy(out, capacity, line.text);
}
