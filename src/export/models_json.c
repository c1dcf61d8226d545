#include "export/models_json.h"

#include <string.h>

#include "export/devices_json.h"
#include "export/json_figures.h"
#include "export/operators_json.h"
#include "export/report_causes.h"
#include "export/report_memory.h"
#include "timeline/schema.h"

static void put_flag(struct json *json, const char *key, int64_t flag)
{
    if (flag < 0)
        json_null(json, key);
    else
        json_bool(json, key, flag != 0);
}

static void put_durations(struct json *json, const char *key, const struct histogram *ns,
                          bool percentiles)
{
    if (!ns->count) {
        json_null(json, key);
        return;
    }
    json_begin_object(json, key);
    json_ms(json, "min", (double)ns->min);
    json_ms(json, "mean", histogram_mean(ns));
    if (percentiles) {
        json_ms(json, "p50", histogram_percentile(ns, 50));
        json_ms(json, "p95", histogram_percentile(ns, 95));
        json_ms(json, "p99", histogram_percentile(ns, 99));
    }
    json_ms(json, "max", (double)ns->max);
    json_end_object(json);
}

static void put_providers(struct json *json, const char *providers)
{
    json_begin_array(json, "providers");
    while (*providers) {
        size_t length = strcspn(providers, ",");
        json_text_bytes(json, NULL, providers, length);
        providers += length + (providers[length] == ',');
    }
    json_end_array(json);
}

static void put_session(struct json *json, const struct model *model, const struct session *session)
{
    const struct session_definition *about = &session->definition->session;
    json_begin_object(json, NULL);
    json_integer(json, "id", session->definition->id);
    json_known(json, "pid", about->pid);
    json_name(json, "host", about->host);
    json_name(json, "runtime_version", about->runtime_version);
    json_known(json, "intra_op_threads", about->intra_op_threads);
    json_known(json, "inter_op_threads", about->inter_op_threads);
    json_known(json, "pool_threads", about->pool_threads);
    put_flag(json, "spinning", about->spinning);
    put_flag(json, "parallel", about->parallel);
    put_flag(json, "global_pool", about->global_pool);
    put_flag(json, "inherited", about->inherited);
    json_seconds(json, "created_at_s", known_or_nan(session->created_at_ns));
    json_ms(json, "creation_ms", known_or_nan(session->creation_ns));
    json_text(json, "creation_outcome",
              session->creation_ns < 0 ? NULL : span_outcome_name(session->creation_outcome));
    json_name(json, "creation_error", session->creation_error);
    json_seconds(json, "released_at_s", known_or_nan(session->released_at_ns));
    json_ms(json, "release_ms", known_or_nan(session->release_ns));
    json_integer(json, "inferences", session->inferences);
    json_integer(json, "failed", session->failed);
    json_seconds(json, "idle_cpu_seconds", idle_cpu_ns(&session->idle_cpu, &model->runs));
    costs_json_write(json, &session->costs);
    memory_json_write(json, &session->memory);
    json_end_object(json);
}

/* Leaves the run's object open. */
static void begin_run(struct json *json, const struct run *run, const char *duration_key)
{
    json_begin_object(json, NULL);
    json_seconds(json, "at_s", (double)run->at_ns);
    json_ms(json, duration_key, (double)run->duration_ns);
    json_integer(json, "session", run->session);
    json_known(json, "pid", run->pid);
    json_known(json, "tid", run->tid);
    json_name(json, "inputs", run->inputs);
    json_ms(json, "cpu_ms", run->cpu_ns);
    json_ms(json, "cpu_wait_ms", run->wait_ns);
}

