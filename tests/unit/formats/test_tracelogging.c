#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/captured_events.h"
#include "formats/tracelogging.h"

static const char *const releases[] = {"1.20.1", "1.32.0"};

static const char *text_of(const struct etw_event *event, const char *name)
{
    static char text[512];
    return tracelogging_text(event, name, text, sizeof text);
}

static const char *guid_text(const struct guid *guid)
{
    static char text[GUID_TEXT_BYTES];
    guid_format(text, guid);
    return text;
}

static const struct etw_event *first_named(const struct captured_events *all, const char *name)
{
    for (size_t i = 0; i < all->list.count; i++)
        if (all->list.items[i].schema &&
            !strcmp(tracelogging_event_name(&all->list.items[i]), name))
            return &all->list.items[i];
    fail_msg("no %s", name);
    return NULL;
}

static bool add_size(void *total, const struct tracelogging_field *field)
{
    *(size_t *)total += field->size;
    return true;
}

static void real_events_decode_to_their_last_byte(void **state)
{
    (void)state;
    for (size_t release = 0; release < COUNT_OF(releases); release++) {
        const struct captured_events *all = captured_events_of(releases[release]);
        size_t decoded = 0;
        for (size_t i = 0; i < all->list.count; i++) {
            const struct etw_event *event = &all->list.items[i];
            size_t total = 0;
            if (!event->schema)
                continue;
            assert_int_equal(tracelogging_walk(event, add_size, &total), TRACELOGGING_OK);
            assert_int_equal(total, event->payload_size);
            assert_string_equal(tracelogging_provider_name(event), "Microsoft.ML.ONNXRuntime");
            decoded++;
        }
        assert_true(decoded > 30);
    }
}

static void real_fields_are_found_wherever_a_release_puts_them(void **state)
{
    (void)state;
    for (size_t release = 0; release < COUNT_OF(releases); release++) {
        const struct captured_events *all = captured_events_of(releases[release]);
        assert_string_equal(text_of(first_named(all, "ProcessInfo"), "runtimeVersion"),
                            releases[release]);
        const struct etw_event *creation = first_named(all, "SessionCreation");
        assert_int_equal(tracelogging_integer(creation, "sessionId", -1), 1);
        assert_int_equal(tracelogging_integer(creation, "irVersion", -1), 8);
        assert_string_equal(text_of(creation, "modelGraphName"), "two_rows");
        assert_string_equal(text_of(creation, "modelFileName"), release ? "two_rows.onnx" : "");
        assert_string_equal(text_of(creation, "executionProviderIds"), "CPUExecutionProvider");
        assert_int_equal(tracelogging_integer(first_named(all, "EvaluationStart"), "sessionId", -1),
                         release ? 1 : -1);
        struct tracelogging_field result;
        const struct etw_event *error = first_named(all, "RuntimeError");
        assert_true(tracelogging_find(error, "hResult", &result));
        assert_int_equal(result.out_type, 15);
        assert_int_equal(tracelogging_integer(error, "hResult", 0), (int32_t)0x80070570);
    }
}

