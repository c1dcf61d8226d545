/* Sessions, inferences and their shapes. */
#include <math.h>
#include <stdio.h>

#include "analysis/scene.h"
#include "support/unit.h"

static void sessions_merge_by_file_and_providers(void **state)
{
    struct scene *scene = *state;
    scene_add_run(scene, scene_session(scene, "/a/model.onnx", "CPU"), 0, 40);
    scene_add_run(scene, scene_session(scene, "/a/model.onnx", "CPU"), 0, 30);
    scene_add_run(scene, scene_session(scene, "/a/model.onnx", "CUDA,CPU"), 0, 20);
    scene_add_run(scene, scene_session(scene, "/b/model.onnx", "CPU"), 0, 10);
    scene_end(scene, 100);

    const struct models *models = &scene_analyse(scene)->models;
    assert_int_equal(models->kept.count, 3);
    assert_int_equal(models->kept.items[0]->sessions, 2);
    assert_near(histogram_mean(&models->kept.items[0]->runs.latency_ns), 35 * MS, 0);
    scene->options.by_session = true;
    assert_int_equal(scene_analyse(scene)->models.kept.count, 4);
}

static void only_runs_that_succeeded_have_latency_and_cost(void **state)
{
    struct scene *scene = *state;
    uint32_t session = scene_session(scene, "a.onnx", "");
    scene_add_run(scene, session, 0, 10);
    struct span span = scene_run(session, 10, 20);
    span.attribution = ATTRIBUTION_SHARED;
    recorder_span(scene->recorder, &span);
    span = scene_run(session, 30, 60);
    span.attribution = ATTRIBUTION_NONE;
    span.thread_cpu_ns = span.pool_cpu_ns = UNKNOWN;
    recorder_span(scene->recorder, &span);
    span = scene_run(session, 100, 500);
    span.outcome = OUTCOME_FAILED;
    span.error = "bad rank";
    recorder_span(scene->recorder, &span);
    recorder_span(scene->recorder, &span);
    span = scene_run(session, 700, 300);
    recorder_open_span(scene->recorder, &span);
    scene_flush(scene, 1000);

    const struct summary *summary = scene_analyse(scene);
    const struct runs *runs = &summary->models.kept.items[0]->runs;
    assert_true(summary->losses.cut_short);
    assert_int_equal(runs->count, 6);
    assert_int_equal(runs->failed, 2);
    assert_int_equal(runs->unfinished, 1);
    assert_near(histogram_mean(&runs->latency_ns), 30 * MS, 0);
    assert_near(run_cost_mean(&runs->cpu, runs->cpu.thread_ns + runs->cpu.pool_ns), 45 * MS, 0);
    assert_int_equal(runs_attribution(runs), ATTRIBUTION_SHARED);
    assert_int_equal(runs->slowest_count, 3);
    assert_int_equal(runs->slowest[0].at_ns, 30 * MS);
    assert_true(isnan(runs->slowest[0].cpu_ns));
    assert_int_equal(runs->error_count, 1);
    assert_int_equal(runs->errors[0].count, 2);
    assert_int_equal(runs->in_flight.items[0].at_ns, 700 * MS);
    assert_string_equal(runs->in_flight.items[0].inputs, "x[1,8]");
}

static void a_failed_creation_is_no_session(void **state)
{
    struct scene *scene = *state;
    struct span span = scene_run(scene_session(scene, "a.onnx", ""), 0, 5);
    span.kind = SPAN_SESSION_CREATION;
    span.outcome = OUTCOME_FAILED;
    span.error = "no such file";
    recorder_span(scene->recorder, &span);
    scene_end(scene, 10);

    const struct model *model = scene_analyse(scene)->models.kept.items[0];
    assert_int_equal(model->sessions, 0);
    assert_int_equal(model->failed_creations, 1);
    assert_int_equal(model->creation_ns.count, 0);
    assert_string_equal(model->listed.items[0]->creation_error, "no such file");
}

