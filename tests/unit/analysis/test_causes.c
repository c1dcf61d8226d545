/* The split of slow runs, on recordings whose causes are known. */
#include <math.h>
#include <string.h>

#include "analysis/explanation.h"
#include "analysis/scene.h"
#include "export/report_causes.h"
#include "support/unit.h"

#define CPU "CPUExecutionProvider"
#define PERIOD_MS 100
#define LENGTH_MS 10000
#define SLOW_AT_MS 5020
#define SLOW_MS 50
/* Medians are within 0.8%. */
#define CLOSE_NS (0.5 * MS)

static const struct model *model;
static const struct witnessed_run *slowest;

static void add(struct scene *scene, struct span span)
{
    recorder_span(scene->recorder, &span);
}

/* A run of 10 ms in each period. */
static uint32_t steady(struct scene *scene, const char *providers)
{
    uint32_t session = scene_session(scene, "a.onnx", providers);
    for (int64_t ms = 0; ms < LENGTH_MS; ms += PERIOD_MS)
        scene_add_run(scene, session, ms, 10);
    return session;
}

/* It takes 40 ms more than those, and no more CPU time. */
static struct span slow(uint32_t session, int64_t wait_ms)
{
    struct span span = scene_run(session, SLOW_AT_MS, SLOW_MS);
    span.thread_cpu_ns = 10 * MS;
    span.pool_cpu_ns = 0;
    span.thread_wait_ns = wait_ms * MS;
    return span;
}

/* A counter that grows by `usual` in each period, and by `then` in the slow run's. */
static void counter(struct scene *scene, uint32_t track, int64_t usual, int64_t then)
{
    for (int64_t ms = 0, value = 0; ms <= LENGTH_MS; ms += PERIOD_MS) {
        scene_sample(scene, track, ms, value);
        value += ms / PERIOD_MS == SLOW_AT_MS / PERIOD_MS ? then : usual;
    }
}

static uint32_t of_target(struct scene *scene, enum metric metric)
{
    return scene_track(scene, metric, SCOPE_TARGET, 0, 0);
}

static uint32_t rival(struct scene *scene, int64_t pid, const char *name)
{
    struct track_definition track = metric_track(METRIC_RIVAL_CPU_TIME, SCOPE_SYSTEM);
    track.pid = pid;
    track.instance = name;
    return recorder_track(scene->recorder, &track);
}

static struct explanation analyse(struct scene *scene)
{
    model = scene_analyse(scene)->models.kept.items[0];
    slowest = model->causes.slowest.items[0];
    struct explanation why = explanation_of(model, slowest);
    double sum_ns = 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        assert_false(why.parts_ns[cause] < 0);
        sum_ns += fmax(why.parts_ns[cause], 0);
    }
    assert_near(sum_ns, why.excess_ns, 1);
    return why;
}

static struct explanation explain(struct scene *scene)
{
    scene_end(scene, LENGTH_MS);
    return analyse(scene);
}

static void assert_part(struct explanation why, enum cause cause, double ms)
{
    assert_near(why.parts_ns[cause], ms * MS, CLOSE_NS);
}

static void a_steady_model_has_no_slow_run(void **state)
{
    steady(*state, CPU);
    assert_false(explain(*state).is_slow);
    assert_near(model->causes.lost_ns[CAUSE_CPU_CONTENTION], 0, 0);
    assert_near(model->causes.lost_ns[CAUSE_INPUT_SIZE], 0, 0);
    assert_int_equal(model->causes.cold_ns.count, 0); /* its creation was not seen */
}

static void what_has_no_evidence_is_unexplained_and_not_zero(void **state)
{
    add(*state, slow(steady(*state, CPU), 0));
    struct explanation why = explain(*state);
    assert_true(why.is_slow);
    assert_int_equal(why.cause, CAUSE_UNEXPLAINED);
    assert_part(why, CAUSE_UNEXPLAINED, 40);
    assert_true(isnan(why.parts_ns[CAUSE_PAGING]) && isnan(why.parts_ns[CAUSE_CPU_THROTTLED]) &&
                isnan(why.parts_ns[CAUSE_DEVICE_BUSY]));
}

