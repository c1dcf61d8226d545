#include "support/unit.h"

#include <string.h>

#include "analysis/analysis.h"
#include "analysis/summary.h"
#include "timeline/ring.h"
#include "timeline/tape.h"

#define START_NS (1000 * NS_PER_S)
#define SECONDS 300

/* A chunk a second, each with one sample and one inference. */
static int make_tape(void **state)
{
    struct tape *tape = *state = tape_create();
    recorder_define(tape->recorder, &(struct definition){.kind = DEFINITION_RECORDING,
                                                         .recording.start_ns = START_NS});
    uint32_t track = tape_track(tape, ""), session = tape_session(tape, "a.onnx");
    for (int64_t second = 1; second <= SECONDS; second++) {
        int64_t now_ns = START_NS + second * NS_PER_S;
        recorder_sample(tape->recorder, track, now_ns, second);
        recorder_span(tape->recorder, &(struct span){.kind = SPAN_INFERENCE,
                                                     .session = session,
                                                     .start_ns = now_ns - 2 * MS,
                                                     .end_ns = now_ns - MS});
        recorder_flush(tape->recorder, now_ns, now_ns, second == SECONDS);
    }
    return 0;
}

static int free_tape(void **state)
{
    tape_destroy(*state);
    return 0;
}

static struct ring *fill(struct ring *ring, const struct tape *tape, size_t first, size_t end)
{
    for (size_t i = first, size; i < end; i++) {
        const uint8_t *chunk = tape_chunk(tape, i, &size);
        assert_true(ring_add(ring, chunk, size));
    }
    return ring;
}

static struct ring_excerpt all_of(const struct ring *ring)
{
    struct ring_excerpt excerpt = {0};
    assert_true(ring_take(ring, ring_start(ring), SIZE_MAX, &excerpt));
    return excerpt;
}

static struct played play(const struct ring_excerpt *excerpt, int64_t from_ns, int64_t to_ns)
{
    struct played played = {0};
    struct consumer consumer = played_consumer(&played);
    assert_true(ring_excerpt_read(excerpt, from_ns, to_ns, &consumer, &played.losses));
    return played;
}

static void it_stays_within_its_bytes_and_always_decodes(void **state)
{
    struct ring *ring = ring_create(20000, INT64_MAX);
    for (size_t i = 0; i < SECONDS; i++) {
        struct ring_excerpt excerpt = all_of(fill(ring, *state, i, i + 1));
        assert_in_range(excerpt.size, 1, 20000);
        assert_true(excerpt.chunks.items[0]->header.flags & CHUNK_STARTS_SEGMENT);
        struct played played = play(&excerpt, 0, INT64_MAX);
        assert_int_equal(played.losses.lost_chunks, 0);
        assert_int_equal(played.spans.count, ring_end(ring) - ring_start(ring));
        played_free(&played);
        ring_excerpt_free(&excerpt);
    }
    assert_in_range(ring_start(ring), 100, SECONDS - 30);
    ring_destroy(ring);
}

static void it_keeps_at_least_its_age_and_always_one_segment(void **state)
{
    struct ring *ring = fill(ring_create(SIZE_MAX, 100 * NS_PER_S), *state, 0, SECONDS);
    assert_in_range(ring_end(ring) - ring_start(ring), 100, 131);
    ring_destroy(ring);
    ring = fill(ring_create(1, 1), *state, 0, SECONDS - 5);
    assert_int_equal(ring_start(ring), ring_newest_segment(ring));
    assert_in_range(ring_end(ring) - ring_start(ring), 1, 31);
    assert_false(ring_add(ring, (const uint8_t *)"no chunk", 8));
    ring_destroy(ring);
}

static void a_reader_resumes_only_where_nothing_is_missing(void **state)
{
    struct ring *ring = ring_create(SIZE_MAX, 100 * NS_PER_S);
    uint64_t position;
    assert_false(ring_find_after(ring, 0, &position));
    uint32_t oldest = (uint32_t)ring_start(fill(ring, *state, 0, SECONDS));
    for (uint32_t sequence = 0; sequence < SECONDS + 5; sequence++) {
        bool found = ring_find_after(ring, sequence, &position);
        assert_int_equal(found, sequence + 1 >= oldest && sequence < SECONDS);
        assert_true(!found || position == sequence + 1);
    }
    ring_destroy(ring);
}

static void an_excerpt_outlives_what_the_ring_drops(void **state)
{
    struct ring *ring = fill(ring_create(SIZE_MAX, 60 * NS_PER_S), *state, 0, 50);
    struct ring_excerpt excerpt = all_of(ring);
    ring_destroy(fill(ring, *state, 50, SECONDS));
    struct played played = play(&excerpt, 0, INT64_MAX);
    assert_int_equal(played.spans.count, 50);
    assert_true(played.losses.cut_short);
    played_free(&played);
    ring_excerpt_free(&excerpt);
}

static void a_range_is_read_with_its_neighbours_and_little_else(void **state)
{
    struct ring *ring = fill(ring_create(SIZE_MAX, INT64_MAX), *state, 0, SECONDS);
    struct ring_excerpt excerpt = all_of(ring);
    for (int64_t second = 10; second < SECONDS - 10; second++) {
        int64_t from_ns = START_NS + second * NS_PER_S;
        struct played played = play(&excerpt, from_ns, from_ns + NS_PER_S);
        assert_true(played.samples.items[0].value <= second - 5);
        assert_true(played.samples.items[played.samples.count - 1].value >= second + 5);
        assert_in_range(played.chunks.count, 1, 90);
        assert_int_equal(played.losses.lost_chunks, 0);
        played_free(&played);
    }
    ring_excerpt_free(&excerpt);
    ring_destroy(ring);
}

static void a_report_covers_only_what_was_kept(void **state)
{
    struct ring *ring = fill(ring_create(SIZE_MAX, 100 * NS_PER_S), *state, 0, SECONDS);
    struct ring_excerpt excerpt = all_of(ring);
    int64_t dropped_ns = (int64_t)ring_start(ring) * NS_PER_S;
    for (int64_t to_ns = 0; to_ns <= NS_PER_S; to_ns += NS_PER_S) {
        struct analysis *analysis = analysis_create(&(struct analysis_options){.to_ns = to_ns});
        struct consumer consumer = analysis_consumer(analysis);
        struct losses losses;
        struct error error;
        assert_true(ring_excerpt_read(&excerpt, 0, INT64_MAX, &consumer, &losses));
        const struct summary *summary = analysis_finish(analysis, &losses, &error);
        if (to_ns) {
            assert_null(summary);
            assert_non_null(strstr(error.text, "were not kept"));
        } else {
            assert_int_equal(range_offset_ns(&summary->range), dropped_ns);
            assert_int_equal(summary->duration_ns, SECONDS * NS_PER_S - dropped_ns);
        }
        analysis_destroy(analysis);
    }
    ring_excerpt_free(&excerpt);
    ring_destroy(ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_stays_within_its_bytes_and_always_decodes),
        cmocka_unit_test(it_keeps_at_least_its_age_and_always_one_segment),
        cmocka_unit_test(a_reader_resumes_only_where_nothing_is_missing),
        cmocka_unit_test(an_excerpt_outlives_what_the_ring_drops),
        cmocka_unit_test(a_range_is_read_with_its_neighbours_and_little_else),
        cmocka_unit_test(a_report_covers_only_what_was_kept),
    };
    return cmocka_run_group_tests(tests, make_tape, free_tape);
}