static void a_range_takes_runs_by_their_start(void **state)
{
    struct scene *scene = *state;
    uint32_t gone = scene_session(scene, "gone.onnx", "");
    scene_add_run(scene, gone, 0, 1);
    recorder_retire(scene->recorder, gone, scene_ns(50));
    uint32_t session = scene_session(scene, "a.onnx", "");
    for (int64_t start = 99; start <= 200; start++)
        scene_add_run(scene, session, start, start);
    struct track_definition idle = metric_track(METRIC_IDLE_CPU_TIME, SCOPE_SESSION);
    idle.session = session;
    uint32_t track = recorder_track(scene->recorder, &idle);
    scene_sample(scene, track, 0, 0);
    scene_sample(scene, track, 400, 40 * MS);
    recorder_retire(scene->recorder, session, scene_ns(400));
    scene_end(scene, 500);

    scene->options = (struct analysis_options){.from_ns = 100 * MS, .to_ns = 200 * MS};
    const struct models *models = &scene_analyse(scene)->models;
    assert_int_equal(models->kept.count, 1);
    assert_int_equal(models->omitted.count, 0);
    const struct model *model = models->kept.items[0];
    assert_int_equal(model->runs.latency_ns.min, 100 * MS);
    assert_int_equal(model->runs.latency_ns.max, 199 * MS);
    assert_near(idle_cpu_ns(&model->idle_cpu, &model->runs), 10 * MS, 1);
}

static void a_common_shape_gets_in_among_ever_new_ones(void **state)
{
    enum {
        COUNT = 30000
    };
    struct scene *scene = *state;
    uint32_t session = scene_session(scene, "a.onnx", "");
    for (int i = 0; i < COUNT; i++) {
        char inputs[32];
        snprintf(inputs, sizeof inputs, "x[%d]", i > 1000 && i % 2 ? 0 : i + 1);
        struct span span = scene_run(session, 0, 1);
        span.inputs = inputs;
        recorder_span(scene->recorder, &span);
    }
    scene_end(scene, 10);

    const struct shapes *shapes = &scene_analyse(scene)->models.kept.items[0]->runs.shapes;
    int64_t count = shapes->other_ns.count;
    for (size_t i = 0; i < shapes->kept.count; i++)
        count += shapes->kept.items[i]->latency_ns.count;
    assert_int_equal(count, COUNT);
    assert_true(shapes->kept.count <= 512);
    assert_string_equal(shapes->kept.items[0]->inputs, "x[0]");
}

static void churned_sessions_are_folded_but_counted(void **state)
{
    enum {
        COUNT = 2000
    };
    struct scene *scene = *state;
    for (int64_t i = 1; i <= COUNT; i++) {
        uint32_t session = scene_session(scene, "a.onnx", "");
        scene_add_run(scene, session, 0, i);
        recorder_retire(scene->recorder, session, scene_ns(i));
    }
    scene_end(scene, COUNT);

    const struct model *model = scene_analyse(scene)->models.kept.items[0];
    assert_int_equal(model->sessions, COUNT);
    assert_int_equal(model->listed.count, 64);
    assert_int_equal(model->sessions_omitted, COUNT - 64);

    scene->options.by_session = true;
    const struct models *models = &scene_analyse(scene)->models;
    assert_int_equal(models->kept.count, 256);
    assert_int_equal(models->omitted.inferences, COUNT - 256);
    assert_int_equal(models->kept.items[0]->runs.latency_ns.max, COUNT * MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(sessions_merge_by_file_and_providers),
        SCENE_TEST(only_runs_that_succeeded_have_latency_and_cost),
        SCENE_TEST(a_failed_creation_is_no_session),
        SCENE_TEST(a_range_takes_runs_by_their_start),
        SCENE_TEST(a_common_shape_gets_in_among_ever_new_ones),
        SCENE_TEST(churned_sessions_are_folded_but_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
