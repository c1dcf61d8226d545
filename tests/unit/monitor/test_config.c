/* The configuration file, and the adaptive rate and the storage that it sets. */
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "monitor/config_options.h"
#include "monitor/schedule.h"
#include "sources/devices/backend.h"
#include "timeline/chunk.h"

static struct config config;
static struct error error;

static bool parse_bytes(const char *text, size_t size)
{
    config_free(&config);
    return config_parse(&config, "etc/m.yaml", text, size, &error);
}

static void accepts(const char *text)
{
    if (!parse_bytes(text, strlen(text)))
        fail_msg("%s", error.text);
}

static void refuses(const char *text, int line, const char *said)
{
    char place[32];
    snprintf(place, sizeof place, "etc/m.yaml:%d: ", line);
    if (parse_bytes(text, strlen(text)))
        fail_msg("accepted: %.200s", text);
    if (strncmp(error.text, place, strlen(place)) != 0 || !strstr(error.text, said))
        fail_msg("wanted line %d and \"%s\" in: %s", line, said, error.text);
}

static void the_example_becomes_options(void **state)
{
    (void)state;
    config_free(&config);
    assert_true(config_load(&config, FIXTURES "/../../examples/monitoring.yaml", &error));
    struct monitor_options options = {0};
    config_to_options(&config, &options);
    assert_int_equal(options.hz, 50);
    assert_int_equal(options.sources.process_left_out,
                     PROCESS_FIGURE_THREADS | PROCESS_FIGURE_HANDLES);
    assert_null(options.sources.gpu);
    assert_int_equal(options.sources.device_hz, 10);
    assert_int_equal(options.sources.device_left_out, DEVICE_FIGURE_CLOCKS);
    assert_int_equal(options.sources.stack_choice, STACKS_PYTHON_FIRST);
    assert_int_equal(options.sources.stacks_hz, 0);
    assert_int_equal(options.profile_ns, 30 * NS_PER_S);
    assert_near(options.adaptive.high_percent, 5, 0);
    assert_near(options.adaptive.low_percent, 2, 0);
    assert_false(config.etw.enabled);
    assert_string_equal(config.etw.list,
                        "Microsoft-Windows-Kernel-Process,Microsoft-Windows-Kernel-Memory");
    assert_int_equal(config.etw.buffer_size_mb, 64);
    assert_int_equal(config_retention(&config, 50).age_ns, 2000 * NS_PER_S);
    assert_int_equal(config_line(&config, &config.etw.buffer_size_mb), 10);
}

static void lists_aliases_and_merges_are_read(void **state)
{
    (void)state;
    accepts("monitoring:\r\n"
            "  profiling: {trigger: triggers}\r\n"
            "  storage: {max_samples: 1_000}\r\n"
            "  targets: [{path: 'C:\\srv\\app.exe'}, {pid: 7}, {all_ort: yes, label: all}]\r\n"
            "  server: {token_file: token, listen: \"[::1]:80\"}\r\n"
            "  snapshots: {directory: /var/x}\r\n"
            "  exporters: {otlp: {headers: {a: b, c: 1}}}\r\n"
            "  adaptive: {high_percent: 1}\r\n"
            "  triggers:\r\n"
            "    - &slow {latency_ms: 1.5, after_seconds: 0, model: a.onnx}\r\n"
            "    - {model: b.onnx, <<: *slow, stacks: false}\r\n");
    assert_int_equal(config.storage.max_samples, 1000);
    assert_int_equal(config.targets.count, 3);
    assert_string_equal(config.targets.items[0].label, "app.exe");
    assert_string_equal(config.targets.items[1].label, "7");
    assert_true(config.targets.items[2].all_ort);
    assert_string_equal(config.server.token_file, "etc/token");
    assert_string_equal(config.snapshots.directory, "/var/x");
    assert_string_equal(config.exporters.otlp.headers.items[1].value, "1");
    assert_near(config.adaptive.low_percent, 0.4, 1e-9);
    const struct config_trigger *triggers = config.triggers.items;
    assert_true(triggers[0].stacks && !triggers[1].stacks);
    assert_string_equal(triggers[1].model, "b.onnx");
    assert_near(triggers[1].latency_ms, 1.5, 0);
    assert_near(triggers[1].after_seconds, 0, 0);
    assert_near(triggers[1].cooldown_seconds, 300, 0);
    accepts("monitoring:\n  targets:\n  gpu:\n---\n");
}

