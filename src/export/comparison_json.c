#include <math.h>

#include "base/json.h"
#include "export/comparison_outputs.h"
#include "export/comparison_words.h"

static const char *const side_keys[SIDES] = {"a", "b"};

static void write_change(struct json *json, const struct change *change, enum key_unit unit)
{
    double scale = unit == KEY_IN_NS ? NS_PER_MS : 1;
    json_number(json, "a", change->before / scale);
    json_number(json, "b", change->after / scale);
    json_number(json, "change_percent", change->percent);
    json_number(json, "low_percent", change->low);
    json_number(json, "high_percent", change->high);
    json_bool(json, "significant", change_direction(change) != 0);
}

static void write_figure(struct json *json, const char *name, const struct comparison *comparison,
                         const struct model_pair *pair, enum key_figure key)
{
    const struct change *change = pair ? &pair->figures[key] : &comparison->rss;
    struct error why;
    comparison_why_missing(comparison, pair, key, &why);
    json_begin_object(json, name);
    write_change(json, change, key_figures[key].unit);
    json_text(json, "unavailable", isnan(change->percent) ? why.text : NULL);
    json_end_object(json);
}

static void write_pair(struct json *json, const struct comparison *comparison,
                       const struct model_pair *pair)
{
    json_begin_object(json, NULL);
    json_text(json, "model", model_pair_name(pair));
    for (int side = 0; side < SIDES; side++) {
        json_begin_object(json, side_keys[side]);
        json_text(json, "model", pair->models[side]->name);
        json_integer(json, "inferences", pair->warm[side]);
        json_integer(json, "warm_up", pair->left_out[side]);
        json_integer(json, "failed", pair->failed[side]);
        json_end_object(json);
    }
    json_begin_object(json, "latency_ms");
    for (enum key_figure key = KEY_P50; key <= KEY_MEAN; key++)
        write_figure(json, key_figures[key].name, comparison, pair, key);
    json_end_object(json);
    write_figure(json, "cpu_ms_per_inference", comparison, pair, KEY_CPU);
    write_figure(json, "joules_per_inference", comparison, pair, KEY_ENERGY);
    json_begin_array(json, "operators");
    for (size_t i = 0; i < pair->operators.count; i++) {
        json_begin_object(json, NULL);
        json_text(json, "type", pair->operators.items[i].type);
        write_change(json, &pair->operators.items[i].ns, KEY_IN_NS);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_side(struct json *json, const struct comparison *comparison, int side)
{
    json_begin_object(json, side_keys[side]);
    json_begin_array(json, "recordings");
    for (size_t i = 0; i < comparison->sides[side].count; i++)
        json_text(json, NULL, comparison->sides[side].recordings[i].path);
    json_end_array(json);
    json_begin_array(json, "unmatched_models");
    for (size_t i = 0; i < comparison->pairs.count; i++)
        if (!comparison->pairs.items[i].models[!side])
            json_text(json, NULL, model_pair_name(&comparison->pairs.items[i]));
    json_end_array(json);
    json_end_object(json);
}

static void write_verdict(struct json *json, const struct gate_verdict *verdict)
{
    json_begin_object(json, NULL);
    json_text(json, "condition", verdict->condition->text);
    json_text(json, "model", verdict->model);
    json_text(json, "result", gate_result_name(verdict->result));
    write_change(json, &verdict->change, key_figures[verdict->condition->key].unit);
    json_text(json, "error", verdict->result == GATE_ERROR ? verdict->why.text : NULL);
    json_end_object(json);
}

bool comparison_write_json(FILE *stream, const struct comparison *comparison,
                           const struct gate *gate)
{
    struct json *json = json_create(stream, true);
    if (!json)
        return false;
    json_begin_object(json, NULL);
    json_integer(json, "schema", 1);
    json_number(json, "assumed_drift_percent", comparison->drift_percent);
    write_side(json, comparison, SIDE_A);
    write_side(json, comparison, SIDE_B);
    json_begin_array(json, "models");
    for (size_t i = 0; i < comparison->pairs.count; i++)
        if (model_pair_is_whole(&comparison->pairs.items[i]))
            write_pair(json, comparison, &comparison->pairs.items[i]);
    json_end_array(json);
    write_figure(json, "rss_bytes", comparison, NULL, KEY_RSS);
    json_begin_array(json, "notes");
    for (size_t i = 0; i < comparison->notes.count; i++)
        json_text(json, NULL, comparison->notes.items[i].text);
    json_end_array(json);
    json_begin_array(json, "conditions");
    for (size_t i = 0; i < gate->verdicts.count; i++)
        write_verdict(json, &gate->verdicts.items[i]);
    json_end_array(json);
    json_end_object(json);
    json_end_line(json);
    json_destroy(json);
    return true;
}
