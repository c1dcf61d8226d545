#include "support/unit.h"

#include <string.h>

#include "hook/shapes.h"

static void assert_text(const struct shapes *shapes, const char *expected)
{
    assert_int_equal(shapes->size, strlen(expected));
    assert_memory_equal(shapes->text, expected, shapes->size);
}

static void tensors_scalars_and_others(void **state)
{
    (void)state;
    struct shapes shapes = {0};
    shapes_add(&shapes, "ids", &(struct shape){3, {0, 10, INT64_MAX}});
    shapes_add(&shapes, "scalar", &(struct shape){0});
    shapes_add(&shapes, "list", &(struct shape){.rank = UNKNOWN});
    shapes_add(&shapes, "deep", &(struct shape){SHAPE_RANK_MAX + 1, {-1}});
    assert_text(&shapes,
                "ids[0,10,9223372036854775807] scalar[] list[?] deep[?,0,0,0,0,0,0,0,0,0,0,0,...]");
}

static void too_much_is_cut_and_marked(void **state)
{
    (void)state;
    char name[500] = {0};
    struct shape shape = {.rank = 100};
    for (size_t i = 0; i < SHAPE_RANK_MAX; i++)
        shape.sizes[i] = INT64_MAX;
    for (size_t length = 0; length < sizeof name; name[length++] = 'n') {
        struct shapes shapes = {0};
        shapes_add(&shapes, name, &(struct shape){0});
        while (shapes_add(&shapes, name, &shape)) {
        }
        assert_true(shapes.size <= SHAPES_TEXT_MAX);
        assert_memory_equal(shapes.text + shapes.size - 5, "] ...", 5);
    }
}

static void binding_again_replaces_an_input(void **state)
{
    (void)state;
    struct bound_inputs bound = {0};
    struct shapes shapes;
    bound_inputs_set(&bound, "a", &(struct shape){1, {1}});
    bound_inputs_set(&bound, "ab", &(struct shape){1, {2}});
    bound_inputs_set(&bound, "a", &(struct shape){1, {3}});
    bound_inputs_describe(&bound, &shapes);
    assert_text(&shapes, "a[3] ab[2]");

    for (char name[] = "A"; name[0] <= 'Z'; name[0]++)
        bound_inputs_set(&bound, name, &(struct shape){0});
    bound_inputs_describe(&bound, &shapes);
    assert_int_equal(shapes.count, SHAPES_INPUTS_MAX);
    assert_true(shapes.cut);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tensors_scalars_and_others),
        cmocka_unit_test(too_much_is_cut_and_marked),
        cmocka_unit_test(binding_again_replaces_an_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
