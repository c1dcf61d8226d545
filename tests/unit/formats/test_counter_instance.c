#include "support/unit.h"

#include <string.h>

#include "formats/counter_instance.h"
#include "sources/gpu/engine_ledger.h"

#define ADAPTER "luid_0x00000001_0x0000C2f1_phys_0"
#define TICKS_PER_MS 10000

static void names_are_taken_apart(void **state)
{
    (void)state;
    static const struct {
        const char *name, *type;
        int64_t pid, engine;
    } cases[] = {
        {"pid_12_" ADAPTER "_eng_3_engtype_Video Decode 1", "Video Decode 1", 12, 3},
        {"pid_12_" ADAPTER "_eng_10_engtype_", "", 12, 10},
        {"pid_4_" ADAPTER "_eng_0_engtype_Compute_0#1", "Compute_0", 4, 0},
        {"pid_4_luid_0x00000001_0x0000c2f1_phys_1_eng_2_engtype_3D", "3D", 4, 1002},
        {"pid_12_" ADAPTER, "", 12, UNKNOWN},
        {ADAPTER, "", UNKNOWN, UNKNOWN},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct gpu_instance instance;
        assert_true(gpu_instance_parse(cases[i].name, &instance));
        assert_int_equal(instance.luid, 0x10000c2f1);
        assert_int_equal(instance.pid, cases[i].pid);
        assert_int_equal(instance.engine, cases[i].engine);
        assert_string_equal(instance.engine_type, cases[i].type);
    }
}

static void other_names_are_refused(void **state)
{
    (void)state;
    struct gpu_instance instance;
    const char *names[] = {"_Total", "pid__" ADAPTER, "pid_99999999999_" ADAPTER, ADAPTER "_part_0",
                           ADAPTER "_eng_1"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_false(gpu_instance_parse(names[i], &instance));
    char cut[] = "pid_12_" ADAPTER;
    for (size_t length = strlen(cut); length--;) {
        cut[length] = '\0';
        assert_false(gpu_instance_parse(cut, &instance));
    }
}

static void energy_channels_that_overlap_are_told_apart(void **state)
{
    (void)state;
    assert_int_equal(energy_channel_of("RAPL_Package0_PKG"), ENERGY_CHANNEL_CPU);
    assert_int_equal(energy_channel_of("cpu_cluster_1"), ENERGY_CHANNEL_CPU);
    assert_int_equal(energy_channel_of("rapl_package1_dram"), ENERGY_CHANNEL_DRAM);
    assert_int_equal(energy_channel_of("RAPL_Package0_PP1"), ENERGY_CHANNEL_REDUNDANT);
    assert_int_equal(energy_channel_of("RAPL_Package0_Core7_CORE"), ENERGY_CHANNEL_REDUNDANT);
    assert_int_equal(energy_channel_of("_Total"), ENERGY_CHANNEL_REDUNDANT);
    assert_int_equal(energy_channel_of("Current Socket Energy"), ENERGY_CHANNEL_OTHER);
    assert_int_equal(energy_meter_uj(INT64_C(1000000000000)), INT64_C(3600000000));
    assert_int_equal(energy_meter_uj(INT64_MAX), INT64_C(33204139332677192));
    assert_int_equal(energy_meter_uj(0), UNKNOWN);
}

static void totals_outlast_processes(void **state)
{
    (void)state;
    /* Rounds 100 ms apart. Each has the running times of pid 1, which is watched, and pid 2. */
    static const struct {
        int64_t first_ms, second_ms, own_ms, whole_ms;
    } rounds[] = {
        {5000, UNKNOWN, 0, 0}, /* what ran before the first round is left out */
        {5050, 20, 50, 70},    /* a new process */
        {UNKNOWN, 30, 50, 80}, /* one ends, or is missing once */
        {5100, 40, 50, 90},    /* its past is not counted again */
        {10, 40, 60, 100},     /* its pid is reused */
        {UNKNOWN, UNKNOWN, 60, 100},
    };
    struct engine_ledger ledger = {0};
    engine_ledger_name(&ledger, 7, "Compute");
    for (size_t i = 0; i < COUNT_OF(rounds); i++) {
        engine_ledger_begin(&ledger, (int64_t)(i + 100) * 100 * MS);
        if (rounds[i].first_ms != UNKNOWN)
            engine_ledger_note(&ledger, 1, 7, rounds[i].first_ms * TICKS_PER_MS,
                               LEDGER_WHOLE | LEDGER_OWN);
        if (rounds[i].second_ms != UNKNOWN)
            engine_ledger_note(&ledger, 2, 7, rounds[i].second_ms * TICKS_PER_MS, LEDGER_WHOLE);
        struct device_reading reading = device_reading_unknown();
        engine_ledger_report(&ledger, LEDGER_WHOLE | LEDGER_OWN, &reading);
        assert_int_equal(reading.own.engines[0].busy_ns, rounds[i].own_ms * MS);
        assert_int_equal(reading.whole.engines[0].busy_ns, rounds[i].whole_ms * MS);
    }
    engine_ledger_begin(&ledger, 20 * NS_PER_S);
    assert_int_equal(ledger.counters.count, 0);
    engine_ledger_free(&ledger);
}

static void engines_of_one_type_stay_apart(void **state)
{
    (void)state;
    struct engine_ledger ledger = {0};
    for (int number = 0; number <= DEVICE_ENGINES_MAX; number++)
        engine_ledger_name(&ledger, number, number == 2 ? "" : "Copy");
    struct device_reading reading = device_reading_unknown();
    engine_ledger_report(&ledger, LEDGER_WHOLE, &reading);
    assert_int_equal(reading.whole.engine_count, DEVICE_ENGINES_MAX);
    assert_int_equal(reading.own.engine_count, 0);
    assert_string_equal(reading.whole.engines[0].name, "Copy");
    assert_string_equal(reading.whole.engines[1].name, "Copy #1");
    assert_string_equal(reading.whole.engines[2].name, "engine #2");
    assert_non_null(reading.lack);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_taken_apart),
        cmocka_unit_test(other_names_are_refused),
        cmocka_unit_test(energy_channels_that_overlap_are_told_apart),
        cmocka_unit_test(totals_outlast_processes),
        cmocka_unit_test(engines_of_one_type_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
