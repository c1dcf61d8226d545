/* Readings at made-up times, and the tracks that they become. */
#include "support/unit.h"

#include <stdlib.h>

#include "sources/devices/tracks.h"
#include "sources/played_tracks.h"

struct bench {
    struct tape *tape;
    struct device_tracks *tracks;
    struct played played;
};

static struct bench begin(void)
{
    struct bench bench = {.tape = tape_create()};
    const struct definition device = {.kind = DEFINITION_DEVICE, .device = {"gpu", "a", "A", "x"}};
    struct recorder *recorder = bench.tape->recorder;
    bench.tracks = device_tracks_create(recorder, recorder_define(recorder, &device));
    assert_non_null(bench.tracks);
    return bench;
}

static void add(struct bench *bench, int64_t ms, const struct device_reading *reading, bool asleep)
{
    static const char source[] = "fake";
    device_tracks_add(bench->tracks,
                      &(struct device_delivery){reading, asleep, ms * MS, 100 * MS, source});
}

static const struct played *play(struct bench *bench)
{
    assert_true(device_tracks_finish(bench->tracks));
    recorder_flush(bench->tape->recorder, 10000 * MS, 0, true);
    bench->played = tape_play(bench->tape);
    return &bench->played;
}

static void end(struct bench *bench)
{
    played_free(&bench->played);
    free(bench->tracks);
    tape_destroy(bench->tape);
}

static void the_busiest_engine_is_chosen_in_each_interval(void **state)
{
    (void)state;
    static const int64_t compute[] = {7000, 7080, 7090, 7400}, copy[] = {0, 10, 70, 70};
    struct bench bench = begin();
    for (int i = 0; i < 4; i++) {
        struct device_reading reading = device_reading_unknown();
        device_engine(&reading.whole, "compute")->busy_ns = compute[i] * MS;
        device_engine(&reading.whole, "copy")->busy_ns = copy[i] * MS;
        if (i >= 2) { /* one that the target begins to use, and an old one that shows up late */
            device_engine(&reading.own, "compute")->busy_ns = i * 10 * MS;
            device_engine(&reading.whole, "video")->busy_ns = 9000 * MS;
        }
        add(&bench, 100 + i * 100, &reading, false);
    }
    const struct played *played = play(&bench);
    assert_int_equal(played_track(played, SCOPE_DEVICE, "busy_time", "").growth,
                     (80 + 60 + 100) * MS);
    assert_int_equal(played_track(played, SCOPE_DEVICE, "busy_time", "compute").growth, 400 * MS);
    assert_int_equal(played_track(played, SCOPE_DEVICE, "busy_time", "video").growth, 0);
    struct played_track own = played_track(played, SCOPE_DEVICE_SHARE, "busy_time", "");
    assert_int_equal(own.growth, 30 * MS);
    assert_int_equal(own.first.time_ns, 200 * MS);
    assert_int_equal(played_track(played, SCOPE_DEVICE, "memory_used", "").count, 0);
    end(&bench);
}

static void utilisation_becomes_busy_time_and_sleep_is_idle(void **state)
{
    (void)state;
    struct bench bench = begin();
    struct device_reading nothing = device_reading_unknown(), half = nothing;
    device_engine(&half.whole, "gpu")->utilization = UTILIZATION_FULL / 2;
    half.whole.window_ns = 167 * MS;
    add(&bench, 100, &nothing, true);
    add(&bench, 200, &nothing, true);
    add(&bench, 300, &half, false);
    add(&bench, 500, &half, false);
    add(&bench, 600, &nothing, true);
    const struct played *played = play(&bench);
    struct played_track busiest = played_track(played, SCOPE_DEVICE, "busy_time", "");
    assert_int_equal(busiest.growth, 150 * MS);
    assert_int_equal(busiest.span_ns, 500 * MS);
    assert_int_equal(busiest.definition->step_ns, 167 * MS);
    assert_int_equal(played_track(played, SCOPE_DEVICE, "utilization", "gpu").last.value, 0);
    end(&bench);
}

static void a_device_that_never_wakes_was_idle(void **state)
{
    (void)state;
    struct bench bench = begin();
    struct device_reading nothing = device_reading_unknown();
    add(&bench, 100, &nothing, true);
    add(&bench, 400, &nothing, true);
    struct played_track busiest = played_track(play(&bench), SCOPE_DEVICE, "busy_time", "");
    assert_int_equal(busiest.span_ns, 300 * MS);
    assert_int_equal(busiest.growth, 0);
    end(&bench);
}

static int64_t energy_over_a_wrap(int64_t range_uj)
{
    struct bench bench = begin();
    struct device_reading reading = device_reading_unknown();
    reading.energy_range_uj = range_uj;
    reading.energy_uj = 900000;
    add(&bench, 100, &reading, false);
    reading.energy_uj = 100000;
    add(&bench, 200, &reading, false);
    reading.energy_uj = 150000;
    add(&bench, 300, &reading, false);
    int64_t growth = played_track(play(&bench), SCOPE_DEVICE, "energy", "").growth;
    end(&bench);
    return growth;
}

static void energy_unwraps_only_by_a_known_range(void **state)
{
    (void)state;
    assert_int_equal(energy_over_a_wrap(1000000), 250000);
    assert_int_equal(energy_over_a_wrap(UNKNOWN), -750000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_busiest_engine_is_chosen_in_each_interval),
        cmocka_unit_test(utilisation_becomes_busy_time_and_sleep_is_idle),
        cmocka_unit_test(a_device_that_never_wakes_was_idle),
        cmocka_unit_test(energy_unwraps_only_by_a_known_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
