#include "export/comparison_words.h"

#include <math.h>
#include <string.h>

static struct quantity format_value(double value, enum key_unit unit)
{
    if (unit == KEY_IN_NS)
        return format_duration(value);
    return unit == KEY_IN_BYTES ? format_bytes(value) : format_joules(value);
}

static struct quantity format_change(double percent)
{
    struct quantity out = {"-"};
    if (percent >= 900)
        snprintf(out.text, sizeof out.text, "x%.3g", 1 + percent / 100);
    else if (!isnan(percent))
        snprintf(out.text, sizeof out.text, "%+.*f%%", fabs(percent) < 99.95, percent);
    return out;
}

struct change_cells comparison_cells(const struct change *change, enum key_unit unit)
{
    static const char *const verdicts[] = {"better", "", "worse"};
    struct change_cells cells = {
        .before = format_value(change->before, unit),
        .after = format_value(change->after, unit),
        .percent = format_change(change->percent),
        .interval = {"-"},
        .verdict = verdicts[change_direction(change) + 1],
    };
    if (!isnan(change->low + change->high))
        snprintf(cells.interval.text, sizeof cells.interval.text, "%.12s to %.12s",
                 format_change(change->low).text, format_change(change->high).text);
    else if (change->before == 0 && change->after > 0)
        cells.verdict = "new";
    else if (change->before > 0 && change->after == 0)
        cells.verdict = "gone";
    return cells;
}

struct phrase comparison_side_words(const struct side *side)
{
    struct phrase phrase = {0};
    for (size_t i = 0; i < side->count; i++)
        phrase_add(&phrase, ", ", "%s", side->recordings[i].path);
    return phrase;
}

struct phrase comparison_pair_title(const struct model_pair *pair)
{
    struct phrase phrase = {0};
    phrase_add(&phrase, "", "%s", pair->models[SIDE_A]->name);
    if (strcmp(pair->models[SIDE_A]->name, pair->models[SIDE_B]->name) != 0)
        phrase_add(&phrase, " against ", "%s", pair->models[SIDE_B]->name);
    return phrase;
}

struct phrase comparison_runs_words(const struct model_pair *pair)
{
    struct phrase phrase = {0};
    phrase_add(&phrase, "", "%s and %s inferences, after a warm-up of %s and %s",
               format_count((double)pair->warm[SIDE_A]).text,
               format_count((double)pair->warm[SIDE_B]).text,
               format_count((double)pair->left_out[SIDE_A]).text,
               format_count((double)pair->left_out[SIDE_B]).text);
    return phrase;
}

struct phrase comparison_method_words(const struct comparison *comparison)
{
    struct phrase phrase = {0};
    phrase_add(&phrase, "",
               "Intervals cover the noise in a recording, and drift between processes.");
    if (comparison->sides[SIDE_A].count > 1 && comparison->sides[SIDE_B].count > 1)
        phrase_add(&phrase, " ", "The drift is measured across each side's recordings.");
    else
        phrase_add(&phrase, " ",
                   "One recording cannot show that drift, so it is assumed to be %g%%, or as much "
                   "as the recording itself wanders. Several recordings a side measure it.",
                   comparison->drift_percent);
    return phrase;
}

const char *gate_result_name(enum gate_result result)
{
    static const char *const names[] = {
        [GATE_PASSED] = "passed",
        [GATE_NOISE] = "unclear",
        [GATE_FAILED] = "failed",
        [GATE_ERROR] = "error",
    };
    return names[result];
}

struct phrase gate_verdict_words(const struct gate *gate, const struct gate_verdict *verdict)
{
    struct change_cells cells =
        comparison_cells(&verdict->change, key_figures[verdict->condition->key].unit);
    struct phrase phrase = {0};
    phrase_add(&phrase, "", "%s", verdict->condition->text);
    if (verdict->model && strcmp(verdict->model, verdict->condition->model) != 0)
        phrase_add(&phrase, " on ", "%s", verdict->model);
    if (verdict->result == GATE_ERROR)
        phrase_add(&phrase, " ", "cannot be checked: %s", verdict->why.text);
    else if (gate->is_relative)
        phrase_add(&phrase, ": ", "%s (%s)", cells.percent.text, cells.interval.text);
    else
        phrase_add(&phrase, ": ", "%s", cells.after.text);
    if (verdict->result == GATE_NOISE)
        phrase_add(&phrase, ", ", "which noise can explain; record for longer, or several times");
    return phrase;
}
