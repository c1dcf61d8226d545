#include <stdlib.h>

#include "base/array.h"
#include "base/buffer.h"
#include "support/unit.h"

static void trimming_gives_back_a_burst_and_keeps_the_rest(void **state)
{
    (void)state;
    ARRAY(int64_t) array = {0};
    for (int64_t i = 0; i < 65536; i++)
        assert_true(ARRAY_PUSH(array, i));
    ARRAY_TRIM(array);
    assert_int_equal(array.capacity, 65536);
    array.count = 8000;
    ARRAY_TRIM(array);
    assert_int_equal(array.capacity, 16000);
    assert_int_equal(array.items[7999], 7999);
    ARRAY_EMPTY(array);
    assert_null(array.items);
    assert_true(ARRAY_PUSH(array, 1));
    ARRAY_EMPTY(array);
    assert_int_equal(array.capacity, 8);
    free(array.items);
}

static void varints_have_their_specified_bytes(void **state)
{
    (void)state;
    struct buffer out = {0};
    buffer_add_varint(&out, 300);
    buffer_add_signed(&out, -1);
    buffer_add_signed(&out, 64);
    buffer_add_block(&out, "xy", 2);
    assert_int_equal(out.size, 8);
    assert_memory_equal(out.bytes, "\xAC\x02\x01\x80\x01\x02xy", 8);
    buffer_free(&out);
}

static void extreme_numbers_come_back(void **state)
{
    (void)state;
    static const int64_t numbers[] = {0, -1, 63, -64, -65, INT64_MAX, INT64_MIN};
    struct buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_add_signed(&out, numbers[i]);
    struct cursor in = cursor_over(out.bytes, out.size);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        assert_int_equal(cursor_signed(&in), numbers[i]);
    assert_true(!in.failed && cursor_left(&in) == 0);
    buffer_free(&out);
}

static void a_cursor_fails_rather_than_reading_too_far(void **state)
{
    (void)state;
    struct cursor cut = cursor_over("\x80", 1);
    assert_true(cursor_varint(&cut) == 0 && cut.failed);
    struct cursor too_large = cursor_over("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x02\x01", 11);
    assert_true(cursor_varint(&too_large) == 0 && too_large.failed && cursor_left(&too_large) == 0);
    struct cursor outer = cursor_over("\x03xy", 3);
    struct cursor block = cursor_block(&outer);
    assert_true(outer.failed && block.failed && cursor_left(&block) == 0);
}

static void a_buffer_remembers_that_it_could_not_grow(void **state)
{
    (void)state;
    struct buffer out = {0};
    buffer_add(&out, "x", 1);
    assert_null(buffer_reserve(&out, SIZE_MAX));
    buffer_add(&out, "y", 1);
    assert_true(out.failed);
    buffer_clear(&out);
    assert_true(!out.failed && out.size == 0);
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trimming_gives_back_a_burst_and_keeps_the_rest),
        cmocka_unit_test(varints_have_their_specified_bytes),
        cmocka_unit_test(extreme_numbers_come_back),
        cmocka_unit_test(a_cursor_fails_rather_than_reading_too_far),
        cmocka_unit_test(a_buffer_remembers_that_it_could_not_grow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
