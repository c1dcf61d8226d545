/* Files that are cut, damaged, malformed or from another version. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/unit.h"
#include "timeline/chunk.h"
#include "timeline/file.h"
#include "timeline/tape.h"

#define PATH "test_recording_file.ispy"
#define FILE_HEADER "\x89ISPY\r\n\x1A\x01\0\0\0"
#define FILE_HEADER_SIZE 12
/* Three chunks make a segment. */
#define CHUNKS 7
#define CHUNK_NS (10 * NS_PER_S)

static struct error error;

static int record_tape(void **state)
{
    struct tape *tape = tape_create();
    uint32_t track = tape_track(tape, ""), session = tape_session(tape, "m");
    for (int64_t i = 0; i < CHUNKS; i++) {
        int64_t now_ns = i * CHUNK_NS;
        for (int64_t j = 0; j < 4; j++)
            recorder_sample(tape->recorder, track, now_ns + j * j, i + j % 3);
        struct span span = {
            .session = session, .start_ns = now_ns, .end_ns = now_ns + 9, .inputs = "x[1]"};
        recorder_span(tape->recorder, &span);
        recorder_span(tape->recorder, &span);
        recorder_note(tape->recorder, &(struct note){.time_ns = now_ns, .text = "note"});
        recorder_retire(tape->recorder, tape_track(tape, "brief"), now_ns);
        recorder_flush(tape->recorder, now_ns + CHUNK_NS, 0, i == CHUNKS - 1);
    }
    *state = tape;
    return 0;
}

static int drop_tape(void **state)
{
    tape_destroy(*state);
    remove(PATH);
    return 0;
}

