#include "analysis/models.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/ledger.h"
#include "base/text.h"
#include "timeline/schema.h"

/* Each list grows to twice its limit before it is cut back, so that sorting is rare. */
#define MODELS_KEPT 256
#define SESSIONS_KEPT 64
#define ENDED_SESSIONS_KEPT 32768

static void session_free(struct session *session)
{
    free(session->definition);
    free(session->creation_error);
    free(session->costs.items);
    free(session);
}

static void model_free(struct models *models, struct model *model)
{
    for (size_t i = 0; i < model->listed.count; i++)
        session_free(model->listed.items[i]);
    free(model->listed.items);
    runs_free(&model->runs, &models->shapes_in_use);
    causes_free(&model->causes);
    operators_free(&model->operators, &models->operator_bytes);
    histogram_free(&model->creation_ns);
    histogram_free(&model->release_ns);
    histogram_free(&model->recent.latency_ns);
    free(model->costs.items);
    free(model->first);
    free(model);
}

static bool is_empty(const struct model *model)
{
    return !model->sessions && !model->failed_creations && !model->runs.count;
}

static int compare_ids(const struct definition *a, const struct definition *b)
{
    return (a->id > b->id) - (a->id < b->id);
}

static int busiest_model_first(const void *left, const void *right)
{
    const struct model *a = *(struct model *const *)left, *b = *(struct model *const *)right;
    if (!a->runs.unfinished != !b->runs.unfinished)
        return a->runs.unfinished ? -1 : 1;
    if (a->runs.latency_ns.sum != b->runs.latency_ns.sum)
        return a->runs.latency_ns.sum > b->runs.latency_ns.sum ? -1 : 1;
    return compare_ids(a->first, b->first);
}

/* Drops the models that have nothing in the range, and folds the least busy of the others. */
static void prune_models(struct models *models)
{
    if (models->kept.count)
        qsort(models->kept.items, models->kept.count, sizeof(struct model *), busiest_model_first);
    size_t count = 0;
    models->without_sessions = 0;
    for (size_t i = 0; i < models->kept.count; i++) {
        struct model *model = models->kept.items[i];
        if (model->live_sessions || (!is_empty(model) && models->without_sessions < MODELS_KEPT)) {
            models->without_sessions += !model->live_sessions;
            models->kept.items[count++] = model;
            continue;
        }
        models->omitted.count += !is_empty(model);
        models->omitted.sessions += model->sessions;
        models->omitted.inferences += model->runs.count;
        models->omitted.failed += model->runs.failed;
        models->omitted.unfinished += model->runs.unfinished;
        map_remove(&models->by_key, model->key);
        model_free(models, model);
    }
    models->kept.count = count;
}

static int telling_session_first(const void *left, const void *right)
{
    const struct session *a = *(struct session *const *)left, *b = *(struct session *const *)right;
    if (a->inferences != b->inferences)
        return a->inferences > b->inferences ? -1 : 1;
    if (a->creation_outcome != b->creation_outcome)
        return a->creation_outcome > b->creation_outcome ? -1 : 1;
    return compare_ids(a->definition, b->definition);
}

static void prune_sessions(struct model *model)
{
    if (model->listed.count) {
        qsort(model->listed.items, model->listed.count, sizeof(struct session *),
              telling_session_first);
    }
    for (; model->listed.count > SESSIONS_KEPT; model->sessions_omitted++)
        session_free(model->listed.items[--model->listed.count]);
}

/* The path is part of the key, since many different models are called model.onnx. */
static uint64_t model_key(const struct models *models, const struct definition *definition)
{
    const struct session_definition *session = &definition->session;
    if (models->by_session)
        return definition->id;
    return text_hash(text_hash(text_hash(0, session->model), session->path), session->providers);
}

