#include "sources/etw/ort_events.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/tracelogging.h"
#include "timeline/schema.h"

#define UNKNOWN_MODEL "unknown"

const struct guid ort_provider = {
    0x3a26b1ff, 0x7484, 0x7484, {0x74, 0x84, 0x15, 0x26, 0x1f, 0x42, 0x61, 0x4d}};

struct session {
    int64_t id;   /* the runtime's, from 1 up; UNKNOWN for the runs that name none */
    uint32_t key; /* 0 until the join has been told of it */
    int64_t used_ns;
    struct definition *facts; /* NULL while nothing has described it */
};

/* What one thread is in the middle of. */
struct work {
    uint32_t key; /* of the session */
    bool is_run;
    /* The rest is for a creation. */
    bool is_initializing, has_end_event;
    int64_t pool_since_ns;
    struct session_definition settings; /* numbers only */
};

struct process {
    bool is_announced;
    char version[32];
    ARRAY(struct session) sessions;
    struct map works; /* by tid */
    uint32_t last_key;
    int64_t highest_id, failed_creations;
    int64_t first_created_id; /* in the preview; or 0 */
    int32_t last_tid;
    int64_t last_event_ns;
};

struct ort_events {
    struct source_context *context;
    struct map processes; /* by pid */
    bool announces_processes, saw_session;
};

/* One event, with all that its handler needs. */
struct step {
    struct ort_events *events;
    struct process *process;
    const struct etw_event *event;
};

static const struct session_definition unknown_settings = {
    .model = UNKNOWN_MODEL,
    .intra_op_threads = UNKNOWN,
    .inter_op_threads = UNKNOWN,
    .spinning = UNKNOWN,
    .parallel = UNKNOWN,
    .global_pool = UNKNOWN,
    .pool_threads = UNKNOWN,
};

static void drop(const struct ort_events *events, const struct etw_event *event, const char *what)
{
    recorder_note(events->context->recorder,
                  &(struct note){NOTE_DROPPED, event->time_ns, event->pid, 1, what});
}

static void run_out_of_memory(const struct step *step)
{
    drop(step->events, step->event, "ONNX Runtime's ETW events, for lack of memory");
}

static void emit(const struct step *step, struct activity activity)
{
    const struct activity_sink *sink = &step->events->context->activity;
    activity.pid = step->event->pid;
    activity.tid = step->event->tid;
    activity.time_ns = step->event->time_ns;
    sink->emit(sink->context, &activity);
}

static int64_t number(const struct step *step, const char *name)
{
    return tracelogging_integer(step->event, name, UNKNOWN);
}

static struct work *work_of(const struct step *step)
{
    return map_get(&step->process->works, (uint64_t)step->event->tid);
}

static struct work *creation_of(const struct step *step)
{
    struct work *work = work_of(step);
    return work && !work->is_run ? work : NULL;
}

static void end_work(const struct step *step)
{
    free(map_remove(&step->process->works, (uint64_t)step->event->tid));
}

/* `creation` is NULL for a session that is older than the trace. */
static void announce(const struct step *step, enum activity_kind kind, uint32_t key,
                     struct session_definition facts, const struct work *creation,
                     const char *error)
{
    /* Thread starts come with context switches, and without those a pool is of no use. */
    bool can_tell_pool = creation && step->events->context->has_switches && facts.global_pool != 1;
    facts.runtime_version = step->process->version;
    step->events->saw_session = true;
    emit(step, (struct activity){
                   .kind = kind,
                   .text = error,
                   .session = {.key = key,
                               .pool = can_tell_pool ? key : 0,
                               .facts = &facts,
                               .pool_since_ns = creation ? creation->pool_since_ns : 0,
                               .pool_origin = can_tell_pool ? POOL_FROM_CREATOR : POOL_UNKNOWN,
                               .failed = error != NULL},
               });
}

static void fail_creation(const struct step *step, const struct work *creation, const char *error)
{
    announce(step, ACTIVITY_SESSION_READY, creation->key, creation->settings, creation, error);
    step->process->failed_creations++;
    end_work(step);
}

/* The thread is about to do something else. A run that it left open stays so in the join. */
static struct work *begin_work(const struct step *step, struct work wanted)
{
    if (creation_of(step))
        fail_creation(step, creation_of(step), "the trace does not show how its creation ended");
    end_work(step);
    struct work *work = memory_allocate(sizeof *work);
    if (!work || !map_put(&step->process->works, (uint64_t)step->event->tid, work)) {
        free(work);
        run_out_of_memory(step);
        return NULL;
    }
    *work = wanted;
    return work;
}

