/* The text report's first section: what each model's inferences cost. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/display.h"
#include "base/text.h"
#include "base/units.h"
#include "export/report_causes.h"
#include "export/report_memory.h"
#include "export/report_sections.h"
#include "timeline/schema.h"

#define MODELS_SHOWN 12
#define SHAPES_SHOWN 5
#define PROBLEMS_SHOWN 3
#define MESSAGE_BYTES 400

static struct quantity duration(int64_t ns)
{
    return format_duration((double)ns);
}

static struct quantity count_of(int64_t count)
{
    return format_count((double)count);
}

/* A message on one line. A long one has an ellipsis for the rest. */
static struct phrase clipped(const char *text)
{
    struct phrase phrase = {0};
    phrase.length = text_copy(phrase.text, MESSAGE_BYTES, text);
    for (char *at = phrase.text; (at = strchr(at, '\n'));)
        *at = ' ';
    if (text[phrase.length])
        phrase_add(&phrase, "", "…");
    return phrase;
}

static bool name_is_ambiguous(const struct models *models, const struct session_definition *about)
{
    for (size_t i = 0; i < models->kept.count; i++) {
        const struct session_definition *other = &models->kept.items[i]->first->session;
        if (strcmp(other->model, about->model) == 0 && strcmp(other->path, about->path) != 0)
            return *about->path;
    }
    return false;
}

static void add_providers(struct phrase *phrase, const char *providers)
{
    static const char suffix[] = "ExecutionProvider";
    for (const char *joint = "on"; *providers; joint = "+") {
        size_t whole = strcspn(providers, ","), length = whole;
        if (length > strlen(suffix) &&
            strncmp(providers + length - strlen(suffix), suffix, strlen(suffix)) == 0)
            length -= strlen(suffix);
        phrase_add(phrase, " ", "%s %.*s", joint, (int)length, providers);
        providers += whole + (providers[whole] == ',');
    }
}

static bool same_settings(const struct session_definition *a, const struct session_definition *b)
{
    return a->intra_op_threads == b->intra_op_threads && a->spinning == b->spinning &&
           a->parallel == b->parallel && a->global_pool == b->global_pool;
}

static void write_settings(struct page *page, const struct model *model)
{
    const struct session_definition *about =
        model->listed.count ? &model->listed.items[0]->definition->session : &model->first->session;
    struct phrase phrase = {0};
    if (*about->runtime_version)
        phrase_add(&phrase, "", "ONNX Runtime %s", about->runtime_version);
    add_providers(&phrase, about->providers);
    bool alike = true;
    for (size_t i = 1; i < model->listed.count; i++)
        alike &= same_settings(about, &model->listed.items[i]->definition->session);
    if (!alike) {
        phrase_add(&phrase, ", ", "thread settings differ (see --by session)");
    } else {
        if (about->global_pool == 1)
            phrase_add(&phrase, ", ", "global pool");
        else if (about->intra_op_threads > 0)
            phrase_add(&phrase, ", ", "%" PRId64 " intra-op thread%s", about->intra_op_threads,
                       plural((double)about->intra_op_threads));
        else if (about->pool_threads > 0)
            phrase_add(&phrase, ", ", "%" PRId64 " pool thread%s", about->pool_threads,
                       plural((double)about->pool_threads));
        if (about->spinning == 0)
            phrase_add(&phrase, ", ", "no spinning");
        if (about->parallel == 1)
            phrase_add(&phrase, ", ", "parallel");
    }
    if (phrase.length) {
        page_label(page, "runtime");
        page_wrap(page, TONE_PLAIN, "%s", phrase.text);
    }
}

static void write_creation(struct page *page, const struct model *model)
{
    const struct histogram *creation = &model->creation_ns;
    struct phrase phrase = {0};
    if (creation->count)
        phrase_add(&phrase, "", "%s", format_duration(histogram_mean(creation)).text);
    if (creation->count > 1)
        phrase_add(&phrase, " ", "each (%s to %s)", duration(creation->min).text,
                   duration(creation->max).text);
    if (!creation->count && model->sessions > model->inherited_sessions)
        phrase_add(&phrase, "", "not seen");
    if (model->sessions > 1)
        phrase_add(&phrase, ", ", "%s sessions", count_of(model->sessions).text);
    if (model->inherited_sessions)
        phrase_add(&phrase, ", ", "%s inherited through fork",
                   count_of(model->inherited_sessions).text);
    if (phrase.length) {
        page_label(page, "creation");
        page_wrap(page, TONE_PLAIN, "%s", phrase.text);
    }

    int64_t shown = 0;
    for (size_t i = 0; i < model->listed.count && shown < PROBLEMS_SHOWN; i++) {
        const struct session *session = model->listed.items[i];
        if (session->creation_outcome == OUTCOME_OK)
            continue;
        shown++;
        bool failed = session->creation_outcome == OUTCOME_FAILED;
        page_label(page, failed ? "creation failed" : "creation cut off");
        page_wrap(page, TONE_BAD, "at %s, after %s%s%s", format_moment(session->created_at_ns).text,
                  duration(session->creation_ns).text, *session->creation_error ? ": " : "",
                  clipped(session->creation_error).text);
    }
    if (model->failed_creations > shown) {
        page_label(page, shown ? "" : "creation failed");
        page_wrap(page, TONE_BAD, "%s failed or unfinished in all",
                  count_of(model->failed_creations).text);
    }
}

