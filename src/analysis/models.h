/* Sessions, gathered by their model and providers. */
#pragma once

#include "analysis/causes.h"
#include "analysis/costs.h"
#include "analysis/live.h"
#include "analysis/measure.h"
#include "analysis/memory.h"
#include "analysis/operators.h"
#include "analysis/runs.h"

struct session {
    struct definition *definition;
    /* Moments count from the recording's start. Each is UNKNOWN if its span was not seen. */
    int64_t created_at_ns, creation_ns, released_at_ns, release_ns;
    enum span_outcome creation_outcome;
    char *creation_error; /* or NULL */
    int64_t inferences, failed;
    struct measure idle_cpu;
    struct session_memory memory;
    cost_list costs;

    struct model *model;
    int references;
    bool outside_range, has_run;
};

struct model {
    struct definition *first; /* its first session, which gives its name and providers */
    int64_t sessions, inherited_sessions, failed_creations;
    struct histogram creation_ns, release_ns;
    struct measure idle_cpu;
    struct runs runs;
    struct causes causes;
    struct operators operators;
    cost_list costs;
    ARRAY(struct session *) listed; /* the busiest, and failed ones */
    int64_t sessions_omitted;

    struct recent_runs recent;
    uint64_t key;
    int64_t live_sessions;
};

/* What was folded away to bound memory. */
struct omitted_models {
    int64_t count, sessions, inferences, failed, unfinished;
};

/* One that is all zeros is empty. */
struct models {
    bool by_session, keeps_recent;
    struct run_question question;
    ARRAY(struct model *) kept; /* after models_finish(), by the time spent in inferences */
    struct omitted_models omitted;

    struct map by_key, sessions_by_id;
    /* The keys of the latest sessions that ended, by their ids: operators come late. */
    struct map ended, ended_earlier;
    size_t without_sessions, shapes_in_use, operator_bytes;
};

/* Those that return bool are false when out of memory. */
bool models_define(struct models *models, const struct range *range, struct entry *entry);
bool models_span(struct models *models, const struct range *range, struct session *session,
                 const struct span *span);
bool models_retire(struct models *models, const struct range *range, struct session *session,
                   int64_t time_ns);

/* The operators of the model of a session that is alive, or ended lately. Otherwise NULL. */
bool models_find_operators(struct models *models, int64_t session_id, struct operators **found);

/* Keeps a live session for one of its tracks, until models_release(). NULL if there is none. */
struct session *models_hold(struct models *models, int64_t session_id);
bool models_release(struct models *models, struct session *session);

/* Looks at what went on around the runs that ended before `until_ns`. */
void models_settle(struct models *models, const struct surroundings *surroundings,
                   const device_list *devices, int64_t until_ns);
void models_finish(struct models *models);
void models_free(struct models *models);

/* CPU time that pools used between runs, given its measure and the runs beside it; or NAN. */
double idle_cpu_ns(const struct measure *idle_cpu, const struct runs *runs);
