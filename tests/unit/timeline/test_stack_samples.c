#include <stdio.h>
#include <string.h>

#include "formats/symbol_name.h"
#include "support/unit.h"
#include "timeline/decoder.h"
#include "timeline/recorder.h"
#include "timeline/stack_block.h"

#define SAMPLES 3000

static size_t depth_of(size_t number)
{
    return number % 100 ? 1 + number % 7 : STACK_MAX_FRAMES + 5;
}

static struct stack_frame frame_of(size_t number, size_t level, char name[64])
{
    snprintf(name, 64, "a function with quite a long name, %zu at %zu", number % 900, level);
    return (struct stack_frame){name, NULL, level % 2 ? "a.py" : "", (uint32_t)level, level % 3};
}

static bool check_sample(void *context, const struct stack_sample *sample)
{
    size_t number = (*(size_t *)context)++;
    assert_int_equal(sample->time_ns, 1000 + number);
    assert_int_equal(sample->weight_ns, number);
    assert_int_equal(sample->pid, 7);
    assert_int_equal(sample->tid, number % 5);
    assert_int_equal(sample->frame_count, min_i64((int64_t)depth_of(number), STACK_MAX_FRAMES));
    for (size_t level = 0; level < sample->frame_count; level++) {
        char name[64];
        struct stack_frame wanted = frame_of(number, level, name), got = sample->frames[level];
        assert_string_equal(got.function, wanted.function);
        assert_string_equal(got.module, "");
        assert_string_equal(got.file, wanted.file);
        assert_int_equal(got.line, wanted.line);
        assert_int_equal(got.kind, wanted.kind);
    }
    return true;
}

static bool feed_decoder(void *decoder, const uint8_t *chunk, size_t size)
{
    return decoder_feed(decoder, chunk, size);
}

static void samples_come_back_across_records(void **state)
{
    (void)state;
    static char names[STACK_MAX_FRAMES + 5][64];
    static struct stack_frame frames[STACK_MAX_FRAMES + 5];
    size_t seen = 0;
    struct decoder *decoder =
        decoder_create(&(struct consumer){.context = &seen, .stack = check_sample});
    struct recorder *recorder = recorder_create(feed_decoder, decoder);
    for (size_t number = 0; number < SAMPLES; number++) {
        for (size_t level = 0; level < depth_of(number); level++)
            frames[level] = frame_of(number, level, names[level]);
        recorder_stack(recorder,
                       &(struct stack_sample){1000 + (int64_t)number, (int64_t)number, 7,
                                              (int32_t)(number % 5), frames, depth_of(number)});
    }
    recorder_flush(recorder, NS_PER_S, NS_PER_S, true);
    struct losses losses;
    assert_true(decoder_finish(decoder, &losses));
    assert_int_equal(losses.lost_chunks, 0);
    assert_int_equal(seen, SAMPLES);
    recorder_destroy(recorder);
    decoder_destroy(decoder);
}

static void a_damaged_record_is_refused_or_safe_to_read(void **state)
{
    (void)state;
    const struct stack_frame frames[] = {{.function = "in\xff"},
                                         {.function = "out", .module = "m"}};
    struct stack_writer *writer = stack_writer_create();
    struct stack_reader *reader = stack_reader_create();
    struct buffer bytes = {0};
    assert_true(stack_writer_add(writer, &(struct stack_sample){5, 1, 2, 3, frames, 2}));
    stack_writer_write(&bytes, writer);
    for (size_t size = 0; size <= bytes.size; size++) {
        struct cursor in = cursor_over(bytes.bytes, size);
        assert_int_equal(stack_reader_read(reader, &in), size == bytes.size);
        assert_int_equal(in.failed, size < bytes.size);
    }
    assert_string_equal(stack_reader_take(reader, 0).frames[0].function, "in\xef\xbf\xbd");
    for (size_t change = 0; change < 256 * bytes.size; change++) {
        bytes.bytes[change / 256]++;
        struct cursor in = cursor_over(bytes.bytes, bytes.size);
        for (size_t i = stack_reader_read(reader, &in); i--;) {
            struct stack_sample sample = stack_reader_take(reader, i);
            assert_in_range(sample.frame_count, 1, STACK_MAX_FRAMES);
            assert_true(strlen(sample.frames[sample.frame_count - 1].function) < bytes.size);
        }
    }
    buffer_free(&bytes);
    stack_writer_destroy(writer);
    stack_reader_destroy(reader);
}

static void names_lose_their_parameters_and_escapes(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a::b(int, void (*)(int)) const &", "a::b"},
        {"(anonymous namespace)::f() [clone .cold]", "(anonymous namespace)::f"},
        {"f(int)::{lambda()#1}::operator()() const", "f(int)::{lambda()#1}::operator()"},
        {"(anonymous namespace)::table", "(anonymous namespace)::table"},
        {"_$LT$a..B$u20$as$u20$c..D$GT$::run::h0123456789abcdef", "<a::B as c::D>::run"},
        {"a::$u$::h0123456789abcdef", "a::$u$"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char name[128];
        snprintf(name, sizeof name, "%s", cases[i][0]);
        symbol_name_tidy(name);
        assert_string_equal(name, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_come_back_across_records),
        cmocka_unit_test(a_damaged_record_is_refused_or_safe_to_read),
        cmocka_unit_test(names_lose_their_parameters_and_escapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