static void write_bytes(const void *bytes, size_t size)
{
    FILE *file = fopen(PATH, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static bool play_chunks(const uint8_t *chunks, size_t size, struct played *played)
{
    remove(PATH);
    struct recording_file *file = recording_file_create(PATH, false, &error);
    assert_non_null(file);
    assert_true(recording_file_append(file, chunks, size, &error));
    assert_true(recording_file_close(file, &error));
    *played = (struct played){0};
    struct consumer consumer = played_consumer(played);
    return recording_file_read(PATH, &consumer, &played->losses, &error);
}

static void assert_refused(const void *bytes, size_t size, const char *words)
{
    struct losses losses;
    write_bytes(bytes, size);
    assert_false(recording_file_read(PATH, &(struct consumer){0}, &losses, &error));
    assert_non_null(strstr(error.text, PATH));
    if (!strstr(error.text, words))
        fail_msg("\"%s\" lacks \"%s\"", error.text, words);
}

static void what_is_no_recording_gets_its_own_error(void **state)
{
    (void)state;
    assert_refused("", 0, "is empty");
    assert_refused("{}", 2, "is not an inferspy recording");
    assert_refused("time,value\n1,2\n", 15, "is not an inferspy recording");
    assert_refused(FILE_HEADER, 5, "cut short");
    assert_refused(FILE_HEADER, FILE_HEADER_SIZE, "no whole chunk");
    assert_refused("\x89ISPY\r\n\x1A\x02\0\0\0", FILE_HEADER_SIZE, "format version 2");
    assert_null(recording_file_create(PATH, false, &error));
    assert_non_null(strstr(error.text, "--force"));
}

static void every_whole_chunk_opens_after_a_cut_at_any_length(void **state)
{
    const struct tape *tape = *state;
    for (size_t size = 0, whole = 0; size <= tape->bytes.size; size++) {
        whole += size == tape->ends.items[whole];
        struct played played;
        assert_int_equal(play_chunks(tape->bytes.bytes, size, &played), whole > 0);
        assert_int_equal(played.spans.count, 2 * whole);
        assert_int_equal(played.samples.count, 4 * whole);
        assert_int_equal(played.losses.cut_short, whole < CHUNKS);
        assert_int_equal(played.losses.lost_chunks, 0);
        played_free(&played);
    }
}

/* The first chunk holds the only definitions until the second segment. */
static void assert_lacks_only(const struct buffer *bytes, size_t chunk)
{
    size_t lost = chunk == 0 ? 3 : 1;
    struct played played;
    assert_true(play_chunks(bytes->bytes, bytes->size, &played));
    assert_int_equal(played.spans.count, 2 * (CHUNKS - lost));
    assert_int_equal(played.losses.cut_short, chunk == CHUNKS - 1);
    if (chunk < CHUNKS - 1)
        assert_int_equal(played.losses.lost_chunks, lost);
    if (chunk > 0 && chunk < CHUNKS - 1)
        assert_int_equal(played.losses.lost_ns, CHUNK_NS);
    played_free(&played);
}

static void damage_to_any_byte_costs_its_chunk(void **state)
{
    struct tape *tape = *state;
    for (size_t at = 0, chunk = 0; at < tape->bytes.size; at++) {
        chunk += at == tape->ends.items[chunk];
        tape->bytes.bytes[at] ^= 1 << at % 8;
        assert_lacks_only(&tape->bytes, chunk);
        tape->bytes.bytes[at] ^= 1 << at % 8;
    }
}

static void reading_resumes_after_missing_or_added_bytes(void **state)
{
    const struct tape *tape = *state;
    static const uint8_t zeros[200000];
    for (size_t chunk = 0; chunk < CHUNKS; chunk++) {
        size_t at = tape->ends.items[chunk] - 20;
        for (int added = 0; added < 2; added++) {
            struct buffer bytes = {0};
            buffer_add(&bytes, tape->bytes.bytes, at);
            buffer_add(&bytes, zeros, added ? sizeof zeros : 0);
            buffer_add(&bytes, tape->bytes.bytes + at + 9, tape->bytes.size - at - 9);
            assert_lacks_only(&bytes, chunk);
            buffer_free(&bytes);
        }
    }
}

static void repeated_chunks_do_not_count_twice(void **state)
{
    const struct tape *tape = *state;
    struct buffer bytes = {0};
    buffer_add(&bytes, tape->bytes.bytes, tape->ends.items[1]);
    buffer_add(&bytes, tape->bytes.bytes, tape->bytes.size);
    struct played played;
    assert_true(play_chunks(bytes.bytes, bytes.size, &played));
    assert_int_equal(played.spans.count, 2 * CHUNKS);
    assert_int_equal(played.losses.lost_chunks, 2);
    played_free(&played);
    buffer_free(&bytes);
}

/* Decodes `records` as a recording of one chunk, whose checksums hold. */
static struct played play_records(const struct buffer *records)
{
    struct tape tape = {0};
    struct chunk_header header = {.flags =
                                      CHUNK_STARTS_SEGMENT | CHUNK_ENDS_RESTATING | CHUNK_IS_LAST};
    assert_true(chunk_seal(&tape.bytes, &header, records));
    tape.ends.items = &tape.bytes.size;
    struct played played = tape_play_part(&tape, 0, 1);
    buffer_free(&tape.bytes);
    return played;
}

static struct buffer first_records(const struct tape *tape)
{
    struct buffer records = {0};
    struct chunk_header header;
    assert_true(chunk_read_header(tape->bytes.bytes, tape->bytes.size, &header));
    assert_true(
        chunk_unpack(tape->bytes.bytes, &header, buffer_reserve(&records, header.record_bytes)));
    records.size = header.record_bytes;
    return records;
}

static void what_a_later_version_adds_is_skipped(void **state)
{
    struct buffer records = first_records(*state), later = {0};
    for (struct cursor in = cursor_over(records.bytes, records.size); cursor_left(&in);) {
        buffer_add(&later, "\x63\x03xyz", 5);        /* a record of kind 99 */
        buffer_add(&later, "\x01\x04\x63\x70xy", 6); /* a definition of kind 99 */
        buffer_add_varint(&later, cursor_varint(&in));
        struct cursor record = cursor_block(&in);
        buffer_add_varint(&later, cursor_left(&record) + 3);
        buffer_add(&later, record.at, cursor_left(&record));
        buffer_add(&later, "\xFF\xFF\xFF", 3); /* more fields or columns */
    }
    struct played played = play_records(&later);
    assert_int_equal(played.losses.lost_chunks, 0);
    assert_true(played.definitions.count == 3 && played.samples.count == 4);
    assert_true(played.spans.count == 2 && played.notes.count == 1);
    assert_string_equal(played.spans.items[1].inputs, "x[1]");
    played_free(&played);
    buffer_free(&records);
    buffer_free(&later);
}

static void fields_that_an_earlier_version_lacked_are_unknown(void **state)
{
    (void)state;
    uint8_t thread[] = {RECORD_DEFINITION, 3, DEFINITION_THREAD, 1, 14};
    struct played played = play_records(&(struct buffer){.bytes = thread, .size = sizeof thread});
    const struct thread_definition *read = &played.definitions.items[0]->thread;
    assert_true(read->pid == 7 && read->tid == UNKNOWN);
    assert_string_equal(read->name, "");
    played_free(&played);
}

static void absurd_sizes_and_bad_text_count_as_damage(void **state)
{
    (void)state;
    static uint8_t cases[][12] = {
        {RECORD_SAMPLES, 8, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0x7F, 0, 0},
        {RECORD_SAMPLES, 10, 1, 0, 1, 2, 0xFE, 0xFF, 0xFF, 0xFF, 0x7F, 0},
        {RECORD_SPANS, 6, 0xFF, 0xFF, 0xFF, 0xFF, 0x7F, 0},
        {RECORD_NOTE, 7, 0, 0, 0, 0, 0xE6, 0xAD, 0},
        {RECORD_NOTE, 5, 0, 1, 0, 0, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct played played =
            play_records(&(struct buffer){.bytes = cases[i], .size = 2 + (size_t)cases[i][1]});
        assert_int_equal(played.losses.lost_chunks, 1);
        assert_int_equal(played.notes.count + played.samples.count + played.spans.count, 0);
        played_free(&played);
    }
}

/* The consumer checks the promises, and the sanitizers check the rest. */
static void malformed_records_break_no_promise(void **state)
{
    uint64_t seed = 6;
    int64_t refused = 0;
    for (int round = 0; round < 5000; round++) {
        struct buffer records = first_records(*state);
        for (int i = 0; i <= round % 4; i++)
            records.bytes[unit_random(&seed) % records.size] =
                (uint8_t)(unit_random(&seed) % (round % 2 ? 8 : 256));
        struct played played = play_records(&records);
        refused += played.losses.lost_chunks;
        played_free(&played);
        buffer_free(&records);
    }
    assert_in_range(refused, 500, 4500);
}

static bool refuse_span(void *context, struct entry *session, const struct span *span)
{
    (void)context, (void)session, (void)span;
    return false;
}

static void a_consumer_that_stops_still_sees_its_entries_retired(void **state)
{
    const struct tape *tape = *state;
    struct played played;
    assert_true(play_chunks(tape->bytes.bytes, tape->bytes.size, &played));
    played_free(&played);
    played = (struct played){0};
    struct consumer consumer = played_consumer(&played);
    consumer.span = refuse_span;
    assert_false(recording_file_read(PATH, &consumer, &played.losses, &error));
    assert_true(played.chunks.count == 1 && played.retirements.count == 3);
    played_free(&played);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_no_recording_gets_its_own_error),
        cmocka_unit_test(every_whole_chunk_opens_after_a_cut_at_any_length),
        cmocka_unit_test(damage_to_any_byte_costs_its_chunk),
        cmocka_unit_test(reading_resumes_after_missing_or_added_bytes),
        cmocka_unit_test(repeated_chunks_do_not_count_twice),
        cmocka_unit_test(what_a_later_version_adds_is_skipped),
        cmocka_unit_test(fields_that_an_earlier_version_lacked_are_unknown),
        cmocka_unit_test(absurd_sizes_and_bad_text_count_as_damage),
        cmocka_unit_test(malformed_records_break_no_promise),
        cmocka_unit_test(a_consumer_that_stops_still_sees_its_entries_retired),
    };
    return cmocka_run_group_tests(tests, record_tape, drop_tape);
}
