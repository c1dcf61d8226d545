/* Counters, gauges, ranges and gaps. */
#include <math.h>
#include <string.h>

#include "analysis/scene.h"
#include "support/unit.h"

#define GIB (INT64_C(1) << 30)

/* One sample a second from 0 on, each in a chunk of its own. */
static void record(struct scene *scene, enum metric metric, enum track_scope scope,
                   const int64_t *values, int64_t count)
{
    uint32_t track = scene_track(scene, metric, scope, 0, 0);
    for (int64_t i = 0; i < count; i++) {
        scene_sample(scene, track, i * 1000, values[i]);
        (i + 1 < count ? scene_flush : scene_end)(scene, i * 1000);
    }
}

static void assert_spread(struct spread spread, double min, double mean, double max)
{
    assert_near(spread.min, min, 1e-6);
    assert_near(spread.mean, mean, 1e-6);
    assert_near(spread.max, max, 1e-6);
}

static struct spread target_cpu(const struct summary *summary)
{
    return summary_core_percent(summary, &summary->target[METRIC_CPU_TIME]);
}

static void process_cpu_is_not_capped_at_one_core(void **state)
{
    record(*state, METRIC_CPU_TIME, SCOPE_TARGET, (int64_t[]){50000 * MS, 54000 * MS, 55000 * MS},
           3);
    const struct summary *summary = scene_analyse(*state);
    assert_spread(target_cpu(summary), 100, 250, 400);
    assert_near(measure_total(&summary->target[METRIC_CPU_TIME]), 5000 * MS, 0);
}

static void a_first_reading_gives_no_rate(void **state)
{
    record(*state, METRIC_CPU_TIME, SCOPE_TARGET, (int64_t[]){9000 * MS}, 1);
    const struct summary *summary = scene_analyse(*state);
    assert_true(isnan(target_cpu(summary).mean));
    assert_true(isnan(measure_total(&summary->target[METRIC_CPU_TIME])));
    assert_true(isnan(measure_spread(&summary->target[METRIC_RSS], 1).mean));
}

static void a_step_back_is_unknown(void **state)
{
    record(*state, METRIC_CPU_TIME, SCOPE_SYSTEM,
           (int64_t[]){6000 * MS, 10000 * MS, 9900 * MS, 11900 * MS}, 4);
    assert_spread(summary_system_cpu_percent(scene_analyse(*state)), 25, 37.5, 50);
}

static void the_machine_is_never_more_than_full(void **state)
{
    record(*state, METRIC_CPU_TIME, SCOPE_SYSTEM, (int64_t[]){0, 8100 * MS}, 2);
    assert_spread(summary_system_cpu_percent(scene_analyse(*state)), 100, 100, 100);
}

static void a_coarse_counter_shows_no_false_peaks(void **state)
{
    struct scene *scene = *state;
    struct track_definition definition = metric_track(METRIC_CPU_TIME, SCOPE_TARGET);
    definition.resolution_ns = MS;
    definition.step_ns = 4 * MS;
    uint32_t track = recorder_track(scene->recorder, &definition);
    for (int64_t ms = 0; ms <= 1000; ms++)
        scene_sample(scene, track, ms, ms / 4 * 4 * MS);
    scene_end(scene, 1000);
    assert_spread(target_cpu(scene_analyse(scene)), 100, 100, 100);
    scene->options.to_ns = 3 * MS;
    assert_true(isnan(target_cpu(scene_analyse(scene)).mean));
}

static void a_mean_is_weighted_by_time(void **state)
{
    struct scene *scene = *state;
    uint32_t track = scene_track(scene, METRIC_RSS, SCOPE_TARGET, 0, 0);
    for (int64_t ms = 0; ms <= 100; ms++)
        scene_sample(scene, track, ms, 1000);
    scene_sample(scene, track, 100, 0);
    scene_sample(scene, track, 1000, 0);
    scene_end(scene, 1000);
    assert_spread(measure_spread(&scene_analyse(scene)->target[METRIC_RSS], 1), 0, 100, 1000);
}

static void a_counter_that_stood_still_counts_as_idle(void **state)
{
    struct scene *scene = *state;
    uint32_t track = scene_track(scene, METRIC_CPU_TIME, SCOPE_TARGET, 0, 0);
    scene_sample(scene, track, 0, 0);
    scene_sample(scene, track, 1000, 1000 * MS);
    for (int64_t second = 1; second < 10; second++)
        scene_flush(scene, second * 1000);
    scene_end(scene, 10000);
    assert_spread(target_cpu(scene_analyse(scene)), 0, 10, 100);
    scene->options.from_ns = 5000 * MS;
    assert_spread(target_cpu(scene_analyse(scene)), 0, 0, 0);
}

static void a_range_interpolates_at_its_edges(void **state)
{
    struct scene *scene = *state;
    record(scene, METRIC_IO_READ, SCOPE_TARGET, (int64_t[]){0, 100, 300, 1300}, 4);
    scene->options = (struct analysis_options){.from_ns = 500 * MS, .to_ns = 2100 * MS};
    const struct summary *summary = scene_analyse(scene);
    assert_near(measure_total(&summary->target[METRIC_IO_READ]), 50 + 200 + 100, 1e-9);
    assert_int_equal(summary->duration_ns, 1600 * MS);

    scene->options.to_ns = 60000 * MS;
    assert_int_equal(scene_analyse(scene)->duration_ns, 2500 * MS);
    scene->options.from_ns = 3000 * MS;
    assert_null(scene_analyse(scene));
    assert_string_equal(scene->error.text,
                        "--from 3 is outside the recording, which lasts 3.000 s");
}

