#include "analysis/comparison.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Memory differs less from one process to the next than time does. */
#define MEMORY_DRIFT_SHARE (1.0 / 3)

static const struct steady_model *find_in(const struct steady *recording, const char *name)
{
    for (size_t i = 0; i < recording->models.count; i++)
        if (strcmp(recording->models.items[i]->name, name) == 0)
            return recording->models.items[i];
    return NULL;
}

static const struct steady_model *find_on(const struct side *side, const char *name)
{
    const struct steady_model *model = NULL;
    for (size_t i = 0; i < side->count && !model; i++)
        model = find_in(&side->recordings[i], name);
    return model;
}

static bool is_paired(const struct comparison *comparison, int side, const char *name)
{
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        const struct steady_model *model = comparison->pairs.items[i].models[side];
        if (model && strcmp(model->name, name) == 0)
            return true;
    }
    return false;
}

static struct comparison_note names_on(const struct side *side)
{
    struct comparison_note list = {""};
    const struct steady *recording = &side->recordings[0];
    for (size_t i = 0, length = 0; i < recording->models.count && length < 300; i++)
        length += (size_t)snprintf(list.text + length, sizeof list.text - length, "%s%s",
                                   i ? ", " : "", recording->models.items[i]->name);
    return list;
}

static bool pair_renamed(struct comparison *comparison, const struct renaming *renaming,
                         struct error *error)
{
    struct model_pair pair = {0};
    for (int side = 0; side < SIDES; side++) {
        pair.models[side] = find_on(&comparison->sides[side], renaming->names[side]);
        if (!pair.models[side])
            return error_set(error, "--map: %c has no model %s; it has %s", 'A' + side,
                             renaming->names[side], names_on(&comparison->sides[side]).text);
    }
    return ARRAY_PUSH(comparison->pairs, pair) || error_no_memory(error);
}

static bool pair_by_name(struct comparison *comparison, int side, const struct steady *recording)
{
    for (size_t i = 0; i < recording->models.count; i++) {
        const char *name = recording->models.items[i]->name;
        if (is_paired(comparison, side, name))
            continue;
        struct model_pair pair = {0};
        pair.models[side] = recording->models.items[i];
        pair.models[!side] = find_on(&comparison->sides[!side], name);
        if (!ARRAY_PUSH(comparison->pairs, pair))
            return false;
    }
    return true;
}

/* A key figure of a model, or else one of its operator types; or with no model, the memory. */
static size_t estimates_of(const struct side *own, const struct steady_model *named,
                           enum key_figure key, const char *type, struct estimate *found)
{
    size_t count = 0;
    for (size_t i = 0; i < own->count; i++) {
        const struct steady_model *model = named ? find_in(&own->recordings[i], named->name) : NULL;
        if (!named)
            found[count++] = own->recordings[i].rss;
        else if (model)
            found[count++] = type ? steady_operator_ns(model, type) : model->figures[key];
    }
    return count;
}

static struct change change_of(const struct comparison *comparison, const struct model_pair *pair,
                               enum key_figure key, const char *type)
{
    struct estimate found[SIDES][COMPARISON_RECORDINGS_MAX];
    size_t counts[SIDES];
    for (int side = 0; side < SIDES; side++)
        counts[side] =
            estimates_of(&comparison->sides[side], pair->models[side], key, type, found[side]);
    double drift = comparison->drift_percent / 100 * (key == KEY_RSS ? MEMORY_DRIFT_SHARE : 1);
    return estimate_change_across(found[SIDE_A], counts[SIDE_A], found[SIDE_B], counts[SIDE_B],
                                  drift);
}

static int largest_difference_first(const void *left, const void *right)
{
    const struct operator_change *a = left, *b = right;
    double a_ns = fabs(a->ns.after - a->ns.before), b_ns = fabs(b->ns.after - b->ns.before);
    return a_ns != b_ns ? (a_ns < b_ns) - (a_ns > b_ns) : strcmp(a->type, b->type);
}

static bool compare_operators(const struct comparison *comparison, struct model_pair *pair)
{
    for (int side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < pair->models[side]->operators.count; i++) {
            const char *type = pair->models[side]->operators.items[i]->type;
            size_t at = 0;
            while (at < pair->operators.count && strcmp(pair->operators.items[at].type, type) != 0)
                at++;
            struct operator_change change = {type, change_of(comparison, pair, KEY_MEAN, type)};
            if (at == pair->operators.count && !isnan(change.ns.before + change.ns.after) &&
                !ARRAY_PUSH(pair->operators, change))
                return false;
        }
    }
    if (pair->operators.count)
        qsort(pair->operators.items, pair->operators.count, sizeof *pair->operators.items,
              largest_difference_first);
    return true;
}

PRINTF_LIKE(2, 3) static bool add_note(struct comparison *comparison, const char *format, ...)
{
    struct comparison_note note;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note.text, sizeof note.text, format, arguments);
    va_end(arguments);
    return ARRAY_PUSH(comparison->notes, note);
}