static void put_notable_runs(struct json *json, const struct model *model)
{
    const struct runs *runs = &model->runs;
    json_begin_array(json, "slowest");
    for (size_t i = 0; i < runs->slowest_count; i++) {
        begin_run(json, &runs->slowest[i], "latency_ms");
        causes_json_put_run(json, model, model->causes.slowest.items[i]);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "in_flight");
    for (size_t i = 0; i < runs->in_flight.count; i++) {
        begin_run(json, &runs->in_flight.items[i], "elapsed_ms");
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "errors");
    for (size_t i = 0; i < runs->error_count; i++) {
        json_begin_object(json, NULL);
        json_name(json, "message", runs->errors[i].message);
        json_integer(json, "count", runs->errors[i].count);
        json_seconds(json, "first_at_s", (double)runs->errors[i].first_at_ns);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_shapes(struct json *json, const struct shapes *shapes)
{
    json_begin_array(json, "shapes");
    for (size_t i = 0; i < shapes->kept.count; i++) {
        const struct shape *shape = shapes->kept.items[i];
        json_begin_object(json, NULL);
        json_text(json, "inputs", shape->inputs);
        json_integer(json, "inferences", shape->latency_ns.count);
        put_durations(json, "latency_ms", &shape->latency_ns, true);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_object(json, "shapes_omitted");
    json_integer(json, "inferences", shapes->other_ns.count);
    put_durations(json, "latency_ms", &shapes->other_ns, true);
    json_end_object(json);
}

static void put_run_costs(struct json *json, const struct runs *runs)
{
    const struct run_cost *cpu = &runs->cpu, *wait = &runs->wait;
    enum span_attribution attribution = runs_attribution(runs);
    json_ms(json, "cpu_ms_per_inference", run_cost_mean(cpu, cpu->thread_ns + cpu->pool_ns));
    json_ms(json, "thread_cpu_ms_per_inference", run_cost_mean(cpu, cpu->thread_ns));
    json_ms(json, "pool_cpu_ms_per_inference", run_cost_mean(cpu, cpu->pool_ns));
    json_ms(json, "cpu_wait_ms_per_inference",
            run_cost_mean(wait, wait->thread_ns + wait->pool_ns));
    json_text(json, "attribution",
              attribution == ATTRIBUTION_NONE ? NULL : span_attribution_name(attribution));
    json_begin_object(json, "attributions");
    for (size_t i = 0; i < COUNT_OF(runs->by_attribution); i++)
        json_integer(json, span_attribution_name((int64_t)i), runs->by_attribution[i]);
    json_end_object(json);
}

static void put_model(struct json *json, const struct model *model, bool by_session)
{
    const struct runs *runs = &model->runs;
    json_begin_object(json, NULL);
    json_text(json, "model", model->first->session.model);
    json_name(json, "path", model->first->session.path);
    put_providers(json, model->first->session.providers);
    json_known(json, "session", by_session ? model->first->id : UNKNOWN);
    json_integer(json, "sessions", model->sessions);
    json_integer(json, "inherited_sessions", model->inherited_sessions);
    json_integer(json, "failed_creations", model->failed_creations);
    put_durations(json, "creation_ms", &model->creation_ns, false);
    put_durations(json, "release_ms", &model->release_ns, false);
    json_integer(json, "inferences", runs->count);
    json_integer(json, "failed", runs->failed);
    json_integer(json, "unfinished", runs->unfinished);
    json_number(json, "inferences_per_s", runs_per_second(runs));
    json_begin_object(json, "calls");
    for (size_t i = 0; i < COUNT_OF(runs->by_call); i++)
        json_integer(json, span_call_name((int64_t)i), runs->by_call[i]);
    json_end_object(json);
    put_durations(json, "latency_ms", &runs->latency_ns, true);
    put_run_costs(json, runs);
    costs_json_write(json, &model->costs);
    json_seconds(json, "idle_cpu_seconds", idle_cpu_ns(&model->idle_cpu, runs));
    put_shapes(json, &runs->shapes);
    causes_json_put_model(json, model);
    put_notable_runs(json, model);
    operators_json_write(json, &model->operators);
    json_begin_array(json, "session_list");
    for (size_t i = 0; i < model->listed.count; i++)
        put_session(json, model, model->listed.items[i]);
    json_end_array(json);
    json_integer(json, "sessions_omitted", model->sessions_omitted);
    json_end_object(json);
}

void models_json_write(struct json *json, const struct models *models)
{
    json_begin_array(json, "models");
    for (size_t i = 0; i < models->kept.count; i++)
        put_model(json, models->kept.items[i], models->by_session);
    json_end_array(json);
    json_begin_object(json, "models_omitted");
    json_integer(json, "count", models->omitted.count);
    json_integer(json, "sessions", models->omitted.sessions);
    json_integer(json, "inferences", models->omitted.inferences);
    json_integer(json, "failed", models->omitted.failed);
    json_integer(json, "unfinished", models->omitted.unfinished);
    json_end_object(json);
}
