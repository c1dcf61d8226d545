#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sources/stacks/py_spy_samples.h"
#include "timeline/decoder.h"

#define EVENT(phase, name, thread, us)                                                             \
    "{\"args\":{\"filename\":\"/app/a.py\",\"line\":7},\"cat\":\"py-spy\",\"name\":\"" name        \
    "\",\"ph\":\"" phase "\",\"pid\":9,\"tid\":" #thread ",\"ts\":" #us "}"

// clang-format off
static const char trace_text[] = "["
    EVENT("B", "thread (41): worker", 18446744073709551615, 10000) ","
    EVENT("B", "early", 18446744073709551615, 10000) ","
    EVENT("B", "thread (0x7F00): Thread-2", 2, 10000) ","
    EVENT("B", "nameless", 2, 10000) ","
    EVENT("E", "early", 18446744073709551615, 95000) ","
    EVENT("B", "late", 18446744073709551615, 95000) ","
    EVENT("E", "late", 18446744073709551615, 200000) ","
    EVENT("E", "thread (41): worker", 18446744073709551615, 200000) "]\n";
// clang-format on

static bool list_sample(void *context, const struct stack_sample *sample)
{
    char *list = context;
    assert_int_equal(sample->frame_count, 1);
    assert_int_equal(sample->tid, 41);
    assert_string_equal(sample->frames[0].module, "a.py");
    snprintf(list + strlen(list), 32, "%s@%d ", sample->frames[0].function,
             (int)(sample->time_ns / NS_PER_MS));
    return true;
}

static bool feed_decoder(void *decoder, const uint8_t *chunk, size_t size)
{
    return decoder_feed(decoder, chunk, size);
}

static void cpu_time_is_given_to_the_stack_last_seen(void **state)
{
    (void)state;
    struct py_spy_trace trace = {0};
    assert_true(py_spy_trace_parse(&trace, (const uint8_t *)trace_text, strlen(trace_text), NULL));
    /* So py-spy's clock began at 1000 ms. */
    struct py_spy_stretch stretch = {.pid = 9,
                                     .period_ns = 10 * NS_PER_MS,
                                     .launched_ns = 990 * NS_PER_MS,
                                     .wrote_ns = 1200 * NS_PER_MS};
    static const int times_ms[] = {1110, 1005, 1060, 1100, 1210};
    for (size_t i = 0; i < COUNT_OF(times_ms); i++)
        for (int32_t tid = 41; tid <= 42; tid++)
            assert_true(
                ARRAY_PUSH(stretch.periods, (struct cpu_period){times_ms[i] * NS_PER_MS, tid}));
    char list[512] = "";
    struct decoder *decoder =
        decoder_create(&(struct consumer){.context = list, .stack = list_sample});
    struct recorder *recorder = recorder_create(feed_decoder, decoder);
    assert_int_equal(py_spy_record_samples(recorder, &trace, &stretch), 1);
    recorder_flush(recorder, 2 * NS_PER_S, 2 * NS_PER_S, true);
    assert_string_equal(list, "early@1010 early@1060 late@1095 late@1110 ");
    recorder_destroy(recorder);
    decoder_destroy(decoder);
    free(stretch.periods.items);
    py_spy_trace_free(&trace);
}

static void broken_output_is_refused(void **state)
{
    (void)state;
    static const char *const wrong[] = {"", "Error", "[{\"ph\":\"B\"", "[[[[[[[[[]]]]]]]]]",
                                        "[{\"ts\":9223372036854775807}]"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct py_spy_trace trace = {0};
        assert_false(py_spy_trace_parse(&trace, (const uint8_t *)wrong[i], strlen(wrong[i]), NULL));
        py_spy_trace_free(&trace);
    }
}

static void threads_are_known_by_the_os_id(void **state)
{
    (void)state;
    assert_int_equal(py_spy_thread_id("thread (41)", 9), 41);
    assert_int_equal(py_spy_thread_id("thread (0x7F00): MainThread", 9), 9);
    assert_int_equal(py_spy_thread_id("thread (0x7F00): (41)", 9), 0);
    assert_int_equal(py_spy_thread_id("main", 9), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(cpu_time_is_given_to_the_stack_last_seen),
                                       cmocka_unit_test(broken_output_is_refused),
                                       cmocka_unit_test(threads_are_known_by_the_os_id)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
