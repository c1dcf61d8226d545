/* Devices and the division of their time and energy, on recordings whose answers are known. */
#include <math.h>
#include <string.h>

#include <yajl/yajl_tree.h>

#include "analysis/scene.h"
#include "export/live_table.h"
#include "export/report_json.h"
#include "support/unit.h"

#define PERIOD_MS 100
#define WATT INT64_C(1000000)
#define UJ_A_MS_PER_WATT INT64_C(1000)
#define CUDA "CUDAExecutionProvider,CPUExecutionProvider"
#define CPU "CPUExecutionProvider"

static char output[1 << 17];

static uint32_t device(struct scene *scene, const char *kind)
{
    return recorder_define(
        scene->recorder,
        &(struct definition){.kind = DEFINITION_DEVICE, .device = {kind, "0:1", "Chip", "script"}});
}

static uint32_t track(struct scene *scene, uint32_t of, enum metric metric, enum track_scope scope,
                      const char *instance)
{
    struct track_definition about = metric_track(metric, scope);
    about.device = of;
    about.instance = instance;
    about.resolution_ns = PERIOD_MS * MS;
    return recorder_track(scene->recorder, &about);
}

static uint32_t whole(struct scene *scene, uint32_t of, enum metric metric)
{
    return track(scene, of, metric, SCOPE_DEVICE, "");
}

/* For the first 10 s. */
static void line(struct scene *scene, uint32_t id, int64_t first, int64_t per_ms)
{
    for (int64_t ms = 0; ms <= 10000; ms += PERIOD_MS)
        scene_sample(scene, id, ms, first + per_ms * ms);
}

/* Analyses the scene, and leaves a report in `output`. */
static void report(struct scene *scene, bool as_json)
{
    const struct summary *summary = scene_analyse(scene);
    FILE *file = tmpfile();
    if (as_json)
        assert_true(report_json_write(file, summary));
    else
        report_text_write(file, summary, &(struct text_style){100, false});
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    output[fread(output, 1, sizeof output - 1, file)] = '\0';
    fclose(file);
}

/* The value at a path such as "devices.0.scope" in `output`, as text. */
static const char *at(const char *path)
{
    static char found[128];
    yajl_val root = yajl_tree_parse(output, NULL, 0), value = root;
    while (*path) {
        char key[64];
        int length = (int)strcspn(path, ".");
        snprintf(key, sizeof key, "%.*s", length, path);
        path += length + (path[length] == '.');
        size_t index = (size_t)(key[0] - '0');
        if (YAJL_IS_ARRAY(value))
            value = index < value->u.array.len ? value->u.array.values[index] : NULL;
        else
            value = yajl_tree_get(value, (const char *[]){key, NULL}, yajl_t_any);
    }
    snprintf(found, sizeof found, "%s",
             YAJL_IS_STRING(value)   ? value->u.string
             : YAJL_IS_NUMBER(value) ? value->u.number.r
             : YAJL_IS_TRUE(value)   ? "true"
             : YAJL_IS_FALSE(value)  ? "false"
             : YAJL_IS_NULL(value)   ? "null"
                                     : "missing");
    yajl_tree_free(root);
    return found;
}

#define assert_at(path, text) assert_string_equal(at(path), text)

static void assert_says(const char *part)
{
    if (!strstr(output, part))
        fail_msg("\"%s\" is not in:\n%s", part, output);
}

