/* What goes into the recorder comes out of the decoder. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/thread.h"
#include "support/unit.h"
#include "timeline/chunk.h"
#include "timeline/column.h"
#include "timeline/schema.h"
#include "timeline/span_block.h"
#include "timeline/tape.h"

/* Of any size and either sign, with the extremes among them. */
static int64_t any_number(uint64_t *seed)
{
    static const int64_t edges[] = {0, UNKNOWN, INT64_MAX, INT64_MIN, TIME_LIMIT_NS - 1};
    uint64_t choice = unit_random(seed) % 70;
    if (choice < COUNT_OF(edges))
        return edges[choice];
    int64_t size = (int64_t)(unit_random(seed) >> (1 + choice % 63));
    return unit_random(seed) % 4 ? size : -size;
}

static int64_t any_time(uint64_t *seed)
{
    return any_number(seed) & (TIME_LIMIT_NS - 1);
}

static void assert_whole(const struct played *played)
{
    assert_false(played->losses.cut_short);
    assert_int_equal(played->losses.lost_chunks, 0);
    assert_int_equal(played->losses.lost_ns, 0);
}

static void columns_of_every_shape_come_back(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        int64_t values[200], read[200];
        size_t count = unit_random(&seed) % COUNT_OF(values);
        int64_t scale = round % 3 ? any_number(&seed) : 1, step = any_number(&seed);
        for (size_t i = 0; i < count; i++) {
            int64_t noise = unit_random(&seed) % (1 + round % 7) ? 0 : any_number(&seed);
            int64_t base = i && round % 5 ? wrapping_add(values[i - 1], round % 2 ? step : 0) : 0;
            values[i] = wrapping_add(base, wrapping_multiply(noise, scale));
        }
        struct buffer out = {0};
        column_write(&out, values, count);
        struct cursor in = cursor_over(out.bytes, out.size);
        column_read(&in, read, count);
        assert_true(!in.failed && cursor_left(&in) == 0);
        assert_memory_equal(read, values, count * sizeof *values);
        buffer_free(&out);
    }
}

static void every_field_of_every_definition_comes_back(void **state)
{
    (void)state;
    static const char *const texts[] = {"a", "", "模型", "b c", "\n", "e", "f"};
    uint64_t seed = 2;
    struct tape *tape = tape_create();
    struct definition given[DEFINITION_KINDS];
    for (size_t kind = 0; kind < DEFINITION_KINDS; kind++) {
        given[kind] = (struct definition){.kind = (enum definition_kind)kind};
        const struct schema *schema = schema_of(given[kind].kind);
        for (size_t i = 0; i < schema->field_count; i++) {
            int64_t number = any_number(&seed);
            const void *value = &number;
            if (schema->fields[i].is_text)
                value = (const void *)&texts[i % COUNT_OF(texts)];
            memcpy((char *)&given[kind] + schema->fields[i].offset, value, sizeof number);
        }
        given[kind].id = recorder_define(tape->recorder, &given[kind]);
    }
    recorder_flush(tape->recorder, 1, 2, true);
    struct played played = tape_play(tape);
    assert_int_equal(played.definitions.count, DEFINITION_KINDS);
    for (size_t kind = 0; kind < DEFINITION_KINDS; kind++) {
        const struct definition *read = played.definitions.items[kind];
        const struct schema *schema = schema_of(read->kind);
        assert_true(read->kind == given[kind].kind && read->id == given[kind].id);
        for (const struct field *field = schema->fields;
             field < schema->fields + schema->field_count; field++)
            if (field->is_text)
                assert_string_equal(field_text(field, read), field_text(field, &given[kind]));
            else
                assert_int_equal(field_number(field, read), field_number(field, &given[kind]));
    }
    played_free(&played);
    tape_destroy(tape);
}

