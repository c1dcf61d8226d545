/* A first pass counts each model's runs, so that a second can cut them into equal blocks. */
#include "analysis/steady.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "base/text.h"
#include "timeline/file.h"
#include "timeline/schema.h"

#define COLD_RUNS 3      /* of each session */
#define WARM_UP_SHARE 10 /* one in so many of a model's other runs */
#define ENDED_SESSIONS_KEPT 32768
#define RSS_SLOTS 200
#define ENERGY_SLICES 6

struct session_state {
    struct steady_model *model;
    int64_t runs;
};

struct reading {
    struct steady *steady;
    const struct steady_options *options;
    struct range range;
    bool is_counting, has_devices, has_too_many_models;
    struct map models_by_key, sessions;
    struct map ended, ended_earlier; /* models by session id: operators come late */
    struct extent active;            /* of all runs */
    struct sample rss;               /* the latest; its time is 0 if there is none */
    double rss_peaks[RSS_SLOTS];
    double rss_lasting[RSS_SLOTS]; /* what two readings in a row reached */
};

static void extend(struct extent *extent, int64_t from_ns, int64_t to_ns)
{
    extent->first_ns = extent->count++ ? min_i64(extent->first_ns, from_ns) : from_ns;
    extent->last_ns = max_i64(extent->last_ns, to_ns);
}

/* Which of `parts` equal parts of 0 to `length` holds `at`. */
static size_t part_of(int64_t at, int64_t length, size_t parts)
{
    double part = (double)at / (double)max_i64(length, 1) * (double)parts;
    return (size_t)fmin(fmax(part, 0), (double)parts - 1);
}

static size_t rss_slot(const struct reading *reading, int64_t time_ns)
{
    const struct extent *active = &reading->active;
    return part_of(time_ns - active->first_ns, active->last_ns - active->first_ns, RSS_SLOTS);
}

static uint64_t key_of(const struct session_definition *session)
{
    return text_hash(text_hash(text_hash(0, session->model), session->path), session->providers);
}

static struct steady_model *find_model(struct reading *reading, const struct definition *session)
{
    uint64_t key = key_of(&session->session);
    struct steady_model *model = map_get(&reading->models_by_key, key);
    if (model)
        return model;
    reading->has_too_many_models = reading->steady->models.count == STEADY_MODELS_MAX;
    model = reading->has_too_many_models ? NULL : calloc(1, sizeof *model);
    if (!model || !ARRAY_PUSH(reading->steady->models, model)) {
        free(model);
        return NULL;
    }
    model->first = definition_copy(session);
    return model->first && map_put(&reading->models_by_key, key, model) ? model : NULL;
}

static struct session_state *state_of(struct reading *reading, struct entry *entry)
{
    if (entry->user)
        return entry->user;
    struct steady_model *model = find_model(reading, entry->definition);
    struct session_state *state = model ? calloc(1, sizeof *state) : NULL;
    if (!state || !map_put(&reading->sessions, entry->definition->id, state)) {
        free(state);
        return NULL;
    }
    state->model = model;
    entry->user = state;
    return state;
}

static bool on_chunk(void *context, const struct chunk_times *times)
{
    range_take_chunk(&((struct reading *)context)->range, times);
    return true;
}

static bool on_define(void *context, struct entry *entry)
{
    struct reading *reading = context;
    const struct definition *definition = entry->definition;
    reading->has_devices |= definition->kind == DEFINITION_DEVICE;
    if (definition->kind == DEFINITION_RECORDING) {
        const struct recording_definition *recording = &definition->recording;
        range_take_recording(&reading->range, recording);
        snprintf(reading->steady->machine, sizeof reading->steady->machine,
                 "%.32s %.32s with %lld CPUs", recording->os, recording->architecture,
                 (long long)recording->cpu_count);
    }
    return true;
}