static void each_figure_has_its_scope_and_unknown_is_null(void **state)
{
    struct scene *scene = *state;
    uint32_t gpu = device(scene, "gpu"), npu = device(scene, "npu");
    line(scene, whole(scene, gpu, METRIC_BUSY_TIME), 0, MS * 8 / 10);
    line(scene, track(scene, gpu, METRIC_BUSY_TIME, SCOPE_DEVICE, "3D"), 7, 0);
    line(scene, track(scene, gpu, METRIC_UTILIZATION, SCOPE_DEVICE, "Compute"), 8000, 0);
    line(scene, track(scene, gpu, METRIC_BUSY_TIME, SCOPE_DEVICE_SHARE, ""), 0, MS / 2);
    line(scene, whole(scene, gpu, METRIC_MEMORY_USED), 4096, 0);
    line(scene, whole(scene, gpu, METRIC_TEMPERATURE), 333150, 0);
    line(scene, track(scene, gpu, METRIC_CLOCK, SCOPE_DEVICE, "core"), 1500000000, 0);
    uint32_t throttle = whole(scene, gpu, METRIC_THROTTLE_REASONS);
    for (int64_t ms = 0; ms <= 10000; ms += PERIOD_MS)
        scene_sample(scene, throttle, ms, ms < 2000 ? 3 : ms < 3000 ? 2 : 0);
    line(scene, whole(scene, npu, METRIC_BUSY_TIME), 0, MS * 6 / 10);
    scene_end(scene, 10000);

    report(scene, true);
    assert_at("devices.0.scope", "process");
    assert_at("devices.0.utilization_percent.mean", "50");
    assert_at("devices.0.device.utilization_percent.mean", "80");
    assert_at("devices.0.device.engines.0.utilization_percent.max", "0");
    assert_at("devices.0.device.engines.1.utilization_percent.mean", "80");
    assert_at("devices.0.figures.memory_used_bytes.scope", "device");
    assert_at("devices.0.figures.utilization_percent.resolution_ms", "100");
    assert_at("devices.0.process.memory_used_bytes", "null");
    assert_at("devices.0.temperature_c.mean", "60");
    assert_at("devices.0.clocks.0.mhz.mean", "1500");
    assert_at("devices.0.throttled_seconds.power", "2");
    assert_at("devices.0.throttled_seconds.thermal", "3");
    assert_at("devices.0.lost", "false");
    assert_at("devices.1.scope", "device");
    assert_at("devices.1.utilization_percent.mean", "60");
    assert_at("devices.1.power_w", "null");
    assert_at("devices.1.energy_j", "null");
    assert_at("devices.1.throttled_seconds", "null");
    report(scene, false);
    assert_says("50.0%   process, 100 ms");
    assert_says("80.0%   whole device, 100 ms");
    assert_null(strstr(output, "energy"));

    scene->options = (struct analysis_options){.from_ns = 2500 * MS, .to_ns = 4500 * MS};
    report(scene, true);
    assert_at("devices.0.process.busy_seconds", "1");
    assert_at("devices.0.throttled_seconds.thermal", "0.5");
}

static void a_share_that_ends_early_gives_way_to_the_device(void **state)
{
    struct scene *scene = *state;
    uint32_t gpu = device(scene, "gpu");
    line(scene, whole(scene, gpu, METRIC_BUSY_TIME), 0, MS * 8 / 10);
    uint32_t share = track(scene, gpu, METRIC_BUSY_TIME, SCOPE_DEVICE_SHARE, "");
    for (int64_t ms = 0; ms <= 1000; ms += PERIOD_MS)
        scene_sample(scene, share, ms, 0);
    scene_end(scene, 10000);

    report(scene, true);
    assert_at("devices.0.scope", "device");
    assert_at("devices.0.utilization_percent.mean", "80");
}

static void energy_comes_from_the_counter_or_else_from_power(void **state)
{
    struct scene *scene = *state;
    line(scene, whole(scene, device(scene, "gpu"), METRIC_POWER), 100 * WATT, 0);
    line(scene, whole(scene, device(scene, "cpu"), METRIC_ENERGY), 5, 20 * UJ_A_MS_PER_WATT);
    uint32_t wraps = whole(scene, device(scene, "dram"), METRIC_ENERGY);
    scene_sample(scene, wraps, 0, 900000);
    scene_sample(scene, wraps, 100, 100000);
    scene_sample(scene, wraps, 200, 400000);
    scene_end(scene, 10000);
    report(scene, true);
    assert_at("devices.0.energy_j", "1000");
    assert_at("devices.0.energy_estimated", "true");
    assert_at("devices.1", "missing");
    assert_at("energy.0.energy_j", "200");
    assert_at("energy.0.power_w.mean", "20");
    assert_at("energy.0.energy_estimated", "false");
    assert_at("energy.0.energy_partial", "false");
    assert_at("energy.1.energy_j", "0.3");
    assert_at("energy.1.energy_partial", "true");
    report(scene, false);
    assert_says("1.00 kJ, estimated from power");
    assert_says("300 mJ, partial");
    scene->options.to_ns = 100 * MS;
    report(scene, true);
    assert_at("energy.1.energy_j", "null");
}

