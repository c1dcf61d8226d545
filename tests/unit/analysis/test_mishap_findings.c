/* Findings on sessions, memory, providers and failures, beside the healthy scenes most like them.
 */
#include <math.h>
#include <string.h>

#include "analysis/findings.h"
#include "analysis/scene.h"
#include "support/unit.h"

#define MIB (INT64_C(1) << 20)
#define CPU "CPUExecutionProvider"
#define CUDA "CUDAExecutionProvider,CPUExecutionProvider"
#define LENGTH_MS 10000
#define PERIOD_MS 100

typedef int64_t curve(int64_t ms);

static struct findings findings;

static const struct finding *find(struct scene *scene, const char *id)
{
    findings_draw(&findings, scene_analyse(scene));
    for (size_t i = 0; i < findings.count; i++) {
        if (strcmp(findings.items[i].id, id) == 0)
            return &findings.items[i];
    }
    return NULL;
}

static const struct finding *end_and_find(struct scene *scene, const char *id)
{
    scene_end(scene, LENGTH_MS);
    return find(scene, id);
}

static void assert_says(const struct finding *finding, const char *part)
{
    assert_non_null(finding);
    if (finding && !strstr(finding->evidence, part) && !strstr(finding->advice, part))
        fail_msg("\"%s\" is not in:\n%s\n%s", part, finding->evidence, finding->advice);
}

static struct scene *afresh(void **state)
{
    scene_tear_down(state);
    assert_int_equal(scene_set_up(state), 0);
    return *state;
}

/* A run of 10 ms in each period, of which its caller is on a CPU for `cpu_ms`. */
static uint32_t serve(struct scene *scene, const char *providers, int64_t cpu_ms)
{
    uint32_t session = scene_session(scene, "a.onnx", providers);
    for (int64_t ms = 0; ms < LENGTH_MS; ms += PERIOD_MS) {
        struct span run = scene_run(session, ms, 10);
        run.thread_cpu_ns = cpu_ms * MS;
        recorder_span(scene->recorder, &run);
    }
    return session;
}

static void draw(struct scene *scene, enum metric metric, curve *value)
{
    uint32_t track = scene_track(scene, metric, SCOPE_PROCESS, SCENE_PID, 0);
    for (int64_t ms = 0; ms < LENGTH_MS; ms += PERIOD_MS)
        scene_sample(scene, track, ms, value(ms));
}

static int64_t flat(int64_t ms)
{
    (void)ms;
    return 100 * MIB;
}

static int64_t leaking(int64_t ms)
{
    return 100 * MIB + ms * MIB / PERIOD_MS;
}

static int64_t collected(int64_t ms)
{
    return leaking(ms % 900);
}

static int64_t leaking_under_garbage(int64_t ms)
{
    return leaking(ms) + 20 * (collected(ms) - flat(ms));
}

static int64_t filling_a_cache(int64_t ms)
{
    return leaking(min_i64(ms, 6000));
}

static int64_t stepping(int64_t ms)
{
    return (ms < 5000 ? 100 : 400) * MIB;
}

static int64_t keeping_a_log(int64_t ms)
{
    return 100 * MIB + ms;
}

static void a_heap_that_keeps_rising_is_a_leak_though_rss_is_flat(void **state)
{
    struct scene *scene = *state;
    serve(scene, CPU, 10);
    draw(scene, METRIC_ALLOCATED, leaking);
    draw(scene, METRIC_RSS, flat);
    const struct finding *finding = end_and_find(scene, "memory-growth");
    assert_says(finding, "for each inference. RSS hides");
    scene->options.to_ns = 1000 * MS;
    assert_null(find(scene, "memory-growth"));

    scene = afresh(state);
    serve(scene, CPU, 10);
    draw(scene, METRIC_ALLOCATED, leaking_under_garbage);
    assert_says(end_and_find(scene, "memory-growth"), "rose steadily");
}

static void memory_that_levels_off_is_no_leak(void **state)
{
    curve *const curves[] = {flat, collected, filling_a_cache, stepping, keeping_a_log};
    for (size_t i = 0; i < COUNT_OF(curves); i++) {
        struct scene *scene = afresh(state);
        serve(scene, CPU, 10);
        draw(scene, METRIC_ALLOCATED, curves[i]);
        draw(scene, METRIC_RSS, curves[i]);
        assert_null(end_and_find(scene, "memory-growth"));
    }
}

