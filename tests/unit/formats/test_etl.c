#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "formats/kernel_event.h"
#include "formats/tracelogging.h"
#include "formats/xpress.h"
#include "sources/import/etl_reader.h"

#define REAL_TRACE FIXTURES "/../../../shared/fixtures/etl/primitive-types.etl"

static void xpress_unpacks_each_form_of_length(void **state)
{
    (void)state;
    static const struct {
        uint8_t packed[20];
        size_t packed_size, size;
    } cases[] = {
        {{0xFF, 0xFF, 0xFF, 0x1F, 'a', 'b', 'c', 0x12, 0}, 9, 3 + 5},
        {{0xFF, 0xFF, 0xFF, 0x1F, 'a', 'b', 'c', 0x17, 0, 0x21, 0x17, 0}, 12, 3 + 11 + 12},
        {{0xFF, 0xFF, 0xFF, 0x1F, 'a', 'b', 'c', 0x17, 0, 0x0F, 5}, 11, 3 + 30},
        {{0xFF, 0xFF, 0xFF, 0x1F, 'a', 'b', 'c', 0x17, 0, 0x0F, 0xFF, 0x26, 1}, 13, 300},
        {{0xFF, 0xFF, 0xFF, 0x1F, 'a', 'b', 'c', 0x17, 0, 0x0F, 0xFF, 0, 0, 0, 0, 1, 0}, 17, 400},
        /* A match from before the start, and one that is cut. */
        {{0xFF, 0xFF, 0xFF, 0x1F, 'a', 'b', 'c', 0x18, 0}, 9, 3},
        {{0xFF, 0xFF, 0xFF, 0x1F, 'a', 'b', 'c', 0x17, 0, 0x0F}, 10, 3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t out[400];
        assert_int_equal(xpress_unpack(cases[i].packed, cases[i].packed_size, out, sizeof out),
                         cases[i].size);
        for (size_t at = 0; at < cases[i].size; at++)
            assert_int_equal(out[at], "abc"[at % 3]);
    }
}

static void every_header_type_gives_its_time_ids_and_payload(void **state)
{
    (void)state;
    static const struct {
        uint8_t type, size, size_at, time_at, pointer_size;
    } types[] = {
        {1, 32, 4, 16, 4},  {2, 32, 4, 16, 8},  {3, 24, 4, 16, 4},  {4, 24, 4, 16, 8},
        {16, 16, 4, 8, 4},  {17, 16, 4, 8, 8},  {10, 48, 0, 16, 4}, {20, 48, 0, 16, 8},
        {11, 72, 0, 16, 4}, {21, 72, 0, 16, 8}, {18, 80, 0, 16, 4}, {19, 80, 0, 16, 8},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        uint8_t bytes[88] = {[2] = types[i].type, [3] = 0xC0, [8] = 7, [12] = 9, [24] = 5};
        size_t size = types[i].size + (size_t)3;
        little_endian_store(bytes + types[i].size_at, size, 2);
        little_endian_store(bytes + types[i].time_at, 1234, 8);
        struct etl_record record;
        assert_int_equal(etl_read_record(bytes, size - 1, &record), ETL_DAMAGED);
        assert_int_equal(etl_read_record(bytes, size, &record), ETL_RECORD);
        assert_int_equal(record.ticks, 1234);
        assert_int_equal(record.size, types[i].size + 8);
        assert_ptr_equal(record.event.payload, bytes + types[i].size);
        assert_int_equal(record.event.payload_size, 3);
        assert_int_equal(record.event.pointer_size, types[i].pointer_size);
        assert_true(types[i].time_at == 8 ? record.event.pid == -1
                                          : record.event.pid == 9 && record.event.tid == 7);
        assert_int_equal(record.event.provider.data1, types[i].size_at ? 0x68fdd900 : 5);
    }
}

static void messages_and_counters_move_the_payload(void **state)
{
    (void)state;
    struct etl_record record;
    const uint8_t message[48] = {
        46, 0, 0, 0x90, 3, 0, 1 | 2 | 8 | 32, [12] = 5, [28] = 99, [40] = 9};
    assert_int_equal(etl_read_record(message, sizeof message, &record), ETL_RECORD);
    assert_true(record.event.provider.data1 == 5 && record.ticks == 99 && record.event.pid == 9);
    assert_int_equal(record.event.payload_size, 2);
    const uint8_t counted[40] = {2, 2, 17, 0xC0, 40, 0, 36, 5};
    assert_int_equal(etl_read_record(counted, sizeof counted, &record), ETL_RECORD);
    assert_ptr_equal(record.event.payload, counted + 32);
}

static void random_bytes_are_never_read_past_their_end(void **state)
{
    (void)state;
    static const uint8_t groups[] = {0, 3, 5, 11, 15, 20, 24};
    uint64_t seed = 1;
    int kernel_events = 0;
    for (int round = 0; round < 100000; round++) {
        size_t size = 8 + unit_random(&seed) % 200;
        uint8_t *bytes = malloc(size), out[256];
        assert_non_null(bytes);
        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)(unit_random(&seed) % (i % 2 ? 2 : 80));
        bytes[2] %= 22;
        bytes[3] = round % 8 ? 0xC0 : 0x90;
        bytes[7] = groups[round % 7];
        little_endian_store(bytes + (round % 3 ? 4 : 0), size, 2);
        assert_true(xpress_unpack(bytes, size, out, sizeof out) <= sizeof out);
        struct etl_record record;
        struct kernel_event event;
        if (etl_read_record(bytes, size, &record) == ETL_RECORD) {
            assert_true(record.event.payload + record.event.payload_size <= bytes + size);
            if (kernel_event_read(&record.event, &event)) {
                kernel_events++;
                kernel_event_name(&event, (char *)out, sizeof out);
            }
        }
        free(bytes);
    }
    assert_true(kernel_events > 100);
}