#define M "monitoring:\n  "

static void each_mistake_names_its_line_and_its_fix(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int line;
        const char *said;
    } mistakes[] = {
        {M "proces: {}", 2, "unknown key 'proces' in monitoring; did you mean 'process'?"},
        {M "process:\n    sampling_rate: 5", 3, "did you mean 'sampling_rate_hz'?"},
        {M "process:\n    Sampling-Rate-Hz: 5", 3, "did you mean 'sampling_rate_hz'?"},
        {M "triggers: [{latency_s: 5}]", 2, "did you mean 'latency_ms'?"},
        {M "storage:\n  max_samples: 5", 3, "belongs under monitoring.storage"},
        {"process: {}", 1, "belongs under monitoring"},
        {M "etw: {zzzzzz: 1}", 2, "the keys here are enabled, providers, buffer_size_mb"},
        {M "etw: {enabled:true}", 2, "space after the colon"},
        {M "etw:\n    enabled: ture", 3, "did you mean 'true'?"},
        {M "etw: true", 2, "etw takes keys such as \"enabled:\""},
        {M "etw:\n    providers:\n      - ort\n      - kernal", 5, "'kernal' is none of"},
        {M "process:\n    metrics:\n      - cpu\n      - memroy", 5, "did you mean 'memory'?"},
        {M "process: {metrics: [io]}", 2, "did you mean 'io_counters'?"},
        {M "process:\n    metrics: cpu, memory", 3, "a list is written [a, b]"},
        {M "process: {sampling_rate_hz: 0}", 2, "whole number from 1 to 1000, not '0'"},
        {M "process: {sampling_rate_hz: 2.5}", 2, "whole number"},
        {M "process: {sampling_rate_hz: 50Hz}", 2, "with no unit"},
        {M "process: {sampling_rate_hz: .nan}", 2, "not '.nan'"},
        {M "process: {sampling_rate_hz: [5]}", 2, "takes one value, not a list"},
        {M "process:\n    sampling_rate_hz:\n    backend: psutil", 3, "has no value"},
        {M "storage:\n    max_samples: 100,000", 3, "without a comma"},
        {M "storage: {compression: zstd}", 2, "choose from lz4, none"},
        {M "gpu: {backend: cuda}", 2, "gpu.backend takes one of auto, none, nvml"},
        {M "gpu: {}\n  etw: {}\n  gpu: {}", 4, "given twice in monitoring, first on line 2"},
        {M "server: {listen: 'localhost:99999'}", 2, "port up to 65535"},
        {M "exporters: {otlp: {endpoint: 'collector:4318'}}", 2, "begins with http://"},
        {M "exporters: {otlp: {headers: {a: \"x\\r\\ny\"}}}", 2, "control character"},
        {M "hook_socket: \"a\\0b\"", 2, "control character"},
        {M "targets:\n  - name: a\n  - name: b\n    pid: 4", 4, "exactly one of"},
        {M "targets: [app.py]", 2, "as in \"- name: app.py\""},
        {M "targets: [{name: /srv/app}]", 2, "write path:"},
        {M "triggers: [{memory_mb: 5, model: m}]", 2, "only with latency_ms"},
        {M "process: {metrics: cpu}\n  triggers: [{memory_mb: 5}]", 1,
         "on line 3 could never fire"},
        {M "adaptive: {low_percent: 6}", 2, "must be below high_percent"},
        {"monitoring:\n\tprocess: {}", 2, "spaces"},
        {M "process: {metrics: [cpu}\n", 2, "close the ["},
        {M "hook_socket: \"C:\\path\"", 2, "single quotes"},
        {M "gpu: *other", 2, "undefined alias"},
        {M "gpu: {}\n  hook_socket: caf\xE9 x", 3, "save the file as UTF-8"},
        {M "gpu: {}\n---\nmonitoring: {}", 4, "a second document"},
        {M "gpu:\xC2\xA0{}", 2, "line 2 has a no-break space"},
        {"# nothing\n", 1, "the file is empty"},
        {"- a", 1, "remove the dashes"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        refuses(mistakes[i].text, mistakes[i].line, mistakes[i].said);
}

static const char *repeated(const char *start, const char *piece, size_t count, const char *end)
{
    static char text[300000];
    size_t length = (size_t)snprintf(text, sizeof text, "%s", start);
    for (size_t i = 0; i <= count; i++)
        length +=
            (size_t)snprintf(text + length, sizeof text - length, "%s", i < count ? piece : end);
    return text;
}

static void limits_are_kept(void **state)
{
    (void)state;
    refuses(repeated(M "gpu: ", "[", 100000, ""), 2, "nested more than 16 deep");
    refuses(repeated(M "gpu: [", "a,", 20000, "]"), 2, "more than 10000 keys and values");
    refuses(repeated(M "hook_socket: ", "a", 5000, ""), 2, "longer than 4095 bytes");
    refuses(repeated(M "targets: [", "{pid: 1},", 65, "]"), 2, "at most 64 items");
    accepts(repeated(M "targets: [", "{pid: 1},", 64, "]"));
    refuses(M "gpu: &a {<<: *a}", 2, "merges go more than 16 deep");
    refuses(M "gpu: {<<: [&a {}, &b {<<: [*a,*a,*a,*a,*a,*a]}, &c {<<: [*b,*b,*b,*b,*b,*b]},"
              " &d {<<: [*c,*c,*c,*c,*c,*c]}, {<<: [*d,*d,*d,*d,*d,*d]}]}",
            2, "number more than 1000");
    refuses("&a {monitoring: *a}", 1, "unknown key 'monitoring'");
    const char *large = repeated("", "#", 270000, "");
    assert_false(parse_bytes(large, strlen(large)));
    assert_non_null(strstr(error.text, "larger than 256 KiB"));
}

static void a_damaged_file_is_read_or_refused_with_a_line(void **state)
{
    (void)state;
    static const char sound[] =
        M "etw: {providers: [ort, gpu]}\n  triggers:\n    - &t {latency_ms: 5}\n"
          "    - {<<: *t}\n  exporters: {otlp: {headers: {a: 'b'}}}\n";
    static const char marks[] = "{}[]:,&*-?!|>'\"\n <~0";
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        char text[sizeof sound];
        memcpy(text, sound, sizeof text);
        for (int i = 0; i <= round % 3; i++)
            text[unit_random(&seed) % (sizeof text - 1)] = marks[unit_random(&seed) % sizeof marks];
        if (!parse_bytes(text, sizeof text - 1))
            assert_in_range(strtol(error.text + strlen("etc/m.yaml:"), NULL, 10), 1, 12);
    }
}

