#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "formats/pe.h"

/* clang-format off */
/* It exports Alpha and Gamma, and forwards Beta. It imports number 5 and Open, then Close. */
static const uint8_t dll[0x306] = {
    'M', 'Z', [0x3C] = 0x40,
    [0x40] = 'P', 'E', [0x58] = 0x0B, 0x02, [0xC4] = 16,
    [0xC8] = 0x00, 0x01, 0, 0, 0x80, 0, 0, 0, 0x00, 0x02,
    [0x114] = 3, [0x118] = 3, [0x11C] = 0x30, 0x01, [0x120] = 0x40, 0x01, [0x124] = 0x50, 0x01,
    [0x130] = 0xF0, 0x01, 0, 0, 0x70, 0x01, 0, 0, 0xE0, 0x01,
    [0x140] = 0x60, 0x01, 0, 0, 0x68, 0x01, 0, 0, 0x00, 0x03,
    [0x150] = 2, 0, 1, 0, 0, 0,
    [0x160] = 'A', 'l', 'p', 'h', 'a', [0x168] = 'B', 'e', 't', 'a', [0x170] = 'x', '.', 'y',
    [0x200] = 0x40, 0x02, [0x210] = 0x80, 0x02, [0x214] = 0x60, 0x02, [0x224] = 0xA0, 0x02,
    [0x240] = 5, [0x247] = 0x80, 0xC0, 0x02, [0x260] = 0xD0, 0x02,
    [0x280] = 1, [0x288] = 2, [0x2A0] = 3,
    [0x2C2] = 'O', 'p', 'e', 'n', [0x2D2] = 'C', 'l', 'o', 's', 'e',
    [0x300] = 'G', 'a', 'm', 'm', 'a',
};
/* clang-format on */

static void exports_are_found_unless_forwarded(void **state)
{
    (void)state;
    struct pe_image image;
    assert_true(pe_open(&image, dll, sizeof dll));
    assert_int_equal(pe_export(&image, "Alpha"), 0x1E0);
    assert_int_equal(pe_export(&image, "Gamma"), 0x1F0);
    assert_int_equal(pe_export(&image, "Beta"), 0);
    assert_int_equal(pe_export(&image, "Alph"), 0);
    assert_true(pe_open(&image, dll, sizeof dll - 1));
    assert_int_equal(pe_export(&image, "Gamma"), 0);
}

struct slots {
    size_t image_size, count;
    uint32_t last;
};

static void note_slot(void *context, uint32_t slot)
{
    struct slots *slots = context;
    assert_true(slot % 8 == 0 && (size_t)slot + 8 <= slots->image_size);
    slots->count++;
    slots->last = slot;
}

static void imports_are_found_by_name_and_listed(void **state)
{
    (void)state;
    struct pe_image image;
    assert_true(pe_open(&image, dll, sizeof dll));
    assert_int_equal(pe_import_slot(&image, "Open"), 0x288);
    assert_int_equal(pe_import_slot(&image, "Close"), 0x2A0);
    assert_int_equal(pe_import_slot(&image, "Alpha"), 0);
    struct slots slots = {.image_size = sizeof dll};
    pe_visit_import_slots(&image, note_slot, &slots);
    assert_int_equal(slots.count, 3);
    assert_int_equal(slots.last, 0x2A0);
}

static void a_32_bit_image_is_refused(void **state)
{
    (void)state;
    uint8_t bytes[sizeof dll];
    memcpy(bytes, dll, sizeof dll);
    bytes[0x59] = 0x01;
    struct pe_image image;
    assert_false(pe_open(&image, bytes, sizeof bytes));
}

static void damage_never_leads_outside_the_image(void **state)
{
    (void)state;
    for (size_t size = 1; size <= sizeof dll; size += 3) {
        uint8_t *bytes = malloc(size);
        assert_non_null(bytes);
        for (size_t spoiled = 0; spoiled < size; spoiled++) {
            memcpy(bytes, dll, size);
            bytes[spoiled] ^= 0xFF;
            struct pe_image image;
            if (!pe_open(&image, bytes, size))
                continue;
            assert_true(pe_export(&image, "Gamma") < size);
            assert_true(pe_import_slot(&image, "Close") < size);
            pe_visit_import_slots(&image, note_slot, &(struct slots){.image_size = size});
        }
        free(bytes);
    }
}

static void a_version_is_read_only_where_it_is_whole(void **state)
{
    (void)state;
    /* The end of the key, and the start of VS_FIXEDFILEINFO, for version 1.20. */
    static const uint8_t resources[] = {'O', 0, 0, 0, 0xBD, 0x04, 0xEF, 0xFE,
                                        0,   0, 1, 0, 20,   0,    1,    0};
    assert_int_equal(pe_version_in_resources(resources, sizeof resources), 1 << 16 | 20);
    for (size_t size = 0; size < sizeof resources; size++)
        assert_int_equal(pe_version_in_resources(resources, size), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exports_are_found_unless_forwarded),
        cmocka_unit_test(imports_are_found_by_name_and_listed),
        cmocka_unit_test(a_version_is_read_only_where_it_is_whole),
        cmocka_unit_test(a_32_bit_image_is_refused),
        cmocka_unit_test(damage_never_leads_outside_the_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