static void the_profilers_events_are_no_leak(void **state)
{
    /* 400 operators of 2.5 KB make up the growth of each run. */
    const struct {
        int operators, until_ms;
        bool is_leak;
    } cases[] = {{400, LENGTH_MS, false}, {10, LENGTH_MS, true}, {400, LENGTH_MS / 5, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scene *scene = afresh(state);
        struct operator_span span = {.session = serve(scene, CPU, 10), .type = "Add"};
        for (int64_t ms = 0; ms < cases[i].until_ms; ms += PERIOD_MS) {
            span.run_start_ns = span.start_ns = span.end_ns = scene_ns(ms);
            for (int j = 0; j < cases[i].operators; j++) {
                span.opens_run = j == 0;
                recorder_operator(scene->recorder, &span);
            }
        }
        draw(scene, METRIC_ALLOCATED, leaking);
        assert_int_equal(end_and_find(scene, "memory-growth") != NULL, cases[i].is_leak);
    }
}

static void rss_tells_of_a_leak_only_if_more_was_asked_for(void **state)
{
    for (int asked = 0; asked < 2; asked++) {
        struct scene *scene = afresh(state);
        serve(scene, CPU, 10);
        draw(scene, METRIC_RSS, leaking);
        draw(scene, METRIC_VMS, asked ? stepping : flat);
        assert_int_equal(end_and_find(scene, "memory-growth") != NULL, asked);
    }
}

static void growth_for_new_shapes_is_the_arena(void **state)
{
    struct scene *scene = *state;
    struct track_definition track = metric_track(METRIC_ALLOCATED, SCOPE_SESSION);
    track.session = serve(scene, CPU, 10);
    track.instance = allocation_part_name(ALLOCATED_FOR_NEW_SHAPES);
    scene_sample(scene, recorder_track(scene->recorder, &track), 9000, 90 * MIB);
    draw(scene, METRIC_ALLOCATED, leaking);
    draw(scene, METRIC_RSS, leaking);
    assert_says(end_and_find(scene, "memory-growth"), "no leak");

    const struct session *session = scene_analyse(scene)->models.kept.items[0]->listed.items[0];
    assert_true(session_memory_growth(&session->memory) == 90 * MIB);
    assert_true(isnan(session_memory_at_creation(&session->memory)));
}

static void add_span(struct scene *scene, uint32_t session, enum span_kind kind, int64_t ms,
                     int64_t length_ms)
{
    struct span span = scene_run(session, ms, length_ms);
    span.kind = kind;
    recorder_span(scene->recorder, &span);
}

static void sessions_in_turn_are_churn_and_a_pool_of_them_is_not(void **state)
{
    for (int in_turn = 0; in_turn < 2; in_turn++) {
        struct scene *scene = afresh(state);
        for (int64_t ms = 0; ms < 1000; ms += PERIOD_MS) {
            uint32_t session = scene_session(scene, "a.onnx", CPU);
            add_span(scene, session, SPAN_SESSION_CREATION, ms, 40);
            scene_add_run(scene, session, ms + 40, 10);
            add_span(scene, session, SPAN_SESSION_RELEASE, ms + (in_turn ? 50 : 5000), 0);
        }
        const struct finding *finding = end_and_find(scene, "session-churn");
        assert_int_equal(finding != NULL, in_turn);
        assert_true(!finding || fabs(finding->cost - 0.72) < 0.001);
    }
}

static int64_t faulting(int64_t ms)
{
    return ms / 10;
}

static int64_t faulting_at_first(int64_t ms)
{
    return min_i64(ms, 1000);
}

static void paging_needs_warm_faults_and_blocked_runs(void **state)
{
    const struct {
        curve *faults;
        int64_t cpu_ms;
        bool is_paging;
    } cases[] = {{faulting, 4, true}, {faulting, 10, false}, {faulting_at_first, 4, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct scene *scene = afresh(state);
        serve(scene, CPU, cases[i].cpu_ms);
        draw(scene, METRIC_MAJOR_FAULTS, cases[i].faults);
        const struct finding *finding = end_and_find(scene, "paging");
        assert_int_equal(finding != NULL, cases[i].is_paging);
        assert_true(!finding || fabs(finding->cost - 0.6) < 0.001);
    }
}

static const struct finding *with_cpu_operators(struct scene *scene, const char *providers,
                                                int64_t length_ns)
{
    uint32_t session = serve(scene, providers, 10);
    for (int64_t ms = 0; ms < LENGTH_MS; ms += PERIOD_MS) {
        int64_t start_ns = scene_ns(ms);
        recorder_operator(scene->recorder, &(struct operator_span){.session = session,
                                                                   .opens_run = true,
                                                                   .start_ns = start_ns,
                                                                   .end_ns = start_ns + length_ns,
                                                                   .run_start_ns = start_ns,
                                                                   .node = "n",
                                                                   .type = "NonZero",
                                                                   .provider = CPU});
    }
    return end_and_find(scene, "cpu-fallback");
}

static void slow_operators_on_the_cpu_are_named_where_a_provider_was_to_take_them(void **state)
{
    assert_says(with_cpu_operators(*state, CUDA, 6 * MS), "NonZero 6");
    assert_null(with_cpu_operators(afresh(state), CUDA, MS / 10));
    assert_null(with_cpu_operators(afresh(state), "AzureExecutionProvider," CPU, 6 * MS));
}

static const struct finding *on_device(struct scene *scene, const char *providers, int64_t reasons,
                                       int64_t until_ms)
{
    struct track_definition busy = metric_track(METRIC_BUSY_TIME, SCOPE_DEVICE_SHARE);
    struct track_definition throttle = metric_track(METRIC_THROTTLE_REASONS, SCOPE_DEVICE);
    busy.resolution_ns = throttle.resolution_ns = PERIOD_MS * MS;
    busy.device = throttle.device = recorder_define(
        scene->recorder,
        &(struct definition){.kind = DEFINITION_DEVICE, .device = {"gpu", "0", "Chip", "script"}});
    uint32_t busy_id = recorder_track(scene->recorder, &busy);
    uint32_t throttle_id = recorder_track(scene->recorder, &throttle);
    for (int64_t ms = 0; ms <= LENGTH_MS; ms += PERIOD_MS) {
        scene_sample(scene, busy_id, ms, ms * MS * 8 / 100);
        scene_sample(scene, throttle_id, ms, ms < until_ms ? reasons : 0);
    }
    serve(scene, providers, 1);
    return end_and_find(scene, "device-throttled");
}

static void a_throttled_device_matters_to_the_models_that_use_it(void **state)
{
    assert_says(on_device(*state, CUDA, 2, 5000), "Chip was slowed by heat for 5");
    assert_says(on_device(afresh(state), CUDA, 1, 5000), "power limit");
    assert_null(on_device(afresh(state), CUDA, 2, 500));
    assert_null(on_device(afresh(state), CUDA, 4, 5000));
    assert_null(on_device(afresh(state), CPU, 2, 5000));
}

static void failures_are_named_once_they_repeat(void **state)
{
    for (int64_t failures = 1; failures <= 2; failures++) {
        struct scene *scene = afresh(state);
        struct span run = scene_run(serve(scene, CPU, 10), 50, 1);
        run.outcome = OUTCOME_FAILED;
        run.error = "Invalid rank\nfor input %s";
        for (int64_t i = 0; i < failures; i++)
            recorder_span(scene->recorder, &run);
        const struct finding *finding = end_and_find(scene, "failed-runs");
        if (failures == 1) {
            assert_null(finding);
        } else {
            assert_says(finding, "2 of them: Invalid rank for input %s");
            assert_says(finding, "number of axes");
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_heap_that_keeps_rising_is_a_leak_though_rss_is_flat),
        SCENE_TEST(memory_that_levels_off_is_no_leak),
        SCENE_TEST(the_profilers_events_are_no_leak),
        SCENE_TEST(rss_tells_of_a_leak_only_if_more_was_asked_for),
        SCENE_TEST(growth_for_new_shapes_is_the_arena),
        SCENE_TEST(sessions_in_turn_are_churn_and_a_pool_of_them_is_not),
        SCENE_TEST(paging_needs_warm_faults_and_blocked_runs),
        SCENE_TEST(slow_operators_on_the_cpu_are_named_where_a_provider_was_to_take_them),
        SCENE_TEST(a_throttled_device_matters_to_the_models_that_use_it),
        SCENE_TEST(failures_are_named_once_they_repeat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