/* The adaptive rate, on a made-up machine: each second costs `fixed` and `each` for a sample. */

struct trial {
    struct adaptive adaptive;
    int64_t now_ns, cpu_ns;
    int drops, climbs;
};

static struct trial trial_at(int hz, double high, double low)
{
    return (struct trial){adaptive_from((struct adaptive_bounds){high, low, 1}, hz),
                          .now_ns = NS_PER_S};
}

static void spend(struct trial *trial, int seconds, double fixed_percent, double each_percent)
{
    for (int i = 0; i < seconds; i++) {
        int before = trial->adaptive.hz;
        trial->now_ns += NS_PER_S;
        trial->cpu_ns += (int64_t)((fixed_percent + each_percent * before) / 100 * NS_PER_S);
        bool changed = adaptive_observe(&trial->adaptive, trial->now_ns, trial->cpu_ns);
        assert_int_equal(changed, trial->adaptive.hz != before);
        assert_in_range(trial->adaptive.hz, 1, trial->adaptive.wanted_hz);
        trial->drops += trial->adaptive.hz < before;
        trial->climbs += trial->adaptive.hz > before;
    }
}

static void a_steady_load_settles_and_the_rate_comes_back(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (int round = 0; round < 2000; round++) {
        int hz = 1 + (int)(unit_random(&seed) % 1000);
        double low = round % 2 ? 2 : 4.9, fixed = (double)(unit_random(&seed) % 70) / 10;
        double each = (double)(unit_random(&seed) % 10000) / 100 / hz;
        struct trial trial = trial_at(hz, 5, low);
        spend(&trial, 120, fixed, each);
        assert_true(trial.adaptive.hz == 1 || fixed + each * trial.adaptive.hz <= 5.001);
        if (fixed + each * hz < 4.999)
            assert_int_equal(trial.drops, 0);
        int drops = trial.drops;
        spend(&trial, 600, fixed, each);
        assert_int_equal(trial.drops, drops);
        spend(&trial, 120, 0.1, 1.0 / hz);
        assert_int_equal(trial.adaptive.hz, hz);
        assert_int_equal(trial.drops, drops);
    }
}

