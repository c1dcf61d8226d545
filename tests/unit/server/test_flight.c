/* Triggers and snapshots on a made-up clock, where every time is exact. */
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "server/snapshot.h"
#include "timeline/metrics.h"
#include "timeline/tape.h"

#define START_NS (1000 * NS_PER_S)
#define MB (INT64_C(1) << 20)
#define FILE_HEADER_BYTES 12

struct stage {
    struct config_triggers triggers;
    struct trigger_watch *watch;
    struct feed *feed;
    struct recorder *recorder;
    uint32_t session, rss;
    int64_t now_ns;
    size_t fired;
    struct snapshot_cause cause;
};

static void count_firing(void *context, size_t index, const struct snapshot_cause *cause)
{
    (void)index;
    struct stage *stage = context;
    stage->fired++;
    stage->cause = *cause;
}

static bool pass_on(void *context, const uint8_t *chunk, size_t size)
{
    struct stage *stage = context;
    feed_chunk(stage->feed, chunk, size);
    trigger_watch_feed(stage->watch, chunk, size);
    return true;
}

static int set_stage(void **state)
{
    struct stage *stage = *state = calloc(1, sizeof *stage);
    stage->triggers.count = 1;
    stage->now_ns = START_NS;
    stage->watch = trigger_watch_create(&stage->triggers, count_firing, stage);
    stage->feed = feed_create(&(struct feed_options){.max_age_ns = 600 * NS_PER_S}, NULL);
    feed_begin(stage->feed, "app", NULL);
    stage->recorder = recorder_create(pass_on, stage);
    stage->session =
        recorder_define(stage->recorder, &(struct definition){.kind = DEFINITION_SESSION,
                                                              .session.model = "a.onnx"});
    stage->rss = recorder_define(
        stage->recorder, &(struct definition){.kind = DEFINITION_TRACK,
                                              .track = metric_track(METRIC_RSS, SCOPE_PROCESS)});
    return 0;
}

static int clear_stage(void **state)
{
    struct stage *stage = *state;
    recorder_destroy(stage->recorder);
    trigger_watch_destroy(stage->watch);
    feed_destroy(stage->feed);
    free(stage);
    return 0;
}

static void set_trigger(struct stage *stage, struct config_trigger trigger)
{
    stage->triggers.items[0] = trigger;
    trigger_watch_destroy(stage->watch);
    stage->watch = trigger_watch_create(&stage->triggers, count_firing, stage);
}

static void end_second(struct stage *stage)
{
    stage->now_ns += NS_PER_S;
    recorder_flush(stage->recorder, stage->now_ns, stage->now_ns, false);
}

static struct span run_of(const struct stage *stage, int64_t start_ns, int64_t end_ns)
{
    return (struct span){
        .kind = SPAN_INFERENCE, .session = stage->session, .start_ns = start_ns, .end_ns = end_ns};
}

static void run_each_second(struct stage *stage, int seconds, int64_t duration_ns)
{
    for (int i = 0; i < seconds; i++) {
        struct span span = run_of(stage, stage->now_ns, stage->now_ns + duration_ns);
        recorder_span(stage->recorder, &span);
        end_second(stage);
    }
}

static void hold_memory(struct stage *stage, int seconds, int64_t megabytes)
{
    for (int i = 0; i < seconds; i++) {
        recorder_sample(stage->recorder, stage->rss, stage->now_ns, megabytes * MB);
        end_second(stage);
    }
}

static void slow_runs_fire_once_in_each_cool_down(void **state)
{
    struct stage *stage = *state;
    set_trigger(stage, (struct config_trigger){.latency_ms = 50, .cooldown_seconds = 9.5});
    run_each_second(stage, 5, 50 * MS);
    assert_int_equal(stage->fired, 0);
    run_each_second(stage, 100, 51 * MS);
    assert_int_equal(stage->fired, 10);
    assert_int_equal(stage->cause.time_ns, START_NS + 95 * NS_PER_S + 50 * MS);
    assert_non_null(strstr(stage->cause.text, "a.onnx took 51"));
    stage->triggers.items[0].model = "b.onnx";
    run_each_second(stage, 20, 500 * MS);
    assert_int_equal(stage->fired, 10);
}

static void a_hung_run_fires_once(void **state)
{
    struct stage *stage = *state;
    set_trigger(stage, (struct config_trigger){.latency_ms = 2500});
    for (int second = 1; second <= 70; second++) {
        struct span span = run_of(stage, START_NS, stage->now_ns + NS_PER_S);
        (second < 70 ? recorder_open_span : recorder_span)(stage->recorder, &span);
        end_second(stage);
        assert_int_equal(stage->fired, second >= 3);
    }
}

