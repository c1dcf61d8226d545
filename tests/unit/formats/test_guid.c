#include "support/unit.h"

#include "formats/etw_event.h"

static void either_spelling_is_read(void **state)
{
    (void)state;
    const struct guid expected = {
        0x3a26b1ff, 0x7484, 0x7485, {0x74, 0x86, 0x15, 0x26, 0x1f, 0x42, 0x61, 0x4d}};
    struct guid guid;
    char text[GUID_TEXT_BYTES];
    assert_true(guid_parse("{3A26B1FF-7484-7485-7486-15261F42614D}", &guid));
    assert_true(guid_equal(&guid, &expected));
    guid_format(text, &guid);
    assert_string_equal(text, "3a26b1ff-7484-7485-7486-15261f42614d");
    assert_true(guid_parse(text, &guid));
}

static void anything_else_is_refused(void **state)
{
    (void)state;
    static const char *const wrong[] = {"", "3a26b1ff", "{3a26b1ff-7484-7485-7486-15261f42614d",
                                        "3a26b1ff-7484-7485-7486-15261f42614d0",
                                        "3a26b1ff-7484-7485-7486-15261f42614g"};
    struct guid guid;
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(guid_parse(wrong[i], &guid));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(either_spelling_is_read),
                                       cmocka_unit_test(anything_else_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
