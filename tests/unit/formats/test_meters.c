/* The parsers of Rockchip's load, RAPL's zone names and thermal zones. */
#include "formats/meters.h"
#include "support/unit.h"

static void rknpu_gives_each_core(void **state)
{
    (void)state;
    int64_t percent[RKNPU_CORES_MAX];
    assert_int_equal(rknpu_parse_load("NPU load:  Core0:  7%, Core1: 4312%,\n", percent), 2);
    assert_int_equal(percent[0], 7);
    assert_int_equal(percent[1], 100);
    assert_int_equal(rknpu_parse_load("NPU load: 35%\n", percent), 1);
    assert_int_equal(percent[0], 35);
}

static void rknpu_refuses_other_text(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",
        "NPU load:",
        "NPU load: 35",
        "NPU load: -3%",
        "GPU load: 3%",
        "NPU load: Core1: 3%,",
        "NPU load: Core0: 3%, Core1:",
        "NPU load: 99999999999999999999%",
        "NPU load: 1%,1%,1%,1%,1%,1%,1%,1%,1%",
    };
    int64_t percent[RKNPU_CORES_MAX];
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_int_equal(rknpu_parse_load(texts[i], percent), 0);
}

static void rknpu_stays_in_range_on_damaged_text(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for (int round = 0; round < 5000; round++) {
        char text[] = "NPU load:  Core0: 86%, Core1: 84%, Core2: 61%,\n";
        for (int i = 0; i < 2; i++) {
            size_t place = unit_random(&seed) % (sizeof text - 1);
            text[place] = "09%,: C\n"[unit_random(&seed) % 9];
        }
        int64_t percent[RKNPU_CORES_MAX];
        size_t count = rknpu_parse_load(text, percent);
        for (size_t i = 0; i < count; i++)
            assert_true(percent[i] >= 0 && percent[i] <= 100);
    }
}

static void rapl_zones_go_by_name(void **state)
{
    (void)state;
    assert_int_equal(rapl_zone_from_name("package-1-die-0"), RAPL_PACKAGE);
    assert_int_equal(rapl_zone_from_name("dram"), RAPL_DRAM);
    assert_int_equal(rapl_zone_from_name("psys"), RAPL_PLATFORM);
    assert_int_equal(rapl_zone_from_name("core"), RAPL_OTHER);
    assert_int_equal(rapl_zone_from_name("uncore"), RAPL_OTHER);
}

static void temperatures_may_be_below_freezing(void **state)
{
    (void)state;
    assert_int_equal(thermal_parse_temperature("41500\n"), 314650);
    assert_int_equal(thermal_parse_temperature("-10000\n"), 263150);
    assert_int_equal(thermal_parse_temperature("-256000\n"), UNKNOWN);
    assert_int_equal(thermal_parse_temperature(""), UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rknpu_gives_each_core),
        cmocka_unit_test(rknpu_refuses_other_text),
        cmocka_unit_test(rknpu_stays_in_range_on_damaged_text),
        cmocka_unit_test(rapl_zones_go_by_name),
        cmocka_unit_test(temperatures_may_be_below_freezing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