static void schemas_name_every_field(void **state)
{
    (void)state;
    static const size_t sizes[DEFINITION_KINDS] = {
        sizeof(struct recording_definition), sizeof(struct process_definition),
        sizeof(struct thread_definition),    sizeof(struct track_definition),
        sizeof(struct session_definition),   sizeof(struct unavailable_definition),
        sizeof(struct image_definition),     sizeof(struct trace_definition),
        sizeof(struct provider_definition),  sizeof(struct device_definition)};
    for (size_t kind = 0; kind < DEFINITION_KINDS; kind++) {
        const struct schema *schema = schema_of((enum definition_kind)kind);
        assert_int_equal(schema->field_count * 8, sizes[kind]);
        for (size_t i = 0; i < schema->field_count; i++)
            assert_int_equal(schema->fields[i].offset, offsetof(struct definition, track) + 8 * i);
    }
    assert_string_equal(track_scope_name(SCOPE_COLLECTOR), "collector");
    assert_string_equal(span_kind_name(SPAN_SESSION_CREATION), "session_creation");
    assert_string_equal(span_call_name(CALL_BOUND + 1), "unknown");
    assert_string_equal(note_kind_name(-1), "unknown");
}

/* Each track has its own seed, so that its samples can be made again in any order of tracks. */
static void check_random_samples(size_t count, size_t flush_every)
{
    enum {
        TRACKS = 37
    };
    uint64_t seed = count, made[TRACKS], checked[TRACKS];
    struct tape *tape = tape_create();
    for (size_t i = 0; i < TRACKS; i++) {
        made[i] = checked[i] = i;
        assert_int_equal(tape_track(tape, ""), i + 1);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t track = (uint32_t)(unit_random(&seed) % TRACKS);
        int64_t time_ns = any_time(&made[track]);
        recorder_sample(tape->recorder, track + 1, time_ns, any_number(&made[track]));
        if (unit_random(&seed) % flush_every == 0)
            recorder_flush(tape->recorder, (int64_t)i * 10 * MS, 0, false);
    }
    recorder_flush(tape->recorder, (int64_t)count * 10 * MS, 0, true);
    struct played played = tape_play(tape);
    assert_whole(&played);
    assert_int_equal(played.definitions.count, TRACKS);
    assert_int_equal(played.samples.count, count);
    for (size_t i = 0; i < count; i++) {
        const struct played_sample *sample = &played.samples.items[i];
        assert_int_equal(sample->time_ns, any_time(&checked[sample->track - 1]));
        assert_int_equal(sample->value, any_number(&checked[sample->track - 1]));
    }
    played_free(&played);
    tape_destroy(tape);
}

static void random_samples_come_back(void **state)
{
    (void)state;
    check_random_samples(20000, 100);
    check_random_samples(3 * CHUNK_MAX_SAMPLES + 1, SIZE_MAX);
}

static struct span any_span(uint64_t *seed, char text[static 32])
{
    snprintf(text, 32, "x[1,%d]", (int)(unit_random(seed) % 9000));
    struct span span = {.inputs = unit_random(seed) % 9 ? text : ""};
    span.error = unit_random(seed) % 9 ? "" : text + 1;
    span.kind = (uint8_t)unit_random(seed);
    span.outcome = (uint8_t)unit_random(seed);
    span.attribution = (uint8_t)unit_random(seed);
    span.call = (uint8_t)unit_random(seed);
    span.session = 1 + (uint32_t)(unit_random(seed) % 2);
    span.tid = (int32_t)unit_random(seed);
    int64_t a = any_time(seed), b = any_time(seed);
    span.start_ns = min_i64(a, b);
    span.end_ns = max_i64(a, b);
    span.thread_cpu_ns = any_number(seed);
    span.pool_cpu_ns = any_number(seed);
    span.thread_wait_ns = any_number(seed);
    span.pool_wait_ns = any_number(seed);
    return span;
}

