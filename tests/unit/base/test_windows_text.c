/* UTF-16 and command lines, which are portable so that they are tested everywhere. */
#include "support/unit.h"

#include "base/command_line.h"
#include "base/utf16.h"

static void text_of_every_length_is_converted(void **state)
{
    (void)state;
    static const char text[] = "a\xC3\xA9\xE6\xAD\xA3\xF0\x9F\x98\x80";
    static const uint16_t units[] = {'a', 0xE9, 0x6B63, 0xD83D, 0xDE00, 0};
    uint16_t wide[16];
    char narrow[16];
    assert_int_equal(utf16_from_text(wide, COUNT_OF(wide), text), 5);
    assert_memory_equal(wide, units, sizeof units);
    assert_int_equal(utf16_to_text(narrow, sizeof narrow, units, COUNT_OF(units)), 10);
    assert_string_equal(narrow, text);

    assert_int_equal(utf16_from_text(wide, 5, text), 3);
    assert_int_equal(utf16_to_text(narrow, 10, units, COUNT_OF(units)), 6);
    assert_int_equal(utf16_from_text(wide, COUNT_OF(wide), "\xFFz"), 2);
    assert_memory_equal(wide, ((uint16_t[]){0xFFFD, 'z', 0}), 6);
}

static void any_file_name_survives_the_round_trip(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < 2000; round++) {
        uint16_t name[9] = {0}, back[32];
        char text[UTF16_TEXT_BYTES(8)];
        for (size_t i = 0; i < 8; i++)
            name[i] = (uint16_t)(unit_random(&seed) % 2 ? 0xD800 + unit_random(&seed) % 0x800
                                                        : 1 + unit_random(&seed) % 0xFFFF);
        utf16_to_text(text, sizeof text, name, 8);
        assert_int_equal(utf16_from_text(back, COUNT_OF(back), text), 8);
        assert_memory_equal(back, name, sizeof name);
    }
}

static void the_tail_keeps_its_quoting(void **state)
{
    (void)state;
    static const struct {
        const char *line;
        size_t count;
        const char *tail;
    } cases[] = {
        {"inferspy run -- app", 1, "app"},
        {"\"C:\\a b\\inferspy.exe\"  run -o \"x y\"\tapp  \"a b\" ", 2, "app  \"a b\" "},
        {"i run cmd /c \"echo \"a b\" & x\"", 4, "cmd /c \"echo \"a b\" & x\""},
        {"i run -o \"dir\\\\\" app \"\" a\\\"b", 3, "app \"\" a\\\"b"},
        {"i run -o \"a\\\" b\" app", 1, "app"},
        {"i run app", 0, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(command_line_tail(cases[i].line, cases[i].count), cases[i].tail);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_of_every_length_is_converted),
        cmocka_unit_test(any_file_name_survives_the_round_trip),
        cmocka_unit_test(the_tail_keeps_its_quoting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