static bool count_runs(struct comparison *comparison, struct model_pair *pair, int side)
{
    const char *name = pair->models[side]->name;
    for (size_t i = 0; i < comparison->sides[side].count; i++) {
        const struct steady *recording = &comparison->sides[side].recordings[i];
        const struct steady_model *model = find_in(recording, name);
        if (!model) {
            if (!add_note(comparison, "%s did not run in %s", name, recording->path))
                return false;
            continue;
        }
        pair->warm[side] += model->warm;
        pair->left_out[side] += model->succeeded - model->warm;
        pair->failed[side] += model->failed;
    }
    return !pair->failed[side] ||
           add_note(comparison, "%s: %lld of the inferences in %c failed, and are left out", name,
                    (long long)pair->failed[side], 'A' + side);
}

static bool note_differences(struct comparison *comparison, const struct model_pair *pair)
{
    const struct steady_model *a = pair->models[SIDE_A], *b = pair->models[SIDE_B];
    const char *a_providers = a->first->session.providers;
    const char *b_providers = b->first->session.providers;
    return (!*a->inputs || !*b->inputs || strcmp(a->inputs, b->inputs) == 0 ||
            add_note(comparison, "%s: the usual inputs differ: %s in A, %s in B", a->name,
                     a->inputs, b->inputs)) &&
           (!*a_providers || !*b_providers || strcmp(a_providers, b_providers) == 0 ||
            add_note(comparison, "%s: the providers differ: %s in A, %s in B", a->name, a_providers,
                     b_providers)) &&
           (!a->profiled.count == !b->profiled.count ||
            add_note(comparison, "%s: only %c was recorded with operators, which slows inferences",
                     a->name, a->profiled.count ? 'A' : 'B'));
}

static bool compare_pair(struct comparison *comparison, struct model_pair *pair)
{
    bool is_whole = model_pair_is_whole(pair);
    for (enum key_figure key = 0; key < KEY_RSS; key++)
        pair->figures[key] = is_whole ? change_of(comparison, pair, key, NULL)
                                      : estimate_change(ESTIMATE_UNKNOWN, ESTIMATE_UNKNOWN);
    if (!is_whole)
        return add_note(comparison, "%s ran only in %c; --map pairs models with different names",
                        model_pair_name(pair), pair->models[SIDE_A] ? 'A' : 'B');
    return count_runs(comparison, pair, SIDE_A) && count_runs(comparison, pair, SIDE_B) &&
           compare_operators(comparison, pair) && note_differences(comparison, pair);
}

static bool take_recording(struct comparison *comparison, int side, const struct steady *recording)
{
    const struct steady *first = &comparison->sides[SIDE_A].recordings[0];
    return pair_by_name(comparison, side, recording) &&
           (recording->is_complete ||
            add_note(comparison, "%s is incomplete: cut short, or damaged", recording->path)) &&
           (strcmp(recording->machine, first->machine) == 0 ||
            add_note(comparison, "the machines differ: %s is from %s, and %s from %s", first->path,
                     first->machine, recording->path, recording->machine));
}

bool comparison_make(struct comparison *comparison, struct error *error)
{
    for (size_t i = 0; i < comparison->renamings.count; i++)
        if (!pair_renamed(comparison, &comparison->renamings.items[i], error))
            return false;
    for (int side = 0; side < SIDES; side++)
        for (size_t i = 0; i < comparison->sides[side].count; i++)
            if (!take_recording(comparison, side, &comparison->sides[side].recordings[i]))
                return error_no_memory(error);
    bool any = false;
    for (size_t i = 0; i < comparison->pairs.count; i++) {
        any |= model_pair_is_whole(&comparison->pairs.items[i]);
        if (!compare_pair(comparison, &comparison->pairs.items[i]))
            return error_no_memory(error);
    }
    comparison->rss = change_of(comparison, &(struct model_pair){0}, KEY_RSS, NULL);
    return any || error_set(error,
                            "no model is on both sides: A has %s, and B has %s. Pair them with "
                            "--map NAME_IN_A=NAME_IN_B",
                            names_on(&comparison->sides[SIDE_A]).text,
                            names_on(&comparison->sides[SIDE_B]).text);
}

void comparison_why_missing(const struct comparison *comparison, const struct model_pair *pair,
                            enum key_figure key, struct error *why)
{
    const struct key_figure_facts *facts = &key_figures[key];
    if (pair && !model_pair_is_whole(pair)) {
        error_set(why, "it ran only in %c", pair->models[SIDE_A] ? 'A' : 'B');
        return;
    }
    error_set(why, "it is 0 on one side");
    for (int side = SIDES - 1; side >= 0; side--) {
        for (size_t i = 0; i < comparison->sides[side].count; i++) {
            const struct steady *recording = &comparison->sides[side].recordings[i];
            const struct steady_model *model =
                pair ? find_in(recording, pair->models[side]->name) : NULL;
            if (model && model->warm < facts->least_runs)
                error_set(why, "it needs %lld warm inferences, and %s has %lld",
                          (long long)facts->least_runs, recording->path, (long long)model->warm);
            else if (pair ? model && isnan(model->figures[key].value) : isnan(recording->rss.value))
                error_set(why, "%s in %s", facts->if_none, recording->path);
        }
    }
}

void comparison_free(struct comparison *comparison)
{
    for (int side = 0; side < SIDES; side++)
        for (size_t i = 0; i < comparison->sides[side].count; i++)
            steady_free(&comparison->sides[side].recordings[i]);
    for (size_t i = 0; i < comparison->pairs.count; i++)
        free(comparison->pairs.items[i].operators.items);
    free(comparison->pairs.items);
    free(comparison->renamings.items);
    free(comparison->notes.items);
}
