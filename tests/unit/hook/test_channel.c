#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "hook/channel_writer.h"
#include "os/clock.h"
#include "os/thread.h"
#include "sources/onnxruntime/channel_reader.h"

#define PID 42
#define WRITERS 4
#define RUNS_PER_WRITER 50000

static const char shapes[] = "input_ids[1,128] attention_mask[1,128] token_type_ids[1,128]";

struct bench {
    void *memory;
    struct channel_reader reader;
    uint32_t ring;
    int64_t counts[ACTIVITY_SAMPLE];
    uint64_t key_sum;
    struct activity last;
    char last_text[CHANNEL_RECORD_MAX], last_model[CHANNEL_RECORD_MAX];
};

static void take(void *context, const struct activity *activity)
{
    struct bench *bench = context;
    assert_int_equal(activity->pid, PID);
    assert_in_range(activity->time_ns, bench->reader.earliest_ns, os_clock_ns());
    bench->counts[activity->kind]++;
    bench->last = *activity;
    const char *text = activity->text ? activity->text : "";
    assert_true(strlen(text) < sizeof bench->last_text);
    memcpy(bench->last_text, text, strlen(text) + 1);
    if (activity->kind == ACTIVITY_RUN_BEGIN)
        bench->key_sum += activity->run.key;
    if (activity->kind == ACTIVITY_SESSION_READY) {
        const char *model = activity->session.facts->model;
        memcpy(bench->last_model, model, strlen(model) + 1);
    }
}

static void drain(struct bench *bench)
{
    channel_reader_drain(&bench->reader, &(struct activity_sink){take, bench});
}

static int set_up(void **state)
{
    const size_t alignment = _Alignof(struct channel);
    struct bench *bench = *state = calloc(1, sizeof *bench);
    assert_non_null(bench);
    char *memory = bench->memory = calloc(1, sizeof(struct channel) + alignment);
    assert_non_null(memory);
    bench->reader.channel = (void *)(memory + alignment - (uintptr_t)memory % alignment);
    bench->reader.pid = PID;
    bench->reader.earliest_ns = os_clock_ns();
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;
    free(bench->memory);
    free(bench);
    return 0;
}

static bool write_run(struct channel *channel, uint32_t *ring, uint8_t kind, uint64_t key,
                      const char *text)
{
    struct run_event run = {{.kind = kind, .tid = 7, .time_ns = os_clock_ns(), .key = key}, 5, 9};
    return channel_write(channel, ring, kind == EVENT_RUN_BEGIN ? REACH_RUN_BEGIN : REACH_RUN_END,
                         &(struct channel_record){&run.event, sizeof run, text, strlen(text)});
}

static bool begin(struct bench *bench, uint64_t key)
{
    return write_run(bench->reader.channel, &bench->ring, EVENT_RUN_BEGIN, key, shapes);
}

static bool write_session(struct bench *bench)
{
    static const char texts[] = "unnamed\0/models/a.onnx\0CPU\0001.20.1\0c-api\0\0";
    struct session_event session = {
        .event = {.kind = EVENT_SESSION_READY, .tid = 7, .time_ns = os_clock_ns(), .key = 5}};
    struct channel_record record = {&session.event, sizeof session, texts, sizeof texts};
    return channel_write(bench->reader.channel, &bench->ring, REACH_SESSION, &record);
}

static void records_become_activity(void **state)
{
    struct bench *bench = *state;
    assert_true(write_session(bench));
    assert_true(begin(bench, 11));
    drain(bench);
    assert_string_equal(bench->last_model, "a.onnx");
    assert_string_equal(bench->last_text, shapes);
    assert_int_equal(bench->last.tid, 7);
    assert_int_equal(bench->last.run.key, 11);
    assert_int_equal(bench->last.run.session, 5);
    assert_int_equal(bench->last.run.thread_cpu_ns, 9);
    assert_true(bench->reader.saw_session);
}

static void a_drained_channel_stays_in_its_first_ring(void **state)
{
    struct bench *bench = *state;
    bench->reader.channel->rings[0].head = bench->reader.channel->rings[0].tail =
        bench->reader.tails[0] = UINT32_MAX - 4095; /* so the positions wrap too */
    for (uint64_t key = 1; key <= 20000; key++) {
        assert_true(begin(bench, key));
        if (key % 100 == 0)
            drain(bench);
    }
    assert_int_equal(bench->key_sum, 20000 * 20001 / 2);
    assert_int_equal(bench->reader.damaged, 0);
    assert_int_equal(bench->reader.channel->rings_used, 1);
}

