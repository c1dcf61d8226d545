#include "monitor/sessions.h"

#include <stdlib.h>

#include "monitor/allocations.h"
#include "monitor/pool.h"
#include "monitor/tasks.h"

static void record_span(struct join *join, const struct session *session, struct span span)
{
    span.session = session->id;
    span.end_ns = max_i64(span.start_ns, span.end_ns);
    span.attribution = ATTRIBUTION_NONE;
    span.thread_cpu_ns = span.pool_cpu_ns = span.thread_wait_ns = span.pool_wait_ns = UNKNOWN;
    recorder_span(join->recorder, &span);
}

static void use_pool(struct join *join, struct session *session, struct pool *pool)
{
    if (session->pool) {
        pool_deal(join, session->pool);
        session->pool->sessions--;
        if (session->pool->last_user == session)
            session->pool->last_user = NULL;
    }
    session->pool = pool;
    if (pool)
        pool->sessions++;
}

static void free_session(struct join *join, struct session *session)
{
    use_pool(join, session, NULL);
    pool_write_idle_time(join, session);
    allocations_end_session(join, session);
    series_retire(&session->idle, join->recorder, join->now_ns);
    recorder_retire(join->recorder, session->id, max_i64(session->released_ns, join->now_ns));
    free(session->facts);
    free(session);
}

/* Finds or makes the session that the activity names, and gives it the activity's facts. */
static struct session *update(struct join *join, struct process *process, struct queued *queued)
{
    const struct activity *activity = &queued->activity;
    struct session *session = map_get(&process->sessions, activity->session.key);
    if (!session) {
        session = join_allocate(join, sizeof *session);
        if (!session || !map_put(&process->sessions, activity->session.key, session)) {
            free(session);
            return NULL;
        }
        session->began_ns = activity->time_ns;
    }
    if (session->id)
        return NULL; /* it is ready already, and its runs depend on its pool */
    free(session->facts);
    session->facts = queued->facts;
    session->facts->session.pid = activity->pid;
    queued->facts = NULL;
    use_pool(join, session, pool_of(join, process, activity->session.pool));
    return session;
}

void join_session_begin(struct join *join, struct process *process, struct queued *queued)
{
    struct session *session = update(join, process, queued);
    if (session)
        session->creator_tid = queued->activity.tid;
}

/* Gives the pool the threads that the session's creator started. False if they cannot be told. */
static bool adopt_threads(struct join *join, struct process *process, struct session *session,
                          int64_t since_ns)
{
    if (!session->pool || !session->creator_tid)
        return false;
    bool started_others = false;
    struct thread *thread;
    MAP_FOR_EACH (thread, &process->threads) {
        if (thread->creator_tid != session->creator_tid || thread->pool)
            continue;
        if (thread->usage.born_ns >= since_ns)
            thread_move_to_pool(join, thread, session->pool);
        else
            started_others = true;
    }
    /* With none of its own, it may work on those: a global pool is made before any session. */
    return session->pool->threads || !started_others ||
           session->facts->session.intra_op_threads == 1;
}

static void end_creation(struct join *join, struct session *session, enum span_outcome outcome,
                         int64_t end_ns, const char *error)
{
    session->facts->session.pool_threads = session->pool ? session->pool->threads : 0;
    if (session->pool_is_unknown || session->pool_is_estimated)
        session->facts->session.pool_threads = UNKNOWN;
    session->id = recorder_define(join->recorder, session->facts);
    if (session->creator_tid)
        record_span(join, session,
                    (struct span){.kind = SPAN_SESSION_CREATION,
                                  .outcome = outcome,
                                  .tid = session->creator_tid,
                                  .start_ns = session->began_ns,
                                  .end_ns = end_ns,
                                  .error = error});
}

void join_session_ready(struct join *join, struct process *process, struct queued *queued)
{
    const struct activity *activity = &queued->activity;
    struct session *session = update(join, process, queued);
    if (!session)
        return;
    bool failed = activity->session.failed;
    enum pool_origin origin = activity->session.pool_origin;
    session->pool_is_estimated = origin == POOL_ESTIMATED;
    session->pool_is_unknown =
        origin == POOL_UNKNOWN ||
        (origin == POOL_FROM_CREATOR &&
         !adopt_threads(join, process, session, activity->session.pool_since_ns));
    end_creation(join, session, failed ? OUTCOME_FAILED : OUTCOME_OK, activity->time_ns,
                 activity->text);
    if (failed || !session->id) {
        free_session(join, map_remove(&process->sessions, activity->session.key));
    } else if (session->pool && !session->pool->last_user) {
        pool_deal(join, session->pool);
        session->pool->last_user = session;
    }
}

/* Its key may be used again from here on, though runs can still be in flight. */
static void let_go(struct join *join, struct session *session, int64_t released_ns)
{
    if (!session->id)
        end_creation(join, session, OUTCOME_UNFINISHED, join->now_ns, NULL);
    session->released_ns = released_ns;
    if (!session->runs)
        free_session(join, session);
}

void join_session_release(struct join *join, struct process *process,
                          const struct activity *activity)
{
    struct session *session = map_remove(&process->sessions, activity->session.key);
    if (!session)
        return;
    if (activity->session.until_ns != UNKNOWN)
        record_span(join, session,
                    (struct span){.kind = SPAN_SESSION_RELEASE,
                                  .tid = activity->tid,
                                  .start_ns = activity->time_ns,
                                  .end_ns = activity->session.until_ns});
    let_go(join, session, max_i64(join->now_ns, activity->session.until_ns));
}

void join_session_answer(const struct process *process, const struct activity *activity)
{
    const struct session *session = map_get(&process->sessions, activity->query.key);
    *activity->query.answer = session && session->id ? session->id : SESSION_NOT_FOUND;
}

void join_session_run_recorded(struct join *join, struct session *session)
{
    if (--session->runs == 0 && session->released_ns)
        free_session(join, session);
}

void sessions_end(struct join *join, struct process *process)
{
    struct session *session;
    MAP_FOR_EACH (session, &process->sessions)
        let_go(join, session, join->now_ns);
    map_free(&process->sessions);
    pools_end(join, process);
}
