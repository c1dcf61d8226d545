/* The findings on spinning, waiting, inputs and cold starts, and how findings are ranked. */
#include <stdio.h>
#include <string.h>

#include "analysis/scene.h"
#include "base/text.h"
#include "support/unit.h"

#define END_MS 10000
#define RUNS 100

static const struct session_definition usual_setup = {
    .pid = SCENE_PID, .model = "a.onnx", .host = "python", .spinning = 1, .pool_threads = 3};

/* RUNS runs, one every 100 ms. Each `every`th of them, from the last back, gets the changes. */
struct habit {
    int64_t length_ms, every;
    int64_t more_ms, wait_ms, other_pools_ms;
    const char *inputs;
};

static uint32_t add_session(struct scene *scene, struct session_definition setup)
{
    uint32_t session = recorder_define(
        scene->recorder, &(struct definition){.kind = DEFINITION_SESSION, .session = setup});
    struct span creation = scene_run(session, 0, 0);
    creation.kind = SPAN_SESSION_CREATION;
    recorder_span(scene->recorder, &creation);
    return session;
}

static void add_runs(struct scene *scene, uint32_t session, struct habit habit)
{
    for (int64_t i = 0; i < RUNS; i++) {
        struct span span = scene_run(session, 100 * i, habit.length_ms);
        span.pool_cpu_ns = 0;
        if (habit.every && (i + 1) % habit.every == 0) {
            span.end_ns += (habit.more_ms + habit.wait_ms) * MS;
            span.thread_cpu_ns += habit.more_ms * MS;
            span.thread_wait_ns = habit.wait_ms * MS;
            span.other_pools_ns = habit.other_pools_ms * MS;
            span.inputs = habit.inputs ? habit.inputs : span.inputs;
        }
        recorder_span(scene->recorder, &span);
    }
}

static void add_track(struct scene *scene, struct track_definition track, int64_t first,
                      int64_t last)
{
    track.resolution_ns = NS_PER_S;
    uint32_t id = recorder_track(scene->recorder, &track);
    for (int64_t ms = 0; ms <= END_MS; ms += 1000)
        scene_sample(scene, id, ms, first + (last - first) * ms / END_MS);
}

static void add_spinning(struct scene *scene, uint32_t session, int64_t idle_ms, int64_t cpu_ms)
{
    struct track_definition idle = metric_track(METRIC_IDLE_CPU_TIME, SCOPE_SESSION);
    idle.session = session;
    add_track(scene, idle, 0, idle_ms * MS);
    add_track(scene, metric_track(METRIC_CPU_TIME, SCOPE_TARGET), 0, cpu_ms * MS);
}

static void add_rival(struct scene *scene, int64_t pid, const char *name, int64_t percent)
{
    struct track_definition track = metric_track(METRIC_RIVAL_CPU_TIME, SCOPE_SYSTEM);
    track.pid = pid;
    track.instance = name;
    add_track(scene, track, 0, END_MS * MS * percent / 100);
}

static void add_quota(struct scene *scene, int64_t millicores, int64_t periods, int64_t lost_ms)
{
    add_track(scene, metric_track(METRIC_CPU_LIMIT, SCOPE_CGROUP), millicores, millicores);
    add_track(scene, metric_track(METRIC_CPU_PERIODS, SCOPE_CGROUP), 0, 100);
    add_track(scene, metric_track(METRIC_THROTTLED_PERIODS, SCOPE_CGROUP), 0, periods);
    add_track(scene, metric_track(METRIC_THROTTLED_TIME, SCOPE_CGROUP), 0, lost_ms * MS);
}

/* Ends the scene, checks its findings' ids, and gives the first finding. */
static const struct finding *expect(struct scene *scene, const char *ids)
{
    if (!scene->analysis)
        scene_end(scene, END_MS);
    const struct findings *findings = &scene_analyse(scene)->findings;
    char found[256] = "";
    for (size_t i = 0; i < findings->count; i++) {
        size_t length = strlen(found);
        snprintf(found + length, sizeof found - length, "%s%s", i ? " " : "",
                 findings->items[i].id);
    }
    assert_string_equal(found, ids);
    return findings->items;
}

static void assert_says(const char *text, const char *words)
{
    if (!strstr(text, words))
        fail_msg("\"%s\" is not in \"%s\"", words, text);
}

static void a_steady_program_gets_none(void **state)
{
    uint32_t session = add_session(*state, usual_setup);
    add_runs(*state, session, (struct habit){.length_ms = 20, .every = 2, .wait_ms = 2});
    add_spinning(*state, session, 300, 2300);
    add_rival(*state, 7, "make", 100);
    expect(*state, "");
}

static void spinning_is_priced_against_the_programs_cpu_time(void **state)
{
    struct scene *scene = *state;
    uint32_t session = add_session(scene, usual_setup);
    add_runs(scene, session, (struct habit){.length_ms = 10});
    add_spinning(scene, session, 3000, 4000);
    const struct finding *finding = expect(scene, "spin-waste");
    assert_near(finding->cost, 0.75, 1e-6);
    assert_string_equal(finding->cost_of, "CPU time");
    assert_says(finding->evidence, "3.00 s of CPU time between its 100 inferences, 30.0 ms after");
    assert_says(finding->advice, "options.add_session_config_entry(");

    scene->options.to_ns = 900 * MS;
    expect(scene, "");
}