static void memory_fires_again_only_after_it_has_fallen(void **state)
{
    struct stage *stage = *state;
    set_trigger(stage, (struct config_trigger){.memory_mb = 100, .cooldown_seconds = 10});
    hold_memory(stage, 3, 100);
    assert_int_equal(stage->fired, 0);
    for (int i = 0; i < 40; i++)
        hold_memory(stage, 1, i % 2 ? 95 : 101);
    assert_int_equal(stage->fired, 1);
    hold_memory(stage, 1, 80);
    hold_memory(stage, 1, 120);
    assert_int_equal(stage->fired, 2);
    /* A rise within the cool-down is put off, not lost. */
    hold_memory(stage, 1, 80);
    hold_memory(stage, 5, 120);
    assert_int_equal(stage->fired, 2);
    hold_memory(stage, 30, 120);
    assert_int_equal(stage->fired, 3);
}

static void a_death_fires_and_a_stop_does_not(void **state)
{
    struct stage *stage = *state;
    set_trigger(stage, (struct config_trigger){.target_exit = true});
    recorder_note(stage->recorder, &(struct note){NOTE_TARGET_RUNNING, stage->now_ns, 7, 0, ""});
    recorder_note(stage->recorder, &(struct note){NOTE_ROOT_ENDED, stage->now_ns, 8, 137, "api"});
    end_second(stage);
    assert_int_equal(stage->fired, 1);
    assert_string_equal(stage->cause.text, "api (pid 8) ended with status 137");
}

/* Records a run each second until the snapshot ends, and plays its bytes. */
static struct played save(struct stage *stage, int64_t after_ns, size_t max_bytes)
{
    const struct snapshot_cause cause = {"manual", stage->now_ns, UNKNOWN, "a test"};
    struct snapshot *snapshot =
        snapshot_begin(stage->feed, &cause, stage->now_ns + after_ns, max_bytes, NULL);
    assert_non_null(snapshot);
    struct buffer file = {0};
    do
        run_each_second(stage, 1, MS);
    while (snapshot_read(snapshot, &file));
    snapshot_destroy(snapshot);
    assert_true(file.size <= max_bytes);

    struct played played = {0};
    struct consumer consumer = played_consumer(&played);
    struct decoder *decoder = decoder_create(&consumer);
    for (size_t at = FILE_HEADER_BYTES; at < file.size;) {
        struct chunk_header header;
        assert_true(chunk_read_header(file.bytes + at, file.size - at, &header));
        assert_true(decoder_feed(decoder, file.bytes + at, CHUNK_HEADER_SIZE + header.stored_size));
        at += CHUNK_HEADER_SIZE + header.stored_size;
    }
    assert_true(decoder_finish(decoder, &played.losses));
    assert_false(played.losses.cut_short || played.losses.lost_chunks);
    decoder_destroy(decoder);
    buffer_free(&file);
    return played;
}

static void a_snapshot_holds_the_ring_and_the_seconds_after(void **state)
{
    struct stage *stage = *state;
    run_each_second(stage, 2000, MS);
    int64_t asked_ns = stage->now_ns;
    struct played played = save(stage, 4500 * MS, SIZE_MAX);
    assert_in_range(asked_ns - played.spans.items[0].start_ns, 600 * NS_PER_S, 631 * NS_PER_S);
    assert_int_equal(played.spans.items[played.spans.count - 1].start_ns, asked_ns + 4 * NS_PER_S);
    assert_int_equal(played.notes.items[0].kind, NOTE_SNAPSHOT);
    assert_int_equal(played.notes.items[0].time_ns, asked_ns);
    played_free(&played);
}

static void a_small_quota_keeps_what_is_nearest_the_cause(void **state)
{
    struct stage *stage = *state;
    run_each_second(stage, 500, MS);
    int64_t asked_ns = stage->now_ns;
    struct played played = save(stage, 3600 * NS_PER_S, 20000);
    assert_in_range(asked_ns - played.spans.items[0].start_ns, 30 * NS_PER_S, 200 * NS_PER_S);
    assert_true(played.spans.items[played.spans.count - 1].start_ns > asked_ns + 10 * NS_PER_S);
    played_free(&played);
    struct error error;
    assert_null(snapshot_begin(stage->feed, &stage->cause, 0, 100, &error));
    assert_non_null(strstr(error.text, "quota_mb"));
}

#define STAGED(test) cmocka_unit_test_setup_teardown(test, set_stage, clear_stage)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STAGED(slow_runs_fire_once_in_each_cool_down),
        STAGED(a_hung_run_fires_once),
        STAGED(memory_fires_again_only_after_it_has_fallen),
        STAGED(a_death_fires_and_a_stop_does_not),
        STAGED(a_snapshot_holds_the_ring_and_the_seconds_after),
        STAGED(a_small_quota_keeps_what_is_nearest_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
