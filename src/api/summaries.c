#include "api/summaries.h"

#include <math.h>

#include "export/report_json.h"
#include "timeline/file.h"

/* False when out of memory. */
typedef bool summary_taker(const struct summary *summary, void *out);

static inferspy_result summarise(api_replay *replay, void *subject, summary_taker *take, void *out)
{
    struct analysis *analysis = analysis_create(&(struct analysis_options){0});
    if (!analysis)
        return api_fail_for_memory();
    struct consumer consumer = analysis_consumer(analysis);
    struct losses losses = {0};
    inferspy_result result = replay(subject, &consumer, &losses);
    if (result == INFERSPY_OK) {
        struct error error;
        const struct summary *summary = analysis_finish(analysis, &losses, &error);
        if (!summary)
            result = api_fail(INFERSPY_ERROR_FILE, "%s", error.text);
        else if (!take(summary, out))
            result = api_fail_for_memory();
    }
    analysis_destroy(analysis);
    return result;
}

bool api_knows_inferences(const struct summary *summary)
{
    return summary->models.kept.count || !summary_unavailable(summary, "sessions");
}

static bool add_inferences(const struct summary *summary, inferspy_statistics *statistics)
{
    const struct models *models = &summary->models;
    double count = (double)models->omitted.inferences, failed = (double)models->omitted.failed;
    struct histogram latency = {0};
    bool merged = true;
    for (size_t i = 0; i < models->kept.count; i++) {
        const struct runs *runs = &models->kept.items[i]->runs;
        count += (double)runs->count;
        failed += (double)runs->failed;
        merged = merged && histogram_merge(&latency, &runs->latency_ns);
    }
    statistics->inferences = api_knows_inferences(summary) ? count : NAN;
    statistics->failed_inferences = api_knows_inferences(summary) ? failed : NAN;
    statistics->latency_mean_ms = histogram_mean(&latency) / NS_PER_MS;
    statistics->latency_p50_ms = histogram_percentile(&latency, 50) / NS_PER_MS;
    statistics->latency_p95_ms = histogram_percentile(&latency, 95) / NS_PER_MS;
    statistics->latency_p99_ms = histogram_percentile(&latency, 99) / NS_PER_MS;
    statistics->latency_max_ms = latency.count ? (double)latency.max / NS_PER_MS : NAN;
    histogram_free(&latency);
    return merged;
}

static bool take_statistics(const struct summary *summary, void *out)
{
    const struct measure *cpu_time = &summary->target[METRIC_CPU_TIME];
    struct spread cpu = summary_core_percent(summary, cpu_time);
    struct spread rss = measure_spread(&summary->target[METRIC_RSS], 1);
    inferspy_statistics statistics = {
        .size = sizeof statistics,
        .from_s = (double)range_offset_ns(&summary->range) / NS_PER_S,
        .duration_s = (double)summary->duration_ns / NS_PER_S,
        .cpu_seconds = measure_total(cpu_time) / NS_PER_S,
        .cpu_percent_mean = cpu.mean,
        .cpu_percent_max = cpu.max,
        .rss_bytes_mean = rss.mean,
        .rss_bytes_max = rss.max,
    };
    if (!add_inferences(summary, &statistics))
        return false;
    api_copy_sized(out, &statistics);
    return true;
}

static bool take_report(const struct summary *summary, void *out)
{
    struct buffer text = {0};
    bool written = report_json_add(&text, summary);
    buffer_add(&text, "", 1);
    if (!written || text.failed) {
        buffer_free(&text);
        return false;
    }
    *(char **)out = (char *)text.bytes;
    return true;
}

inferspy_result api_statistics(api_replay *replay, void *subject, inferspy_statistics *statistics)
{
    inferspy_result result = api_check_sized(statistics, "statistics");
    return result ? result : summarise(replay, subject, take_statistics, statistics);
}

inferspy_result api_report(api_replay *replay, void *subject, char **json)
{
    if (!json)
        return api_fail_for_null("json");
    *json = NULL;
    return summarise(replay, subject, take_report, (void *)json);
}

static inferspy_result replay_file(void *path, const struct consumer *consumer,
                                   struct losses *losses)
{
    struct error error;
    if (!path)
        return api_fail_for_null("path");
    return recording_file_read(path, consumer, losses, &error)
               ? INFERSPY_OK
               : api_fail(INFERSPY_ERROR_FILE, "%s", error.text);
}

inferspy_result inferspy_recording_statistics(const char *path, inferspy_statistics *statistics)
{
    return api_statistics(replay_file, (void *)path, statistics);
}

inferspy_result inferspy_recording_report(const char *path, char **json)
{
    return api_report(replay_file, (void *)path, json);
}
