#include "sources/uprobes/linux/events.h"

#include <stdlib.h>

#include "base/text.h"
#include "sources/uprobes/linux/session_facts.h"

/* The threads that may be working for the sessions whose own cannot be told. */
#define COMMON_POOL UINT64_MAX

/* To capture a GPU's graph, Run calls itself a few times. That is still one run. */
#define REPEATS_MAX 3

struct session {
    uint64_t key, address;
    const struct ort_sites *sites;
    bool is_ready;
    int32_t creator_tid;
    int64_t constructing_ns, constructed_ns, initializing_ns; /* 0 where not seen */
    struct ort_session_facts facts;
};

/* One record, with all that its handler needs. */
struct step {
    struct event_reader *reader;
    struct traced *process;
    struct traced_thread *thread;
    const struct probe_record *record;
    uint64_t position;
};

static void emit(const struct step *step, struct activity activity)
{
    activity.pid = step->process->pid;
    if (!activity.tid)
        activity.tid = step->thread->tid > 0 ? step->thread->tid : 0;
    activity.time_ns = step->record->time_ns;
    step->reader->sink.emit(step->reader->sink.context, &activity);
}

static void announce(const struct step *step, enum activity_kind kind,
                     const struct session *session, uint64_t pool, const char *error)
{
    const struct ort_session_facts *known = &session->facts;
    const char *name = known->path[0] ? text_file_name(known->path) : known->name;
    const struct session_definition facts = {
        .model = name[0] ? name : "unknown",
        .path = known->path,
        .providers = known->providers,
        .runtime_version = session->sites->version,
        .intra_op_threads = known->intra_op_threads,
        .inter_op_threads = UNKNOWN,
        .spinning = UNKNOWN,
        .parallel = UNKNOWN,
        .global_pool = UNKNOWN,
        .pool_threads = UNKNOWN,
    };
    step->reader->marks.saw_session = true;
    emit(step, (struct activity){
                   .kind = kind,
                   .text = error,
                   .session = {.key = session->key,
                               .pool = pool,
                               .facts = &facts,
                               .pool_origin = pool == COMMON_POOL ? POOL_ESTIMATED : POOL_REPORTED,
                               .failed = error != NULL},
               });
}

static void move_to_pool(const struct step *step, struct traced_thread *thread, uint64_t pool)
{
    if (thread->pool != pool)
        emit(step, (struct activity){
                       .kind = ACTIVITY_POOL_THREAD, .tid = thread->tid, .session.pool = pool});
    thread->pool = pool;
}

static bool may_be_worker(const struct step *step, const struct traced_thread *thread)
{
    return thread->tid > 0 && thread->tid != step->process->pid && !thread->is_caller &&
           thread != step->thread && (!thread->pool || thread->pool == COMMON_POOL);
}

/* Gives the session the threads that its constructor started. False if there are none. */
static bool take_own_threads(const struct step *step, const struct session *session)
{
    bool found = false;
    struct traced_thread *thread;
    MAP_FOR_EACH (thread, &step->process->threads) {
        if (session->constructing_ns && thread->creator_tid == session->creator_tid &&
            thread->born_ns >= session->constructing_ns &&
            thread->born_ns <= session->constructed_ns) {
            move_to_pool(step, thread, session->key);
            found = true;
        }
    }
    return found;
}

/* The key of the session's pool, or 0 if it has none. */
static uint64_t find_pool(const struct step *step, const struct session *session)
{
    if (take_own_threads(step, session))
        return session->key;
    if (session->facts.intra_op_threads == 1)
        return 0;
    uint64_t pool = 0;
    struct traced_thread *thread;
    MAP_FOR_EACH (thread, &step->process->threads) {
        if (may_be_worker(step, thread)) {
            pool = COMMON_POOL;
            move_to_pool(step, thread, pool);
            step->reader->marks.saw_estimate = true;
        }
    }
    return pool;
}

static void make_ready(const struct step *step, struct session *session)
{
    announce(step, ACTIVITY_SESSION_READY, session, find_pool(step, session), NULL);
    session->is_ready = true;
}

/* `error` is for a session whose creation has not ended. */
static void remove_session(const struct step *step, uint64_t address, const char *error)
{
    struct session *session = map_remove(&step->process->sessions, address);
    if (session && session->is_ready)
        emit(step, (struct activity){.kind = ACTIVITY_SESSION_RELEASE,
                                     .session = {.key = session->key, .until_ns = UNKNOWN}});
    else if (session)
        announce(step, ACTIVITY_SESSION_READY, session, 0, error);
    free(session);
}

static const struct ort_sites *sites_at(const struct traced *process, uint64_t address)
{
    const struct armed_file *armed = process->armed.items;
    size_t at = process->armed.count - 1;
    while (at > 0 && (address < armed[at].start || address >= armed[at].end))
        at--;
    return &armed[at].file->sites;
}

/* At an entry. It replaces any session at that address. */
static struct session *add_session(const struct step *step)
{
    uint64_t address = step->record->entry.session;
    remove_session(step, address, "the session was given up before it was initialized");
    struct session *session = calloc(1, sizeof *session);
    if (!session || !map_put(&step->process->sessions, address, session)) {
        free(session);
        step->reader->marks.lost_to_memory++;
        return NULL;
    }
    session->key = ++step->process->last_key;
    session->address = address;
    session->sites = sites_at(step->process, step->record->entry.address);
    session->facts.intra_op_threads = UNKNOWN;
    return session;
}

static void read_live(const struct step *step, struct session *session)
{
    session_facts_from_process(step->process, step->reader->probes, step->position, session->sites,
                               session->address, &session->facts);
}