static bool on_retire(void *context, struct entry *entry, int64_t time_ns)
{
    (void)time_ns;
    struct reading *reading = context;
    struct session_state *state = map_remove(&reading->sessions, entry->definition->id);
    if (!state)
        return true;
    if (reading->ended.count == ENDED_SESSIONS_KEPT) {
        map_free(&reading->ended_earlier);
        reading->ended_earlier = reading->ended;
        reading->ended = (struct map){0};
    }
    struct steady_model *model = state->model;
    free(state);
    return map_put(&reading->ended, entry->definition->id, model);
}

/* A majority vote, in which a run with other inputs cancels one with the leading ones. */
static void vote_on_inputs(struct steady_model *model, const char *inputs)
{
    if (!model->inputs_lead)
        snprintf(model->inputs, sizeof model->inputs, "%s", inputs);
    model->inputs_lead += strncmp(model->inputs, inputs, sizeof model->inputs - 1) == 0 ? 1 : -1;
}

static bool take_warm_run(struct steady_model *model, const struct span *span)
{
    size_t block = part_of(model->warm++, model->to_take, ESTIMATE_BLOCKS);
    extend(&model->warm_time, span->start_ns, span->end_ns);
    model->inputs_runs += strncmp(model->inputs, span->inputs, sizeof model->inputs - 1) == 0;
    if (span->attribution < ATTRIBUTION_NONE && span->thread_cpu_ns >= 0 &&
        span->pool_cpu_ns >= 0) {
        model->cpu_ns[block].sum += (double)span->thread_cpu_ns + (double)span->pool_cpu_ns;
        model->cpu_ns[block].count++;
    }
    return histogram_add(&model->latency_ns[block], span->end_ns - span->start_ns);
}

static bool on_span(void *context, struct entry *entry, const struct span *span)
{
    struct reading *reading = context;
    if (span->kind != SPAN_INFERENCE)
        return true;
    struct session_state *state = state_of(reading, entry);
    if (!state)
        return false;
    struct steady_model *model = state->model;
    int64_t asked = reading->options->warm_up_runs;
    bool is_cold = span->outcome == OUTCOME_OK && state->runs++ < (asked < 0 ? COLD_RUNS : asked);
    if (!range_holds(&reading->range, span->start_ns))
        return true;
    if (span->outcome != OUTCOME_OK) {
        model->failed += reading->is_counting && span->outcome == OUTCOME_FAILED;
        return true;
    }
    if (reading->is_counting) {
        model->succeeded++;
        model->cold += is_cold;
        vote_on_inputs(model, span->inputs);
        extend(&reading->active, span->start_ns, span->end_ns);
        return true;
    }
    if ((is_cold && !model->keeps_cold) || model->seen++ < model->to_skip)
        return true;
    return take_warm_run(model, span);
}

static bool add_operator_time(struct steady_model *model, size_t block,
                              const struct operator_span *span)
{
    uint64_t key = text_hash(0, span->type);
    struct steady_operator *sum = map_get(&model->operators_by_type, key);
    if (!sum && model->operators.count == STEADY_OPERATOR_TYPES_MAX)
        return true;
    if (!sum) {
        size_t size = strlen(span->type) + 1;
        sum = calloc(1, sizeof *sum + size);
        if (!sum || !ARRAY_PUSH(model->operators, sum)) {
            free(sum);
            return false;
        }
        memcpy(sum->type, span->type, size);
        if (!map_put(&model->operators_by_type, key, sum))
            return false;
    }
    sum->blocks[block].sum += (double)(span->end_ns - span->start_ns - span->nested_ns);
    return true;
}

