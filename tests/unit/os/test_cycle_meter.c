#include "support/unit.h"

#include "os/cycle_meter.h"

#define STEP_NS INT64_C(15625000)

static void a_steady_counter_is_scaled(void **state)
{
    (void)state;
    struct cycle_meter meter = {0};
    assert_int_equal(cycle_meter_read(&meter, 0.25, 0, UNKNOWN), 0);
    assert_int_equal(cycle_meter_read(&meter, 0.25, 4000, UNKNOWN), 1000);
    /* A year on 64 cores. */
    int64_t year_ns = 64 * 365 * INT64_C(86400) * NS_PER_S;
    assert_near(cycle_meter_read(&meter, 0.25, 4 * (uint64_t)year_ns, UNKNOWN), year_ns, 1000);
}

static void work_between_two_clock_ticks_is_seen(void **state)
{
    (void)state;
    struct cycle_meter meter = {0};
    assert_int_equal(cycle_meter_read(&meter, 0.5, 2000000, 0), MS);
}

/* The rate was measured at 3 GHz, and the core then runs at 1, 4 and 2. */
static void a_varying_counter_follows_the_coarse_clock(void **state)
{
    (void)state;
    static const uint64_t gigahertz[] = {1, 4, 2};
    struct cycle_meter meter = {0};
    uint64_t cycles = 0;
    int64_t true_ns = 0, before_ns = 0;
    for (size_t phase = 0; phase < COUNT_OF(gigahertz); phase++) {
        for (int ms = 0; ms < 3000; ms++) {
            true_ns += MS;
            cycles += gigahertz[phase] * MS;
            int64_t cpu_ns = cycle_meter_read(&meter, 1 / 3.0, cycles, true_ns / STEP_NS * STEP_NS);
            assert_true(cpu_ns >= before_ns);
            if (ms > 1500) {
                assert_near(cpu_ns, true_ns, STEP_NS);
                assert_near(cpu_ns - before_ns, MS, MS / 10);
            }
            before_ns = cpu_ns;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_counter_is_scaled),
        cmocka_unit_test(work_between_two_clock_ticks_is_seen),
        cmocka_unit_test(a_varying_counter_follows_the_coarse_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
