#include <math.h>

#include "export/report_causes.h"

#define RIVALS_OF_A_RUN 5

static void put_ms(struct json *json, const char *key, double ns)
{
    json_number(json, key, round(ns) / NS_PER_MS);
}

static void put_group(struct json *json, const char *key, const struct histogram *latency)
{
    json_begin_object(json, key);
    json_integer(json, "inferences", latency->count);
    if (latency->count) {
        json_begin_object(json, "latency_ms");
        put_ms(json, "min", (double)latency->min);
        put_ms(json, "mean", histogram_mean(latency));
        put_ms(json, "p50", histogram_percentile(latency, 50));
        put_ms(json, "p95", histogram_percentile(latency, 95));
        put_ms(json, "p99", histogram_percentile(latency, 99));
        put_ms(json, "max", (double)latency->max);
        json_end_object(json);
    } else {
        json_null(json, "latency_ms");
    }
    json_end_object(json);
}

static void put_parts(struct json *json, const char *key, const double *parts_ns, size_t count)
{
    json_begin_object(json, key);
    for (enum cause cause = 0; cause < count; cause++)
        put_ms(json, cause_id(cause), parts_ns[cause]);
    json_end_object(json);
}

static void put_rivals(struct json *json, const struct rivals *rivals, size_t most)
{
    json_begin_array(json, "rivals");
    for (size_t i = 0; i < rivals->count && i < most; i++) {
        const struct rival *rival = &rivals->items[i];
        json_begin_object(json, NULL);
        json_known(json, "pid", rival->pid);
        json_text(json, "name", rival->name);
        json_number(json, "cpu_percent", round(100 * rival->cpu_ns / rival->seen_ns));
        json_end_object(json);
    }
    json_end_array(json);
}

void causes_json_put_model(struct json *json, const struct model *model)
{
    const struct causes *causes = &model->causes;
    put_group(json, "cold", &causes->cold_ns);
    put_group(json, "warm", &causes->warm_ns);
    put_ms(json, "typical_ms", causes->typical_ns);
    put_parts(json, "lost_ms", causes->lost_ns, CAUSE_UNEXPLAINED);
    put_rivals(json, &causes->rivals, RIVALS_KEPT);
}

void causes_json_put_run(struct json *json, const struct model *model,
                         const struct witnessed_run *run)
{
    struct explanation why = explanation_of(model, run);
    json_text(json, "cause", why.is_slow ? cause_id(why.cause) : NULL);
    json_bool(json, "cold", run->is_cold);
    put_ms(json, "typical_ms", why.typical_ns);
    put_ms(json, "excess_ms", why.excess_ns);
    put_parts(json, "split_ms", why.parts_ns, CAUSE_COUNT);
    json_number(json, "input_size_ratio", why.size_ratio);
    put_rivals(json, &run->rivals, why.blames_rivals ? RIVALS_OF_A_RUN : 0);
}

void causes_json_write_run(struct json *json, const struct model *model,
                           const struct witnessed_run *run)
{
    json_begin_object(json, NULL);
    json_integer(json, "session", run->span.session);
    json_known(json, "tid", run->span.tid);
    json_number(json, "at_s", (double)run->at_ns / NS_PER_S);
    put_ms(json, "latency_ms", (double)(run->span.end_ns - run->span.start_ns));
    causes_json_put_run(json, model, run);
    json_end_object(json);
}

bool causes_json_add_slowest(struct buffer *out, const struct models *models)
{
    struct json *json = json_create_in(out, false);
    if (!json)
        return false;
    json_begin_array(json, NULL);
    /* Rank by rank, so that the limit leaves each model its slowest. */
    size_t left = PAGE_EXPLAINS_IN_ALL;
    for (size_t rank = 0; rank < PAGE_EXPLAINS_A_MODEL; rank++) {
        for (size_t i = 0; i < models->kept.count && left; i++) {
            const struct model *model = models->kept.items[i];
            if (rank < model->causes.slowest.count) {
                causes_json_write_run(json, model, model->causes.slowest.items[rank]);
                left--;
            }
        }
    }
    json_end_array(json);
    json_end_line(json);
    json_destroy(json);
    return !out->failed;
}