static void waiting_names_who_had_the_cpu(void **state)
{
    struct scene *scene = *state;
    add(scene, slow(steady(scene, CPU), 30));
    counter(scene, rival(scene, 7, "backup"), 0, 30 * MS);
    counter(scene, rival(scene, 8, "cc1"), 0, 90 * MS);
    counter(scene, rival(scene, SCENE_PID, "itself"), 0, 95 * MS);
    struct explanation why = explain(scene);
    assert_int_equal(why.cause, CAUSE_CPU_CONTENTION);
    assert_part(why, CAUSE_CPU_CONTENTION, 30);
    assert_part(why, CAUSE_UNEXPLAINED, 10);
    assert_near(model->causes.lost_ns[CAUSE_CPU_CONTENTION], 30 * MS, 1);
    assert_int_equal(model->causes.rivals.count, 2);
    assert_string_equal(model->causes.rivals.items[0].name, "cc1");
    assert_near(model->causes.rivals.items[0].wait_ns, 22.5 * MS, 1);

    struct buffer text = {0};
    report_slowest_runs(&(struct page){.buffer = &text, .columns = 200}, model);
    buffer_add(&text, "", 1);
    assert_non_null(
        strstr((const char *)text.bytes,
               "50.0 ms at 5.020 s: +30.0 ms waiting for a CPU (busy: cc1 8, backup 7), +"));
    buffer_free(&text);
}

static void a_nearly_idle_process_is_not_blamed(void **state)
{
    struct scene *scene = *state;
    add(scene, slow(steady(scene, CPU), 40));
    counter(scene, rival(scene, 7, "shell"), 0, 6 * MS);
    assert_false(explain(scene).blames_rivals);
    assert_true(model->causes.rivals.items[0].wait_ns < 5 * MS);
}

static void waiting_is_shared_among_the_quota_other_pools_and_the_rest(void **state)
{
    struct scene *scene = *state;
    uint32_t session = scene_session(scene, "a.onnx", CPU);
    for (int64_t ms = 0; ms < SLOW_AT_MS; ms += PERIOD_MS)
        scene_add_run(scene, session, ms, 10);
    struct span span = slow(session, 40);
    span.other_pools_ns = 10 * MS;
    add(scene, span);
    /* The readings that enclose a run may come in a later chunk. */
    scene_flush(scene, SLOW_AT_MS + SLOW_MS);
    counter(scene, of_target(scene, METRIC_CPU_WAIT), 0, 40 * MS);
    counter(scene, scene_track(scene, METRIC_THROTTLED_TIME, SCOPE_CGROUP, 0, 0), 0, 20 * MS);
    struct explanation why = explain(scene);
    assert_int_equal(why.cause, CAUSE_CPU_THROTTLED);
    assert_part(why, CAUSE_CPU_THROTTLED, 20);
    assert_part(why, CAUSE_POOL_CONTENTION, 5);
    assert_part(why, CAUSE_CPU_CONTENTION, 15);
    assert_near(model->causes.lost_ns[CAUSE_CPU_THROTTLED], 20 * MS, 1);
    assert_near(model->causes.lost_ns[CAUSE_POOL_CONTENTION], 5 * MS, 1);
}

static void without_switches_waiting_comes_from_the_counters(void **state)
{
    struct scene *scene = *state;
    struct span span = slow(steady(scene, CPU), 0);
    span.thread_wait_ns = span.pool_wait_ns = UNKNOWN;
    add(scene, span);
    counter(scene, of_target(scene, METRIC_CPU_WAIT), 0, 35 * MS);
    struct explanation why = explain(scene);
    assert_part(why, CAUSE_CPU_CONTENTION, 35);
    assert_true(isnan(why.parts_ns[CAUSE_POOL_CONTENTION]));
}

static void with_no_count_of_waiting_only_a_full_machine_is_blamed(void **state)
{
    struct scene *scene = *state;
    uint32_t session = steady(scene, CPU);
    struct span span = slow(session, 0);
    span.thread_wait_ns = span.pool_wait_ns = UNKNOWN;
    add(scene, span);
    span.start_ns += 1000 * MS;
    span.end_ns += 1000 * MS;
    add(scene, span);
    counter(scene, scene_track(scene, METRIC_CPU_TIME, SCOPE_SYSTEM, 0, 0), 400 * MS, 800 * MS);
    assert_part(explain(scene), CAUSE_CPU_CONTENTION, 40);
    assert_part(explanation_of(model, model->causes.slowest.items[1]), CAUSE_UNEXPLAINED, 40);
    assert_near(model->causes.lost_ns[CAUSE_CPU_CONTENTION], 40 * MS, 1);
}