static struct session *find_session(const struct process *process, int64_t id)
{
    for (size_t i = 0; i < process->sessions.count; i++)
        if (process->sessions.items[i].id == id)
            return &process->sessions.items[i];
    return NULL;
}

static void remove_session(const struct step *step, struct session *session)
{
    struct process *process = step->process;
    if (session->key)
        emit(step, (struct activity){.kind = ACTIVITY_SESSION_RELEASE,
                                     .session = {.key = session->key, .until_ns = UNKNOWN}});
    free(session->facts);
    ARRAY_SWAP_REMOVE(process->sessions, (size_t)(session - process->sessions.items));
}

/* Replaces any with that id. */
static struct session *add_session(const struct step *step, int64_t id)
{
    struct process *process = step->process;
    struct session *leaving = find_session(process, id);
    if (!leaving && process->sessions.count == ORT_EVENTS_MAX_SESSIONS) {
        leaving = process->sessions.items;
        for (size_t i = 1; i < process->sessions.count; i++)
            if (process->sessions.items[i].used_ns < leaving->used_ns)
                leaving = &process->sessions.items[i];
    }
    if (leaving)
        remove_session(step, leaving);
    if (!ARRAY_PUSH(process->sessions,
                    (struct session){.id = id, .used_ns = step->event->time_ns})) {
        run_out_of_memory(step);
        return NULL;
    }
    process->highest_id = max_i64(process->highest_id, id);
    return &process->sessions.items[process->sessions.count - 1];
}

/* Adds the session that a SessionCreation event, or its replay, describes. */
static struct session *describe_session(const struct step *step, struct session_definition facts)
{
    char file[1024], graph[256], providers[512];
    const struct etw_event *event = step->event;
    const char *name = text_file_name(tracelogging_text(event, "modelFileName", file, sizeof file));
    tracelogging_text(event, "modelGraphName", graph, sizeof graph);
    facts.model = *name ? name : *graph ? graph : UNKNOWN_MODEL;
    facts.path = file;
    facts.providers = tracelogging_text(event, "executionProviderIds", providers, sizeof providers);
    struct session *session = add_session(step, number(step, "sessionId"));
    if (session)
        session->facts =
            definition_copy(&(struct definition){.kind = DEFINITION_SESSION, .session = facts});
    return session;
}

static struct session_definition facts_of(const struct session *session)
{
    return session->facts ? session->facts->session : unknown_settings;
}

static void announce_older_session(const struct step *step, struct session *session)
{
    if (session->key)
        return;
    session->key = ++step->process->last_key;
    announce(step, ACTIVITY_SESSION_READY, session->key, facts_of(session), NULL, NULL);
}

static struct work *begin_creation(const struct step *step, int64_t pool_lead_ns)
{
    struct process *process = step->process;
    int64_t since_ns = step->event->time_ns - pool_lead_ns;
    if (process->last_tid == step->event->tid)
        since_ns = max_i64(since_ns, process->last_event_ns);
    struct work *creation = begin_work(step, (struct work){.key = ++process->last_key,
                                                           .pool_since_ns = since_ns,
                                                           .settings = unknown_settings});
    if (creation)
        announce(step, ACTIVITY_SESSION_BEGIN, creation->key, unknown_settings, creation, NULL);
    return creation;
}

/* The first event of a session from 1.17 to 1.22, written before its pool starts. */
static void take_options(const struct step *step)
{
    struct work *creation = number(step, "isCaptureState") > 0 ? NULL : begin_creation(step, 0);
    if (!creation)
        return;
    int64_t mode = number(step, "execution_mode"), own = number(step, "use_per_session_threads");
    creation->settings.parallel = mode == UNKNOWN ? UNKNOWN : mode != 0;
    creation->settings.global_pool = own == UNKNOWN ? UNKNOWN : !own;
}

static void take_pool_options(const struct step *step)
{
    struct work *creation = creation_of(step);
    if (!creation || creation->settings.global_pool == 1)
        return;
    creation->settings.intra_op_threads = max_i64(UNKNOWN, number(step, "thread_pool_size"));
    creation->settings.spinning = number(step, "allow_spinning");
}

static void take_option_entry(const struct step *step)
{
    char key[64], value[8];
    struct work *creation = creation_of(step);
    tracelogging_text(step->event, "Key", key, sizeof key);
    if (creation && strcmp(key, "session.intra_op.allow_spinning") == 0)
        creation->settings.spinning =
            strcmp(tracelogging_text(step->event, "Value", value, sizeof value), "1") == 0;
}