/* Done as late as can be, since a session may be defined again with more detail. */
static bool join_model(struct models *models, struct session *session)
{
    uint64_t key = model_key(models, session->definition);
    struct model *model = map_get(&models->by_key, key);
    if (model) {
        models->without_sessions -= !model->live_sessions;
    } else {
        model = calloc(1, sizeof *model);
        if (!model)
            return false;
        model->key = key;
        model->causes.may_use_accelerator =
            ledger_may_use_accelerator(session->definition->session.providers);
        model->first = definition_copy(session->definition);
        if (!model->first || !ARRAY_RESERVE(models->kept, models->kept.count + 1) ||
            !map_put(&models->by_key, key, model)) {
            model_free(models, model);
            return false;
        }
        models->kept.items[models->kept.count++] = model;
    }
    model->live_sessions++;
    session->model = model;
    return true;
}

bool models_define(struct models *models, const struct range *range, struct entry *entry)
{
    struct definition *definition = definition_copy(entry->definition);
    if (!definition)
        return false;
    struct session *session = entry->user;
    if (!session) {
        session = malloc(sizeof *session);
        if (!session || !map_put(&models->sessions_by_id, definition->id, session)) {
            free(session);
            free(definition);
            return false;
        }
        *session = (struct session){
            .created_at_ns = UNKNOWN,
            .creation_ns = UNKNOWN,
            .released_at_ns = UNKNOWN,
            .release_ns = UNKNOWN,
            .references = 1,
            .outside_range = range->previous_end_ns >= range->to_ns,
        };
        entry->user = session;
    }
    free(session->definition);
    session->definition = definition;
    return true;
}

static bool take_creation(struct session *session, const struct range *range,
                          const struct span *span)
{
    session->created_at_ns = max_i64(span->start_ns - range->origin_ns, 0);
    session->creation_ns = span->end_ns - span->start_ns;
    session->outside_range = span->start_ns >= range->to_ns;
    if (span->outcome == OUTCOME_OK) {
        return !range_holds(range, span->start_ns) ||
               histogram_add(&session->model->creation_ns, session->creation_ns);
    }
    session->creation_outcome =
        span->outcome == OUTCOME_UNFINISHED ? OUTCOME_UNFINISHED : OUTCOME_FAILED;
    session->outside_range = !range_holds(range, span->start_ns);
    free(session->creation_error);
    session->creation_error = text_duplicate(span->error);
    return session->creation_error != NULL;
}

static bool take_causes(const struct models *models, const struct range *range,
                        struct session *session, const struct span *span)
{
    if (span->outcome != OUTCOME_OK)
        return true;
    bool is_cold = !session->has_run && session->creation_ns != UNKNOWN;
    session->has_run = true;
    return !range_holds(range, span->start_ns) ||
           causes_add(&session->model->causes, &models->question, range, span,
                      session->definition->session.pid, is_cold);
}

bool models_span(struct models *models, const struct range *range, struct session *session,
                 const struct span *span)
{
    if (!session->model && !join_model(models, session))
        return false;
    switch (span->kind) {
    case SPAN_INFERENCE:
        if (!take_causes(models, range, session, span))
            return false;
        if (!range_holds(range, span->start_ns))
            return true;
        session->inferences++;
        session->failed += span->outcome == OUTCOME_FAILED;
        if (models->keeps_recent && span->outcome == OUTCOME_OK &&
            !histogram_add(&session->model->recent.latency_ns, span->end_ns - span->start_ns))
            return false;
        return runs_add(&session->model->runs, range, span, session->definition->session.pid,
                        &models->shapes_in_use);
    case SPAN_SESSION_CREATION:
        return take_creation(session, range, span);
    case SPAN_SESSION_RELEASE:
        session->released_at_ns = max_i64(span->start_ns - range->origin_ns, 0);
        if (span->outcome != OUTCOME_OK)
            return true;
        session->release_ns = span->end_ns - span->start_ns;
        return !range_holds(range, span->start_ns) ||
               histogram_add(&session->model->release_ns, session->release_ns);
    default:
        return true;
    }
}

