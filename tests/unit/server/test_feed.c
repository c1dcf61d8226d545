/* Streams are pulled by hand here, so a client is exactly as slow as a test wants. */
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "os/clock.h"
#include "server/feed_stream.h"
#include "timeline/recorder.h"

#define START_NS (1000 * NS_PER_S)

struct stage {
    struct feed *feed;
    struct recorder *recorder;
    uint32_t session;
    int64_t now_ns;
    struct buffer out;
};

static bool pass_to_feed(void *feed, const uint8_t *chunk, size_t size)
{
    feed_chunk(feed, chunk, size);
    return true;
}

static void begin_recording(struct stage *stage, const char *model)
{
    assert_true(feed_begin(stage->feed, model, NULL));
    recorder_destroy(stage->recorder);
    stage->recorder = recorder_create(pass_to_feed, stage->feed);
    stage->now_ns = START_NS;
    recorder_define(stage->recorder, &(struct definition){.kind = DEFINITION_RECORDING,
                                                          .recording.start_ns = START_NS});
    stage->session = recorder_define(
        stage->recorder, &(struct definition){.kind = DEFINITION_SESSION, .session.model = model});
}

/* A chunk a second, each with one inference. */
static void record_seconds(struct stage *stage, int seconds)
{
    for (int i = 0; i < seconds; i++) {
        stage->now_ns += NS_PER_S;
        recorder_span(stage->recorder, &(struct span){.kind = SPAN_INFERENCE,
                                                      .session = stage->session,
                                                      .start_ns = stage->now_ns - MS,
                                                      .end_ns = stage->now_ns});
        recorder_flush(stage->recorder, stage->now_ns, stage->now_ns, false);
    }
}

static int set_stage(void **state)
{
    struct stage *stage = *state = calloc(1, sizeof *stage);
    stage->feed = feed_create(&(struct feed_options){.max_age_ns = 60 * NS_PER_S}, NULL);
    return 0;
}

static int clear_stage(void **state)
{
    struct stage *stage = *state;
    recorder_destroy(stage->recorder);
    feed_destroy(stage->feed);
    buffer_free(&stage->out);
    free(stage);
    return 0;
}

static struct http_stream open_stream(const struct stage *stage, bool sends_chunks,
                                      const char *recording, int64_t after)
{
    struct http_stream stream;
    assert_true(feed_stream_open(
        stage->feed, &(struct feed_stream_options){sends_chunks, recording, after}, &stream));
    return stream;
}

/* `events` has a letter for each: status, chunk, record, or ! for a reset. Returns their text. */
static const char *expect(struct stage *stage, const struct http_stream *stream,
                          enum http_flow flow, const char *events)
{
    buffer_clear(&stage->out);
    assert_int_equal(stream->next(stream->context, &stage->out), flow);
    buffer_add(&stage->out, "", 1);
    const char *text = (const char *)stage->out.bytes;
    char seen[64] = "";
    size_t count = 0;
    for (const char *at = text; (at = strstr(at, "event: ")) && count + 1 < sizeof seen; at++)
        seen[count++] = *(strncmp(at, "event: reset", 12) == 0 ? "!" : at + 7);
    assert_string_equal(seen, events);
    return text;
}

static void a_page_resumes_after_its_last_chunk(void **state)
{
    struct stage *stage = *state;
    begin_recording(stage, "a.onnx");
    record_seconds(stage, 5);
    struct feed_status status;
    feed_status(stage->feed, &status);
    struct http_stream stream = open_stream(stage, true, status.recording, 2);
    expect(stage, &stream, HTTP_MORE, "scc");
    record_seconds(stage, 1);
    feed_set_state(stage->feed, FEED_STOPPED, NULL, "line\nbreak", NULL);
    assert_non_null(strstr(expect(stage, &stream, HTTP_MORE, "cs"), "\"line\\nbreak\""));
    record_seconds(stage, 2);
    feed_close(stage->feed);
    expect(stage, &stream, HTTP_DONE, "cc");
    stream.close(stream.context);
}