static void write_counts(struct page *page, const struct runs *runs)
{
    struct phrase phrase = {0};
    phrase_add(&phrase, "", "%s", count_of(runs->count).text);
    if (!isnan(runs_per_second(runs)))
        phrase_add(&phrase, " ", "(%s a second)", format_number(runs_per_second(runs)).text);
    else if (runs->failed || runs->unfinished)
        phrase_add(&phrase, " ", "in all");
    if (runs->failed)
        phrase_add(&phrase, ", ", "%s failed", count_of(runs->failed).text);
    if (runs->unfinished)
        phrase_add(&phrase, ", ", "%s unfinished", count_of(runs->unfinished).text);
    page_label(page, "inferences");
    page_wrap(page, runs->failed || runs->unfinished ? TONE_WARNING : TONE_PLAIN, "%s",
              phrase.text);
}

static void write_latency(struct page *page, const struct runs *runs)
{
    const struct histogram *latency = &runs->latency_ns;
    page_label(page, "latency");
    page_wrap(page, TONE_STRONG, "p50 %s   p95 %s   p99 %s",
              format_duration(histogram_percentile(latency, 50)).text,
              format_duration(histogram_percentile(latency, 95)).text,
              format_duration(histogram_percentile(latency, 99)).text);
    if (latency->count < 2)
        return;
    page_label(page, "");
    page_wrap(page, TONE_PLAIN, "min %s   mean %s   max %s (at %s)", duration(latency->min).text,
              format_duration(histogram_mean(latency)).text, duration(latency->max).text,
              format_moment(runs->slowest[0].at_ns).text);
    page_label(page, "  over time");
    page_sparkline(page, &runs->latency_trend, 0);
}

static void write_cpu(struct page *page, const struct model *model)
{
    const struct runs *runs = &model->runs;
    enum span_attribution attribution = runs_attribution(runs);
    page_label(page, "CPU per inference");
    if (attribution == ATTRIBUTION_NONE) {
        page_wrap(page, TONE_FAINT, "not measured");
        return;
    }
    double thread_ns = run_cost_mean(&runs->cpu, runs->cpu.thread_ns);
    double pool_ns = run_cost_mean(&runs->cpu, runs->cpu.pool_ns);
    struct phrase phrase = {0};
    phrase_add(&phrase, "", "%s", format_duration(thread_ns + pool_ns).text);
    if (pool_ns > 0)
        phrase_add(&phrase, " ", "(caller %s, pool %s)", format_duration(thread_ns).text,
                   format_duration(pool_ns).text);
    phrase_add(&phrase, ", ", "%s", span_attribution_name(attribution));
    if (runs->by_attribution[attribution] < runs->latency_ns.count)
        phrase_add(&phrase, " ", "for %s of %s runs",
                   count_of(runs->by_attribution[attribution]).text,
                   count_of(runs->latency_ns.count).text);
    page_wrap(page, TONE_STRONG, "%s", phrase.text);

    double wait_ns = run_cost_mean(&runs->wait, runs->wait.thread_ns + runs->wait.pool_ns);
    if (wait_ns > 0) {
        page_label(page, "waiting for a CPU");
        page_wrap(page, TONE_PLAIN, "%s per inference, summed over its threads",
                  format_duration(wait_ns).text);
    }
}

static void write_shape_row(struct page *page, int name_columns, const char *name,
                            const struct histogram *latency)
{
    page_skip_to(page, 4);
    page_left(page, TONE_PLAIN, name_columns, name);
    page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS + 2, count_of(latency->count).text);
    page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS,
               format_duration(histogram_percentile(latency, 50)).text);
    page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS,
               format_duration(histogram_percentile(latency, 95)).text);
    page_end_line(page);
}

/* "a[1,8] b[2]" as "[1,8] [2]". */
static struct phrase without_names(const char *inputs)
{
    struct phrase phrase = {0};
    for (const char *at = strchr(inputs, '['); at; at = strchr(at + 1, '['))
        phrase_add(&phrase, " ", "%.*s]", (int)strcspn(at, "]"), at);
    return phrase;
}