/* A profile may cover only some of the runs, so it is cut into blocks by its own time. */
static bool on_operator(void *context, struct entry *entry, const struct operator_span *span)
{
    struct reading *reading = context;
    if (span->run_start_ns == UNKNOWN || !range_holds(&reading->range, span->run_start_ns))
        return true;
    struct session_state *state = entry ? state_of(reading, entry) : NULL;
    if (entry && !state)
        return false;
    struct steady_model *model = state ? state->model : map_get(&reading->ended, span->session);
    model = model ? model : map_get(&reading->ended_earlier, span->session);
    if (!model)
        return true;
    if (reading->is_counting) {
        extend(&model->profiled, span->run_start_ns, span->run_start_ns);
        return true;
    }
    int64_t from_ns = model->profiled.first_ns, to_ns = model->profiled.last_ns;
    if (model->warm && model->warm_time.first_ns < to_ns)
        from_ns = max_i64(from_ns, model->warm_time.first_ns);
    else if (reading->options->warm_up_runs)
        from_ns += (to_ns - from_ns) / WARM_UP_SHARE + 1;
    if (span->run_start_ns < from_ns)
        return true;
    size_t block = part_of(span->run_start_ns - from_ns, to_ns - from_ns, ESTIMATE_BLOCKS);
    model->profiled_runs[block] += span->opens_run;
    return add_operator_time(model, block, span);
}

/* The latest reading holds until the next. */
static void hold_rss(struct reading *reading, struct sample next)
{
    struct sample held = reading->rss;
    reading->rss = next;
    if (!held.time_ns || next.time_ns < reading->active.first_ns ||
        held.time_ns > reading->active.last_ns)
        return;
    for (size_t i = rss_slot(reading, held.time_ns); i <= rss_slot(reading, next.time_ns); i++) {
        reading->rss_peaks[i] = fmax(reading->rss_peaks[i], (double)held.value);
        reading->rss_lasting[i] =
            fmax(reading->rss_lasting[i], (double)min_i64(held.value, next.value));
    }
}

static bool on_samples(void *context, struct entry *entry, const struct sample *samples,
                       size_t count)
{
    struct reading *reading = context;
    const struct track_definition *track = &entry->definition->track;
    if (reading->is_counting || track->scope != SCOPE_TARGET ||
        metric_from_name(track->name) != METRIC_RSS)
        return true;
    for (size_t i = 0; i < count; i++)
        hold_rss(reading, samples[i]);
    return true;
}

static bool read_once(struct reading *reading, struct error *error)
{
    const struct consumer consumer = {
        .context = reading,
        .chunk = on_chunk,
        .define = on_define,
        .retire = on_retire,
        .samples = on_samples,
        .span = on_span,
        .operator_span = on_operator,
    };
    const char *path = reading->steady->path;
    struct losses losses = {0};
    struct error why;
    reading->range = range_make(reading->options->from_ns, reading->options->to_ns);
    bool done = recording_file_read(path, &consumer, &losses, error);
    reading->steady->is_complete = !losses.cut_short && !losses.lost_chunks;
    struct session_state *state;
    MAP_FOR_EACH (state, &reading->sessions)
        free(state);
    map_free(&reading->sessions);
    map_free(&reading->ended);
    map_free(&reading->ended_earlier);
    if (reading->has_too_many_models)
        return error_set(error, "%s has more than %d models", path, STEADY_MODELS_MAX);
    return done &&
           (range_is_reached(&reading->range, &why) || error_set(error, "%s: %s", path, why.text));
}

static void plan_warm_up(struct steady_model *model, const struct steady_options *options)
{
    bool is_usual = options->warm_up_runs < 0;
    /* Where sessions are so brief that most runs are cold, those runs are the program's work. */
    model->keeps_cold = is_usual && model->cold > COLD_RUNS && model->cold > model->succeeded / 2;
    int64_t runs = model->succeeded - (model->keeps_cold ? 0 : model->cold);
    model->to_skip = is_usual ? runs / WARM_UP_SHARE : 0;
    model->to_take = runs - model->to_skip;
}