static void random_spans_come_back(void **state)
{
    (void)state;
    enum {
        COUNT = 80000
    };
    char text[32];
    uint64_t made = 3, checked = 3;
    struct tape *tape = tape_create();
    tape_session(tape, "a");
    tape_session(tape, "b");
    for (int i = 0; i < COUNT; i++) {
        struct span span = any_span(&made, text);
        recorder_span(tape->recorder, &span);
        if (i < 5000 && i % 301 == 0)
            recorder_flush(tape->recorder, i, 0, false);
    }
    assert_true(recorder_is_full(tape->recorder));
    recorder_flush(tape->recorder, COUNT, 0, true);
    assert_false(recorder_is_full(tape->recorder));
    struct played played = tape_play(tape);
    assert_whole(&played);
    assert_int_equal(played.spans.count, COUNT);
    for (int i = 0; i < COUNT; i++) {
        struct span span = any_span(&checked, text);
        const struct span *read = &played.spans.items[i];
        assert_memory_equal(read, &span, offsetof(struct span, tid) + sizeof span.tid);
        assert_memory_equal(&read->start_ns, &span.start_ns,
                            offsetof(struct span, inputs) - offsetof(struct span, start_ns));
        assert_string_equal(read->inputs, span.inputs);
        assert_string_equal(read->error, span.error);
    }
    played_free(&played);
    tape_destroy(tape);
}

static void text_is_repaired_and_cut_between_characters(void **state)
{
    (void)state;
    char wide[3 * RECORD_TEXT_MAX + 1] = "";
    for (size_t i = 0; i < RECORD_TEXT_MAX; i++)
        memcpy(wide + 3 * i, "模", 4);
    struct tape *tape = tape_create();
    struct span span = {
        .session = tape_session(tape, "worker\xE6\xAD"), .inputs = "\xFFx", .error = wide};
    recorder_span(tape->recorder, &span);
    recorder_note(tape->recorder, &(struct note){NOTE_TARGET_SIGNAL, 5, 6, 9, "\xC0"});
    recorder_flush(tape->recorder, 7, 8, true);
    struct played played = tape_play(tape);
    assert_string_equal(played.definitions.items[0]->session.model, "worker\xEF\xBF\xBD");
    assert_string_equal(played.definitions.items[0]->session.path, "");
    assert_string_equal(played.spans.items[0].inputs, "\xEF\xBF\xBDx");
    assert_int_equal(strlen(played.spans.items[0].error), RECORD_TEXT_MAX / 3 * 3);
    const struct note *note = &played.notes.items[0];
    assert_true(note->kind == NOTE_TARGET_SIGNAL && note->time_ns == 5 && note->pid == 6 &&
                note->value == 9);
    assert_string_equal(note->text, "\xEF\xBF\xBD");
    assert_memory_equal(&played.chunks.items[0], (&(struct chunk_times){0, 5, 7, 8, 0, 0}),
                        sizeof(struct chunk_times));
    played_free(&played);
    tape_destroy(tape);
}

static void definitions_are_replaced_and_retired(void **state)
{
    (void)state;
    struct tape *tape = tape_create();
    struct recorder *recorder = tape->recorder;
    struct definition thread = {.kind = DEFINITION_THREAD, .thread = {1, 2, "old"}};
    thread.id = recorder_define(recorder, &thread);
    recorder_unavailable(recorder, "disk", "first", NULL);
    recorder_flush(recorder, 10, 0, false);
    uint32_t track = tape_track(tape, ""), session = tape_session(tape, "m");
    thread.thread.name = "new";
    assert_int_equal(recorder_define(recorder, &thread), thread.id);
    recorder_unavailable(recorder, "disk", "second", NULL);
    recorder_sample(recorder, track, 11, 1);
    recorder_retire(recorder, track, 12);
    recorder_retire(recorder, session, 13);
    recorder_flush(recorder, 20, 0, false);
    recorder_sample(recorder, track, 21, 2);
    recorder_sample(recorder, 0, 21, 2);
    recorder_span(recorder, &(struct span){.session = session});
    recorder_retire(recorder, track, 22);
    recorder_flush(recorder, 30, 0, true);

    struct played played = tape_play(tape);
    assert_whole(&played);
    assert_int_equal(played.definitions.count, 5);
    assert_string_equal(played.definitions.items[1]->unavailable.why, "first");
    assert_string_equal(played.definitions.items[2]->thread.name, "new");
    assert_int_equal(played.samples.count, 1);
    assert_int_equal(played.retirements.count, 4);
    assert_true(played.retirements.items[0].id == track &&
                played.retirements.items[0].time_ns == 12);
    assert_int_equal(played.retirements.items[3].time_ns, UNKNOWN);
    /* The span came after its session's end, and is not lost in silence. */
    assert_true(played.spans.count == 0 && played.notes.count == 1);
    assert_true(played.notes.items[0].kind == NOTE_DROPPED && played.notes.items[0].value == 1);
    played_free(&played);
    tape_destroy(tape);
}

