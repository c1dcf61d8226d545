/* The map, and text from outside. */
#include "support/unit.h"

#include "base/map.h"
#include "base/text.h"

static void map_agrees_with_a_plain_array(void **state)
{
    (void)state;
    enum {
        KEYS = 300
    };
    static char values[KEYS];
    bool present[KEYS] = {0};
    size_t count = 0;
    struct map map = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 50000; step++) {
        size_t index = unit_random(&seed) % KEYS;
        uint64_t key = (uint64_t)index << (index % 2 ? 40 : 0);
        assert_ptr_equal(map_get(&map, key), present[index] ? &values[index] : NULL);
        count -= present[index];
        present[index] = unit_random(&seed) % 2;
        count += present[index];
        if (present[index])
            assert_true(map_put(&map, key, &values[index]));
        else
            map_remove(&map, key);
        assert_int_equal(map.count, count);
    }
    const char *value;
    MAP_FOR_EACH (value, &map) {
        assert_true(present[value - values]);
        count--;
    }
    assert_int_equal(count, 0);
    map_free(&map);
}

static void invalid_text_is_replaced(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"worker\xE6\xAD", "worker\xEF\xBF\xBD"},
        {"\xE6\xAD\xA3\xF0\x9F\x98\x80", "\xE6\xAD\xA3\xF0\x9F\x98\x80"},
        {"\xC0\xAF", "\xEF\xBF\xBD\xEF\xBF\xBD"},                 /* overlong */
        {"\xED\xA0\x80", "\xEF\xBF\xBD\xEF\xBF\xBD\xEF\xBF\xBD"}, /* a surrogate */
        {"\xE6z", "\xEF\xBF\xBDz"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char out[32];
        text_copy(out, sizeof out, cases[i][0]);
        assert_string_equal(out, cases[i][1]);
    }
}

static void long_text_is_cut_between_characters(void **state)
{
    (void)state;
    char out[5];
    assert_int_equal(text_copy(out, sizeof out, "ab\xE6\xAD\xA3"), 2);
    assert_string_equal(out, "ab");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_a_plain_array),
        cmocka_unit_test(invalid_text_is_replaced),
        cmocka_unit_test(long_text_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