static void read_facts(const struct step *step, struct session *session)
{
    session_facts_from_copy(&step->thread->copied, session->sites, session->address,
                            &session->facts);
    read_live(step, session);
}

static struct session *begin_creation(const struct step *step)
{
    struct session *session = add_session(step);
    if (session) {
        session->creator_tid = step->thread->tid;
        announce(step, ACTIVITY_SESSION_BEGIN, session, 0, NULL);
    }
    return session;
}

static struct session *creation_of(const struct step *step)
{
    struct session *session = map_get(&step->process->sessions, step->thread->creating);
    return session && !session->is_ready ? session : NULL;
}

static void take_construct(const struct step *step)
{
    struct session *session = begin_creation(step);
    step->thread->creating = step->record->entry.session;
    if (session)
        session->constructing_ns = step->record->time_ns;
}

static void take_constructed(const struct step *step)
{
    struct session *session = creation_of(step);
    if (session && !session->constructed_ns)
        session->constructed_ns = step->record->time_ns;
}

static void take_initialize(const struct step *step)
{
    struct session *session = map_get(&step->process->sessions, step->record->entry.session);
    step->thread->creating = step->record->entry.session;
    if (!session) {
        step->reader->marks.saw_partial_creation = true;
        session = begin_creation(step);
    }
    if (!session || session->is_ready)
        return;
    session->initializing_ns = step->record->time_ns;
    take_constructed(step);
    read_live(step, session);
    announce(step, ACTIVITY_SESSION_BEGIN, session, 0, NULL); /* in case it never ends */
}

static const char *failure_of(const struct step *step)
{
    if (!step->record->exit.failure)
        return NULL;
    const char *message = copied_message(&step->thread->copied);
    return message ? message : "";
}

static void take_initialized(const struct step *step)
{
    struct session *session = creation_of(step);
    step->reader->marks.saw_partial_creation |= !step->record->exit.began_ns;
    if (!session || session->initializing_ns != step->record->exit.began_ns)
        return;
    read_facts(step, session);
    if (step->record->exit.failure)
        remove_session(step, session->address, failure_of(step));
    else
        make_ready(step, session);
}

/* The join ends a run as unfinished when its key is used again. */
static uint64_t run_key(const struct traced_thread *thread, size_t depth)
{
    return (uint64_t)(uint32_t)thread->tid * NESTED_RUNS_MAX + depth;
}

static void take_run(const struct step *step)
{
    const struct probe_record *record = step->record;
    struct traced_thread *thread = step->thread;
    /* A call that is not further out on the stack has been left, by an exception. */
    while (thread->run_count && thread->runs[thread->run_count - 1].stack <= record->stack)
        thread->run_count--;
    struct open_run *outer = thread->run_count ? &thread->runs[thread->run_count - 1] : NULL;
    if (outer && outer->session == record->entry.session && outer->repeats++ < REPEATS_MAX)
        return;
    if (thread->run_count == NESTED_RUNS_MAX)
        thread->run_count--;
    thread->is_caller = true;
    if (thread->pool == COMMON_POOL)
        move_to_pool(step, thread, 0);

    struct session *session = map_get(&step->process->sessions, record->entry.session);
    if (!session && !(session = add_session(step)))
        return;
    if (!session->is_ready) {
        step->reader->marks.saw_partial_creation |= step->process->is_new_program;
        read_facts(step, session);
        make_ready(step, session);
    }
    step->reader->marks.saw_run = true;
    emit(step, (struct activity){.kind = ACTIVITY_RUN_BEGIN,
                                 .run = {.key = run_key(thread, thread->run_count),
                                         .session = session->key,
                                         .thread_cpu_ns = UNKNOWN}});
    thread->runs[thread->run_count++] =
        (struct open_run){record->stack, session->address, record->time_ns, 0};
}

static void take_ran(const struct step *step)
{
    struct traced_thread *thread = step->thread;
    for (size_t depth = thread->run_count; depth-- > 0;) {
        if (thread->runs[depth].began_ns != step->record->exit.began_ns)
            continue;
        thread->run_count = depth;
        emit(step, (struct activity){.kind = ACTIVITY_RUN_END,
                                     .text = failure_of(step),
                                     .run = {.key = run_key(thread, depth),
                                             .thread_cpu_ns = UNKNOWN,
                                             .failed = step->record->exit.failure != 0}});
        return;
    }
}

static void take_destroy(const struct step *step)
{
    remove_session(step, step->record->entry.session,
                   "the session was given up before it was initialized, as when its model does "
                   "not load");
}

void events_take(struct event_reader *reader, struct traced *process,
                 const struct probe_record *record, uint64_t position)
{
    static void (*const handlers[PROBE_ROLES])(const struct step *) = {
        [PROBE_CONSTRUCT] = take_construct,
        [PROBE_CONSTRUCTED] = take_constructed,
        [PROBE_INITIALIZE] = take_initialize,
        [PROBE_INITIALIZED] = take_initialized,
        [PROBE_RUN] = take_run,
        [PROBE_RAN] = take_ran,
        [PROBE_DESTROY] = take_destroy,
    };
    struct traced_thread *thread = traced_thread_of_probe(process, record->tid);
    if (!thread) {
        reader->marks.lost_to_memory++;
    } else if (record->kind >= PROBE_ROLES) {
        copied_add(&thread->copied, record);
    } else {
        reader->marks.saw_unknown_thread |= thread->tid < 0;
        handlers[record->kind](&(struct step){reader, process, thread, record, position});
        buffer_clear(&thread->copied);
    }
}