static void every_type_has_its_size_and_value(void **state)
{
    (void)state;
    struct etw_event event = MADE_EVENT(
        "all",
        "null\0\0wide\0\1text\0\2i8\0\3u8\0\4i16\0\5u16\0\6i32\0\7u32\0\10i64\0\11u64\0\12"
        "float\0\13double\0\14bool\0\15binary\0\16guid\0\17pointer\0\20time\0\21date\0\22sid\0\23"
        "h32\0\24h64\0\25wide2\0\26text2\0\27binary2\0\31last\0\4",
        "\xE9\0\0\xD8\0\0"
        "a\xFF\0"
        "\xFE\xFE\xFD\xFF\xFD\xFF\xFC\xFF\xFF\xFF\xFC\xFF\xFF\xFF"
        "\xFB\xFF\xFF\xFF\xFF\xFF\xFF\xFF\6\0\0\0\0\0\0\1"
        "\0\0\xC0\x3F\0\0\0\0\0\0\4\xC0\1\0\0\0\2\0xy"
        "\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17\20"
        "\7\0\0\0\0\0\0\0\10\0\0\0\0\0\0\0SYSTEMTIME......"
        "\1\2\0\0\0\0\0\5\40\0\0\0\40\2\0\0\11\0\0\0\12\0\0\0\0\0\0\0"
        "\4\0h\0i\0\2\0yo\1\0z\52");
    static const struct {
        const char *name;
        int64_t value;
    } integers[] = {{"i8", -2},  {"u8", 254},         {"i16", -3}, {"u16", 65533},
                    {"i32", -4}, {"u32", 0xFFFFFFFC}, {"i64", -5}, {"u64", 0x0100000000000006},
                    {"bool", 1}, {"pointer", 7},      {"time", 8}, {"h32", 9},
                    {"h64", 10}, {"last", 42},        {"text", 0}, {"absent", 0}};
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        assert_int_equal(tracelogging_integer(&event, integers[i].name, 0), integers[i].value);
    assert_string_equal(text_of(&event, "wide"), "\xC3\xA9\xEF\xBF\xBD");
    assert_string_equal(text_of(&event, "text"), "a\xEF\xBF\xBD");
    assert_string_equal(text_of(&event, "wide2"), "hi");
    assert_string_equal(text_of(&event, "text2"), "yo");
    assert_string_equal(text_of(&event, "binary"), "");
    struct tracelogging_field field;
    assert_true(tracelogging_find(&event, "float", &field) && field.size == 4);
    assert_true(tracelogging_find(&event, "double", &field) && field.size == 8);
    assert_true(tracelogging_find(&event, "guid", &field) && field.size == 16);
    event.payload_size--;
    assert_int_equal(tracelogging_walk(&event, NULL, NULL), TRACELOGGING_SHORT_PAYLOAD);
}

static bool add_x(void *sum, const struct tracelogging_field *field)
{
    int64_t value = 0;
    if (!strcmp(field->name, "x") && field->depth == 1 && tracelogging_as_integer(field, &value))
        *(int64_t *)sum += value;
    return true;
}

static void arrays_structs_tags_and_custom_fields(void **state)
{
    (void)state;
    struct etw_event event = MADE_EVENT("shapes",
                                        "fixed\0\x26\2\0words\0\x42"
                                        "points\0\xD8\2x\0\4label\0\2"
                                        "none\0\xD8\1x\0\x44"
                                        "custom\0\x65\2\0ab"
                                        "tagged\0\x84\x83\x81\x82\x83\x84\5",
                                        "\1\0\2\0\2\0a\0bc\0\2\0\5p\0\6q\0\0\0\3\0abc\7");
    int64_t sum = 0, value = 0;
    assert_int_equal(tracelogging_walk(&event, add_x, &sum), TRACELOGGING_OK);
    assert_int_equal(sum, 11);
    struct tracelogging_field field;
    assert_true(tracelogging_find(&event, "fixed", &field) && field.count == 2 && field.size == 4);
    assert_false(tracelogging_as_integer(&field, &value));
    assert_true(tracelogging_find(&event, "words", &field) && field.count == 2);
    assert_memory_equal(field.bytes, "a\0bc", 5);
    assert_true(tracelogging_find(&event, "custom", &field) && field.is_custom && field.size == 5);
    assert_true(tracelogging_find(&event, "tagged", &field));
    assert_int_equal(field.out_type, 3);
    assert_int_equal(field.tags, 1 << 21 | 2 << 14 | 3 << 7 | 4);
    assert_int_equal(tracelogging_integer(&event, "tagged", 0), 7);

    event = (struct etw_event){.schema = (const uint8_t *)"\6\0\x81\2e", .schema_size = 6};
    assert_string_equal(tracelogging_event_name(&event), "e");
}

#define NEST "s\0\x98\1"
#define NEST_8 NEST NEST NEST NEST NEST NEST NEST NEST
#define MANY "s\0\xB8\1\xFF\xFF"

