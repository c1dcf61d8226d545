/* Small hand-made libraries, for the code that released builds do not happen to have. */
#include "formats/elf_code.h"
#include "formats/ort_sites.h"
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

/* One segment, linked at BASE. Each function has a slot of code and an unwind entry. */
enum {
    BASE = 0x40000,
    TEXT = 0x100,
    SLOT = 0x800,
    SLOTS = 6,
    MESSAGES = TEXT + SLOTS * SLOT
};
enum {
    INDEX = MESSAGES + 0x340,
    COMMON = INDEX + 0x40,
    ENTRIES = COMMON + 0x20
};
enum {
    SIZE = ENTRIES + SLOTS * 0x20,
    COLD = ORT_FUNCTIONS,
    OTHER,
    NAMES = 8,
    VERSION_MESSAGE = 12
};

static const char *const messages[] = {
    "Creating and using per session threadpools",
    "Using global/env threadpools",
    "Session has already been initialized.",
    "Model was not loaded",
    "Running with tag: ",
    "Session was not initialized",
    "Error during EndProfiling(): ",
    "Unknown error during EndProfiling()",
    "ConstructorCommon",
    "Initialize",
    "Run",
    "~InferenceSession",
    "1.27.3",
};

static uint8_t file[SIZE];
static size_t ends[SLOTS];
static bool is_arm64;
static struct ort_sites sites;
static struct error error;

static void put(size_t at, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        file[at + i] = (uint8_t)(value >> 8 * i);
}

static size_t start_of(size_t slot)
{
    return TEXT + slot * SLOT;
}

static size_t entry_of(size_t slot)
{
    return ENTRIES + slot * 0x20;
}

/* Appends to a function, and gives the place. */
static size_t emit(size_t slot, uint64_t code, size_t size)
{
    size_t at = ends[slot];
    put(at, code, size);
    ends[slot] += size;
    put(entry_of(slot) + 12, ends[slot] - start_of(slot), 4);
    return at;
}

static size_t emit_return(size_t slot)
{
    return is_arm64 ? emit(slot, 0xd65f03c0, 4) : emit(slot, 0xc3, 1);
}

static void emit_jump(size_t slot, size_t target)
{
    if (is_arm64)
        emit(slot, 0x14000000 | ((target - ends[slot]) / 4 & 0x3ffffff), 4);
    else
        emit(slot, 0xe9 | (target - ends[slot] - 5) << 8, 5);
}

static void emit_address(size_t slot, size_t message)
{
    size_t target = MESSAGES + message * 0x40, pages = (target >> 12) - (ends[slot] >> 12);
    if (is_arm64) {
        emit(slot, 0x90000000 | (pages & 3) << 29 | (pages >> 2) << 5, 4);
        emit(slot, 0x91000000 | (target & 0xfff) << 10, 4);
    } else {
        emit(slot, 0x058d48 | (target - ends[slot] - 7) << 24, 7);
    }
}

static void emit_messages(size_t slot, size_t function)
{
    emit_address(slot, 2 * function);
    emit_address(slot, 2 * function + 1);
    emit_address(slot, NAMES + function);
}

static void put_segment(size_t number, uint32_t type, size_t offset, size_t size)
{
    size_t at = 64 + 56 * number;
    put(at, type, 4);
    put(at + 8, offset, 8);
    put(at + 16, BASE + offset, 8);
    put(at + 32, size, 8);
}

