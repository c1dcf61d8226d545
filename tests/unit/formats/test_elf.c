#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "formats/elf.h"

/* clang-format off */
/* Each has one program header, PT_INTERP, for 28 bytes at 0x318. */
static const uint8_t x86_64[120] = {
    0x7f, 'E', 'L', 'F', 2, 1, [18] = 62, [32] = 64, [54] = 56, [56] = 1,
    [64] = 3, [72] = 0x18, 0x03, [96] = 28,
};
static const uint8_t powerpc_32[84] = {
    0x7f, 'E', 'L', 'F', 1, 2, [19] = 20, [31] = 52, [43] = 32, [45] = 1,
    [55] = 3, [58] = 0x03, 0x18, [71] = 28,
};
/* clang-format on */

static void both_classes_and_byte_orders(void **state)
{
    (void)state;
    struct elf_summary found[2];
    assert_true(elf_summarise(x86_64, sizeof x86_64, &found[0]));
    assert_true(elf_summarise(powerpc_32, sizeof powerpc_32, &found[1]));
    for (int i = 0; i < 2; i++) {
        assert_int_equal(found[i].machine, i ? 20 : 62);
        assert_int_equal(found[i].linking, ELF_DYNAMIC);
        assert_int_equal(found[i].loader_offset, 0x318);
        assert_int_equal(found[i].loader_size, 28);
    }
    assert_true(elf_same_architecture(&found[0], &found[0]));
    assert_false(elf_same_architecture(&found[0], &found[1]));
}

static void no_loader_is_static_and_no_headers_is_unknown(void **state)
{
    (void)state;
    uint8_t bytes[sizeof x86_64];
    memcpy(bytes, x86_64, sizeof bytes);
    bytes[64] = 1;
    struct elf_summary found;
    assert_true(elf_summarise(bytes, sizeof bytes, &found));
    assert_int_equal(found.linking, ELF_STATIC);
    assert_true(elf_summarise(bytes, sizeof bytes - 1, &found));
    assert_int_equal(found.linking, ELF_LINKING_UNKNOWN);
    assert_false(elf_summarise(bytes, 63, &found));
    assert_false(elf_summarise(bytes + 1, sizeof bytes - 1, &found));
}

static void damaged_files_are_read_within_bounds(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        size_t size = 1 + unit_random(&seed) % sizeof x86_64;
        uint8_t *bytes = malloc(size);
        assert_non_null(bytes);
        memcpy(bytes, x86_64, size);
        for (int i = 0; i < 3; i++)
            bytes[unit_random(&seed) % size] = (uint8_t)unit_random(&seed);
        struct elf_summary found;
        assert_true(!elf_summarise(bytes, size, &found) || size >= 52);
        free(bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_classes_and_byte_orders),
        cmocka_unit_test(no_loader_is_static_and_no_headers_is_unknown),
        cmocka_unit_test(damaged_files_are_read_within_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
