/* Scripted activity goes in, and the spans and tracks that are read back are checked. */
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "monitor/join.h"
#include "timeline/decoder.h"
#include "timeline/metrics.h"

enum {
    PID = 100,
    MAIN = 100,
    OTHER = 101,
    WORKER = 102,
    SESSION = 7,
    POOL = 9
};
#define AT(ms) ((1000 + (int64_t)(ms)) * MS)

static struct {
    struct source_context context;
    struct join *join;
    struct decoder *decoder;
    struct span runs[8], creation;
    size_t run_count;
    int64_t last[SCOPE_COLLECTOR][METRIC_COUNT]; /* threads: the main one's */
    int64_t dropped;
} scene;

static bool take_span(void *context, struct entry *session, const struct span *span)
{
    (void)context, (void)session;
    if (span->kind == SPAN_SESSION_CREATION)
        scene.creation = *span;
    else if (span->kind == SPAN_INFERENCE)
        scene.runs[scene.run_count++ % COUNT_OF(scene.runs)] = *span;
    return true;
}

static bool take_samples(void *context, struct entry *entry, const struct sample *samples,
                         size_t count)
{
    (void)context;
    const struct track_definition *track = &entry->definition->track;
    if (track->scope != SCOPE_THREAD || track->tid == MAIN)
        scene.last[track->scope][metric_from_name(track->name)] = samples[count - 1].value;
    return true;
}

static bool take_note(void *context, const struct note *note)
{
    (void)context;
    scene.dropped += note->value;
    return true;
}

static bool take_chunk(void *context, const uint8_t *chunk, size_t size)
{
    (void)context;
    return decoder_feed(scene.decoder, chunk, size);
}

static void add(int ms, struct activity activity)
{
    activity.pid = PID;
    activity.time_ns = AT(ms);
    join_add(scene.join, &activity);
}

static void event(int ms, enum activity_kind kind, int32_t tid)
{
    add(ms, (struct activity){.kind = kind, .tid = tid});
}

static void on_cpu(int32_t tid, int from_ms, int to_ms)
{
    event(from_ms, ACTIVITY_ON_CPU, tid);
    event(to_ms, ACTIVITY_OFF_CPU, tid);
}

static void session_event(int ms, enum activity_kind kind, int32_t tid)
{
    static const struct session_definition facts = {.model = "a.onnx"};
    add(ms, (struct activity){
                .kind = kind,
                .tid = tid,
                .session = {.key = SESSION, .pool = POOL, .facts = &facts, .until_ns = AT(ms)}});
}

static void run_event(int ms, enum activity_kind kind, int32_t tid, enum span_call call,
                      int clock_ms)
{
    add(ms, (struct activity){.kind = kind,
                              .tid = tid,
                              .run = {(uint64_t)tid, SESSION, clock_ms * MS, call, false}});
}

static void run(int32_t tid, int from_ms, int to_ms)
{
    run_event(from_ms, ACTIVITY_RUN_BEGIN, tid, CALL_SYNC, 50);
    run_event(to_ms, ACTIVITY_RUN_END, tid, CALL_SYNC, 53);
}

static void read_worker(int ms, int cpu_ms)
{
    add(ms, (struct activity){
                .kind = ACTIVITY_THREAD_USAGE, .tid = WORKER, .usage = {cpu_ms * MS, 0, 1}});
    add(ms, (struct activity){.kind = ACTIVITY_THREADS_READ, .until_ns = AT(ms + 50)});
}

/* A process whose session, with a pool of one thread, is ready at 5 ms. */
static void begin_with(bool has_switches, bool was_running)
{
    memset(&scene, 0, sizeof scene);
    scene.decoder = decoder_create(
        &(struct consumer){.span = take_span, .samples = take_samples, .note = take_note});
    scene.context = (struct source_context){.recorder = recorder_create(take_chunk, NULL),
                                            .sample_period_ns = 10 * MS,
                                            .has_switches = has_switches};
    scene.join = join_create(&scene.context, AT(0));
    add(0, (struct activity){.kind = ACTIVITY_PROCESS_START, .start.was_running = was_running});
    session_event(1, ACTIVITY_SESSION_BEGIN, MAIN);
    session_event(2, ACTIVITY_POOL_THREAD, WORKER);
    session_event(5, ACTIVITY_SESSION_READY, MAIN);
}

static void begin(bool has_switches)
{
    begin_with(has_switches, false);
}