static void a_silent_or_lost_device_is_not_filled_in(void **state)
{
    struct scene *scene = *state;
    uint32_t gpu = device(scene, "gpu");
    line(scene, whole(scene, gpu, METRIC_BUSY_TIME), 0, MS / 2);
    line(scene, whole(scene, gpu, METRIC_POWER), 100 * WATT, 0);
    line(scene, whole(scene, device(scene, "npu"), METRIC_POWER), WATT, 0);
    uint32_t session = scene_session(scene, "a.onnx", CUDA);
    for (int64_t ms = 0; ms < 20000; ms += 1000)
        scene_add_run(scene, session, ms, 1000);
    recorder_retire(scene->recorder, gpu, scene_ns(15000));
    scene_end(scene, 20000);
    report(scene, true);
    assert_at("devices.0.utilization_percent.mean", "50");
    assert_at("devices.0.lost_at_s", "15");
    assert_at("devices.0.energy_j", "1000");
    assert_at("devices.0.energy_partial", "true");
    assert_at("devices.1.energy_j", "10");
    assert_at("devices.1.energy_partial", "true");
    assert_at("models.0.device_busy_ms_per_inference", "500");
    assert_at("models.0.device_costs.0.inferences_covered", "10");
}

static void runs_in_flight_share_the_targets_part_and_cpu_sessions_get_none(void **state)
{
    struct scene *scene = *state;
    uint32_t gpu = device(scene, "gpu");
    line(scene, whole(scene, gpu, METRIC_BUSY_TIME), 0, MS * 8 / 10);
    line(scene, track(scene, gpu, METRIC_BUSY_TIME, SCOPE_DEVICE_SHARE, ""), 0, MS * 4 / 10);
    line(scene, whole(scene, gpu, METRIC_ENERGY), 0, 80 * UJ_A_MS_PER_WATT);
    scene_add_run(scene, scene_session(scene, "cpu.onnx", CPU), 0, 10000);
    uint32_t big = scene_session(scene, "big.onnx", CUDA);
    uint32_t small = scene_session(scene, "small.onnx", "");
    for (int64_t ms = 0; ms < 10000; ms += 1000) {
        scene_add_run(scene, big, ms + 10, 60);
        scene_add_run(scene, small, ms + 70, 20);
    }
    scene_end(scene, 10000);
    report(scene, true);
    assert_at("models.0.joules_per_inference", "null");
    assert_at("models.0.device_busy_ms_per_inference", "null");
    assert_at("models.1.device_busy_ms_per_inference", "30");
    assert_at("models.1.joules_per_inference", "3");
    assert_at("models.1.joules_estimated", "true");
    assert_at("models.2.session_list.0.joules_per_inference", "1");
    report(scene, false);
    assert_says("device busy 30.0 ms, 3.00 J (estimated)");
    assert_says("the process's share, by time in flight");

    /* The run that began before the range still takes its part. */
    scene->options = (struct analysis_options){.from_ns = 1050 * MS, .to_ns = 1500 * MS};
    report(scene, true);
    assert_at("models.0.model", "small.onnx");
    assert_at("models.0.joules_per_inference", "1");
}