static void a_larger_input_gets_what_its_shape_takes(void **state)
{
    struct scene *scene = *state;
    uint32_t session = steady(scene, CPU);
    for (int64_t i = 0; i < 5; i++) {
        struct span span = scene_run(session, 20 + 1000 * i, i ? 40 : 48);
        span.inputs = "x[4,8]";
        span.thread_wait_ns = i ? 0 : 8 * MS;
        add(scene, span);
    }
    struct explanation why = explain(scene);
    assert_int_equal(why.cause, CAUSE_INPUT_SIZE);
    assert_part(why, CAUSE_INPUT_SIZE, 30);
    assert_part(why, CAUSE_CPU_CONTENTION, 8);
    assert_near(why.size_ratio, 4, 0);
    assert_near(model->causes.lost_ns[CAUSE_INPUT_SIZE], 150 * MS, 5 * CLOSE_NS);
}

static void a_slightly_larger_input_explains_little(void **state)
{
    struct span span = scene_run(steady(*state, CPU), SLOW_AT_MS, SLOW_MS);
    span.inputs = "x[1,9]";
    add(*state, span);
    struct explanation why = explain(*state);
    assert_int_equal(why.cause, CAUSE_UNEXPLAINED);
    assert_part(why, CAUSE_INPUT_SIZE, 10 * (81.0 / 64 - 1));
}

static void sizes_are_read_from_any_text(void **state)
{
    (void)state;
    assert_near(causes_input_size("ids[2,128] scale[] a[0]b[3]"), 256 + 1 + 3, 0);
    assert_near(causes_input_size("x[99999999999999999999999,99999999999999999999999]"), 0x1p62, 0);
    assert_true(isnan(causes_input_size("")) && isnan(causes_input_size("x[1,")));
}

static void major_faults_explain_blocked_time(void **state)
{
    struct scene *scene = *state;
    add(scene, slow(steady(scene, CPU), 5));
    counter(scene, of_target(scene, METRIC_PAGE_FAULTS), 0, 70);
    counter(scene, of_target(scene, METRIC_MAJOR_FAULTS), 0, 70);
    struct explanation why = explain(scene);
    assert_part(why, CAUSE_PAGING, 35);
    assert_near(model->causes.lost_ns[CAUSE_PAGING], 35 * MS, CLOSE_NS);
}

static void minor_faults_count_only_above_the_usual(void **state)
{
    struct scene *scene = *state;
    scene_add_run(scene, steady(scene, CPU), SLOW_AT_MS, SLOW_MS);
    counter(scene, of_target(scene, METRIC_PAGE_FAULTS), 10000, 30000);
    struct explanation why = explain(scene);
    assert_int_equal(why.cause, CAUSE_PAGING);
    assert_near(why.parts_ns[CAUSE_PAGING], 20000 * MINOR_FAULT_NS, 2 * MS);
}

static void cold_runs_are_kept_apart(void **state)
{
    struct scene *scene = *state;
    uint32_t session = scene_session(scene, "a.onnx", CPU);
    struct span creation = scene_run(session, 0, 5);
    creation.kind = SPAN_SESSION_CREATION;
    add(scene, creation);
    for (int64_t i = 1; i < 10; i++)
        scene_add_run(scene, session, 100 * i, i == 1 ? 70 : 10);
    assert_int_equal(explain(scene).cause, CAUSE_COLD_START);
    assert_int_equal(model->causes.cold_ns.count, 1);
    assert_int_equal(model->causes.warm_ns.max, 10 * MS);
    assert_near(model->causes.lost_ns[CAUSE_COLD_START], 60 * MS, 1);

    scene->options.from_ns = 150 * MS;
    analyse(scene);
    assert_int_equal(model->causes.cold_ns.count, 0);
}

static uint32_t of_device(struct scene *scene, uint32_t device, enum metric metric,
                          enum track_scope scope)
{
    struct track_definition track = metric_track(metric, scope);
    track.device = device;
    track.resolution_ns = PERIOD_MS * MS;
    return recorder_track(scene->recorder, &track);
}

