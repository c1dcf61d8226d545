#include "analysis/gate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "base/text.h"

static const struct {
    const char *name;
    enum key_unit unit;
    double scale;
} units[] = {
    {"ns", KEY_IN_NS, 1},          {"us", KEY_IN_NS, 1e3},        {"µs", KEY_IN_NS, 1e3},
    {"ms", KEY_IN_NS, 1e6},        {"s", KEY_IN_NS, 1e9},         {"uJ", KEY_IN_JOULES, 1e-6},
    {"mJ", KEY_IN_JOULES, 1e-3},   {"J", KEY_IN_JOULES, 1},       {"B", KEY_IN_BYTES, 1},
    {"kB", KEY_IN_BYTES, 1e3},     {"KB", KEY_IN_BYTES, 1e3},     {"MB", KEY_IN_BYTES, 1e6},
    {"GB", KEY_IN_BYTES, 1e9},     {"KiB", KEY_IN_BYTES, 0x1p10}, {"MiB", KEY_IN_BYTES, 0x1p20},
    {"GiB", KEY_IN_BYTES, 0x1p30},
};

static const char *const unit_hints[] = {
    [KEY_IN_NS] = "ns, us, ms or s",
    [KEY_IN_JOULES] = "uJ, mJ or J",
    [KEY_IN_BYTES] = "B, kB, MB, GB, KiB, MiB or GiB",
};

static char *trimmed(char *text)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text;
}

static bool parse_limit(struct gate_condition *condition, char *text, bool is_relative,
                        struct error *why)
{
    char *unit;
    condition->limit = strtod(text, &unit);
    if (unit == text || strpbrk(text, "xX") || !isfinite(condition->limit) || condition->limit < 0)
        return error_set(why, "the limit must be a number that is not negative");
    unit = trimmed(unit);
    if (is_relative)
        return strcmp(unit, "%") == 0 ||
               error_set(why, "the limit must be in %%; `report --fail-if` takes absolute ones");
    const struct key_figure_facts *facts = &key_figures[condition->key];
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (units[i].unit == facts->unit && strcmp(units[i].name, unit) == 0) {
            condition->limit *= units[i].scale;
            return true;
        }
    }
    return error_set(why, "a limit on %s must be in %s%s", facts->name, unit_hints[facts->unit],
                     *unit == '%' ? "; `compare --fail-if` takes changes" : "");
}

static bool parse_condition(struct gate_condition *condition, bool is_relative, struct error *why)
{
    char words[sizeof condition->text];
    memcpy(words, condition->text, sizeof words);
    char *sign = strrchr(words, '>');
    if (!sign)
        return error_set(why, "write [MODEL:]FIGURE>LIMIT, such as 'p95>%s', in quotes",
                         is_relative ? "10%" : "20ms");
    *sign = '\0';
    char *colon = strrchr(words, ':');
    const char *figure = trimmed(colon ? colon + 1 : words);
    if (colon) {
        *colon = '\0';
        text_copy(condition->model, sizeof condition->model, trimmed(words));
    }
    while (condition->key < KEY_FIGURES && strcmp(key_figures[condition->key].name, figure) != 0)
        condition->key++;
    if (condition->key == KEY_FIGURES)
        return error_set(why, "the figure must be p50, p95, p99, mean, cpu, energy or rss");
    if (colon && !*condition->model)
        return error_set(why, "no model is named before the colon");
    if (colon && condition->key == KEY_RSS)
        return error_set(why, "rss is the whole program's, so it takes no model");
    return parse_limit(condition, sign + 1, is_relative, why);
}

bool gate_parse(struct gate *gate, const char *text, struct error *error)
{
    do {
        struct gate_condition condition = {0};
        struct error why;
        text += strspn(text, " ");
        size_t length = strcspn(text, ",");
        if (length >= sizeof condition.text || gate->conditions.count == GATE_CONDITIONS_MAX)
            return error_set(error, "--fail-if takes at most %d conditions of %d bytes each",
                             GATE_CONDITIONS_MAX, STEADY_NAME_BYTES - 1);
        memcpy(condition.text, text, length);
        if (!parse_condition(&condition, gate->is_relative, &why))
            return error_set(error, "--fail-if '%s': %s", condition.text, why.text);
        if (!ARRAY_PUSH(gate->conditions, condition))
            return error_no_memory(error);
        text += length;
    } while (*text++);
    return true;
}

static struct gate_verdict unjudged(const struct gate_condition *condition, const char *model)
{
    return (struct gate_verdict){condition, model, GATE_ERROR, {NAN, NAN, NAN, NAN, NAN}, {""}};
}