static void end(void)
{
    struct losses losses;
    join_finish(scene.join, AT(1000));
    recorder_flush(scene.context.recorder, AT(1000), 0, true);
    assert_true(decoder_finish(scene.decoder, &losses));
    assert_int_equal(losses.lost_chunks, 0);
    recorder_destroy(scene.context.recorder);
    decoder_destroy(scene.decoder);
}

static void assert_priced(size_t index, enum span_attribution how, int thread_ms, int pool_ms)
{
    assert_true(index < scene.run_count);
    assert_int_equal(scene.runs[index].attribution, how);
    assert_int_equal(scene.runs[index].thread_cpu_ns, thread_ms * MS);
    assert_int_equal(scene.runs[index].pool_cpu_ns, pool_ms * MS);
}

static void a_run_gets_its_thread_and_pool_and_spinning_is_apart(void **state)
{
    (void)state;
    begin(true);
    run(MAIN, 10, 20);
    on_cpu(WORKER, 12, 50);
    on_cpu(OTHER, 0, 30);
    event(0, ACTIVITY_ON_CPU, MAIN);
    event(13, ACTIVITY_PREEMPTED, MAIN);
    on_cpu(MAIN, 16, 22);
    end();
    assert_priced(0, ATTRIBUTION_EXACT, 7, 8);
    assert_int_equal(scene.runs[0].thread_wait_ns, 3 * MS);
    assert_int_equal(scene.creation.end_ns - scene.creation.start_ns, 4 * MS);
    assert_int_equal(scene.last[SCOPE_SESSION][METRIC_IDLE_CPU_TIME], 30 * MS);
    assert_int_equal(scene.last[SCOPE_THREAD][METRIC_CPU_TIME], 19 * MS);
    assert_int_equal(scene.last[SCOPE_THREAD][METRIC_CPU_WAIT], 3 * MS);
    assert_int_equal(scene.last[SCOPE_TARGET][METRIC_CPU_TIME], (19 + 38 + 30) * MS);
    assert_int_equal(scene.last[SCOPE_PROCESS][METRIC_CONTEXT_SWITCHES], 4);
}

static void overlapping_runs_share_the_pool(void **state)
{
    (void)state;
    begin(true);
    on_cpu(MAIN, 6, 100);
    on_cpu(OTHER, 6, 100);
    on_cpu(WORKER, 10, 40);
    run(MAIN, 10, 30);
    run(OTHER, 20, 40);
    run(MAIN, 50, 60);
    end();
    assert_priced(0, ATTRIBUTION_SHARED, 20, 15);
    assert_priced(1, ATTRIBUTION_SHARED, 20, 15);
    assert_priced(2, ATTRIBUTION_EXACT, 10, 0);
}

static void an_async_run_costs_its_pool_alone_and_outlives_a_release(void **state)
{
    (void)state;
    begin(true);
    on_cpu(MAIN, 6, 100);
    on_cpu(WORKER, 11, 20);
    run_event(10, ACTIVITY_RUN_BEGIN, MAIN, CALL_ASYNC, 0);
    session_event(15, ACTIVITY_SESSION_RELEASE, MAIN);
    run_event(20, ACTIVITY_RUN_END, MAIN, CALL_ASYNC, 0);
    end();
    assert_priced(0, ATTRIBUTION_EXACT, 0, 9);
}

static void lost_switches_leave_cpu_unknown_and_totals_right(void **state)
{
    (void)state;
    begin(true);
    event(6, ACTIVITY_ON_CPU, MAIN);
    run(MAIN, 10, 40);
    add(20, (struct activity){.kind = ACTIVITY_SWITCHES_LOST, .until_ns = AT(30)});
    on_cpu(MAIN, 35, 60);
    run(MAIN, 50, 55);
    add(70,
        (struct activity){.kind = ACTIVITY_PROCESS_USAGE, .usage = {50 * MS, UNKNOWN, UNKNOWN}});
    end();
    assert_int_equal(scene.runs[0].attribution, ATTRIBUTION_NONE);
    assert_int_equal(scene.runs[0].thread_cpu_ns, UNKNOWN);
    assert_priced(1, ATTRIBUTION_EXACT, 5, 0);
    assert_int_equal(scene.last[SCOPE_PROCESS][METRIC_CPU_TIME], 50 * MS);
}