static bool add_energy_of_slice(struct reading *reading, size_t slice, int64_t from_ns,
                                int64_t to_ns, struct error *error)
{
    int64_t origin_ns = reading->range.origin_ns;
    struct analysis *analysis = analysis_create(
        &(struct analysis_options){.from_ns = from_ns - origin_ns, .to_ns = to_ns - origin_ns});
    if (!analysis)
        return error_no_memory(error);
    struct consumer consumer = analysis_consumer(analysis);
    struct losses losses = {0};
    const struct summary *summary = NULL;
    if (recording_file_read(reading->steady->path, &consumer, &losses, error))
        summary = analysis_finish(analysis, &losses, error);
    for (size_t i = 0; summary && i < summary->models.kept.count; i++) {
        const struct model *found = summary->models.kept.items[i];
        struct steady_model *model =
            map_get(&reading->models_by_key, key_of(&found->first->session));
        double joules = costs_total(&found->costs).joules, runs = (double)found->runs.count;
        /* A slice with some of a model's warm-up counts only if no later one has its runs. */
        if (model && !isnan(joules) &&
            (model->warm_time.first_ns <= from_ns || model->warm_time.last_ns <= to_ns))
            model->joules[slice] = (struct block_sum){joules * runs, runs};
    }
    analysis_destroy(analysis);
    return summary != NULL;
}

/* Energy is divided among runs by the report's rules, so each slice is a report of its own. */
static bool read_energy(struct reading *reading, const struct extent *warm, struct error *error)
{
    int64_t from_ns = max_i64(warm->first_ns, reading->range.origin_ns);
    int64_t step_ns = (min_i64(warm->last_ns, reading->range.to_ns) - from_ns) / ENERGY_SLICES;
    for (size_t i = 0; step_ns > 0 && i < ENERGY_SLICES; i++, from_ns += step_ns)
        if (!add_energy_of_slice(reading, i, from_ns, from_ns + step_ns, error))
            return false;
    return true;
}

/* A peak that only one reading saw is one that another recording might have missed. */
static struct estimate peak_rss(struct reading *reading, const struct extent *warm)
{
    hold_rss(reading, (struct sample){reading->active.last_ns, reading->rss.value});
    double peak = 0, lasting = 0;
    for (size_t i = rss_slot(reading, warm->first_ns); i < RSS_SLOTS; i++) {
        peak = fmax(peak, reading->rss_peaks[i]);
        lasting = fmax(lasting, reading->rss_lasting[i]);
    }
    if (peak <= 0)
        return ESTIMATE_UNKNOWN;
    return (struct estimate){peak, lasting > 0 ? log(peak / lasting) : 0, 0, 0};
}

static bool estimate_figures(struct steady_model *model)
{
    struct histogram all = {0};
    struct block_sum sums[ESTIMATE_BLOCKS];
    bool merged = true;
    for (size_t i = 0; i < ESTIMATE_BLOCKS; i++) {
        const struct histogram *block = &model->latency_ns[i];
        merged = merged && histogram_merge(&all, block);
        sums[i] = (struct block_sum){block->sum, (double)block->count};
        for (size_t j = 0; j < model->operators.count; j++)
            model->operators.items[j]->blocks[i].count = model->profiled_runs[i];
    }
    struct estimate *figures = model->figures;
    figures[KEY_MEAN] = estimate_mean(sums);
    figures[KEY_CPU] = estimate_mean(model->cpu_ns);
    figures[KEY_ENERGY] = estimate_mean(model->joules);
    /* A few slices can agree by chance, and energy is no steadier than the time that it took. */
    figures[KEY_ENERGY].below = figures[KEY_ENERGY].above =
        fmax(figures[KEY_ENERGY].above, figures[KEY_MEAN].above);
    for (enum key_figure key = 0; key < KEY_RSS; key++) {
        if (model->warm < key_figures[key].least_runs)
            figures[key] = ESTIMATE_UNKNOWN;
        else if (key_figures[key].percentile > 0)
            figures[key] =
                estimate_percentile(model->latency_ns, &all, key_figures[key].percentile);
    }
    if (model->inputs_runs <= model->warm / 2)
        *model->inputs = '\0';
    histogram_free(&all);
    return merged;
}

/* The end of `path`, from the folder or file in which it last differs from `other`. */
static const char *telling_end(const char *path, const char *other)
{
    const char *at = path + strlen(path), *other_at = other + strlen(other);
    while (at > path && other_at > other && at[-1] == other_at[-1])
        at--, other_at--;
    at -= at > path;
    while (at > path && at[-1] != '/' && at[-1] != '\\')
        at--;
    return at;
}