static bool add_no_model(struct gate *gate, const struct gate_condition *condition)
{
    struct gate_verdict verdict = unjudged(condition, *condition->model ? condition->model : NULL);
    error_set(&verdict.why, *condition->model ? "no model of that name ran" : "no model ran");
    return ARRAY_PUSH(gate->verdicts, verdict);
}

static bool names_session(const struct gate_condition *condition, const struct definition *first)
{
    const char *path = first->session.path, *name = condition->model;
    size_t length = strlen(name), path_length = strlen(path);
    if (!length || strcmp(first->session.model, name) == 0 || strcmp(path, name) == 0)
        return true;
    return path_length > length && strchr("/\\", path[path_length - length - 1]) &&
           strcmp(path + path_length - length, name) == 0;
}

static bool names_pair(const struct gate_condition *condition, const struct model_pair *pair)
{
    for (int side = 0; side < SIDES; side++) {
        const struct steady_model *model = pair->models[side];
        if (model &&
            (strcmp(model->name, condition->model) == 0 || names_session(condition, model->first)))
            return true;
    }
    return false;
}

static bool judge_change(struct gate *gate, const struct gate_condition *condition,
                         const struct comparison *comparison, const struct model_pair *pair)
{
    struct gate_verdict verdict = unjudged(condition, pair ? model_pair_name(pair) : NULL);
    verdict.change = pair ? pair->figures[condition->key] : comparison->rss;
    if (isnan(verdict.change.percent))
        comparison_why_missing(comparison, pair, condition->key, &verdict.why);
    else if (verdict.change.percent <= condition->limit)
        verdict.result = GATE_PASSED;
    else
        verdict.result = change_direction(&verdict.change) > 0 ? GATE_FAILED : GATE_NOISE;
    return ARRAY_PUSH(gate->verdicts, verdict);
}

bool gate_judge_comparison(struct gate *gate, const struct comparison *comparison)
{
    for (size_t i = 0; i < gate->conditions.count; i++) {
        const struct gate_condition *condition = &gate->conditions.items[i];
        size_t before = gate->verdicts.count;
        if (condition->key == KEY_RSS && !judge_change(gate, condition, comparison, NULL))
            return false;
        for (size_t j = 0; condition->key != KEY_RSS && j < comparison->pairs.count; j++) {
            const struct model_pair *pair = &comparison->pairs.items[j];
            if (names_pair(condition, pair) && !judge_change(gate, condition, comparison, pair))
                return false;
        }
        if (gate->verdicts.count == before && !add_no_model(gate, condition))
            return false;
    }
    return true;
}

static double figure_of(const struct model *model, enum key_figure key)
{
    const struct runs *runs = &model->runs;
    switch (key) {
    case KEY_MEAN:
        return histogram_mean(&runs->latency_ns);
    case KEY_CPU:
        return run_cost_mean(&runs->cpu, runs->cpu.thread_ns + runs->cpu.pool_ns);
    case KEY_ENERGY:
        return costs_total(&model->costs).joules;
    default:
        return histogram_percentile(&runs->latency_ns, key_figures[key].percentile);
    }
}

static bool judge_value(struct gate *gate, const struct gate_condition *condition,
                        const char *model, double value)
{
    struct gate_verdict verdict = unjudged(condition, model);
    verdict.change.after = value;
    if (isnan(value))
        error_set(&verdict.why, "%s", key_figures[condition->key].if_none);
    else
        verdict.result = value > condition->limit ? GATE_FAILED : GATE_PASSED;
    return ARRAY_PUSH(gate->verdicts, verdict);
}

bool gate_judge_summary(struct gate *gate, const struct summary *summary)
{
    for (size_t i = 0; i < gate->conditions.count; i++) {
        const struct gate_condition *condition = &gate->conditions.items[i];
        size_t before = gate->verdicts.count;
        if (condition->key == KEY_RSS &&
            !judge_value(gate, condition, NULL,
                         measure_spread(&summary->target[METRIC_RSS], 1).max))
            return false;
        for (size_t j = 0; condition->key != KEY_RSS && j < summary->models.kept.count; j++) {
            const struct model *model = summary->models.kept.items[j];
            if (model->runs.count && names_session(condition, model->first) &&
                !judge_value(gate, condition, model->first->session.model,
                             figure_of(model, condition->key)))
                return false;
        }
        if (gate->verdicts.count == before && !add_no_model(gate, condition))
            return false;
    }
    return true;
}

enum gate_result gate_outcome(const struct gate *gate)
{
    enum gate_result worst = GATE_PASSED;
    for (size_t i = 0; i < gate->verdicts.count; i++)
        if (gate->verdicts.items[i].result > worst)
            worst = gate->verdicts.items[i].result;
    return worst;
}

void gate_free(struct gate *gate)
{
    free(gate->conditions.items);
    free(gate->verdicts.items);
}