static void a_shared_pool_has_its_own_setting(void **state)
{
    struct session_definition setup = usual_setup;
    setup.host = "c-api";
    setup.global_pool = 1;
    uint32_t session = add_session(*state, setup);
    add_runs(*state, session, (struct habit){.length_ms = 10});
    add_spinning(*state, session, 3000, 4000);
    const struct finding *finding = expect(*state, "spin-waste");
    assert_says(finding->advice, "SetGlobalSpinControl");
    assert_null(strstr(finding->advice, "session."));
}

static void spinning_that_is_off_is_not_blamed(void **state)
{
    struct session_definition setup = usual_setup;
    setup.spinning = 0;
    uint32_t session = add_session(*state, setup);
    add_runs(*state, session, (struct habit){.length_ms = 10});
    add_spinning(*state, session, 3000, 4000);
    expect(*state, "");
}

static void rivals_are_named_and_grouped(void **state)
{
    add_runs(*state, add_session(*state, usual_setup),
             (struct habit){.length_ms = 10, .every = 2, .wait_ms = 20});
    add_rival(*state, 7, "cc1", 90);
    add_rival(*state, 8, "cc1", 60);
    add_rival(*state, 9, "backup", 50);
    add_rival(*state, 10, "idle", 2);
    const struct finding *finding = expect(*state, "cpu-contention");
    assert_near(finding->cost, 0.5, 1e-6);
    assert_says(finding->evidence, "took 2.00 s, of which 1.00 s went to waiting for a CPU");
    assert_says(finding->evidence, "cc1 (pid 7 and 1 more, 150% CPU), backup (pid 9, 50.0% CPU).");
    assert_says(finding->advice, "Move cc1 ");
}

static void too_many_threads_are_their_own_rivals(void **state)
{
    struct session_definition setup = usual_setup;
    setup.pool_threads = 31;
    setup.host = "c-api";
    add_runs(*state, add_session(*state, setup),
             (struct habit){.length_ms = 10, .every = 1, .wait_ms = 20});
    assert_says(expect(*state, "cpu-contention")->advice, "SetIntraOpNumThreads(options, 8)");
}

static void a_few_stalls_are_no_pattern(void **state)
{
    add_runs(*state, add_session(*state, usual_setup),
             (struct habit){.length_ms = 1, .every = 25, .wait_ms = 90});
    expect(*state, "");
}

static void a_small_model_is_starved_by_anothers_pool(void **state)
{
    struct session_definition other = usual_setup;
    other.model = "large.onnx";
    add_runs(*state, add_session(*state, other), (struct habit){.length_ms = 90});
    add_runs(*state, add_session(*state, usual_setup),
             (struct habit){.length_ms = 2, .every = 1, .wait_ms = 8, .other_pools_ms = 8});
    const struct finding *finding = expect(*state, "pool-contention");
    assert_near(finding->cost, 0.08, 1e-6);
    assert_string_equal(finding->model->first->session.model, "a.onnx");
    assert_says(finding->evidence, "2 sessions with pools use 8 threads in all, on 8 CPUs");
    assert_says(finding->advice, "allow_spinning");
    assert_says(finding->advice, "options.intra_op_num_threads = 4");
}

static void throttling_is_not_contention(void **state)
{
    add_runs(*state, add_session(*state, usual_setup),
             (struct habit){.length_ms = 10, .every = 2, .wait_ms = 20});
    add_quota(*state, 2500, 50, 1000);
    const struct finding *finding = expect(*state, "cpu-throttled");
    assert_near(finding->cost, 0.5, 1e-6);
    assert_says(finding->evidence, "limit of 2.50 CPUs in 50 of 100 periods");
    assert_says(finding->advice, "intra_op_num_threads = 2. Or raise the limit to 4 CPUs");
}

static void one_thread_can_only_get_a_higher_limit(void **state)
{
    struct session_definition setup = usual_setup;
    setup.pool_threads = 0;
    add_runs(*state, add_session(*state, setup),
             (struct habit){.length_ms = 10, .every = 2, .wait_ms = 20});
    add_quota(*state, 500, 50, 1000);
    assert_true(text_starts_with(expect(*state, "cpu-throttled")->advice, "Raise the limit to 1 "));
}

static void throttling_that_delays_no_run_is_left_alone(void **state)
{
    add_runs(*state, add_session(*state, usual_setup), (struct habit){.length_ms = 10});
    add_quota(*state, 500, 50, 1000);
    expect(*state, "");
}

static void large_inputs_make_the_tail(void **state)
{
    add_runs(*state, add_session(*state, usual_setup),
             (struct habit){.length_ms = 10, .every = 10, .more_ms = 70, .inputs = "x[8,8]"});
    const struct finding *finding = expect(*state, "input-size");
    assert_near(finding->cost, 700.0 / 1700, 0.01);
    assert_says(finding->evidence, "10 of the 100 inferences of a.onnx had large inputs");
    assert_says(finding->evidence, "x[8,8]");
    assert_says(finding->advice, "x[1,8]");
}