static void name_model(struct steady_model *model, const struct steady *steady)
{
    const struct session_definition *own = &model->first->session;
    const char *name = own->model;
    bool needs_providers = false;
    for (size_t i = 0; i < steady->models.count; i++) {
        const struct session_definition *other = &steady->models.items[i]->first->session;
        if (other == own || strcmp(other->model, own->model) != 0)
            continue;
        if (strcmp(other->path, own->path) == 0)
            needs_providers = true;
        else if (strlen(telling_end(own->path, other->path)) > strlen(name))
            name = telling_end(own->path, other->path);
    }
    snprintf(model->name, sizeof model->name, "%.380s%s%.120s", name, needs_providers ? "@" : "",
             needs_providers ? own->providers : "");
    /* Commas part conditions, and a path should match the other OS's. */
    for (char *at = model->name; (at = strpbrk(at, ",\\")); at++)
        *at = *at == ',' ? '+' : '/';
}

static void free_model(struct steady_model *model)
{
    for (size_t i = 0; i < ESTIMATE_BLOCKS; i++)
        histogram_free(&model->latency_ns[i]);
    for (size_t i = 0; i < model->operators.count; i++)
        free(model->operators.items[i]);
    free((void *)model->operators.items);
    map_free(&model->operators_by_type);
    free(model->first);
    free(model);
}

static bool finish(struct reading *reading, struct error *error)
{
    struct steady *steady = reading->steady;
    struct extent warm = {0};
    for (size_t i = 0; i < steady->models.count; i++) {
        const struct extent *own = &steady->models.items[i]->warm_time;
        if (own->count)
            extend(&warm, own->first_ns, own->last_ns);
    }
    if (reading->has_devices && !read_energy(reading, &warm, error))
        return false;
    steady->rss = peak_rss(reading, &warm);
    size_t kept = 0;
    for (size_t i = 0; i < steady->models.count; i++) {
        struct steady_model *model = steady->models.items[i];
        if (model->succeeded || model->failed)
            steady->models.items[kept++] = model;
        else
            free_model(model);
    }
    steady->models.count = kept;
    for (size_t i = 0; i < kept; i++) {
        name_model(steady->models.items[i], steady);
        if (!estimate_figures(steady->models.items[i]))
            return error_no_memory(error);
    }
    return kept || error_set(error, "%s has no inference to compare", steady->path);
}

bool steady_read(struct steady *steady, const char *path, const struct steady_options *options,
                 struct error *error)
{
    struct reading reading = {.steady = steady, .options = options, .is_counting = true};
    steady->path = path;
    bool done = read_once(&reading, error);
    for (size_t i = 0; i < steady->models.count; i++)
        plan_warm_up(steady->models.items[i], options);
    reading.is_counting = false;
    struct error why;
    if (done && !read_once(&reading, &why))
        done = error_set(error, "%s must be read twice, which a pipe does not allow: %s", path,
                         why.text);
    done = done && finish(&reading, error);
    map_free(&reading.models_by_key);
    return done;
}

struct estimate steady_operator_ns(const struct steady_model *model, const char *type)
{
    const struct steady_operator *sum = map_get(&model->operators_by_type, text_hash(0, type));
    double runs = 0;
    for (size_t i = 0; i < ESTIMATE_BLOCKS; i++)
        runs += model->profiled_runs[i];
    if (runs < (double)key_figures[KEY_MEAN].least_runs ||
        (!sum && model->operators.count == STEADY_OPERATOR_TYPES_MAX))
        return ESTIMATE_UNKNOWN;
    return sum ? estimate_mean(sum->blocks) : (struct estimate){0};
}

void steady_free(struct steady *steady)
{
    for (size_t i = 0; i < steady->models.count; i++)
        free_model(steady->models.items[i]);
    free((void *)steady->models.items);
}