static void a_page_is_reset_once_when_its_place_has_gone(void **state)
{
    struct stage *stage = *state;
    struct http_stream early = open_stream(stage, true, NULL, UNKNOWN);
    assert_non_null(strstr(expect(stage, &early, HTTP_MORE, "s"), "\"recording\":null"));
    begin_recording(stage, "a.onnx");
    expect(stage, &early, HTTP_MORE, "s!");

    struct http_stream slow = open_stream(stage, true, NULL, UNKNOWN);
    struct http_stream quick = open_stream(stage, true, NULL, UNKNOWN);
    expect(stage, &quick, HTTP_MORE, "s");
    for (int i = 0; i < 40; i++) {
        record_seconds(stage, 3);
        expect(stage, &quick, HTTP_MORE, "ccc");
    }
    struct http_stream lost[] = {slow, open_stream(stage, true, "another", UNKNOWN),
                                 open_stream(stage, true, NULL, 3),
                                 open_stream(stage, true, NULL, 5000)};
    for (size_t i = 0; i < COUNT_OF(lost); i++)
        expect(stage, &lost[i], HTTP_MORE, "s!");
    record_seconds(stage, 1);
    feed_set_state(stage->feed, FEED_STOPPED, NULL, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(lost); i++) {
        expect(stage, &lost[i], HTTP_MORE, "s");
        lost[i].close(lost[i].context);
    }
    early.close(early.context);
    assert_true(feed_is_watched(stage->feed));
    quick.close(quick.context);
    assert_false(feed_is_watched(stage->feed));
}

static void a_script_gets_what_is_alive_and_then_only_new_records(void **state)
{
    struct stage *stage = *state;
    begin_recording(stage, "a.onnx");
    record_seconds(stage, 40);
    struct http_stream stream = open_stream(stage, false, NULL, UNKNOWN);
    expect(stage, &stream, HTTP_MORE, "s");
    record_seconds(stage, 1);
    const char *text = expect(stage, &stream, HTTP_MORE, "rrr");
    assert_non_null(strstr(text, "\"model\":\"a.onnx\""));
    assert_non_null(strstr(text, "\"time_s\":40.999000000"));

    record_seconds(stage, 200);
    expect(stage, &stream, HTTP_MORE, "!");
    record_seconds(stage, 1);
    assert_non_null(strstr(expect(stage, &stream, HTTP_MORE, "rrr"), "\"time_s\":241.999000000"));

    begin_recording(stage, "b.onnx");
    record_seconds(stage, 2);
    assert_non_null(strstr(expect(stage, &stream, HTTP_MORE, "srrrr"), "\"subject\":\"b.onnx\""));
    stream.close(stream.context);
}

static bool count_span(void *count, struct entry *session, const struct span *span)
{
    (void)session;
    *(int *)count += span->kind == SPAN_INFERENCE;
    return true;
}

static void a_replay_is_of_the_recording_that_was_named(void **state)
{
    struct stage *stage = *state;
    int spans = 0;
    const struct consumer consumer = {.context = &spans, .span = count_span};
    struct error error;
    assert_false(feed_replay(stage->feed, NULL, 0, INT64_MAX, &consumer, NULL, &error));
    begin_recording(stage, "a.onnx");
    record_seconds(stage, 4);
    struct feed_status first;
    feed_status(stage->feed, &first);
    assert_true(first.start_ns == START_NS && first.flushed_ns == stage->now_ns);
    assert_true(feed_replay(stage->feed, first.recording, 0, INT64_MAX, &consumer, NULL, &error));
    assert_int_equal(spans, 4);
    begin_recording(stage, "b.onnx");
    record_seconds(stage, 1);
    assert_false(feed_replay(stage->feed, first.recording, 0, INT64_MAX, &consumer, NULL, &error));
    assert_non_null(strstr(error.text, "another recording"));
}

static void record_a_while(void *stage)
{
    record_seconds(stage, 500);
    feed_set_state(((struct stage *)stage)->feed, FEED_STOPPED, NULL, NULL, NULL);
}

static void a_wait_ends_with_its_chunk_its_deadline_or_the_recording(void **state)
{
    struct stage *stage = *state;
    begin_recording(stage, "a.onnx");
    assert_false(feed_wait_for(stage->feed, START_NS, os_clock_ns() + MS));
    struct os_thread *writer = os_thread_start("writer", record_a_while, stage);
    assert_true(feed_wait_for(stage->feed, START_NS + 400 * NS_PER_S, OS_FOREVER));
    assert_false(feed_wait_for(stage->feed, START_NS + 600 * NS_PER_S, OS_FOREVER));
    os_thread_join(writer);
    assert_false(feed_is_watched(stage->feed));
}

#define STAGED(test) cmocka_unit_test_setup_teardown(test, set_stage, clear_stage)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STAGED(a_page_resumes_after_its_last_chunk),
        STAGED(a_page_is_reset_once_when_its_place_has_gone),
        STAGED(a_script_gets_what_is_alive_and_then_only_new_records),
        STAGED(a_replay_is_of_the_recording_that_was_named),
        STAGED(a_wait_ends_with_its_chunk_its_deadline_or_the_recording),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