static struct explanation on_a_gpu(struct scene *scene, const char *providers, int64_t others_ms,
                                   int64_t usual_reasons, int64_t reasons)
{
    uint32_t gpu = recorder_define(
        scene->recorder,
        &(struct definition){.kind = DEFINITION_DEVICE, .device = {"gpu", "0", "Chip", "script"}});
    add(scene, slow(steady(scene, providers), 0));
    counter(scene, of_device(scene, gpu, METRIC_BUSY_TIME, SCOPE_DEVICE_SHARE), 10 * MS, 20 * MS);
    counter(scene, of_device(scene, gpu, METRIC_BUSY_TIME, SCOPE_DEVICE), 10 * MS,
            (20 + others_ms) * MS);
    uint32_t throttle = of_device(scene, gpu, METRIC_THROTTLE_REASONS, SCOPE_DEVICE);
    for (int64_t ms = 0; ms <= LENGTH_MS; ms += PERIOD_MS)
        scene_sample(scene, throttle, ms, ms == 5000 ? reasons : usual_reasons);
    return explain(scene);
}

static void a_device_that_others_use(void **state)
{
    assert_int_equal(on_a_gpu(*state, "CUDAExecutionProvider", 80, 0, 0).cause, CAUSE_DEVICE_BUSY);
}

static void a_device_that_overheats(void **state)
{
    assert_part(on_a_gpu(*state, "CUDAExecutionProvider", 0, 4, 2), CAUSE_DEVICE_THROTTLED, 40);
}

static void a_device_that_is_always_throttled_explains_no_one_run(void **state)
{
    assert_part(on_a_gpu(*state, "CUDAExecutionProvider", 0, 1, 1), CAUSE_UNEXPLAINED, 40);
    assert_near(model->causes.lost_ns[CAUSE_DEVICE_THROTTLED], 1050 * MS, 1);
}

static void a_device_does_not_delay_a_model_on_the_cpu(void **state)
{
    assert_part(on_a_gpu(*state, CPU, 80, 0, 2), CAUSE_UNEXPLAINED, 40);
}

static void any_run_can_be_asked_for(void **state)
{
    struct scene *scene = *state;
    uint32_t session = steady(scene, CPU);
    scene_add_run(scene, session, 302, 5);
    scene->options = (struct analysis_options){
        .explained_runs = 40, .explained_session = session, .explained_at_ns = 302 * MS - 1};
    explain(scene);
    assert_int_equal(model->causes.slowest.count, 40);
    assert_int_equal(model->causes.asked->at_ns, 302 * MS);
    scene->options.explained_at_ns = 350 * MS;
    analyse(scene);
    assert_null(model->causes.asked);
}

static void an_early_run_keeps_its_cause_in_a_long_recording(void **state)
{
    struct scene *scene = *state;
    uint32_t session = steady(scene, CPU), major = of_target(scene, METRIC_MAJOR_FAULTS);
    add(scene, slow(session, 0));
    counter(scene, major, 0, 9);
    for (int64_t ms = LENGTH_MS + 1000; ms < 300000; ms += 1000) {
        scene_sample(scene, major, ms, 9);
        scene_add_run(scene, session, ms - 20, 10);
        scene_flush(scene, ms);
    }
    scene_end(scene, 300000);
    assert_part(analyse(scene), CAUSE_PAGING, 40);
    assert_true(model->causes.pending.capacity < 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_steady_model_has_no_slow_run),
        SCENE_TEST(what_has_no_evidence_is_unexplained_and_not_zero),
        SCENE_TEST(waiting_names_who_had_the_cpu),
        SCENE_TEST(a_nearly_idle_process_is_not_blamed),
        SCENE_TEST(waiting_is_shared_among_the_quota_other_pools_and_the_rest),
        SCENE_TEST(without_switches_waiting_comes_from_the_counters),
        SCENE_TEST(with_no_count_of_waiting_only_a_full_machine_is_blamed),
        SCENE_TEST(a_larger_input_gets_what_its_shape_takes),
        SCENE_TEST(a_slightly_larger_input_explains_little),
        SCENE_TEST(sizes_are_read_from_any_text),
        SCENE_TEST(major_faults_explain_blocked_time),
        SCENE_TEST(minor_faults_count_only_above_the_usual),
        SCENE_TEST(cold_runs_are_kept_apart),
        SCENE_TEST(a_device_that_others_use),
        SCENE_TEST(a_device_that_overheats),
        SCENE_TEST(a_device_that_is_always_throttled_explains_no_one_run),
        SCENE_TEST(a_device_does_not_delay_a_model_on_the_cpu),
        SCENE_TEST(any_run_can_be_asked_for),
        SCENE_TEST(an_early_run_keeps_its_cause_in_a_long_recording),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