static void write_shapes(struct page *page, const struct shapes *shapes)
{
    if (shapes->kept.count == 1 && !shapes->other_ns.count) {
        page_label(page, "inputs");
        page_wrap(page, TONE_PLAIN, "%s", clipped(shapes->kept.items[0]->inputs).text);
    }
    if (shapes->kept.count < 2)
        return;
    int name_columns = page->columns - 4 - 3 * PAGE_CELL_COLUMNS - 2;
    page_label(page, "inputs");
    page_skip_to(page, 4 + name_columns);
    page_right(page, TONE_FAINT, PAGE_CELL_COLUMNS + 2, "runs");
    page_right(page, TONE_FAINT, PAGE_CELL_COLUMNS, "p50");
    page_right(page, TONE_FAINT, PAGE_CELL_COLUMNS, "p95");
    page_end_line(page);
    bool names_fit = true;
    for (size_t i = 0; i < shapes->kept.count && i < SHAPES_SHOWN; i++)
        names_fit &= display_width(shapes->kept.items[i]->inputs) <= name_columns;
    int64_t other_runs = shapes->other_ns.count;
    for (size_t i = 0; i < shapes->kept.count; i++) {
        const struct shape *shape = shapes->kept.items[i];
        if (i < SHAPES_SHOWN)
            write_shape_row(page, name_columns,
                            names_fit ? shape->inputs : without_names(shape->inputs).text,
                            &shape->latency_ns);
        else
            other_runs += shape->latency_ns.count;
    }
    if (other_runs) {
        page_skip_to(page, 4);
        page_left(page, TONE_FAINT, name_columns, "other shapes");
        page_right(page, TONE_FAINT, PAGE_CELL_COLUMNS + 2, count_of(other_runs).text);
        page_end_line(page);
    }
}

static void write_problems(struct page *page, const struct runs *runs)
{
    for (size_t i = 0; i < runs->error_count && i < PROBLEMS_SHOWN; i++) {
        const struct run_error *error = &runs->errors[i];
        page_label(page, i ? "" : "failed");
        page_wrap(page, TONE_BAD, "%s run%s, from %s: %s", count_of(error->count).text,
                  plural((double)error->count), format_moment(error->first_at_ns).text,
                  clipped(*error->message ? error->message : "no message").text);
    }
    for (size_t i = 0; i < runs->in_flight.count && i < PROBLEMS_SHOWN; i++) {
        const struct run *run = &runs->in_flight.items[i];
        page_label(page, i ? "" : "still in flight");
        page_wrap(page, TONE_BAD, "since %s, for %s, on thread %" PRId64 "%s%s",
                  format_moment(run->at_ns).text, duration(run->duration_ns).text, run->tid,
                  *run->inputs ? ": " : "", clipped(run->inputs).text);
    }
}

static void write_model(struct page *page, const struct models *models, const struct model *model)
{
    const struct session_definition *about = &model->first->session;
    struct phrase title = {0};
    phrase_add(&title, "", "%s", name_is_ambiguous(models, about) ? about->path : about->model);
    if (models->by_session)
        phrase_add(&title, " ", "(session %" PRIu32 ", pid %" PRId64 ")", model->first->id,
                   about->pid);
    page_heading(page, "Model");
    page_skip_to(page, page->column + 1);
    page_wrap(page, TONE_STRONG, "%s", title.text);

    write_settings(page, model);
    write_creation(page, model);
    report_memory(page, model);
    if (model->sessions || model->runs.count)
        write_counts(page, &model->runs);
    if (model->runs.latency_ns.count) {
        write_latency(page, &model->runs);
        report_cold_runs(page, model);
        report_slowest_runs(page, model);
        write_cpu(page, model);
        report_costs(page, &model->costs);
    }
    if (measure_total(&model->idle_cpu) > 0) {
        page_label(page, "idle pool");
        page_wrap(page, TONE_PLAIN, "%s of CPU between inferences",
                  format_duration(model->idle_cpu.total).text);
    }
    write_shapes(page, &model->runs.shapes);
    write_problems(page, &model->runs);
    report_operators(page, model);
}

static void write_no_sessions(struct page *page, const struct summary *summary)
{
    const struct unavailable_definition *reason = summary_unavailable(summary, "sessions");
    page_heading(page, "No sessions:");
    page_skip_to(page, page->column + 1);
    if (reason)
        page_wrap(page, TONE_PLAIN, "%s%s%s", reason->why, *reason->fix ? "; " : "", reason->fix);
    else if (summary->range.asked_from_ns || summary->range.asked_to_ns)
        page_wrap(page, TONE_PLAIN, "none was alive in this range");
    else
        page_wrap(page, TONE_PLAIN, "the recording holds none");
}

void report_models(struct page *page, const struct summary *summary)
{
    const struct models *models = &summary->models;
    if (!models->kept.count)
        write_no_sessions(page, summary);
    int64_t hidden = models->omitted.count, hidden_runs = models->omitted.inferences;
    for (size_t i = 0; i < models->kept.count; i++) {
        if (i < MODELS_SHOWN) {
            write_model(page, models, models->kept.items[i]);
        } else {
            hidden++;
            hidden_runs += models->kept.items[i]->runs.count;
        }
    }
    if (hidden) {
        page_end_line(page);
        page_wrap(page, TONE_FAINT, "%s more %s%s, with %s inference%s: see `report --json`",
                  count_of(hidden).text, models->by_session ? "session" : "model",
                  plural((double)hidden), count_of(hidden_runs).text, plural((double)hidden_runs));
    }
}
