/* ETW events go through the interpreters and the join, and what is recorded is read back. */
#include "support/unit.h"

#include <string.h>

#include "formats/captured_events.h"
#include "monitor/join.h"
#include "sources/etw/feed.h"
#include "sources/etw/kernel_events.h"
#include "sources/etw/ort_events.h"
#include "timeline/tape.h"

#define PID 40
#define START_NS (10 * NS_PER_S)

static struct {
    struct tape *tape;
    struct source_context context;
    struct join *join;
    struct ort_events *ort;
    struct played played;
    int64_t now_ns;
    void (*take)(struct ort_events *, const struct etw_event *);
} scene;

static void to_join(void *context, const struct activity *activity)
{
    (void)context;
    join_add(scene.join, activity);
}

static void begin(bool has_switches)
{
    played_free(&scene.played);
    memset(&scene, 0, sizeof scene);
    scene.tape = tape_create();
    scene.context = (struct source_context){.recorder = scene.tape->recorder,
                                            .activity = {to_join, NULL},
                                            .sample_period_ns = 10 * MS,
                                            .has_switches = has_switches};
    scene.join = join_create(&scene.context, 1);
    scene.ort = ort_events_create(&scene.context);
    scene.now_ns = START_NS;
    scene.take = ort_events_take;
}

static void finish(void)
{
    join_finish(scene.join, scene.now_ns + MS);
    ort_events_destroy(scene.ort);
    recorder_flush(scene.tape->recorder, scene.now_ns + MS, 0, true);
    scene.played = tape_play(scene.tape);
    tape_destroy(scene.tape);
    map_free(&scene.context.hooked);
}

/* NULL past the last. */
static const struct span *span_of(enum span_kind kind, size_t index)
{
    for (size_t i = 0; i < scene.played.spans.count; i++)
        if (scene.played.spans.items[i].kind == kind && !index--)
            return &scene.played.spans.items[i];
    return NULL;
}

static const struct session_definition *session_of(const struct span *span)
{
    assert_non_null(span);
    for (size_t i = 0; i < scene.played.definitions.count; i++)
        if (scene.played.definitions.items[i]->id == span->session)
            return &scene.played.definitions.items[i]->session;
    fail();
    return NULL;
}

static const char *model_of_run(size_t index)
{
    return session_of(span_of(SPAN_INFERENCE, index))->model;
}

static bool wants_all(void *context, int32_t pid, int32_t parent_pid)
{
    (void)context, (void)pid, (void)parent_pid;
    return true;
}

static void replay(const char *release, bool has_switches)
{
    begin(has_switches);
    const struct captured_events *all = captured_events_of(release);
    const struct kernel_events_options options = {
        .wants = wants_all, .ticks_per_s = 10000000, .stands_alone = true};
    struct kernel_events *kernel = NULL;
    int32_t pid = 0;
    for (size_t i = 0; i < all->list.count; i++) {
        const struct etw_event *event = &all->list.items[i];
        scene.now_ns = event->time_ns;
        if (event->pid > 0 && event->pid != pid) { /* each process's switches are a trace apart */
            pid = event->pid;
            kernel_events_destroy(kernel);
            kernel = kernel_events_create(&scene.context, &options);
        }
        if (has_switches)
            kernel_events_take(kernel, event);
        ort_events_take(scene.ort, event);
    }
    kernel_events_destroy(kernel);
    finish();
}

static void check_real_events(const char *release, const char *model)
{
    replay(release, false);
    const struct session_definition *session = session_of(span_of(SPAN_INFERENCE, 0));
    assert_string_equal(session->model, model);
    assert_string_equal(session->providers, "CPUExecutionProvider");
    assert_string_equal(session->runtime_version, release);
    assert_int_equal(session->pool_threads, UNKNOWN);
    static const char *const errors[] = {"", "", "invalid dimensions", "Reshape node", ""};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        const struct span *run = span_of(SPAN_INFERENCE, i);
        assert_ptr_equal(session_of(run), session);
        assert_int_equal(run->outcome, *errors[i] ? OUTCOME_FAILED : OUTCOME_OK);
        assert_non_null(strstr(run->error, errors[i]));
        assert_int_equal(run->attribution, ATTRIBUTION_NONE);
        assert_int_equal(run->pool_cpu_ns, UNKNOWN);
    }
    assert_null(span_of(SPAN_INFERENCE, 5));
    assert_int_equal(span_of(SPAN_SESSION_CREATION, 1)->outcome, OUTCOME_OK);
    assert_non_null(strstr(span_of(SPAN_SESSION_CREATION, 0)->error, "Protobuf parsing failed"));
    assert_non_null(strstr(span_of(SPAN_SESSION_CREATION, 2)->error, "find an implementation"));
    assert_null(span_of(SPAN_SESSION_CREATION, 3));
    assert_int_equal(scene.played.notes.count, 0);

    replay(release, true);
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        const struct span *run = span_of(SPAN_INFERENCE, i);
        assert_int_equal(session_of(run)->pool_threads, 2);
        assert_int_equal(run->attribution, ATTRIBUTION_EXACT);
        assert_int_equal(run->thread_cpu_ns, run->end_ns - run->start_ns);
        assert_int_equal(run->pool_cpu_ns, 2 * run->thread_cpu_ns);
    }
}

