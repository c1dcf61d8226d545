/* Made-up recordings go through a feed, and are read back as Prometheus would see them. */
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "export/prometheus.h"
#include "server/feed.h"
#include "server/shared_totals.h"
#include "timeline/metrics.h"
#include "timeline/recorder.h"

#define TO_WALL_NS (1700000000 * NS_PER_S)
#define APP "{target=\"app\"}"
#define MODEL "{target=\"app\",model=\"m.onnx\",provider=\"CUDA\""

static struct {
    struct feed *feed;
    struct recorder *recorder;
    int64_t now_ns;
    bool loses_chunks;
    struct buffer page;
} stage;

static bool pass_on(void *feed, const uint8_t *chunk, size_t size)
{
    if (!stage.loses_chunks)
        feed_chunk(feed, chunk, size);
    return !stage.loses_chunks;
}

static uint32_t define(struct definition definition)
{
    return recorder_define(stage.recorder, &definition);
}

static void begin(const char *title)
{
    assert_true(feed_begin(stage.feed, title, NULL));
    recorder_destroy(stage.recorder);
    stage.recorder = recorder_create(pass_on, stage.feed);
    define((struct definition){.kind = DEFINITION_RECORDING,
                               .recording = {.os = "linux", .cpu_count = 8, .hz = 50}});
}

static int set_stage(void **state)
{
    (void)state;
    memset(&stage, 0, sizeof stage);
    stage.feed = feed_create(&(struct feed_options){.max_age_ns = 60 * NS_PER_S}, NULL);
    stage.now_ns = 1000 * NS_PER_S;
    begin("app (pid 7), with 2 descendants");
    return 0;
}

static int clear_stage(void **state)
{
    (void)state;
    recorder_destroy(stage.recorder);
    feed_destroy(stage.feed);
    buffer_free(&stage.page);
    return 0;
}

static void flush_after(int64_t time_ns, bool last)
{
    stage.now_ns += time_ns;
    recorder_flush(stage.recorder, stage.now_ns, stage.now_ns + TO_WALL_NS, last);
}

static void scrape(const char *reader)
{
    struct totals_snapshot snapshot;
    assert_true(shared_totals_take(feed_totals(stage.feed), reader, &snapshot));
    buffer_clear(&stage.page);
    prometheus_write(&snapshot, &stage.page);
    buffer_add(&stage.page, "", 1);
    totals_snapshot_free(&snapshot);
}

static void flush_and_scrape(void)
{
    flush_after(NS_PER_S, false);
    scrape("");
}

/* Of the lines that begin so: how many there are, and the sum of their values. */
static int sum_of(const char *start, double *sum)
{
    char wanted[512];
    snprintf(wanted, sizeof wanted, "\ninferspy_%s", start);
    int count = 0;
    *sum = 0;
    for (const char *at = (char *)stage.page.bytes; (at = strstr(at, wanted)); count++) {
        const char *number = at = strchr(at + 1, '\n');
        while (*--number != ' ')
            continue;
        *sum += strtod(number, NULL);
    }
    return count;
}

/* -1 if there is no such line. */
static double value_of(const char *start)
{
    double sum;
    return sum_of(start, &sum) ? sum : -1;
}

#define expect(start, value) assert_near(value_of(start), value, 1e-6)

static uint32_t add_process(struct process_definition process)
{
    return define((struct definition){.kind = DEFINITION_PROCESS, .process = process});
}

static uint32_t add_session(int64_t pid, const char *model, const char *path)
{
    return define((struct definition){
        .kind = DEFINITION_SESSION,
        .session = {.pid = pid, .model = model, .path = path, .providers = "CUDA,CPU"}});
}

static uint32_t add_track(enum metric metric, enum track_scope scope, int64_t owner)
{
    struct track_definition track = metric_track(metric, scope);
    track.pid = track.device = owner;
    return recorder_track(stage.recorder, &track);
}

static void put(uint32_t track, int after_ms, int64_t value)
{
    recorder_sample(stage.recorder, track, stage.now_ns + after_ms * MS, value);
}