static void build(bool arm64)
{
    is_arm64 = arm64;
    memset(file, 0, sizeof file);
    put(0, 0x0102464c457f, 6);
    put(18, arm64 ? ELF_ARM64 : ELF_X86_64, 2);
    put(32, 64, 8);
    put(54, 56 | 2 << 16, 4);
    put_segment(0, 1, 0, SIZE);
    put_segment(1, 0x6474e550, INDEX, 0x40);
    put(INDEX, 0x3b031b01, 4);
    put(INDEX + 8, SLOTS, 4);
    put(COMMON, 0x1c, 4);
    put(COMMON + 8, 0x0110780100527a01, 8); /* version 1, "zR", three numbers, one extra */
    put(COMMON + 16, arm64 ? 0x001f0c1b : 0x019008070c1b, 8);
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        memcpy(file + MESSAGES + i * 0x40, messages[i], strlen(messages[i]) + 1);
    for (size_t slot = 0; slot < SLOTS; slot++) {
        size_t entry = entry_of(slot);
        ends[slot] = start_of(slot);
        put(INDEX + 12 + 8 * slot, start_of(slot) - INDEX, 4);
        put(INDEX + 16 + 8 * slot, entry - INDEX, 4);
        put(entry, 0x1c, 4);
        put(entry + 4, entry + 4 - COMMON, 4);
        put(entry + 8, start_of(slot) - (entry + 8), 4);
        put(entry + 17, slot == COLD ? 0x100e : 0x100e41, 3); /* [advance;] def_cfa_offset */
        if (slot < ORT_FUNCTIONS) {
            emit(slot, arm64 ? 0xd503233f : 0xfa1e0ff3, 4); /* paciasp, endbr64 */
            emit_messages(slot, slot);
        }
        if (slot != COLD)
            emit_return(slot);
    }
}

static void assert_found(void)
{
    if (!ort_sites_find(file, sizeof file, NULL, &sites, &error))
        fail_msg("%s", error.text);
}

static void assert_refused(const char *reason)
{
    assert_false(ort_sites_find(file, sizeof file, NULL, &sites, &error));
    if (!strstr(error.text, reason))
        fail_msg("%s", error.text);
    assert_int_equal(sites.functions[ORT_CONSTRUCT].entry, 0);
}

static void sites_are_file_offsets_past_the_landing(void **state)
{
    build(*state);
    assert_found();
    for (size_t i = 0; i < ORT_FUNCTIONS; i++)
        assert_int_equal(sites.functions[i].entry, start_of(i) + 4);
    assert_int_equal(sites.functions[ORT_RUN].exit_count, 1);
    assert_int_equal(sites.functions[ORT_RUN].exits[0], ends[ORT_RUN] - (is_arm64 ? 4 : 1));
    assert_string_equal(sites.version, "");
}

static void a_cold_part_that_returns_is_an_exit(void **state)
{
    for (int form = 0; form < 3; form++) {
        build(*state);
        if (form == 1) { /* the rules follow a nop */
            put(entry_of(COLD) + 17, 0x100e41, 3);
            emit(COLD, is_arm64 ? 0xd503201f : 0x90, is_arm64 ? 4 : 1);
        } else if (form == 2) { /* the rules are in a common part of its own */
            size_t common = MESSAGES + 0x20 + VERSION_MESSAGE * 0x40;
            memcpy(file + common, file + COMMON, 0x20);
            put(common + (is_arm64 ? 20 : 22), 0x100e, 2);
            put(entry_of(COLD) + 4, entry_of(COLD) + 4 - common, 4);
            put(entry_of(COLD) + 17, 0, 3);
        }
        size_t leaving = emit_return(COLD);
        emit_jump(ORT_RUN, leaving);
        assert_found();
        assert_int_equal(sites.functions[ORT_RUN].exit_count, 2);
        assert_int_equal(sites.functions[ORT_RUN].exits[1], leaving);
    }
}

static void messages_in_a_cold_part_lead_to_its_function(void **state)
{
    build(*state);
    ends[ORT_DESTROY] = start_of(ORT_DESTROY) + 4;
    emit_jump(COLD, emit_return(ORT_DESTROY) + (is_arm64 ? 4 : 1));
    emit_return(ORT_DESTROY);
    emit_messages(COLD, ORT_DESTROY);
    assert_found();
    assert_int_equal(sites.functions[ORT_DESTROY].entry, start_of(ORT_DESTROY) + 4);
}

static void two_matches_are_none(void **state)
{
    build(*state);
    emit_messages(OTHER, ORT_DESTROY);
    assert_found();
    assert_int_equal(sites.functions[ORT_DESTROY].entry, 0);
    emit_messages(OTHER, ORT_RUN);
    assert_refused("Run was not recognised in this build: 2 functions");
}

static void a_lambda_is_not_the_function(void **state)
{
    build(*state);
    ends[ORT_INITIALIZE] = start_of(ORT_INITIALIZE);
    emit_address(ORT_INITIALIZE, 2 * (size_t)ORT_INITIALIZE);
    emit_address(ORT_INITIALIZE, 2 * (size_t)ORT_INITIALIZE + 1);
    emit_return(ORT_INITIALIZE);
    assert_refused("Initialize was not recognised in this build: 0 functions");
}