static void limits_are_kept(void **state)
{
    (void)state;
    struct etw_event event = MADE_EVENT("deep", NEST_8 "x\0\4", "\1");
    assert_int_equal(tracelogging_integer(&event, "x", 0), 1);
    event = MADE_EVENT("deeper", NEST_8 NEST "x\0\4", "\1");
    assert_int_equal(tracelogging_walk(&event, NULL, NULL), TRACELOGGING_TOO_DEEP);
    event = MADE_EVENT("endless", MANY MANY MANY MANY "x\0\0", "");
    assert_int_equal(tracelogging_walk(&event, NULL, NULL), TRACELOGGING_TOO_MANY_FIELDS);
    event = MADE_EVENT("new type", "x\0\32", "");
    assert_int_equal(tracelogging_walk(&event, NULL, NULL), TRACELOGGING_BAD_SCHEMA);
    event = (struct etw_event){0};
    assert_int_equal(tracelogging_walk(&event, NULL, NULL), TRACELOGGING_BAD_SCHEMA);
    assert_null(tracelogging_event_name(&event));
    assert_null(tracelogging_provider_name(&event));
}

static bool read_every_way(void *context, const struct tracelogging_field *field)
{
    const struct etw_event *event = context;
    assert_true(field->bytes + field->size <= event->payload + event->payload_size);
    char text[64] = "", valid[64];
    tracelogging_as_integer(field, &(int64_t){0});
    tracelogging_as_text(field, text, sizeof text);
    text_copy(valid, sizeof valid, text);
    assert_string_equal(text, valid);
    return true;
}

/* In an allocation of its own, so that a sanitizer sees a read past its end. */
static uint8_t *damage(const uint8_t *bytes, size_t *size, uint64_t *seed)
{
    if (unit_random(seed) % 4 == 0)
        *size = unit_random(seed) % (*size + 1);
    uint8_t *copy = malloc(*size + !*size);
    memcpy(copy, bytes, *size);
    for (uint64_t changes = unit_random(seed) % 6; changes && *size; changes--)
        copy[unit_random(seed) % *size] = (uint8_t)unit_random(seed);
    return copy;
}

static void damaged_events_stay_within_their_bytes(void **state)
{
    (void)state;
    const struct captured_events *all = captured_events_of("1.32.0");
    uint64_t seed = 1;
    size_t outcomes[TRACELOGGING_TOO_MANY_FIELDS + 1] = {0};
    for (size_t round = 0; round < 60000; round++) {
        struct etw_event event = all->list.items[round % all->list.count];
        if (!event.schema)
            continue;
        uint8_t *schema = damage(event.schema, &event.schema_size, &seed);
        uint8_t *payload = damage(event.payload, &event.payload_size, &seed);
        uint8_t *traits = damage(event.provider_traits, &event.provider_traits_size, &seed);
        event.schema = schema, event.payload = payload, event.provider_traits = traits;
        outcomes[tracelogging_walk(&event, read_every_way, &event)]++;
        const char *name = tracelogging_provider_name(&event);
        assert_true(!name || strlen(name) < event.provider_traits_size);
        free(schema), free(payload), free(traits);
    }
    for (size_t status = 0; status <= TRACELOGGING_SHORT_PAYLOAD; status++)
        assert_true(outcomes[status] > 1000);
}

static void a_name_gives_its_published_guid(void **state)
{
    (void)state;
    struct guid guid;
    assert_true(tracelogging_guid_of_name("MyCompany.MyComponent", &guid));
    assert_string_equal(guid_text(&guid), "ce5fa4ea-ab00-5402-8b76-9f76ac858fb5");
    assert_true(tracelogging_guid_of_name("system.runtime", &guid));
    assert_string_equal(guid_text(&guid), "49592c0f-5a05-516d-aa4b-a64e02026c89");
    assert_false(tracelogging_guid_of_name("", &guid));
    assert_false(tracelogging_guid_of_name("caf\xC3\xA9", &guid));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_events_decode_to_their_last_byte),
        cmocka_unit_test(real_fields_are_found_wherever_a_release_puts_them),
        cmocka_unit_test(every_type_has_its_size_and_value),
        cmocka_unit_test(arrays_structs_tags_and_custom_fields),
        cmocka_unit_test(limits_are_kept),
        cmocka_unit_test(damaged_events_stay_within_their_bytes),
        cmocka_unit_test(a_name_gives_its_published_guid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