static bool count_field(void *context, const struct tracelogging_field *field)
{
    (void)field;
    ++*(int *)context;
    return true;
}

static void a_real_trace_gives_its_published_field_values(void **state)
{
    (void)state;
    static const char *const planets[] = {"Mercury", "Venus", "Earth", "Mars", "Jupiter"};
    static const int32_t numbers[] = {-102, -190, -130, -58, -138};
    const struct import_input input = {fopen(REAL_TRACE, "rb"), REAL_TRACE, NULL};
    if (!input.stream) {
        print_message("the real trace %s is not here\n", REAL_TRACE);
        skip();
    }
    struct etl_reader *reader = etl_reader_open(&input, NULL);
    assert_non_null(reader);
    size_t count = 0;
    for (const struct etw_event *event; (event = etl_reader_peek(reader));
         etl_reader_step(reader)) {
        if (!event->schema)
            continue;
        char text[16];
        int fields = 0;
        assert_true(count < COUNT_OF(planets) && event->pid == 33984 && event->tid == 21768);
        assert_string_equal(tracelogging_event_name(event), "PrimitiveTypesTest");
        assert_int_equal(tracelogging_walk(event, count_field, &fields), TRACELOGGING_OK);
        assert_int_equal(fields, 12);
        assert_string_equal(tracelogging_text(event, "string_type", text, sizeof text),
                            planets[count % COUNT_OF(planets)]);
        assert_int_equal(tracelogging_integer(event, "int32_type", 0),
                         numbers[count % COUNT_OF(numbers)]);
        if (count++ == 0)
            assert_near(event->time_ns - ETL_START_NS, 2942.306 * MS, 500);
    }
    assert_int_equal(count, COUNT_OF(planets));
    etl_reader_close(reader);
    fclose(input.stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(xpress_unpacks_each_form_of_length),
        cmocka_unit_test(every_header_type_gives_its_time_ids_and_payload),
        cmocka_unit_test(messages_and_counters_move_the_payload),
        cmocka_unit_test(random_bytes_are_never_read_past_their_end),
        cmocka_unit_test(a_real_trace_gives_its_published_field_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
