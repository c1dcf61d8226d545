#include "support/unit.h"

#include "monitor/schedule.h"

#define START (1000 * MS)

static void each_rate_is_kept_and_buffers_are_drained(void **state)
{
    (void)state;
    for (int hz = 1; hz <= 1000; hz++) {
        struct source_context context = {.sample_period_ns = NS_PER_S / hz};
        struct schedule schedule = schedule_from(START, context.sample_period_ns);
        struct lane lane = lane_every(&context, NS_PER_S);
        int64_t drained_ns = START, lane_readings = 0;
        for (int64_t now_ns; (now_ns = schedule_wake_ns(&schedule)) < START + 3000 * MS - MS / 2;) {
            struct tick tick = schedule_tick(&schedule, now_ns + now_ns % 97 * 1000);
            assert_true(now_ns - drained_ns <= 100 * MS);
            drained_ns = tick.drain ? now_ns : drained_ns;
            lane_readings += lane_is_due(&lane, &tick);
        }
        assert_int_equal(schedule.samples, 3 * hz);
        assert_int_equal(schedule.late_samples, 0);
        assert_int_equal(lane_readings, 3);
    }
}

static void missed_samples_are_late_and_not_made_up(void **state)
{
    (void)state;
    struct schedule schedule = schedule_from(START, 10 * MS);
    schedule_tick(&schedule, START);
    schedule_tick(&schedule, START + 14 * MS);
    assert_int_equal(schedule.late_samples, 0);
    schedule_tick(&schedule, START + 26 * MS);
    assert_int_equal(schedule.late_samples, 1);
    struct tick tick = schedule_tick(&schedule, START + 131 * MS);
    assert_true(tick.sample && tick.drain);
    assert_int_equal(schedule.late_samples, 11);
    assert_int_equal(schedule.samples, 4);
    assert_int_equal(schedule_wake_ns(&schedule), START + 140 * MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rate_is_kept_and_buffers_are_drained),
        cmocka_unit_test(missed_samples_are_late_and_not_made_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
