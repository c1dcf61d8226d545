#include "monitor/allocations.h"

/* A ring forgets, so the sessions' figures are written again this often. */
#define RESTATE_NS (10 * NS_PER_S)

static void write_bytes(struct join *join, struct series *series, struct track_definition track,
                        int64_t bytes)
{
    track.source = "the hook";
    if (!series->id)
        series_define(series, join->recorder, &track);
    if (!series->id)
        return;
    series->value = bytes;
    series->written_ns = join->now_ns;
    recorder_sample(join->recorder, series->id, join->now_ns, bytes);
}

static void add_to_session(struct join *join, struct session *session, enum allocation_part part,
                           int64_t bytes)
{
    struct track_definition track = metric_track(METRIC_ALLOCATED, SCOPE_SESSION);
    track.pid = session->facts->session.pid;
    track.session = session->id;
    track.instance = allocation_part_name(part);
    struct series *series = &session->allocated[part];
    write_bytes(join, series, track, min_i64(series->value + bytes, ALLOCATED_MAX_BYTES));
}

static void restate_sessions(struct join *join, struct process *process)
{
    process->allocations.restated_ns = join->now_ns;
    struct session *session;
    MAP_FOR_EACH (session, &process->sessions) {
        for (enum allocation_part part = 0; part < ALLOCATION_PARTS; part++) {
            if (session->allocated[part].id)
                add_to_session(join, session, part, 0);
        }
    }
}

/* Only a run that takes the process to a new height counts: its outputs are still allocated at its
 * end, and would otherwise be counted run after run. */
static void close_step(struct join *join, struct process *process, struct allocation_step *step,
                       int64_t bytes)
{
    struct allocations *allocations = &process->allocations;
    if (step->part == ALLOCATED_AT_CREATION)
        allocations->highest = 0;
    int64_t growth = max_i64(bytes - max_i64(step->bytes, allocations->highest), 0);
    allocations->highest = max_i64(allocations->highest, bytes);
    struct session *session = map_get(&process->sessions, step->session);
    if (session && session->id && (growth || !session->allocated[step->part].id))
        add_to_session(join, session, step->part, growth);
    step->key = 0;
}

void allocations_take(struct join *join, struct process *process, const struct activity *activity)
{
    struct allocations *allocations = &process->allocations;
    struct allocation_step step = {activity->memory.key, activity->memory.session,
                                   activity->memory.bytes, activity->memory.part};
    struct track_definition track = metric_track(METRIC_ALLOCATED, SCOPE_PROCESS);
    track.pid = activity->pid;
    write_bytes(join, &allocations->total, track, step.bytes);

    /* Of two that overlap, only the later is kept, so that nothing is counted twice. */
    if (step.session)
        *(step.part == ALLOCATED_AT_CREATION ? &allocations->creation : &allocations->run) = step;
    else if (step.key && step.key == allocations->creation.key)
        close_step(join, process, &allocations->creation, step.bytes);
    else if (step.key && step.key == allocations->run.key)
        close_step(join, process, &allocations->run, step.bytes);
    if (!allocations->restated_ns || join->now_ns - allocations->restated_ns >= RESTATE_NS)
        restate_sessions(join, process);
}

void allocations_end_session(struct join *join, struct session *session)
{
    for (enum allocation_part part = 0; part < ALLOCATION_PARTS; part++)
        series_retire(&session->allocated[part], join->recorder, join->now_ns);
}

void allocations_end_process(struct join *join, struct process *process)
{
    if (process->allocations.total.id)
        recorder_retire(join->recorder, process->allocations.total.id, join->now_ns);
    process->allocations = (struct allocations){0};
}