static void nothing_is_made_up_over_lost_chunks(void **state)
{
    struct scene *scene = *state;
    uint32_t cpu = scene_track(scene, METRIC_CPU_TIME, SCOPE_TARGET, 0, 0);
    uint32_t rss = scene_track(scene, METRIC_RSS, SCOPE_TARGET, 0, 0);
    for (int64_t second = 0; second <= 70; second++) {
        scene_sample(scene, cpu, second * 1000, second * NS_PER_S);
        scene_sample(scene, rss, second * 1000, 10);
        (second < 70 ? scene_flush : scene_end)(scene, second * 1000);
    }
    scene->lose_from = 10;
    scene->lose_count = 10;
    const struct summary *summary = scene_analyse(scene);
    assert_true(summary->losses.lost_chunks >= 10);
    /* A cumulative counter still tells its total. */
    assert_near(measure_total(&summary->target[METRIC_CPU_TIME]), 70 * NS_PER_S, 0);
    for (int i = 0; i < 2; i++) {
        double means[70];
        trend_means(summary->target[i ? METRIC_RSS : METRIC_CPU_TIME].trend, summary->duration_ns,
                    means, COUNT_OF(means));
        assert_near(means[5], i ? 10 : 1, 1e-9);
        assert_true(isnan(means[15]));
        assert_near(means[65], i ? 10 : 1, 1e-9);
    }

    scene->options = (struct analysis_options){.from_ns = 12000 * MS, .to_ns = 18000 * MS};
    summary = scene_analyse(scene);
    assert_false(summary->target[METRIC_CPU_TIME].known);
    assert_false(summary->target[METRIC_RSS].known);
}

static void nothing_is_made_up_over_one_short_chunk(void **state)
{
    struct scene *scene = *state;
    struct track_definition track = metric_track(METRIC_RSS, SCOPE_TARGET);
    track.resolution_ns = 200 * MS;
    uint32_t rss = recorder_track(scene->recorder, &track);
    for (int64_t ms = 0; ms <= 7000; ms += 700) {
        scene_sample(scene, rss, ms, 10);
        (ms < 7000 ? scene_flush : scene_end)(scene, ms);
    }
    scene->lose_from = 3;
    scene->lose_count = 1;
    scene->options = (struct analysis_options){.from_ns = 1500 * MS, .to_ns = 2000 * MS};
    assert_false(scene_analyse(scene)->target[METRIC_RSS].known);
}

static void a_cgroup_is_measured_against_its_own_limit(void **state)
{
    struct scene *scene = *state;
    scene_sample(scene, scene_track(scene, METRIC_MEMORY_TOTAL, SCOPE_SYSTEM, 0, 0), 0, 64 * GIB);
    scene_sample(scene, scene_track(scene, METRIC_MEMORY_USED, SCOPE_SYSTEM, 0, 0), 0, 16 * GIB);
    scene_sample(scene, scene_track(scene, METRIC_MEMORY_TOTAL, SCOPE_CGROUP, 0, 0), 0, GIB);
    record(scene, METRIC_MEMORY_USED, SCOPE_CGROUP, (int64_t[]){GIB / 2, GIB / 2, GIB / 2}, 3);
    scene->options.from_ns = 1000 * MS;
    const struct summary *summary = scene_analyse(scene);
    assert_spread(summary_memory_percent(summary->cgroup), 50, 50, 50);
    assert_spread(summary_memory_percent(summary->system), 25, 25, 25);
}

static void status_follows_the_last_second(void **state)
{
    struct scene *scene = *state;
    uint32_t cpu = scene_track(scene, METRIC_CPU_TIME, SCOPE_TARGET, 0, 0);
    uint32_t session = scene_session(scene, "a.onnx", "");
    scene_sample(scene, cpu, 0, 0);
    for (int64_t second = 1; second <= 3; second++) {
        scene_sample(scene, cpu, second * 1000, second * second * 100 * MS);
        for (int64_t run = 0; run < second; run++)
            scene_add_run(scene, session, second * 1000 - 100, second);
        scene_flush(scene, second * 1000);
    }
    scene->analysis = analysis_create(&scene->options);
    struct consumer consumer = analysis_consumer(scene->analysis);
    struct decoder *decoder = decoder_create(&consumer);
    struct analysis_status status;
    analysis_status(scene->analysis, &status);
    assert_true(status.cpu_percent < 0 && status.latency_p50_ms < 0 && status.rss_bytes < 0);
    for (size_t i = 0, size; i < 3; i++) {
        const uint8_t *chunk = tape_chunk(scene->tape, i, &size);
        assert_true(decoder_feed(decoder, chunk, size));
        analysis_status(scene->analysis, &status);
    }
    decoder_destroy(decoder);
    assert_int_equal(status.elapsed_ns, 3000 * MS);
    assert_int_equal(status.sessions, 1);
    assert_int_equal(status.inferences, 6);
    assert_near(status.cpu_percent, 50, 1e-9);
    assert_near(status.inferences_per_s, 3, 1e-9);
    assert_near(status.latency_p50_ms, 3, 1e-9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(process_cpu_is_not_capped_at_one_core),
        SCENE_TEST(a_first_reading_gives_no_rate),
        SCENE_TEST(a_step_back_is_unknown),
        SCENE_TEST(the_machine_is_never_more_than_full),
        SCENE_TEST(a_coarse_counter_shows_no_false_peaks),
        SCENE_TEST(a_mean_is_weighted_by_time),
        SCENE_TEST(a_counter_that_stood_still_counts_as_idle),
        SCENE_TEST(a_range_interpolates_at_its_edges),
        SCENE_TEST(nothing_is_made_up_over_lost_chunks),
        SCENE_TEST(nothing_is_made_up_over_one_short_chunk),
        SCENE_TEST(a_cgroup_is_measured_against_its_own_limit),
        SCENE_TEST(status_follows_the_last_second),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
