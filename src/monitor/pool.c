#include "monitor/pool.h"

#include <stdlib.h>

#include "monitor/tasks.h"
#include "monitor/usage.h"
#include "timeline/metrics.h"

struct pool *pool_of(struct join *join, struct process *process, uint64_t key)
{
    struct pool *pool = map_get(&process->pools, key);
    if (pool || !key)
        return pool;
    pool = join_allocate(join, sizeof *pool);
    if (!pool || !ARRAY_RESERVE(join->pools, join->pools.count + 1) ||
        !map_put(&process->pools, key, pool)) {
        free(pool);
        return NULL;
    }
    *pool =
        (struct pool){.key = key, .process = process, .dealt_at_ns = join->now_ns, .busy_rate = -1};
    join->pools.items[join->pools.count++] = pool;
    return pool;
}

static void charge_spinning(const struct pool *pool, int64_t cpu_ns)
{
    /* Threads that only may be the pool's can have other work between runs. */
    if (pool->last_user && !pool->last_user->pool_is_estimated)
        pool->last_user->idle_cpu_ns += cpu_ns;
}

void pool_deal(struct join *join, struct pool *pool)
{
    int64_t elapsed_ns = join->now_ns - pool->dealt_at_ns;
    pool->dealt_at_ns = join->now_ns;
    if (pool->runs) {
        pool->share_time_ns += elapsed_ns / pool->runs;
        pool->busy_ns += elapsed_ns;
    }
    if (!join->context->has_switches)
        return;
    meter_advance(&pool->meter, join->now_ns);
    int64_t cpu_ns = pool->meter.cpu_ns - pool->dealt_cpu_ns;
    int64_t wait_ns = pool->meter.wait_ns - pool->dealt_wait_ns;
    pool->dealt_cpu_ns = pool->meter.cpu_ns;
    pool->dealt_wait_ns = pool->meter.wait_ns;
    if (pool->runs) {
        pool->share_cpu_ns += cpu_ns / pool->runs;
        pool->share_wait_ns += wait_ns / pool->runs;
    } else {
        charge_spinning(pool, cpu_ns);
    }
}

/* A pool that spins is on its CPUs all through a run, and one that does not spin works only during
 * runs. Either way, runs get all of its time that fits into them. */
void pool_estimate(struct join *join, struct pool *pool)
{
    pool_deal(join, pool);
    int64_t cpu_ns = pool->meter.cpu_ns - pool->dealt_cpu_ns;
    int64_t in_runs_ns = min_i64(cpu_ns, pool->threads * pool->busy_ns);
    if (!pool->shrank) {
        charge_spinning(pool, cpu_ns - in_runs_ns);
        if (pool->busy_ns)
            pool->busy_rate = (double)in_runs_ns / (double)pool->busy_ns;
    }
    pool->dealt_cpu_ns = pool->meter.cpu_ns;
    pool->busy_ns = 0;
    pool->shrank = false;
}

void pool_write_idle_time(struct join *join, struct session *session)
{
    if (session->idle_cpu_ns == session->idle.value)
        return;
    struct track_definition track = metric_track(METRIC_IDLE_CPU_TIME, SCOPE_SESSION);
    track.pid = session->facts->session.pid;
    track.session = session->id;
    usage_write_series(join, &session->idle, track, session->began_ns, session->idle_cpu_ns);
}

static void free_pool(struct join *join, size_t index)
{
    struct pool *pool = join->pools.items[index];
    map_remove(&pool->process->pools, pool->key);
    free(pool);
    ARRAY_SWAP_REMOVE(join->pools, index);
}

void pools_sample(struct join *join)
{
    for (size_t i = join->pools.count; i-- > 0;) {
        struct pool *pool = join->pools.items[i];
        if (!pool->threads && !pool->sessions) {
            free_pool(join, i);
        } else if (pool->last_user) {
            pool_deal(join, pool);
            pool_write_idle_time(join, pool->last_user);
        }
    }
}

void pools_end(struct join *join, struct process *process)
{
    if (process->pools.count) {
        struct thread *thread;
        MAP_FOR_EACH (thread, &process->threads)
            thread_move_to_pool(join, thread, NULL);
    }
    for (size_t i = join->pools.count; process->pools.count && i-- > 0;)
        if (join->pools.items[i]->process == process)
            free_pool(join, i);
    map_free(&process->pools);
}