static void a_segment_needs_nothing_before_it(void **state)
{
    (void)state;
    struct tape *tape = tape_create();
    uint32_t track = tape_track(tape, "");
    for (int64_t i = 0; i < 100; i++) {
        recorder_sample(tape->recorder, track, i * 700 * MS, i);
        recorder_flush(tape->recorder, (i + 1) * 700 * MS, 0, i == 99);
    }
    /* 42 flushes fit in 30 s. */
    for (size_t first = 0; first < 100; first += 42) {
        struct played played = tape_play_part(tape, first, 100);
        assert_whole(&played);
        assert_int_equal(played.definitions.count, 1);
        assert_int_equal(played.samples.count, 100 - first);
        played_free(&played);
    }
    tape_destroy(tape);
}

static void an_open_span_counts_only_if_the_recording_ends_there(void **state)
{
    (void)state;
    struct tape *tape = tape_create();
    struct span span = {.session = tape_session(tape, "m"), .start_ns = 5, .inputs = "x[1]"};
    for (span.end_ns = 10; span.end_ns <= 20; span.end_ns += 10) {
        recorder_open_span(tape->recorder, &span);
        recorder_flush(tape->recorder, span.end_ns, 0, false);
    }
    recorder_span(tape->recorder, &span);
    recorder_flush(tape->recorder, 40, 0, true);
    for (size_t chunks = 1; chunks <= 3; chunks++) {
        struct played played = tape_play_part(tape, 0, chunks);
        assert_int_equal(played.spans.count, 1);
        assert_int_equal(played.spans.items[0].end_ns, 10 * chunks);
        assert_int_equal(played.spans.items[0].outcome,
                         chunks < 3 ? OUTCOME_UNFINISHED : OUTCOME_OK);
        assert_string_equal(played.spans.items[0].inputs, "x[1]");
        assert_int_equal(played.losses.cut_short, chunks < 3);
        played_free(&played);
    }
    tape_destroy(tape);
}

static void a_chunk_lost_at_the_output_costs_only_itself(void **state)
{
    (void)state;
    struct tape *tape = tape_create();
    tape->lose_from = tape->lose_count = 1;
    uint32_t ends = tape_track(tape, "ends");
    recorder_flush(tape->recorder, 100, 0, false);
    uint32_t begins = tape_track(tape, "begins");
    recorder_retire(tape->recorder, ends, 150);
    recorder_flush(tape->recorder, 220, 0, false);
    recorder_sample(tape->recorder, begins, 250, 7);
    recorder_flush(tape->recorder, 300, 0, false);
    recorder_retire(tape->recorder, begins, 350);
    recorder_flush(tape->recorder, 400, 0, true);
    struct played played = tape_play(tape);
    assert_int_equal(played.losses.lost_chunks, 1);
    assert_int_equal(played.losses.lost_ns, 120);
    assert_int_equal(played.samples.count, 1);
    assert_true(played.retirements.items[0].id == ends &&
                played.retirements.items[0].time_ns == UNKNOWN);
    played_free(&played);
    tape_destroy(tape);
}