/* The first event of a session from 1.24 on. */
static void take_load_start(const struct step *step)
{
    struct work *creation = begin_creation(step, ORT_POOL_LEAD_NS);
    if (creation)
        creation->has_end_event = true;
}

static void take_initialization_start(const struct step *step)
{
    struct work *creation = creation_of(step);
    if (!creation || creation->is_initializing)
        creation = begin_creation(step, ORT_POOL_LEAD_NS);
    if (creation)
        creation->is_initializing = true;
}

static void take_creation(const struct step *step)
{
    struct work *creation = creation_of(step);
    struct session *session =
        describe_session(step, creation ? creation->settings : unknown_settings);
    if (session && creation) {
        session->key = creation->key;
        announce(step, ACTIVITY_SESSION_READY, session->key, facts_of(session), creation, NULL);
        end_work(step);
    } else if (session) {
        announce_older_session(step, session);
    }
}

static void take_replay(const struct step *step)
{
    struct session *session = find_session(step->process, number(step, "sessionId"));
    if (!session || !session->facts)
        session = describe_session(step, unknown_settings);
    if (session)
        announce_older_session(step, session);
}

static void take_phase_end(const struct step *step)
{
    char error[RECORD_TEXT_MAX];
    if (creation_of(step) && number(step, "isSuccess") == 0)
        fail_creation(step, creation_of(step),
                      tracelogging_text(step->event, "errorMessage", error, sizeof error));
}

/* Ids count up from 1, so a gap in them is a session that the trace does not show. */
static struct session *only_session(const struct process *process)
{
    bool is_alone = process->sessions.count == 1 + (size_t) !!find_session(process, UNKNOWN) &&
                    process->highest_id <= 1 + process->failed_creations;
    return is_alone && process->highest_id ? find_session(process, process->highest_id) : NULL;
}

static uint64_t run_key(const struct step *step, uint32_t session_key)
{
    return (uint64_t)session_key << 32 | (uint32_t)step->event->tid;
}

static void take_run_start(const struct step *step)
{
    struct work *run = begin_work(step, (struct work){.is_run = true});
    int64_t id = number(step, "sessionId");
    struct session *session = id == UNKNOWN ? only_session(step->process) : NULL;
    if (!session && !(session = find_session(step->process, id)))
        session = add_session(step, id);
    if (!session || !run)
        return;
    announce_older_session(step, session);
    session->used_ns = step->event->time_ns;
    run->key = session->key;
    emit(step, (struct activity){.kind = ACTIVITY_RUN_BEGIN,
                                 .run = {.key = run_key(step, run->key),
                                         .session = run->key,
                                         .thread_cpu_ns = UNKNOWN}});
}

static void end_run(const struct step *step, uint32_t session_key, const char *error)
{
    emit(step, (struct activity){.kind = ACTIVITY_RUN_END,
                                 .text = error,
                                 .run = {.key = run_key(step, session_key),
                                         .thread_cpu_ns = UNKNOWN,
                                         .failed = error != NULL}});
}

static void take_run_stop(const struct step *step)
{
    const struct work *work = work_of(step);
    int64_t id = number(step, "sessionId");
    const struct session *named = id == UNKNOWN ? NULL : find_session(step->process, id);
    if (work && work->is_run) {
        end_run(step, work->key, NULL);
        end_work(step);
    } else if (named && named->key) {
        end_run(step, named->key, NULL); /* a run within it took the thread's place */
    }
}

/* Each function that passes an error up writes it again. A run ends at the first, since no stop
 * need follow. A creation survives some, but none that is written with its session's id. */
static void take_error(const struct step *step)
{
    const struct work *work = work_of(step);
    if (!work)
        return;
    char error[RECORD_TEXT_MAX];
    tracelogging_text(step->event, "errorMessage", error, sizeof error);
    if (work->is_run) {
        end_run(step, work->key, error);
        end_work(step);
    } else if (!work->has_end_event && number(step, "sessionId") > 0) {
        fail_creation(step, work, error);
    }
}

static const struct {
    const char *name;
    void (*take)(const struct step *step);
} handlers[] = {
    {"EvaluationStart", take_run_start},
    {"EvaluationStop", take_run_stop},
    {"RuntimeError", take_error},
    {"RuntimeInferenceError", take_error},
    {"SessionOptions", take_options},
    {"SessionOptions_IntraOrtThreadPoolParams", take_pool_options},
    {"SessionOptions_ConfigEntry", take_option_entry},
    {"ModelLoadStart", take_load_start},
    {"ModelLoadEnd", take_phase_end},
    {"SessionCreationStart", take_initialization_start},
    {"SessionCreation", take_creation},
    {"SessionCreationEnd", take_phase_end},
    {"SessionCreation_CaptureState", take_replay},
};