static void retire(uint32_t id, int after_ms)
{
    recorder_retire(stage.recorder, id, stage.now_ns + after_ms * MS);
}

static void infer(uint32_t session, int64_t duration_ns, enum span_outcome outcome)
{
    recorder_span(stage.recorder, &(struct span){.kind = SPAN_INFERENCE,
                                                 .outcome = (uint8_t)outcome,
                                                 .session = session,
                                                 .start_ns = stage.now_ns - duration_ns,
                                                 .end_ns = stage.now_ns,
                                                 .thread_cpu_ns = MS,
                                                 .pool_cpu_ns = 2 * MS,
                                                 .thread_wait_ns = UNKNOWN,
                                                 .pool_wait_ns = UNKNOWN});
}

static void counts_outlast_the_ring_and_the_recording(void **state)
{
    (void)state;
    add_process((struct process_definition){.pid = 7});
    uint32_t session = add_session(7, "m.onnx", "/m.onnx");
    flush_and_scrape();
    expect("inferences_total" MODEL, 0);
    for (int i = 0; i < 600; i++) {
        infer(session, MS + i % 2, OUTCOME_OK);
        flush_after(NS_PER_S, false);
    }
    struct feed_extent ring;
    feed_extent(stage.feed, &ring);
    assert_true(ring.start.position > 400);
    flush_after(NS_PER_S, true);
    scrape("");
    expect("agent_recording ", 0);
    expect("sessions" MODEL, 0);

    begin("app (pid 8)");
    session = add_session(8, "m.onnx", "/m.onnx");
    infer(session, 400 * NS_PER_S, OUTCOME_OK);
    infer(session, MS, OUTCOME_FAILED);
    infer(session, MS, OUTCOME_UNFINISHED);
    flush_and_scrape();
    expect("inferences_total" MODEL, 602);
    expect("inference_failures_total" MODEL, 1);
    expect("inferences_unfinished_total" MODEL, 1);
    expect("inference_duration_seconds_bucket" MODEL ",le=\"0.0006\"}", 0);
    expect("inference_duration_seconds_bucket" MODEL ",le=\"0.001\"}", 300);
    expect("inference_duration_seconds_bucket" MODEL ",le=\"300\"}", 600);
    expect("inference_duration_seconds_bucket" MODEL ",le=\"+Inf\"}", 601);
    expect("inference_duration_seconds_sum" MODEL, 400.6);
    expect("inference_cpu_seconds_total" MODEL, 603 * 0.003);
    expect("inference_cpu_wait_seconds_total", -1);
    expect("sessions" MODEL, 1);
    expect("agent_lost_chunks_total", 0);
}

static void each_reader_has_the_peak_of_the_sum(void **state)
{
    (void)state;
    scrape("slow");
    uint32_t first = add_track(METRIC_RSS, SCOPE_PROCESS, 7);
    uint32_t second = add_track(METRIC_RSS, SCOPE_PROCESS, 8);
    add_process((struct process_definition){.pid = 7});
    add_process((struct process_definition){.pid = 8});
    static const int64_t sizes[][2] = {{100, 100}, {900, 100}, {100, 800}, {100, 200}};
    for (int i = 0; i < 4; i++) {
        put(first, 20 * i, sizes[i][0]);
        put(second, 20 * i, sizes[i][1]);
    }
    infer(add_session(7, "m.onnx", ""), 5 * MS, OUTCOME_OK);
    flush_and_scrape();
    expect("process_resident_memory_bytes" APP, 300);
    expect("process_resident_memory_peak_bytes" APP, 1000);
    expect("inference_duration_peak_seconds", 0.005);
    flush_and_scrape();
    expect("process_resident_memory_peak_bytes" APP, 300);
    expect("inference_duration_peak_seconds", -1);
    scrape("new");
    expect("process_resident_memory_peak_bytes" APP, 300);
    scrape("slow");
    expect("process_resident_memory_peak_bytes" APP, 1000);

    retire(first, 0);
    retire(second, 0);
    flush_and_scrape();
    expect("process_resident_memory_bytes", -1);
    flush_and_scrape();
    expect("process_resident_memory_peak_bytes", -1);
}