static void shapes_are_blamed_only_if_larger_slower_and_repeated(void **state)
{
    static const struct habit habits[] = {
        {.length_ms = 10, .every = 10, .more_ms = 70, .inputs = "x[1,9]"},
        {.length_ms = 10, .every = 3, .more_ms = 10, .inputs = "x[8,8]"},
        {.length_ms = 1, .every = 50, .more_ms = 90, .inputs = "x[99,8]"},
        {.length_ms = 10, .every = 10, .more_ms = 70, .inputs = "x[?]"},
    };
    for (size_t i = 0; i < COUNT_OF(habits); i++) {
        struct session_definition setup = usual_setup;
        setup.model = habits[i].inputs;
        add_runs(*state, add_session(*state, setup), habits[i]);
    }
    expect(*state, "");
}

static void add_cold_session(struct scene *scene, const char *model, int64_t wait_ms,
                             const char *inputs)
{
    struct session_definition setup = usual_setup;
    setup.model = model;
    uint32_t session = add_session(scene, setup);
    struct span first = scene_run(session, 0, 50);
    first.thread_wait_ns = wait_ms * MS;
    first.inputs = inputs;
    recorder_span(scene->recorder, &first);
    for (int64_t i = 1; i <= 15; i++)
        scene_add_run(scene, session, 100 * i, 10);
}

static void a_first_run_is_cold(void **state)
{
    struct scene *scene = *state;
    add_cold_session(scene, "a.onnx", 0, "x[1,8]");
    const struct finding *finding = expect(scene, "cold-start");
    assert_near(finding->cost, 0.2, 0.005);
    assert_says(finding->evidence, "The first inference of a.onnx took 50.0 ms");

    scene->options.to_ns = 350 * MS;
    expect(scene, "");
}

static void a_first_run_that_waited_or_was_large_is_not_cold(void **state)
{
    add_cold_session(*state, "waited.onnx", 40, "x[1,8]");
    add_cold_session(*state, "large.onnx", 0, "x[5,8]");
    expect(*state, "");
}

static void only_the_costliest_few_are_kept(void **state)
{
    struct session_definition setup = usual_setup;
    add_cold_session(*state, "cold.onnx", 0, "x[1,8]");
    uint32_t session = add_session(*state, setup);
    add_runs(*state, session,
             (struct habit){.length_ms = 10, .every = 1, .wait_ms = 30, .other_pools_ms = 20});
    add_spinning(*state, session, 9000, 12000);
    for (int64_t more_ms = 40; more_ms <= 60; more_ms += 20) {
        setup.model = more_ms == 60 ? "worse.onnx" : "bad.onnx";
        add_runs(
            *state, add_session(*state, setup),
            (struct habit){.length_ms = 2, .every = 10, .more_ms = more_ms, .inputs = "x[32,8]"});
    }
    const struct finding *first =
        expect(*state, "spin-waste pool-contention cpu-contention input-size");
    assert_string_equal(first[3].model->first->session.model, "worse.onnx");
}

static void long_names_leave_room_for_the_figures(void **state)
{
    char name[2001] = "", inputs[2010];
    for (size_t i = 0; i + 2 < sizeof name; i += 2)
        memcpy(name + i, "é", sizeof "é");
    snprintf(inputs, sizeof inputs, "%s[8,8]", name);
    struct session_definition setup = usual_setup;
    setup.model = name;
    add_runs(*state, add_session(*state, setup),
             (struct habit){.length_ms = 10, .every = 10, .more_ms = 70, .inputs = inputs});
    const struct finding *finding = expect(*state, "input-size");
    assert_says(finding->evidence, "é had large inputs");
    assert_says(finding->evidence, "é..., and took 80.0 ms each");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_steady_program_gets_none),
        SCENE_TEST(spinning_is_priced_against_the_programs_cpu_time),
        SCENE_TEST(a_shared_pool_has_its_own_setting),
        SCENE_TEST(spinning_that_is_off_is_not_blamed),
        SCENE_TEST(rivals_are_named_and_grouped),
        SCENE_TEST(too_many_threads_are_their_own_rivals),
        SCENE_TEST(a_few_stalls_are_no_pattern),
        SCENE_TEST(a_small_model_is_starved_by_anothers_pool),
        SCENE_TEST(throttling_is_not_contention),
        SCENE_TEST(one_thread_can_only_get_a_higher_limit),
        SCENE_TEST(throttling_that_delays_no_run_is_left_alone),
        SCENE_TEST(large_inputs_make_the_tail),
        SCENE_TEST(shapes_are_blamed_only_if_larger_slower_and_repeated),
        SCENE_TEST(a_first_run_is_cold),
        SCENE_TEST(a_first_run_that_waited_or_was_large_is_not_cold),
        SCENE_TEST(only_the_costliest_few_are_kept),
        SCENE_TEST(long_names_leave_room_for_the_figures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