/* Fills in the step, and gives the event's name. NULL for an event that is of no use. */
static const char *prepare(struct step *step)
{
    const struct etw_event *event = step->event;
    struct ort_events *events = step->events;
    if (!guid_equal(&event->provider, &ort_provider) || event->pid <= 0 || !event->schema ||
        map_get(&events->context->hooked, (uint64_t)event->pid))
        return NULL;
    step->process = map_get(&events->processes, (uint64_t)event->pid);
    if (!step->process) {
        step->process = memory_zeroed(1, sizeof *step->process);
        if (!step->process || !map_put(&events->processes, (uint64_t)event->pid, step->process)) {
            free(step->process);
            run_out_of_memory(step);
            return NULL;
        }
    }
    if (!step->process->version[0])
        tracelogging_text(event, "runtimeVersion", step->process->version,
                          sizeof step->process->version);
    const char *name = tracelogging_event_name(event);
    return name ? name : "";
}

void ort_events_take(struct ort_events *events, const struct etw_event *event)
{
    struct step step = {.events = events, .event = event};
    const char *name = prepare(&step);
    if (!name)
        return;
    if (tracelogging_walk(event, NULL, NULL) != TRACELOGGING_OK) {
        drop(events, event, "damaged ETW events of ONNX Runtime");
        return;
    }
    if (events->announces_processes && !step.process->is_announced)
        emit(&step, (struct activity){.kind = ACTIVITY_PROCESS_START});
    step.process->is_announced = true;
    for (size_t i = 0; i < COUNT_OF(handlers); i++) {
        if (strcmp(name, handlers[i].name) == 0) {
            handlers[i].take(&step);
            break;
        }
    }
    step.process->last_tid = event->tid;
    step.process->last_event_ns = event->time_ns;
}

static bool is_named(const struct etw_event *event, const char *wanted)
{
    bool is_runtimes =
        guid_equal(&event->provider, &ort_provider) && event->pid > 0 && event->schema;
    const char *name = is_runtimes ? tracelogging_event_name(event) : NULL;
    return name && strcmp(name, wanted) == 0;
}

bool ort_event_begins_creation(const struct etw_event *event)
{
    return is_named(event, "ModelLoadStart") || is_named(event, "SessionCreationStart") ||
           (is_named(event, "SessionOptions") &&
            tracelogging_integer(event, "isCaptureState", 0) <= 0);
}

bool ort_event_is_replay(const struct etw_event *event)
{
    return is_named(event, "SessionCreation_CaptureState");
}

void ort_events_preview(struct ort_events *events, const struct etw_event *event)
{
    struct step step = {.events = events, .event = event};
    const char *name = prepare(&step);
    int64_t id = name ? number(&step, "sessionId") : UNKNOWN;
    if (id <= 0)
        return;
    int64_t *first_id = &step.process->first_created_id;
    if (strcmp(name, "SessionCreation") == 0)
        *first_id = *first_id ? min_i64(*first_id, id) : id;
    else if (strcmp(name, "SessionCreation_CaptureState") == 0 && (!*first_id || id < *first_id))
        describe_session(&step, unknown_settings);
}

static void free_process(struct process *process)
{
    if (!process)
        return;
    for (size_t i = 0; i < process->sessions.count; i++)
        free(process->sessions.items[i].facts);
    free(process->sessions.items);
    struct work *work;
    MAP_FOR_EACH (work, &process->works)
        free(work);
    map_free(&process->works);
    free(process);
}

void ort_events_forget(struct ort_events *events, int32_t pid)
{
    free_process(map_remove(&events->processes, (uint64_t)pid));
}

bool ort_events_saw_session(const struct ort_events *events)
{
    return events->saw_session;
}

struct ort_events *ort_events_create_for_watched(struct source_context *context)
{
    struct ort_events *events = memory_zeroed(1, sizeof *events);
    if (events)
        events->context = context;
    return events;
}

struct ort_events *ort_events_create(struct source_context *context)
{
    struct ort_events *events = ort_events_create_for_watched(context);
    if (events)
        events->announces_processes = true;
    return events;
}

void ort_events_destroy(struct ort_events *events)
{
    if (!events)
        return;
    struct process *process;
    MAP_FOR_EACH (process, &events->processes)
        free_process(process);
    map_free(&events->processes);
    free(events);
}
