#include "support/unit.h"

#include "timeline/chunk.h"
#include "timeline/fields.h"
#include "timeline/tape.h"

struct seen {
    const struct mark *expected;
    size_t count;
    struct chunk_times times;
};

static bool take_chunk(void *context, const struct chunk_times *times)
{
    ((struct seen *)context)->times = *times;
    return true;
}

static bool compare(void *context, const struct mark *mark)
{
    struct seen *seen = context;
    const struct mark *expected = &seen->expected[seen->count++];
    assert_memory_equal(mark, expected, offsetof(struct mark, name));
    assert_string_equal(mark->name, expected->name);
    return true;
}

static void marks_come_back_sound(void **state)
{
    (void)state;
    static const struct mark given[] = {
        {MARK_CHAT_RESPONSE, 5 * MS, 9 * MS, 42, 6 * MS, 17, "smol"},
        {MARK_CHAT_RESPONSE, 7 * MS, 8 * MS, UNKNOWN, UNKNOWN, UNKNOWN, NULL},
        {99, 8 * MS, 2 * MS, 1, 50 * MS, 0, "a\xFF"},
    };
    static const struct mark expected[] = {
        {MARK_CHAT_RESPONSE, 5 * MS, 9 * MS, 42, 6 * MS, 17, "smol"},
        {MARK_CHAT_RESPONSE, 7 * MS, 8 * MS, UNKNOWN, UNKNOWN, UNKNOWN, ""},
        {99, 8 * MS, 8 * MS, 1, 8 * MS, 0, "a\xEF\xBF\xBD"},
    };
    struct tape *tape = tape_create();
    for (size_t i = 0; i < COUNT_OF(given); i++)
        recorder_mark(tape->recorder, &given[i]);
    recorder_flush(tape->recorder, 20 * MS, 1, true);

    struct seen seen = {.expected = expected};
    struct decoder *decoder =
        decoder_create(&(struct consumer){&seen, .chunk = take_chunk, .mark = compare});
    size_t size;
    const uint8_t *chunk = tape_chunk(tape, 0, &size);
    assert_true(decoder_feed(decoder, chunk, size));
    assert_int_equal(seen.count, COUNT_OF(expected));
    assert_true(seen.times.first_ns == 5 * MS && seen.times.last_ns == 9 * MS);
    decoder_destroy(decoder);
    tape_destroy(tape);
}

static void a_mark_with_impossible_times_is_malformed(void **state)
{
    (void)state;
    static const struct mark marks[] = {
        {.start_ns = -2, .end_ns = 1, .first_output_ns = UNKNOWN},
        {.start_ns = 2, .end_ns = 1, .first_output_ns = UNKNOWN},
        {.start_ns = 0, .end_ns = TIME_LIMIT_NS, .first_output_ns = UNKNOWN},
        {.start_ns = 2, .end_ns = 4, .first_output_ns = 1},
        {.start_ns = 2, .end_ns = 4, .first_output_ns = 5},
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        struct buffer stored = {0};
        mark_write(&stored, &marks[i]);
        struct cursor in = cursor_over(stored.bytes, stored.size);
        struct mark read;
        assert_false(mark_read(&in, &read));
        assert_true(in.failed);
        buffer_free(&stored);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(marks_come_back_sound),
        cmocka_unit_test(a_mark_with_impossible_times_is_malformed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