static void a_burst_of_cpu_shows_and_a_long_stretch_is_no_burst(void **state)
{
    (void)state;
    add_process((struct process_definition){.pid = 7});
    uint32_t cpu = add_track(METRIC_CPU_TIME, SCOPE_PROCESS, 7);
    for (int i = 0; i <= 40; i++)
        put(cpu, 20 * i, 5 * NS_PER_S + min_i64(i, 10) * 60 * MS);
    flush_and_scrape();
    expect("process_cpu_seconds_total" APP, 0.6);
    expect("process_cpu_peak_cores" APP, 3);
    for (int i = 0; i < 9; i++)
        flush_and_scrape();
    expect("process_cpu_peak_cores" APP, 0);
    put(cpu, 800, 5600 * MS + 10 * NS_PER_S);
    flush_and_scrape();
    expect("process_cpu_peak_cores" APP, 1);
}

static void a_reaped_childs_io_counts_once(void **state)
{
    (void)state;
    add_process((struct process_definition){.pid = 7});
    uint32_t parent = add_track(METRIC_IO_READ, SCOPE_PROCESS, 7);
    uint32_t child = add_track(METRIC_IO_READ, SCOPE_PROCESS, 8);
    put(parent, 0, 0);
    put(child, 0, 0);
    put(child, 20, 500);
    flush_and_scrape();
    uint32_t process = add_process((struct process_definition){.pid = 8, .parent_pid = 7});
    flush_and_scrape();
    expect("process_io_read_bytes_total" APP, 500);
    retire(child, 0);
    retire(process, 0);
    put(parent, 0, 530);
    flush_and_scrape();
    expect("process_io_read_bytes_total" APP, 530);
    expect("processes" APP, 1);
    expect("processes_seen_total" APP, 2);
}

static void churn_overflows_without_losing_a_count_and_then_expires(void **state)
{
    (void)state;
    for (int i = 1; i <= 1000; i++) {
        char name[32];
        snprintf(name, sizeof name, "c%d", i / 8);
        uint32_t process = add_process(
            (struct process_definition){.pid = i, .target = "web", .container = name, .pod = "p"});
        snprintf(name, sizeof name, "m%d", i);
        uint32_t session = add_session(i, name, "");
        infer(session, MS, OUTCOME_OK);
        retire(session, 0);
        retire(process, 0);
        flush_after(10 * MS, false);
    }
    recorder_note(stage.recorder, &(struct note){NOTE_ROOT_ENDED, stage.now_ns, 1000, 0, "web"});
    flush_and_scrape();
    double sum;
    assert_in_range(sum_of("inferences_total{", &sum), TOTALS_MAX_MODELS,
                    TOTALS_MAX_MODELS + TOTALS_MAX_TARGETS + 1);
    assert_near(sum, 1000, 0);
    assert_int_equal(sum_of("processes_seen_total{", &sum), TOTALS_MAX_TARGETS + 1);
    assert_near(sum, 1000, 0);
    expect("inferences_total{target=\"web\",container_id=\"c0\",pod=\"p\",model=\"m1\"", 1);
    expect("target_exits_total{target=\"(other)\"}", 1);
    assert_true(value_of("agent_label_overflows_total") > 1000 - TOTALS_MAX_MODELS);

    flush_after(10 * NS_PER_S, false);
    flush_after(TOTALS_LINGER_NS, false);
    scrape("");
    assert_null(strstr((char *)stage.page.bytes, "container_id"));
}