static void a_flood_leaves_room_for_sessions_and_ends(void **state)
{
    struct bench *bench = *state;
    int64_t begun = 0;
    while (begin(bench, 1))
        begun++;
    assert_true(begun > 200000);
    assert_true(channel_reader_is_filling(&bench->reader));
    int64_t sessions = 0;
    while (write_session(bench))
        sessions++;
    assert_true(sessions > 10000);
    for (int i = 0; i < 50000; i++)
        assert_true(write_run(bench->reader.channel, &bench->ring, EVENT_RUN_END, 1, ""));
    assert_false(begin(bench, 1));

    drain(bench);
    assert_int_equal(bench->counts[ACTIVITY_RUN_BEGIN], begun);
    assert_int_equal(bench->counts[ACTIVITY_SESSION_READY], sessions);
    assert_int_equal(bench->counts[ACTIVITY_RUN_END], 50000);
    assert_false(channel_reader_is_filling(&bench->reader));
    assert_true(begin(bench, 1));
}

static void a_writer_stopped_mid_record_holds_up_nobody(void **state)
{
    struct bench *bench = *state;
    struct channel *channel = bench->reader.channel;
    assert_true(begin(bench, 1));
    channel->rings[0].taken = 1;
    memset(channel->bytes[0] + channel->rings[0].head, 0xff, 20);
    assert_true(begin(bench, 2));
    drain(bench);
    assert_int_equal(bench->key_sum, 3);
    assert_int_equal(bench->reader.damaged, 0);
}

static void write_many(void *channel)
{
    uint32_t ring = 0;
    for (uint64_t key = 1; key <= RUNS_PER_WRITER; key++)
        write_run(channel, &ring, EVENT_RUN_BEGIN, key, shapes);
}

static void threads_lose_nothing(void **state)
{
    struct bench *bench = *state;
    struct os_thread *threads[WRITERS];
    for (int i = 0; i < WRITERS; i++)
        assert_non_null(threads[i] = os_thread_start("writer", write_many, bench->reader.channel));
    for (int i = 0; i < WRITERS; i++) {
        drain(bench);
        os_thread_join(threads[i]);
    }
    drain(bench);
    assert_int_equal(bench->counts[ACTIVITY_RUN_BEGIN], WRITERS * RUNS_PER_WRITER);
    assert_int_equal(bench->key_sum,
                     (uint64_t)WRITERS * RUNS_PER_WRITER * (RUNS_PER_WRITER + 1) / 2);
    assert_int_equal(bench->reader.damaged, 0);
}

static void losses_are_counted_once(void **state)
{
    struct bench *bench = *state;
    bench->reader.channel->lost[LOSS_RUNS] = 3;
    drain(bench);
    drain(bench);
    bench->reader.channel->lost[LOSS_RUNS] = UINT64_MAX;
    drain(bench);
    assert_int_equal(bench->reader.lost[LOSS_RUNS], 3);
    assert_int_equal(bench->reader.damaged, 1);
}

static void scribbled_memory_is_survived(void **state)
{
    struct bench *bench = *state;
    struct channel *channel = bench->reader.channel;
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        uint32_t start = channel->rings[0].head;
        assert_true(write_session(bench) && begin(bench, 1));
        for (int i = 0; i < 4; i++)
            channel->bytes[0][(start + unit_random(&seed) % 200) % CHANNEL_RING_BYTES] =
                (uint8_t)unit_random(&seed);
        channel->rings[1 + round % (CHANNEL_RINGS - 1)].head = (uint32_t)unit_random(&seed);
        channel->rings_used = UINT32_MAX;
        drain(bench);
    }
    assert_true(bench->reader.damaged > 0);
    assert_true(begin(bench, 77));
    drain(bench);
    assert_int_equal(bench->last.run.key, 77);
}

static void a_scribbled_head_puts_nothing_outside_its_ring(void **state)
{
    struct bench *bench = *state;
    struct channel *channel = bench->reader.channel;
    channel->rings[0].head = CHANNEL_RING_BYTES - 1;
    channel->rings[0].tail = bench->reader.tails[0] = CHANNEL_RING_BYTES - 8;
    assert_true(begin(bench, 77));
    assert_memory_equal(channel->bytes[1], (uint8_t[8]){0}, 8);
    drain(bench);
    assert_int_equal(bench->key_sum, 77);
}

static void a_channel_with_scribbled_locks_and_tails_recovers(void **state)
{
    struct bench *bench = *state;
    struct channel *channel = bench->reader.channel;
    for (int i = 0; i < CHANNEL_RINGS; i++)
        channel->rings[i].taken = channel->rings[i].tail = 0xdeadbeef;
    assert_false(begin(bench, 1));
    drain(bench);
    assert_true(begin(bench, 77));
    drain(bench);
    assert_int_equal(bench->key_sum, 77);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(records_become_activity),
        TEST(a_drained_channel_stays_in_its_first_ring),
        TEST(a_flood_leaves_room_for_sessions_and_ends),
        TEST(a_writer_stopped_mid_record_holds_up_nobody),
        TEST(threads_lose_nothing),
        TEST(losses_are_counted_once),
        TEST(scribbled_memory_is_survived),
        TEST(a_scribbled_head_puts_nothing_outside_its_ring),
        TEST(a_channel_with_scribbled_locks_and_tails_recovers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