static void without_switches_the_pool_is_estimated(void **state)
{
    (void)state;
    begin(false);
    run(MAIN, 10, 14);
    run(MAIN, 20, 32);
    read_worker(50, 8); /* it worked for half of the runs' time */
    run(MAIN, 60, 70);
    read_worker(100, 48); /* it spun on for 30 ms */
    end();
    assert_priced(0, ATTRIBUTION_ESTIMATED, 3, 2);
    assert_priced(1, ATTRIBUTION_ESTIMATED, 3, 6);
    assert_priced(2, ATTRIBUTION_ESTIMATED, 3, 10);
    assert_int_equal(scene.runs[0].thread_wait_ns, UNKNOWN);
    assert_int_equal(scene.last[SCOPE_SESSION][METRIC_IDLE_CPU_TIME], 30 * MS);
}

static void a_pool_that_was_never_read_is_unknown(void **state)
{
    (void)state;
    begin(false);
    run(MAIN, 10, 14);
    event(20, ACTIVITY_PROCESS_END, 0);
    end();
    assert_int_equal(scene.run_count, 1);
    assert_int_equal(scene.runs[0].attribution, ATTRIBUTION_NONE);
    assert_int_equal(scene.runs[0].pool_cpu_ns, UNKNOWN);
}

static void a_run_waits_for_its_pools_late_first_reading(void **state)
{
    (void)state;
    begin(false);
    run(MAIN, 10, 14);
    run(MAIN, 300, 304);
    join_advance(scene.join, AT(350));
    join_checkpoint(scene.join);
    read_worker(400, 4);
    end();
    assert_priced(0, ATTRIBUTION_ESTIMATED, 3, 2);
    assert_priced(1, ATTRIBUTION_ESTIMATED, 3, 2);
}

static void a_pool_is_read_at_its_release(void **state)
{
    (void)state;
    begin(false);
    run(MAIN, 10, 14);
    add(15, (struct activity){.kind = ACTIVITY_POOL_USAGE,
                              .session = {.pool = POOL, .pool_cpu_ns = 2 * MS}});
    session_event(15, ACTIVITY_SESSION_RELEASE, MAIN);
    end();
    assert_priced(0, ATTRIBUTION_ESTIMATED, 3, 2);
}

static void read_all(int ms, int cpu_ms)
{
    static const enum activity_kind kinds[] = {ACTIVITY_THREAD_USAGE, ACTIVITY_PROCESS_USAGE,
                                               ACTIVITY_TARGET_USAGE};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        add(ms,
            (struct activity){.kind = kinds[i], .tid = MAIN, .usage = {cpu_ms * MS, 0, cpu_ms}});
    add(ms, (struct activity){.kind = ACTIVITY_THREADS_READ, .until_ns = AT(ms + 50)});
}

static void what_was_running_counts_from_the_attach(void **state)
{
    (void)state;
    for (int has_switches = 0; has_switches < 2; has_switches++) {
        begin_with(has_switches, true);
        if (has_switches)
            on_cpu(MAIN, 6, 20);
        read_all(10, 90000);
        read_all(60, 90030);
        end();
        int64_t expected_ns = (has_switches ? 34 : 30) * MS;
        assert_int_equal(scene.last[SCOPE_THREAD][METRIC_CPU_TIME], expected_ns);
        assert_int_equal(scene.last[SCOPE_PROCESS][METRIC_CPU_TIME], expected_ns);
        assert_int_equal(scene.last[SCOPE_TARGET][METRIC_CPU_TIME], expected_ns);
        assert_int_equal(scene.last[SCOPE_TARGET][METRIC_CONTEXT_SWITCHES], 30);
    }
}

static void a_cpu_clock_that_was_read_and_stood_still_is_none_and_not_unknown(void **state)
{
    (void)state;
    for (int was_running = 0; was_running < 2; was_running++) {
        begin_with(false, was_running);
        scene.last[SCOPE_PROCESS][METRIC_CPU_TIME] = UNKNOWN;
        scene.last[SCOPE_TARGET][METRIC_CPU_TIME] = UNKNOWN;
        read_all(10, was_running * 90000);
        read_all(60, was_running * 90000);
        end();
        assert_int_equal(scene.last[SCOPE_PROCESS][METRIC_CPU_TIME], 0);
        assert_int_equal(scene.last[SCOPE_TARGET][METRIC_CPU_TIME], 0);
    }
}

