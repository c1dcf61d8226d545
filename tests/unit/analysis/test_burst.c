/* The device time and energy of a short burst of work, from 450 to 650 ms. */
#include "support/unit.h"

#include <math.h>

#include "analysis/energy_share.h"
#include "analysis/scene.h"

#define FROM_MS 450
#define TO_MS 650
#define UJ_A_MS_PER_WATT INT64_C(1000)

/* A counter, read every 100 ms, that grows steadily and by more during the burst. */
static void counter(struct scene *scene, uint32_t device, enum metric metric,
                    enum track_scope scope, int64_t steady_per_ms, int64_t burst_per_ms)
{
    struct track_definition about = metric_track(metric, scope);
    about.device = device;
    about.resolution_ns = 100 * MS;
    uint32_t track = recorder_track(scene->recorder, &about);
    for (int64_t ms = 0; ms <= 1000; ms += 100) {
        int64_t burst_ms = min_i64(max_i64(ms, FROM_MS), TO_MS) - FROM_MS;
        scene_sample(scene, track, ms, steady_per_ms * ms + burst_per_ms * burst_ms);
    }
}

static uint32_t metered(struct scene *scene, const char *kind, int64_t watts)
{
    uint32_t device = recorder_define(
        scene->recorder,
        &(struct definition){.kind = DEFINITION_DEVICE, .device = {kind, kind, "Chip", "script"}});
    counter(scene, device, METRIC_ENERGY, SCOPE_DEVICE, watts * UJ_A_MS_PER_WATT, 0);
    return device;
}

static const struct summary *analyse(struct scene *scene)
{
    scene_end(scene, 1000);
    scene->options = (struct analysis_options){
        .from_ns = FROM_MS * MS, .to_ns = TO_MS * MS, .is_one_burst = true};
    return scene_analyse(scene);
}

static void a_burst_between_readings_keeps_its_device_time(void **state)
{
    struct scene *scene = *state;
    uint32_t gpu = metered(scene, "gpu", 100);
    counter(scene, gpu, METRIC_BUSY_TIME, SCOPE_DEVICE_SHARE, 0, MS * 8 / 10);
    counter(scene, gpu, METRIC_BUSY_TIME, SCOPE_DEVICE, 0, MS * 8 / 10);
    const struct summary *summary = analyse(scene);
    assert_near(engine_percent(&summary->devices.items[0]->own.busiest).mean, 80, 1e-6);
    struct energy_share share = energy_share_of_target(summary);
    assert_near(share.joules, 20, 1e-6);
    assert_true(share.is_estimated && !share.covers_cpu);

    scene->options = (struct analysis_options){.is_one_burst = true};
    share = energy_share_of_target(scene_analyse(scene));
    assert_near(share.joules, 100, 1e-6);
    assert_false(share.is_estimated);

    scene->options = (struct analysis_options){.from_ns = FROM_MS * MS, .to_ns = TO_MS * MS};
    assert_near(engine_percent(&scene_analyse(scene)->devices.items[0]->own.busiest).mean, 60,
                1e-6);
}

static void a_steady_load_is_not_taken_for_a_burst(void **state)
{
    counter(*state, metered(*state, "gpu", 100), METRIC_BUSY_TIME, SCOPE_DEVICE_SHARE, MS / 4, 0);
    assert_near(engine_percent(&analyse(*state)->devices.items[0]->own.busiest).mean, 25, 1e-6);
}

static void meters_are_shared_by_cpu_time(void **state)
{
    struct scene *scene = *state;
    metered(scene, "cpu", 20);
    metered(scene, "dram", 4);
    metered(scene, "platform", 50);
    counter(scene, metered(scene, "gpu", 100), METRIC_BUSY_TIME, SCOPE_DEVICE_SHARE, 0, 0);
    counter(scene, 0, METRIC_CPU_TIME, SCOPE_TARGET, MS, 0);
    counter(scene, 0, METRIC_CPU_TIME, SCOPE_SYSTEM, 4 * MS, 0);
    struct energy_share share = energy_share_of_target(analyse(scene));
    assert_near(share.joules, 24 * 0.2 / 4, 1e-6);
    assert_true(share.is_estimated && share.covers_cpu);
}

static void a_device_with_no_known_share_counts_whole(void **state)
{
    metered(*state, "gpu", 100);
    struct energy_share share = energy_share_of_target(analyse(*state));
    assert_near(share.joules, 20, 1e-6);
    assert_true(share.is_estimated);
}

static void an_unused_device_alone_gives_no_figure(void **state)
{
    counter(*state, metered(*state, "gpu", 100), METRIC_BUSY_TIME, SCOPE_DEVICE_SHARE, 0, 0);
    assert_true(isnan(energy_share_of_target(analyse(*state)).joules));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_burst_between_readings_keeps_its_device_time),
        SCENE_TEST(a_steady_load_is_not_taken_for_a_burst),
        SCENE_TEST(meters_are_shared_by_cpu_time),
        SCENE_TEST(a_device_with_no_known_share_counts_whole),
        SCENE_TEST(an_unused_device_alone_gives_no_figure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
