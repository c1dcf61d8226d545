#include "support/unit.h"

#include "hook/objects.h"

static void it_agrees_with_a_plain_array(void **state)
{
    (void)state;
    static struct object_table table;
    static char objects[2000], values[16];
    static void *expected[COUNT_OF(objects)];
    uint64_t seed = 1;
    for (int step = 0; step < 50000; step++) {
        size_t i = unit_random(&seed) % COUNT_OF(objects);
        assert_ptr_equal(objects_find(&table, &objects[i]), expected[i]);
        if (expected[i]) {
            assert_ptr_equal(objects_remove(&table, &objects[i]), expected[i]);
            expected[i] = NULL;
        } else {
            expected[i] = &values[step % 16];
            assert_true(objects_add(&table, &objects[i], expected[i]));
        }
    }
    assert_null(objects_find(&table, NULL));
    assert_false(objects_add(&table, NULL, values));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_agrees_with_a_plain_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
