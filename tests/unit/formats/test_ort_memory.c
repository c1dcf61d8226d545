/* A session laid out by hand, as libstdc++ would. tests/e2e/test_sites.py reads real ones. */
#include "formats/ort_memory.h"
#include "support/unit.h"

#include <string.h>

enum {
    BASE = 0x10000,
    LOCATION = 0x20,
    PROVIDERS = 0x40,
    METADATA = 0x100
};
enum {
    CONTROL = 0x1000,
    MODEL = 0x1010,
    GRAPH = 0x1300,
    NAMES = 0x1500,
    TEXTS = 0x1600
};

static uint8_t heap[0x3000];
static size_t texts_end;
static struct ort_session_facts facts;

static bool read_heap(void *context, uint64_t address, void *out, size_t size)
{
    (void)context;
    if (address - BASE > sizeof heap || size > sizeof heap - (address - BASE))
        return false;
    memcpy(out, heap + (address - BASE), size);
    return true;
}

static void put(size_t at, uint64_t word)
{
    memcpy(heap + at, &word, sizeof word);
}

static void put_string(size_t at, const char *text)
{
    size_t length = strlen(text), place = length < 16 ? at + 16 : texts_end;
    put(at, BASE + place);
    put(at + 8, length);
    put(at + 16, length);
    memcpy(heap + place, text, length + 1);
    texts_end += (length + 8) / 8 * 8;
}

static void put_vector(size_t at, size_t items, size_t size)
{
    put(at, BASE + items);
    put(at + 8, BASE + items + size);
    put(at + 16, BASE + items + size);
}

static void build(const char *location, const char *model_path)
{
    memset(heap, 0, sizeof heap);
    texts_end = TEXTS;
    put(LOCATION - 16, BASE + MODEL);
    put(LOCATION - 8, BASE + CONTROL);
    put(CONTROL, BASE);
    put(CONTROL + 8, 1);
    put_string(LOCATION, location);
    put_string(MODEL + 0x140, model_path);
    put_vector(PROVIDERS, NAMES + 0x80, 32);
    put_vector(PROVIDERS + 24, NAMES, 64);
    put_string(NAMES, "CUDAExecutionProvider");
    put_string(NAMES + 32, "CPUExecutionProvider");
    put_string(0x80, "/models/optimised.ort");
    for (size_t i = 0; i < 5; i++)
        put_string(METADATA + 32 * i, i == 1 ? "main_graph" : "other");
    put(METADATA + 168, BASE);
    put(METADATA + 200, 0x3f800000);
    put(MODEL + 0x98, BASE + GRAPH);
    put(GRAPH + 0x60, BASE + GRAPH + 0x102);
    put_string(GRAPH + 0x100, "main_graph");
}

static void read_session(uint64_t address)
{
    ort_session_read(&(struct ort_sites){0}, &(struct memory_reader){read_heap, NULL}, address,
                     &facts);
}

static void assert_path(const char *location, const char *model_path, const char *expected)
{
    build(location, model_path);
    read_session(BASE);
    assert_string_equal(facts.path, expected);
}

static void members_are_known_by_shape(void **state)
{
    (void)state;
    assert_path("/models/resnet50.onnx", "/models/resnet50.onnx", "/models/resnet50.onnx");
    assert_string_equal(facts.name, "main_graph");
    assert_string_equal(facts.providers, "CUDAExecutionProvider,CPUExecutionProvider");
    assert_int_equal(facts.intra_op_threads, UNKNOWN);
    assert_path("a.ort", "", "a.ort");
}

static void what_the_model_does_not_confirm_is_left_out(void **state)
{
    (void)state;
    char long_path[ORT_PATH_SIZE + 1] = {0};
    memset(long_path, 'a', ORT_PATH_SIZE);
    assert_path(long_path, long_path, "");
    assert_path("a.onnx", "b.onnx", "");
    assert_path("/w/virtual_model.onnx", "/w/virtual_model.onnx", "");
    assert_path("", "", "");
    put_string(GRAPH + 0x100, "another");
    read_session(BASE);
    assert_string_equal(facts.name, "");
}

static void a_session_that_is_gone_has_no_facts(void **state)
{
    (void)state;
    assert_path("a.onnx", "a.onnx", "a.onnx");
    read_session(UINT64_MAX - 7);
    assert_int_equal(facts.path[0] | facts.name[0] | facts.providers[0], 0);
}

static void a_damaged_word_never_gives_another_path(void **state)
{
    (void)state;
    const char *path = "/models/resnet50.onnx";
    uint64_t seed = 4;
    for (size_t round = 0; round < 4 * TEXTS / 8; round++) {
        build(path, path);
        uint64_t word = unit_random(&seed);
        put(round / 4 * 8, round % 2 ? BASE + word % sizeof heap / 8 * 8 : word >> word % 64);
        read_session(BASE);
        if (facts.path[0])
            assert_string_equal(facts.path, path);
        if (facts.name[0])
            assert_string_equal(facts.name, "main_graph");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_are_known_by_shape),
        cmocka_unit_test(what_the_model_does_not_confirm_is_left_out),
        cmocka_unit_test(a_session_that_is_gone_has_no_facts),
        cmocka_unit_test(a_damaged_word_never_gives_another_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