static void real_events_of_the_oldest_release(void **state)
{
    (void)state;
    check_real_events("1.20.1", "two_rows");
    const struct session_definition *session = session_of(span_of(SPAN_INFERENCE, 0));
    assert_int_equal(session->intra_op_threads, 3);
    assert_int_equal(session->spinning, 0);
    assert_int_equal(session->global_pool, 0);
}

static void real_events_of_the_newest_release(void **state)
{
    (void)state;
    check_real_events("1.32.0", "two_rows.onnx");
}

static struct etw_event stamp(int32_t tid, struct etw_event event)
{
    event.provider = ort_provider;
    event.pid = PID;
    event.tid = tid;
    event.time_ns = scene.now_ns += MS;
    return event;
}

static void give(int32_t tid, struct etw_event event)
{
    event = stamp(tid, event);
    scene.take(scene.ort, &event);
}

/* With no id, as through 1.22, where `id` is 0. */
static void give_named(int32_t tid, const char *name, int id)
{
    char payload[4] = {(char)id, (char)(id >> 8)};
    give(tid, id ? made_event(name, "sessionId\0\10", 11, payload, 4) : MADE_EVENT(name, "", ""));
}

static void describe(const char *name, int id, char letter)
{
    char payload[6] = {(char)id, (char)(id >> 8), 0, 0, letter};
    static const char fields[] = "sessionId\0\10modelGraphName\0\2";
    give(1, made_event(name, fields, sizeof fields - 1, payload, sizeof payload));
}

static void create(int id, char letter)
{
    give_named(1, "SessionCreationStart", 0);
    describe("SessionCreation", id, letter);
}

static void run(int id)
{
    give_named(1, "EvaluationStart", id);
    give_named(1, "EvaluationStop", id);
}

static void a_run_with_no_id_goes_to_the_only_session_or_to_unknown(void **state)
{
    (void)state;
    begin(false);
    create(1, 'a');
    run(0);
    create(2, 'b');
    run(0);
    run(2);
    finish();
    assert_string_equal(model_of_run(0), "a");
    assert_string_equal(model_of_run(1), "unknown");
    assert_string_equal(model_of_run(2), "b");

    begin(false);
    create(2, 'b'); /* so the trace began after the first */
    run(0);
    finish();
    assert_string_equal(model_of_run(0), "unknown");
}

static void a_rundown_names_older_sessions(void **state)
{
    (void)state;
    for (int previews = 0; previews < 2; previews++) {
        begin(false);
        scene.take = ort_events_preview;
        if (previews)
            describe("SessionCreation_CaptureState", 1, 'a');
        scene.take = ort_events_take;
        run(1);
        describe("SessionCreation_CaptureState", 1, 'a');
        describe("SessionCreation_CaptureState", 1, 'a');
        run(1);
        run(0);
        finish();
        assert_string_equal(model_of_run(0), previews ? "a" : "unknown");
        assert_string_equal(model_of_run(1), "a");
        assert_string_equal(model_of_run(2), "a");
        assert_null(span_of(SPAN_SESSION_CREATION, 0));
        assert_null(span_of(SPAN_SESSION_RELEASE, 0));
    }
}

static void runs_pair_by_thread_and_one_with_no_end_is_unfinished(void **state)
{
    (void)state;
    begin(false);
    create(1, 'a');
    give_named(3, "EvaluationStop", 1); /* it began before the trace */
    give_named(1, "EvaluationStart", 1);
    give_named(2, "EvaluationStart", 1);
    give_named(3, "EvaluationStart", 1);
    give_named(1, "EvaluationStop", 1);
    give_named(2, "EvaluationStop", 1);
    finish();
    for (size_t i = 0; i < 3; i++) {
        const struct span *span = span_of(SPAN_INFERENCE, i);
        assert_int_equal(span->tid, i + 1);
        assert_int_equal(span->end_ns - span->start_ns, 3 * MS);
        assert_int_equal(span->outcome, i < 2 ? OUTCOME_OK : OUTCOME_UNFINISHED);
    }
    assert_null(span_of(SPAN_INFERENCE, 3));
}

static void act(enum activity_kind kind, int32_t tid, int32_t creator_tid)
{
    to_join(NULL, &(struct activity){.kind = kind,
                                     .pid = PID,
                                     .tid = tid,
                                     .time_ns = scene.now_ns += MS,
                                     .start.creator_tid = creator_tid});
}