static void models_that_are_long_gone_give_way(void **state)
{
    (void)state;
    add_session(7, "m.onnx", "");
    add_process((struct process_definition){.pid = 7});
    for (int i = 1; i < TOTALS_MAX_MODELS; i++) {
        char name[32];
        snprintf(name, sizeof name, "m%d", i);
        uint32_t session = add_session(7, name, "");
        flush_after(MS, false);
        retire(session, 0);
    }
    flush_after(MS, false);
    flush_after(TOTALS_LINGER_NS, false);
    add_session(7, "model.onnx", "/models/a\"b\n/1/model.onnx");
    add_session(7, "model.onnx", "C:\\bert\\onnx\\model.onnx");
    flush_and_scrape();
    expect("sessions{target=\"app\",model=\"a\\\"b\\n/1/model.onnx\"", 1);
    expect("sessions{target=\"app\",model=\"bert\\\\onnx\\\\model.onnx\"", 1);
    expect("sessions" MODEL, 1);
    expect("agent_label_overflows_total", 0);
}

static void devices_are_in_base_units_and_a_lost_one_keeps_only_its_counters(void **state)
{
    (void)state;
    uint32_t device =
        define((struct definition){.kind = DEFINITION_DEVICE, .device = {"gpu", "0", "G", "x"}});
    uint32_t energy = add_track(METRIC_ENERGY, SCOPE_DEVICE, device);
    uint32_t heat = add_track(METRIC_TEMPERATURE, SCOPE_DEVICE, device);
    static const int64_t microjoules[] = {7000000, 9000000, 1000000, 1500000};
    for (int i = 0; i < 4; i++)
        put(energy, i, microjoules[i]);
    put(heat, 0, 333150);
    flush_and_scrape();
    expect("device_temperature_celsius{device=\"0\",kind=\"gpu\",name=\"G\"}", 60);
    retire(energy, 0);
    retire(heat, 0);
    flush_and_scrape();
    expect("device_temperature_celsius", -1);
    expect("device_energy_joules_total", 2.5);
}

static void our_own_health_is_told(void **state)
{
    (void)state;
    recorder_note(stage.recorder, &(struct note){NOTE_DROPPED, stage.now_ns, 0, 12, "spans"});
    recorder_note(stage.recorder, &(struct note){NOTE_RATE_CHANGE, stage.now_ns, 0, 25, ""});
    recorder_unavailable(stage.recorder, "sessions", "why", "fix");
    flush_after(NS_PER_S, false);
    stage.loses_chunks = true;
    flush_after(NS_PER_S, false);
    stage.loses_chunks = false;
    flush_and_scrape();
    expect("agent_dropped_events_total", 12);
    expect("agent_lost_chunks_total", 1);
    expect("agent_sampling_period_seconds", 0.04);
    expect("agent_unavailable{what=\"sessions\"}", 1);
}

static void note_slow(void *count, const struct slow_inference *inference)
{
    ++*(int *)count;
    assert_string_equal(inference->labels[LABEL_MODEL], "m.onnx");
    assert_int_equal(inference->start_wall_ns, inference->span->start_ns + TO_WALL_NS);
}

static void the_hook_hears_only_of_slow_inferences(void **state)
{
    (void)state;
    int count = 0;
    shared_totals_on_slow(feed_totals(stage.feed), 5 * MS, note_slow, &count);
    uint32_t session = add_session(7, "m.onnx", "");
    for (int ms = 3; ms <= 6; ms++)
        infer(session, ms * MS, OUTCOME_OK);
    flush_after(NS_PER_S, true);
    assert_int_equal(count, 2);
}

#define STAGED(test) cmocka_unit_test_setup_teardown(test, set_stage, clear_stage)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STAGED(counts_outlast_the_ring_and_the_recording),
        STAGED(each_reader_has_the_peak_of_the_sum),
        STAGED(a_burst_of_cpu_shows_and_a_long_stretch_is_no_burst),
        STAGED(a_reaped_childs_io_counts_once),
        STAGED(churn_overflows_without_losing_a_count_and_then_expires),
        STAGED(models_that_are_long_gone_give_way),
        STAGED(devices_are_in_base_units_and_a_lost_one_keeps_only_its_counters),
        STAGED(our_own_health_is_told),
        STAGED(the_hook_hears_only_of_slow_inferences),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
