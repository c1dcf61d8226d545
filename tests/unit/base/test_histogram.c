#include "base/histogram.h"

#include <math.h>
#include <stdlib.h>

#include "support/unit.h"

static int ascending(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void percentiles_are_within_one_percent_at_every_scale(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int bits = 1; bits < 64; bits++) {
        enum {
            COUNT = 1000
        };
        int64_t values[COUNT];
        struct histogram histogram = {0}, second_half = {0};
        double sum = 0;
        for (int i = 0; i < COUNT; i++) {
            values[i] = (int64_t)(unit_random(&seed) >> (64 - bits) >> unit_random(&seed) % 8);
            sum += (double)values[i];
            assert_true(histogram_add(i < COUNT / 2 ? &histogram : &second_half, values[i]));
        }
        assert_true(histogram_merge(&histogram, &second_half));
        qsort(values, COUNT, sizeof values[0], ascending);
        assert_int_equal(histogram.min, values[0]);
        assert_int_equal(histogram.max, values[COUNT - 1]);
        assert_near(histogram_mean(&histogram), sum / COUNT, sum * 1e-15);
        for (int percent = 1; percent <= 100; percent++) {
            int64_t exact = values[percent * COUNT / 100 - 1];
            assert_near(histogram_percentile(&histogram, percent), exact, (double)exact * 0.008);
        }
        histogram_free(&histogram);
        histogram_free(&second_half);
    }
}

static void none_is_unknown_and_one_is_exact(void **state)
{
    (void)state;
    struct histogram histogram = {0};
    assert_true(isnan(histogram_mean(&histogram)));
    assert_true(isnan(histogram_percentile(&histogram, 50)));
    assert_true(histogram_add(&histogram, INT64_MAX));
    assert_near(histogram_percentile(&histogram, 50), INT64_MAX, 0);
    histogram_free(&histogram);
    assert_int_equal(histogram.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_within_one_percent_at_every_scale),
        cmocka_unit_test(none_is_unknown_and_one_is_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