static void spikes_and_swings_do_not_swing_the_rate(void **state)
{
    (void)state;
    struct trial spiky = trial_at(100, 5, 2);
    for (int i = 0; i < 100; i++) {
        spend(&spiky, 1, 60, 0.01);
        spend(&spiky, 3, 0, 0.01);
    }
    assert_int_equal(spiky.drops, 0);

    struct trial swinging = trial_at(100, 5, 2);
    for (int i = 0; i < 500; i++) {
        spend(&swinging, 10, 0, 0.2);
        spend(&swinging, 30, 0, 0.01);
    }
    assert_in_range(swinging.climbs, 1, 8);
    spend(&swinging, 3600, 0, 0.01);
    assert_int_equal(swinging.adaptive.hz, 100);

    struct trial fixed = trial_at(100, 0, 0);
    spend(&fixed, 100, 90, 0);
    assert_int_equal(fixed.drops, 0);
}

static void a_change_of_rate_makes_no_sample_late_and_lanes_follow(void **state)
{
    (void)state;
    struct source_context context = {.sample_period_ns = 10 * MS};
    struct lane lane = lane_every(&context, 100 * MS);
    struct schedule schedule = schedule_from(NS_PER_S, context.sample_period_ns);
    schedule_tick(&schedule, NS_PER_S);
    schedule_change(&schedule, NS_PER_S, context.sample_period_ns = 500 * MS);
    int restated = 0;
    for (int64_t now_ns; (now_ns = schedule_wake_ns(&schedule)) <= 3 * NS_PER_S;) {
        struct tick tick = schedule_tick(&schedule, now_ns);
        restated += lane_is_due(&lane, &tick) && lane.was_repaced;
    }
    assert_int_equal(schedule.samples, 5);
    assert_int_equal(schedule.late_samples, 0);
    assert_int_equal(lane.period_ns, 500 * MS);
    assert_int_equal(restated, 1);
}

static void an_uncompressed_chunk_of_any_size_is_read_back(void **state)
{
    (void)state;
    struct buffer records = {0}, chunk = {0};
    for (uint8_t unpacked[600]; records.size < sizeof unpacked; buffer_add_varint(&records, 'a')) {
        struct chunk_header header = {.uncompressed = true};
        assert_true(chunk_seal(&chunk, &header, &records));
        assert_true(chunk_read_header(chunk.bytes, chunk.size, &header));
        assert_true(header.stored_size > records.size);
        assert_true(chunk_unpack(chunk.bytes, &header, unpacked));
        if (records.size)
            assert_memory_equal(unpacked, records.bytes, records.size);
    }
    buffer_free(&records);
    buffer_free(&chunk);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_example_becomes_options),
        cmocka_unit_test(lists_aliases_and_merges_are_read),
        cmocka_unit_test(each_mistake_names_its_line_and_its_fix),
        cmocka_unit_test(limits_are_kept),
        cmocka_unit_test(a_damaged_file_is_read_or_refused_with_a_line),
        cmocka_unit_test(a_steady_load_settles_and_the_rate_comes_back),
        cmocka_unit_test(spikes_and_swings_do_not_swing_the_rate),
        cmocka_unit_test(a_change_of_rate_makes_no_sample_late_and_lanes_follow),
        cmocka_unit_test(an_uncompressed_chunk_of_any_size_is_read_back),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    config_free(&config);
    return failed;
}