static void cpu_energy_goes_by_cpu_time_and_platform_meters_are_not_added(void **state)
{
    struct scene *scene = *state;
    line(scene, whole(scene, device(scene, "cpu"), METRIC_ENERGY), 0, 60 * UJ_A_MS_PER_WATT);
    line(scene, whole(scene, device(scene, "dram"), METRIC_ENERGY), 0, 6 * UJ_A_MS_PER_WATT);
    line(scene, whole(scene, device(scene, "platform"), METRIC_ENERGY), 0, 99 * UJ_A_MS_PER_WATT);
    line(scene, scene_track(scene, METRIC_CPU_TIME, SCOPE_SYSTEM, 0, 0), 0, 6 * MS);
    uint32_t session = scene_session(scene, "a.onnx", CPU);
    /* Each takes 3 CPUs of the 6 that are busy. */
    for (int64_t ms = 50; ms < 9000; ms += 500)
        scene_add_run(scene, session, ms, 200);
    scene_end(scene, 10000);
    report(scene, true);
    assert_at("models.0.device_costs.0.joules_per_inference", "6");
    assert_at("models.0.joules_per_inference", "6.6");
    assert_at("models.0.joules_estimated", "true");
    assert_at("models.0.device_busy_ms_per_inference", "null");
}

static void late_runs_of_a_long_recording_are_charged_once(void **state)
{
    struct scene *scene = *state;
    uint32_t gpu = device(scene, "gpu"), energy = whole(scene, gpu, METRIC_ENERGY);
    uint32_t all = whole(scene, gpu, METRIC_BUSY_TIME);
    uint32_t own = track(scene, gpu, METRIC_BUSY_TIME, SCOPE_DEVICE_SHARE, "");
    uint32_t session = scene_session(scene, "a.onnx", CUDA);
    for (int64_t ms = 0; ms <= 101000; ms += PERIOD_MS) {
        scene_sample(scene, all, ms, ms * MS / 2);
        scene_sample(scene, own, ms, ms * MS / 2);
        scene_sample(scene, energy, ms, ms * 100 * UJ_A_MS_PER_WATT);
        for (int64_t i = 0; ms >= 1000 && i < PERIOD_MS; i += 4)
            scene_add_run(scene, session, ms - 1000 + i, 4);
        if (ms % 1000 == 0)
            scene_flush(scene, ms);
    }
    recorder_retire(scene->recorder, session, scene_ns(101000));
    scene_end(scene, 101000);
    report(scene, true);
    assert_at("models.0.inferences", "25025");
    assert_at("models.0.device_costs.0.inferences_covered", "25025");
    assert_at("models.0.device_busy_ms_per_inference", "2");
    assert_at("models.0.joules_per_inference", "0.4");
    assert_at("models.0.joules_estimated", "false");
    assert_true(scene_analyse(scene)->devices.items[0]->energy.recent.intervals.capacity < 1000);
}

static void the_live_table_has_a_row_for_each_scope(void **state)
{
    struct scene *scene = *state;
    uint32_t gpu = device(scene, "gpu");
    line(scene, track(scene, gpu, METRIC_BUSY_TIME, SCOPE_DEVICE_SHARE, ""), 0, MS / 2);
    line(scene, whole(scene, gpu, METRIC_ENERGY), 0, 80 * UJ_A_MS_PER_WATT);
    scene_end(scene, 10000);
    scene_analyse(scene);
    static struct live_view view;
    analysis_live_view(scene->analysis, &view);
    struct buffer lines = {0};
    live_table_write(&lines, "", &view, &(struct text_style){80, false}, 24);
    snprintf(output, sizeof output, "%.*s", (int)lines.size, (char *)lines.bytes);
    buffer_free(&lines);
    assert_says("process     50.0%         -         -");
    assert_says("device         -         -    80.0 W");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(each_figure_has_its_scope_and_unknown_is_null),
        SCENE_TEST(a_share_that_ends_early_gives_way_to_the_device),
        SCENE_TEST(energy_comes_from_the_counter_or_else_from_power),
        SCENE_TEST(a_silent_or_lost_device_is_not_filled_in),
        SCENE_TEST(runs_in_flight_share_the_targets_part_and_cpu_sessions_get_none),
        SCENE_TEST(cpu_energy_goes_by_cpu_time_and_platform_meters_are_not_added),
        SCENE_TEST(late_runs_of_a_long_recording_are_charged_once),
        SCENE_TEST(the_live_table_has_a_row_for_each_scope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