struct session *models_hold(struct models *models, int64_t session_id)
{
    struct session *session = map_get(&models->sessions_by_id, (uint64_t)session_id);
    if (session)
        session->references++;
    return session;
}

bool models_find_operators(struct models *models, int64_t session_id, struct operators **found)
{
    struct session *session = map_get(&models->sessions_by_id, (uint64_t)session_id);
    if (session && !session->model && !join_model(models, session))
        return false;
    struct model *model = session ? session->model : NULL;
    if (!model) {
        void *key = map_get(&models->ended, (uint64_t)session_id);
        key = key ? key : map_get(&models->ended_earlier, (uint64_t)session_id);
        model = key ? map_get(&models->by_key, (uintptr_t)key) : NULL;
    }
    *found = model ? &model->operators : NULL;
    return true;
}

static bool remember_ended(struct models *models, const struct session *session)
{
    if (models->ended.count == ENDED_SESSIONS_KEPT) {
        map_free(&models->ended_earlier);
        models->ended_earlier = models->ended;
        models->ended = (struct map){0};
    }
    uint64_t key = session->model->key;
    return !key || map_put(&models->ended, session->definition->id, (void *)(uintptr_t)key);
}

static void count_session(struct model *model, const struct session *session)
{
    if (session->creation_outcome != OUTCOME_OK) {
        model->failed_creations++;
        return;
    }
    model->sessions++;
    model->inherited_sessions += session->definition->session.inherited == 1;
    model->idle_cpu.total += session->idle_cpu.total;
    model->idle_cpu.known |= session->idle_cpu.known;
}

bool models_release(struct models *models, struct session *session)
{
    if (--session->references)
        return true;
    if (!session->model && !join_model(models, session))
        return false;
    struct model *model = session->model;
    bool counts = !session->outside_range || session->inferences;
    if (!remember_ended(models, session) || (counts && !ARRAY_PUSH(model->listed, session)))
        return false;
    map_remove(&models->sessions_by_id, session->definition->id);
    if (counts)
        count_session(model, session);
    else
        session_free(session);

    if (model->listed.count >= (size_t)2 * SESSIONS_KEPT)
        prune_sessions(model);
    models->without_sessions += --model->live_sessions == 0;
    if (models->without_sessions >= (size_t)2 * MODELS_KEPT)
        prune_models(models);
    return true;
}

bool models_retire(struct models *models, const struct range *range, struct session *session,
                   int64_t time_ns)
{
    if (time_ns != UNKNOWN && time_ns < range->from_ns)
        session->outside_range = true;
    return models_release(models, session);
}

void models_settle(struct models *models, const struct surroundings *surroundings,
                   const device_list *devices, int64_t until_ns)
{
    for (size_t i = 0; i < models->kept.count; i++)
        causes_settle(&models->kept.items[i]->causes, surroundings, devices, until_ns);
}

void models_finish(struct models *models)
{
    prune_models(models);
    for (size_t i = 0; i < models->kept.count; i++) {
        prune_sessions(models->kept.items[i]);
        shapes_sort(&models->kept.items[i]->runs.shapes);
        causes_finish(&models->kept.items[i]->causes, &models->kept.items[i]->runs);
        operators_sort(&models->kept.items[i]->operators);
    }
}

void models_free(struct models *models)
{
    struct session *session;
    MAP_FOR_EACH (session, &models->sessions_by_id)
        session_free(session);
    for (size_t i = 0; i < models->kept.count; i++)
        model_free(models, models->kept.items[i]);
    free(models->kept.items);
    map_free(&models->sessions_by_id);
    map_free(&models->by_key);
    map_free(&models->ended);
    map_free(&models->ended_earlier);
}

double idle_cpu_ns(const struct measure *idle_cpu, const struct runs *runs)
{
    if (idle_cpu->known)
        return idle_cpu->total;
    /* The track is left out for a pool that was watched switch by switch and never ran idle. */
    return runs_attribution(runs) <= ATTRIBUTION_SHARED ? 0 : NAN;
}