static void an_exec_leaves_a_run_unfinished_and_stops_other_threads(void **state)
{
    (void)state;
    begin(true);
    event(10, ACTIVITY_ON_CPU, OTHER);
    run_event(10, ACTIVITY_RUN_BEGIN, OTHER, CALL_SYNC, 0);
    event(30, ACTIVITY_EXEC, MAIN);
    event(35, ACTIVITY_OFF_CPU, MAIN);
    run(MAIN, 40, 50); /* of a session that is gone */
    end();
    assert_int_equal(scene.run_count, 1);
    assert_int_equal(scene.runs[0].outcome, OUTCOME_UNFINISHED);
    assert_int_equal(scene.runs[0].end_ns, AT(30));
    assert_int_equal(scene.last[SCOPE_TARGET][METRIC_CPU_TIME], 25 * MS);
    assert_int_equal(scene.dropped, 1);
}

/* A program can write anything to its channel, and every run must still be accounted for. */
static void any_order_of_activity_is_survived(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        size_t begun = 0;
        begin(round % 2);
        for (int step = 0; step < 400; step++) {
            enum activity_kind kind = unit_random(&seed) % (ACTIVITY_SAMPLE + 1);
            if (kind == ACTIVITY_SESSION_QUERY) /* it needs a place for its answer */
                continue;
            int ms = step + (int)(unit_random(&seed) % 20);
            int32_t tid = MAIN + (int32_t)(unit_random(&seed) % 4);
            if (kind >= ACTIVITY_SESSION_BEGIN && kind <= ACTIVITY_SESSION_RELEASE)
                session_event(ms, kind, tid);
            else if (kind == ACTIVITY_RUN_BEGIN || kind == ACTIVITY_RUN_END)
                run_event(ms, kind, tid, unit_random(&seed) % 3, ms);
            else
                event(ms, kind, tid);
            begun += kind == ACTIVITY_RUN_BEGIN;
            if (step % 50 == 0) {
                join_advance(scene.join, AT(step + 5));
                join_checkpoint(scene.join);
            }
        }
        end();
        assert_int_equal(scene.run_count + (size_t)scene.dropped, begun);
    }
}

static void another_pool_and_its_caller_are_charged_for_a_wait(void **state)
{
    (void)state;
    static const struct session_definition facts = {.model = "b.onnx"};
    const int32_t spinner = 103;
    struct activity second = {.tid = OTHER, .session = {.key = 8, .pool = 10, .facts = &facts}};
    begin(true);
    second.kind = ACTIVITY_SESSION_BEGIN;
    add(6, second);
    add(7, (struct activity){.kind = ACTIVITY_POOL_THREAD, .tid = spinner, .session.pool = 10});
    second.kind = ACTIVITY_SESSION_READY;
    add(8, second);

    event(9, ACTIVITY_ON_CPU, MAIN);
    run(MAIN, 10, 40);
    event(12, ACTIVITY_PREEMPTED, MAIN);
    on_cpu(MAIN, 32, 70);
    on_cpu(WORKER, 10, 40);
    on_cpu(spinner, 5, 15);
    on_cpu(OTHER, 15, 35); /* it counts only during its run */
    add(20, (struct activity){
                .kind = ACTIVITY_RUN_BEGIN, .tid = OTHER, .run = {.key = OTHER, .session = 8}});
    add(23, (struct activity){
                .kind = ACTIVITY_RUN_END, .tid = OTHER, .run = {.key = OTHER, .session = 8}});
    run(MAIN, 50, 60);
    on_cpu(spinner, 50, 60);
    end();
    assert_int_equal(scene.runs[1].thread_wait_ns, 20 * MS);
    assert_int_equal(scene.runs[1].other_pools_ns, (5 + 3) * MS);
    assert_int_equal(scene.runs[2].other_pools_ns, 0); /* it did not wait */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_gets_its_thread_and_pool_and_spinning_is_apart),
        cmocka_unit_test(overlapping_runs_share_the_pool),
        cmocka_unit_test(another_pool_and_its_caller_are_charged_for_a_wait),
        cmocka_unit_test(an_async_run_costs_its_pool_alone_and_outlives_a_release),
        cmocka_unit_test(lost_switches_leave_cpu_unknown_and_totals_right),
        cmocka_unit_test(without_switches_the_pool_is_estimated),
        cmocka_unit_test(a_pool_that_was_never_read_is_unknown),
        cmocka_unit_test(a_run_waits_for_its_pools_late_first_reading),
        cmocka_unit_test(a_pool_is_read_at_its_release),
        cmocka_unit_test(what_was_running_counts_from_the_attach),
        cmocka_unit_test(a_cpu_clock_that_was_read_and_stood_still_is_none_and_not_unknown),
        cmocka_unit_test(an_exec_leaves_a_run_unfinished_and_stops_other_threads),
        cmocka_unit_test(any_order_of_activity_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
