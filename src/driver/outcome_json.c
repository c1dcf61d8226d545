#include "base/json.h"
#include "driver/outcome.h"

static void add_settings(struct json *json, const struct job_settings *settings,
                         const struct job_providers *placed)
{
    json_text(json, "provider", settings->provider);
    json_known(json, "threads", settings->threads ? settings->threads : UNKNOWN);
    json_bool(json, "spinning", settings->spins);
    if (!placed->count) {
        json_null(json, "ran_on");
        return;
    }
    json_begin_object(json, "ran_on");
    for (size_t i = 0; i < placed->count; i++)
        json_integer(json, placed->items[i].name, placed->items[i].operators);
    json_end_object(json);
}

static void add_timing(struct json *json, const struct job_timing *timing)
{
    json_integer(json, "inferences", timing->runs);
    json_integer(json, "warmup_inferences", timing->warmup_runs);
    json_number(json, "per_s", timing->per_s);
    json_begin_object(json, "latency_ms");
    json_number(json, "mean", timing->mean_ns / NS_PER_MS);
    json_number(json, "p50", timing->p50_ns / NS_PER_MS);
    json_number(json, "p95", timing->p95_ns / NS_PER_MS);
    json_number(json, "p99", timing->p99_ns / NS_PER_MS);
    json_end_object(json);
    json_number(json, "cpu_ms_per_inference", timing->cpu_ns / NS_PER_MS);
}

static void add_trial(struct json *json, const struct trial *trial, bool is_best)
{
    json_begin_object(json, NULL);
    add_settings(json, &trial->settings, &trial->placed);
    json_bool(json, "best", is_best);
    json_text(json, "error", *trial->failure.text ? trial->failure.text : NULL);
    if (!*trial->failure.text) {
        add_timing(json, &trial->timing);
        json_number(json, "noise_percent", 100 * trial->spread);
    }
    json_end_object(json);
}

bool outcome_write_json(FILE *stream, const struct bench_outcome *outcome)
{
    struct json *json = json_create(stream, true);
    if (!json)
        return false;
    const struct job *job = outcome->job;
    const struct tuning *tuning = outcome->tuning;
    json_begin_object(json, NULL);
    json_text(json, "model", job->model);
    json_text(json, "library", *job->library ? job->library : NULL);
    json_text(json, "ort_version", outcome->probe->version);
    json_text(json, "inputs", outcome->probe->inputs);
    json_text(json, "assumed_shape", *outcome->probe->guesses ? outcome->probe->guesses : NULL);
    json_integer(json, "concurrency", job->callers);
    add_settings(json, &job->settings, outcome->placed);
    add_timing(json, outcome->timing);
    json_begin_array(json, "trials");
    for (size_t i = 0; tuning && i < tuning->count; i++)
        add_trial(json, &tuning->trials[i], &tuning->trials[i] == tuning->best);
    json_end_array(json);
    json_end_object(json);
    json_end_line(json);
    json_destroy(json);
    return true;
}
