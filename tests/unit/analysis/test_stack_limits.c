/* What the stack exports do at their limits. tests/e2e/test_profile_exports.py has the rest. */
#include <stdio.h>
#include <stdlib.h>

#include "analysis/flame.h"
#include "base/protobuf.h"
#include "support/unit.h"

static uint32_t number_of(struct function_table *table, const char *name)
{
    const struct stack_frame frame = {.function = name};
    struct numbered_stack stack;
    assert_true(function_table_take(
        table, &(struct stack_sample){.frames = &frame, .frame_count = 1}, &stack));
    return stack.functions[0];
}

static void functions_past_the_limit_are_one(void **state)
{
    (void)state;
    struct function_table table = {0};
    for (int i = 0; i < STACK_FUNCTIONS_MAX; i++) {
        char name[16];
        snprintf(name, sizeof name, "f%d", i);
        assert_int_equal(number_of(&table, name), i);
    }
    uint32_t other = number_of(&table, "new");
    assert_string_equal(function_table_get(&table, other).name, "[other functions]");
    assert_int_equal(number_of(&table, "newer"), other);
    assert_int_equal(number_of(&table, "f7"), 7);
    function_table_free(&table);
}

static void a_full_tree_keeps_the_known_callers(void **state)
{
    (void)state;
    struct call_tree tree = {0};
    uint32_t node, path[STACK_MAX_FRAMES];
    for (uint32_t i = 0; tree.nodes.count < CALL_TREE_MAX_NODES; i++) {
        node = CALL_TREE_ROOT;
        assert_true(call_tree_add(&tree, (uint32_t[]){5, i}, 2, &node));
    }
    node = CALL_TREE_ROOT;
    assert_true(call_tree_add(&tree, (uint32_t[]){5, 9, 1}, 3, &node));
    assert_int_equal(call_tree_path(&tree, node, path), 2);
    assert_int_equal(path[1], 9);
    assert_int_equal(tree.nodes.count, CALL_TREE_MAX_NODES);
    call_tree_free(&tree);
}

static void the_deepest_stack_fits_below_its_language_and_thread(void **state)
{
    (void)state;
    struct stack_profile profile = {0};
    uint32_t functions[STACK_MAX_FRAMES];
    for (size_t i = 0; i < STACK_MAX_FRAMES; i++)
        functions[i] = number_of(&profile.table, "recurse");
    struct profile_sample sample = {.weight_ns = 10};
    assert_true(call_tree_add(&profile.tree, functions, STACK_MAX_FRAMES, &sample.node));
    assert_true(ARRAY_PUSH(profile.samples, sample));
    sample.family = FAMILY_PYTHON;
    assert_true(ARRAY_PUSH(profile.samples, sample));

    struct flame flame;
    assert_true(flame_build(&flame, &profile, true));
    assert_int_equal(flame.frames.count, 2 * FLAME_MAX_DEPTH);
    const struct flame_frame *last = &flame.frames.items[flame.frames.count - 1];
    assert_int_equal(last->depth, FLAME_MAX_DEPTH);
    assert_int_equal((int)last->start_ns, 10);
    free(flame.frames.items);
    stack_profile_free(&profile);
}

static void nested_messages_have_sizes_of_any_length(void **state)
{
    (void)state;
    static const uint8_t filling[16400] = {1, 2, 3};
    static const size_t sizes[] = {0, 125, 126, 16380, 16381, sizeof filling};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct buffer nested = {0}, inner = {0}, expected = {0};
        size_t begun = protobuf_begin(&nested, 60);
        protobuf_bytes(&nested, 1, filling, sizes[i]);
        protobuf_end(&nested, begun);
        protobuf_bytes(&inner, 1, filling, sizes[i]);
        protobuf_bytes(&expected, 60, inner.bytes, inner.size);
        assert_int_equal(nested.size, expected.size);
        assert_memory_equal(nested.bytes, expected.bytes, expected.size);
        buffer_free(&nested);
        buffer_free(&inner);
        buffer_free(&expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_past_the_limit_are_one),
        cmocka_unit_test(a_full_tree_keeps_the_known_callers),
        cmocka_unit_test(the_deepest_stack_fits_below_its_language_and_thread),
        cmocka_unit_test(nested_messages_have_sizes_of_any_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