static void exits_that_cannot_be_seen_are_refused(void **state)
{
    build(*state);
    emit_jump(ORT_DESTROY, start_of(OTHER));
    assert_found();
    emit_jump(ORT_RUN, start_of(OTHER));
    assert_refused("return of its own");

    build(*state);
    emit(ORT_RUN, is_arm64 ? 0xd61f00008b010000 : 0xe0ffd00148, is_arm64 ? 8 : 5); /* a table */
    assert_found();
    emit(ORT_RUN, is_arm64 ? 0xd61f0000 : 0xe0ff, is_arm64 ? 4 : 2);
    assert_refused("return of its own");

    build(*state);
    emit_jump(ORT_RUN, start_of(ORT_INITIALIZE) + 4);
    assert_refused("jumps into another function");

    build(*state);
    emit_jump(ORT_RUN, start_of(ORT_RUN) + 4);
    assert_refused("its own entry");

    build(*state);
    for (int i = 0; i < SITE_EXITS_MAX; i++)
        emit_return(ORT_RUN);
    assert_refused("over 32 returns");
}

static void instructions_must_fill_the_function(void **state)
{
    (void)state;
    build(false);
    size_t move = emit(ORT_RUN, 0xc3c3c3c3b8, 5); /* its operand looks like returns */
    assert_found();
    assert_int_equal(sites.functions[ORT_RUN].exit_count, 1);
    emit_jump(ORT_RUN, move + 1);
    assert_refused("within an instruction");

    build(false);
    emit(ORT_RUN, 0xc3b8, 2);
    assert_refused("no whole instruction");
}

static void the_version_is_what_a_function_returns(void **state)
{
    build(*state);
    ends[COLD] = start_of(OTHER) - 16;
    put(INDEX + 12 + 8 * COLD, ends[COLD] - INDEX, 4);
    emit_address(COLD, VERSION_MESSAGE);
    emit_return(COLD);
    assert_found();
    assert_string_equal(sites.version, "1.27.3");
}

static void damage_is_refused_or_stays_within_the_file(void **state)
{
    uint64_t seed = 4;
    size_t refusals = 0;
    build(*state);
    emit_jump(ORT_RUN, emit_return(COLD));
    for (int round = 0; round < 5000; round++) {
        size_t size = round % 8 ? SIZE : 1 + unit_random(&seed) % SIZE;
        uint8_t *copy = malloc(size);
        assert_non_null(copy);
        memcpy(copy, file, size);
        for (int i = 0; i < 2; i++) {
            size_t places[] = {unit_random(&seed) % 176, SIZE - 1 - unit_random(&seed) % 0x120,
                               start_of(unit_random(&seed) % SLOTS) + unit_random(&seed) % 32};
            copy[places[unit_random(&seed) % 3] % size] = (uint8_t)unit_random(&seed);
        }
        error.text[0] = 0;
        bool found = ort_sites_find(copy, size, NULL, &sites, &error);
        free(copy);
        refusals += !found;
        assert_true(found ? size == SIZE : error.text[0] != 0);
        for (size_t i = 0; i < ORT_FUNCTIONS; i++) {
            assert_true(sites.functions[i].entry < size);
            for (size_t j = 0; j < sites.functions[i].exit_count; j++)
                assert_true(sites.functions[i].exits[j] < size);
        }
    }
    assert_in_range(refusals, 1000, 4500);
}

#define ON_BOTH(test) cmocka_unit_test(test), cmocka_unit_test_prestate(test, &is_arm64)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(sites_are_file_offsets_past_the_landing),
        ON_BOTH(a_cold_part_that_returns_is_an_exit),
        ON_BOTH(messages_in_a_cold_part_lead_to_its_function),
        ON_BOTH(two_matches_are_none),
        ON_BOTH(a_lambda_is_not_the_function),
        ON_BOTH(exits_that_cannot_be_seen_are_refused),
        cmocka_unit_test(instructions_must_fill_the_function),
        ON_BOTH(the_version_is_what_a_function_returns),
        ON_BOTH(damage_is_refused_or_stays_within_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