static void definitions_that_fill_several_chunks_survive_any_loss(void **state)
{
    (void)state;
    enum {
        COUNT = 700
    };
    char name[RECORD_TEXT_MAX] = "";
    memset(name, 'n', sizeof name - 1);
    for (size_t lost = 0; lost < 7; lost++) {
        struct tape *tape = tape_create();
        tape->lose_from = lost;
        tape->lose_count = lost < 6;
        for (int i = 0; i < COUNT; i++)
            tape_track(tape, name);
        recorder_flush(tape->recorder, 0, 0, false);
        recorder_flush(tape->recorder, 40 * NS_PER_S, 0, false);
        recorder_sample(tape->recorder, COUNT, 41 * NS_PER_S, 1);
        recorder_flush(tape->recorder, 41 * NS_PER_S, 0, true);
        struct played played = tape_play(tape);
        assert_true(played.chunks.count > 3);
        assert_int_equal(played.losses.lost_chunks > 0, lost < 6);
        assert_int_equal(played.definitions.count, COUNT);
        assert_int_equal(played.samples.count, 1);
        played_free(&played);
        tape_destroy(tape);
    }
}

static void what_does_not_fit_is_noted_as_dropped(void **state)
{
    (void)state;
    struct tape *tape = tape_create();
    uint32_t track = tape_track(tape, "");
    for (int i = 0; i < (4 << 20) + 3; i++)
        recorder_sample(tape->recorder, track, 1, 1);
    recorder_flush(tape->recorder, 2, 0, true);
    struct played played = tape_play_part(tape, tape->ends.count - 1, tape->ends.count);
    assert_int_equal(played.notes.count, 1);
    assert_int_equal(played.notes.items[0].value, 3);
    assert_string_equal(played.notes.items[0].text, "samples");
    played_free(&played);
    tape_destroy(tape);
}

enum {
    ADDS = 20000
};

static void add_from_thread(void *context)
{
    struct tape *tape = context;
    uint32_t track = tape_track(tape, "");
    struct span span = {.session = tape_session(tape, "m"), .inputs = "x[1]"};
    for (int i = 0; i < ADDS; i++) {
        recorder_sample(tape->recorder, track, i, i);
        recorder_span(tape->recorder, &span);
    }
}

static void threads_add_while_one_flushes(void **state)
{
    (void)state;
    struct tape *tape = tape_create();
    struct os_thread *threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_non_null(threads[i] = os_thread_start("adder", add_from_thread, tape));
    for (int i = 0; i < 2000; i++)
        recorder_flush(tape->recorder, i, 0, false);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        os_thread_join(threads[i]);
    recorder_flush(tape->recorder, ADDS, 0, true);
    struct played played = tape_play(tape);
    assert_whole(&played);
    assert_int_equal(played.samples.count, COUNT_OF(threads) * ADDS);
    assert_int_equal(played.spans.count, COUNT_OF(threads) * ADDS);
    played_free(&played);
    tape_destroy(tape);
}

static void an_idle_hour_takes_under_5_mb(void **state)
{
    (void)state;
    enum {
        FAST = 14,
        TENTH = 10,
        ALL = 39,
        MINUTES = 3
    };
    uint64_t seed = 4;
    int64_t values[ALL];
    struct tape *tape = tape_create();
    for (size_t i = 0; i < ALL; i++) {
        tape_track(tape, "");
        values[i] = (int64_t)(unit_random(&seed) >> (24 + i % 24));
    }
    for (int64_t tick = 1; tick <= MINUTES * INT64_C(6000); tick++) {
        int64_t now_ns = 86400 * NS_PER_S + tick * 10 * MS + (int64_t)(unit_random(&seed) % 200000);
        for (uint32_t i = 0; i < (tick % 10 ? FAST : tick % 100 ? FAST + TENTH : ALL); i++) {
            if (unit_random(&seed) % (i < FAST ? 100 : 3) == 0)
                values[i] += (int64_t)(unit_random(&seed) % 500000);
            recorder_sample(tape->recorder, i + 1, now_ns, values[i]);
        }
        if (tick % 70 == 0)
            recorder_flush(tape->recorder, now_ns, now_ns, false);
    }
    print_message("%zu bytes an hour\n", tape->bytes.size * 60 / MINUTES);
    assert_true(tape->bytes.size * 60 / MINUTES < 5000000);
    tape_destroy(tape);
}