static void a_pool_that_cannot_be_told_leaves_runs_unpriced(void **state)
{
    (void)state;
    for (int has_older_thread = 0; has_older_thread < 2; has_older_thread++) {
        begin(true);
        act(ACTIVITY_PROCESS_START, 0, 0);
        act(ACTIVITY_ON_CPU, 1, 0);
        if (has_older_thread)
            act(ACTIVITY_THREAD_START, 2, 1);
        give_named(1, "ProcessInfo", 0);
        create(1, 'a');
        run(1);
        run(7);
        finish();
        assert_int_equal(span_of(SPAN_INFERENCE, 0)->attribution,
                         has_older_thread ? ATTRIBUTION_NONE : ATTRIBUTION_EXACT);
        assert_int_equal(span_of(SPAN_INFERENCE, 1)->attribution, ATTRIBUTION_NONE);
    }
}

static void the_sessions_used_last_are_kept(void **state)
{
    (void)state;
    begin(false);
    for (int id = 1; id <= ORT_EVENTS_MAX_SESSIONS + 1; id++) {
        create(id, 'a');
        if (id == 2)
            run(1);
    }
    run(1);
    run(2);
    finish();
    assert_string_equal(model_of_run(1), "a");
    assert_string_equal(model_of_run(2), "unknown");
}

static void hooked_processes_and_damaged_events_give_nothing(void **state)
{
    (void)state;
    begin(false);
    give(1, MADE_EVENT("EvaluationStart", "sessionId\0\10", "\1"));
    map_put(&scene.context.hooked, PID, &scene);
    create(1, 'a');
    run(1);
    assert_false(ort_events_saw_session(scene.ort));
    finish();
    assert_int_equal(scene.played.spans.count, 0);
    assert_int_equal(scene.played.notes.count, 1);
}

static void push(struct event_queue *queue, int32_t pid, int at_ms, const char *name)
{
    struct etw_event event = stamp(1, MADE_EVENT(name, "", ""));
    event.pid = pid;
    event.time_ns = START_NS + at_ms * MS;
    event_queue_push(queue, &event);
}

static void a_feed_orders_filters_bounds_and_waits(void **state)
{
    (void)state;
    begin(false);
    struct event_queue *queue = event_queue_create(1000);
    struct feed *feed = etw_feed_create(&scene.context);
    assert_true(etw_feed_begin(feed, &(struct etw_request){0}, 10000000));
    act(ACTIVITY_PROCESS_START, 0, 0);
    etw_feed_watch(feed, PID);
    etw_feed_unwatch(feed, PID, START_NS + 50 * MS);
    push(queue, PID, 30, "EvaluationStop");
    push(queue, PID + 1, 10, "EvaluationStart");
    event_queue_complete(queue, START_NS + 15 * MS);
    etw_feed_advance(feed, queue, &(struct tick){.now_ns = START_NS + NS_PER_S, .drain = true});
    assert_int_equal(scene.context.activity_delay_ns, 985 * MS);
    assert_false(scene.context.sessions_without_hook);

    push(queue, PID, 20, "EvaluationStart");
    for (int i = 0; i < 100; i++)
        push(queue, PID, 60, "EvaluationStart"); /* another process, with the same pid */
    event_queue_lose(queue, &(struct etw_loss){.events = 3});
    scene.now_ns = START_NS + 2 * NS_PER_S;
    etw_feed_advance(feed, queue,
                     &(struct tick){.now_ns = scene.now_ns, .drain = true, .last = true});
    assert_true(scene.context.sessions_without_hook);
    etw_feed_destroy(feed);
    event_queue_destroy(queue);
    finish();
    assert_int_equal(scene.played.spans.count, 1);
    const struct span *span = span_of(SPAN_INFERENCE, 0);
    assert_int_equal(span->end_ns - span->start_ns, 10 * MS);
    assert_int_equal(scene.played.notes.count, 2);
    assert_int_equal(scene.played.notes.items[0].value, 3);
    assert_in_range(scene.played.notes.items[1].value, 90, 99);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_events_of_the_oldest_release),
        cmocka_unit_test(real_events_of_the_newest_release),
        cmocka_unit_test(a_run_with_no_id_goes_to_the_only_session_or_to_unknown),
        cmocka_unit_test(a_rundown_names_older_sessions),
        cmocka_unit_test(runs_pair_by_thread_and_one_with_no_end_is_unfinished),
        cmocka_unit_test(a_pool_that_cannot_be_told_leaves_runs_unpriced),
        cmocka_unit_test(the_sessions_used_last_are_kept),
        cmocka_unit_test(hooked_processes_and_damaged_events_give_nothing),
        cmocka_unit_test(a_feed_orders_filters_bounds_and_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