static void only_the_known_costs_of_a_long_span_are_rounded(void **state)
{
    (void)state;
    const struct span measured = {.start_ns = 7,
                                  .end_ns = 7 + 5000123,
                                  .thread_cpu_ns = 4000523,
                                  .thread_wait_ns = 999600,
                                  .pool_cpu_ns = 1499,
                                  .pool_wait_ns = UNKNOWN,
                                  .other_pools_ns = 0};
    struct span span = measured;
    span_round_costs(&span);
    assert_true(span.start_ns == measured.start_ns && span.end_ns == measured.end_ns);
    assert_int_equal(span.thread_cpu_ns, 4000123); /* with its wait, still the whole span */
    assert_int_equal(span.thread_wait_ns, 1000000);
    assert_int_equal(span.pool_cpu_ns, 1000);
    assert_true(span.pool_wait_ns == UNKNOWN && span.other_pools_ns == 0);

    span = measured;
    span.thread_cpu_ns = UNKNOWN;
    span_round_costs(&span);
    assert_int_equal(span.thread_cpu_ns, UNKNOWN);

    span = measured;
    span.end_ns = span.start_ns + MS - 1;
    span_round_costs(&span);
    assert_true(span.thread_wait_ns == 999600 && span.pool_cpu_ns == 1499);
}

static void an_inference_takes_under_16_bytes(void **state)
{
    (void)state;
    enum {
        COUNT = 14000
    };
    uint64_t seed = 5;
    struct tape *tape = tape_create();
    struct span span = {.kind = SPAN_INFERENCE,
                        .session = tape_session(tape, "m"),
                        .tid = 4321,
                        .end_ns = 86400 * NS_PER_S,
                        .inputs = "input_ids[1,128] attention_mask[1,128]"};
    for (int i = 1; i <= COUNT; i++) {
        int64_t duration_ns = 5 * MS + (int64_t)(unit_random(&seed) % MS);
        span.start_ns = span.end_ns + 20000 + (int64_t)(unit_random(&seed) % 100000);
        span.end_ns = span.start_ns + duration_ns;
        span.thread_wait_ns = (int64_t)(unit_random(&seed) % MS);
        span.pool_wait_ns = (int64_t)(unit_random(&seed) % MS);
        span.thread_cpu_ns =
            duration_ns - span.thread_wait_ns - (int64_t)(unit_random(&seed) % 5000);
        span.pool_cpu_ns =
            3 * duration_ns - span.pool_wait_ns - (int64_t)(unit_random(&seed) % 200000);
        span_round_costs(&span);
        recorder_span(tape->recorder, &span);
        if (i % 140 == 0)
            recorder_flush(tape->recorder, span.end_ns, 0, false);
    }
    print_message("%.1f bytes an inference\n", (double)tape->bytes.size / COUNT);
    assert_true(tape->bytes.size < (size_t)16 * COUNT);
    tape_destroy(tape);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_of_every_shape_come_back),
        cmocka_unit_test(every_field_of_every_definition_comes_back),
        cmocka_unit_test(schemas_name_every_field),
        cmocka_unit_test(random_samples_come_back),
        cmocka_unit_test(random_spans_come_back),
        cmocka_unit_test(text_is_repaired_and_cut_between_characters),
        cmocka_unit_test(definitions_are_replaced_and_retired),
        cmocka_unit_test(a_segment_needs_nothing_before_it),
        cmocka_unit_test(an_open_span_counts_only_if_the_recording_ends_there),
        cmocka_unit_test(a_chunk_lost_at_the_output_costs_only_itself),
        cmocka_unit_test(definitions_that_fill_several_chunks_survive_any_loss),
        cmocka_unit_test(what_does_not_fit_is_noted_as_dropped),
        cmocka_unit_test(threads_add_while_one_flushes),
        cmocka_unit_test(only_the_known_costs_of_a_long_span_are_rounded),
        cmocka_unit_test(an_idle_hour_takes_under_5_mb),
        cmocka_unit_test(an_inference_takes_under_16_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
