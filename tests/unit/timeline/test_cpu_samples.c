#include "support/unit.h"

#include <stdlib.h>

#include "timeline/cpu_block.h"
#include "timeline/tape.h"

/* More than a chunk holds. */
#define SAMPLES 70000

static struct cpu_sample sample_number(size_t number, uint64_t frames[CPU_SAMPLE_MAX_FRAMES + 1])
{
    uint64_t seed = 1 + number % 300;
    size_t depth = number % 300 ? 1 + number % 30 : CPU_SAMPLE_MAX_FRAMES + 1;
    for (size_t i = 0; i < depth; i++)
        frames[i] = unit_random(&seed);
    return (struct cpu_sample){(int64_t)number * MS,  MS,     4,    (int32_t)(number % 7),
                               (int32_t)(number % 3), frames, depth};
}

static bool compare(void *context, const struct cpu_sample *sample)
{
    uint64_t frames[CPU_SAMPLE_MAX_FRAMES + 1];
    struct cpu_sample given = sample_number((*(size_t *)context)++, frames);
    assert_true(sample->time_ns == given.time_ns && sample->interval_ns == given.interval_ns &&
                sample->pid == given.pid && sample->tid == given.tid && sample->cpu == given.cpu);
    assert_int_equal(sample->frame_count,
                     min_i64((int64_t)given.frame_count, CPU_SAMPLE_MAX_FRAMES));
    assert_memory_equal(sample->frames, frames, sample->frame_count * sizeof *frames);
    return true;
}

static void samples_come_back_with_their_stacks(void **state)
{
    (void)state;
    uint64_t frames[CPU_SAMPLE_MAX_FRAMES + 1];
    struct tape *tape = tape_create();
    for (size_t i = 0; i < SAMPLES; i++) {
        struct cpu_sample sample = sample_number(i, frames);
        recorder_cpu_sample(tape->recorder, &sample);
    }
    recorder_flush(tape->recorder, SAMPLES * MS, 1, true);
    size_t count = 0, size;
    struct decoder *decoder = decoder_create(&(struct consumer){&count, .cpu_sample = compare});
    for (size_t i = 0; i < tape->ends.count; i++) {
        const uint8_t *chunk = tape_chunk(tape, i, &size);
        assert_true(decoder_feed(decoder, chunk, size));
    }
    assert_int_equal(count, SAMPLES);
    decoder_destroy(decoder);
    tape_destroy(tape);
}

static void a_damaged_block_is_refused_or_stays_within_its_frames(void **state)
{
    (void)state;
    static struct cpu_block block;
    uint64_t frames[CPU_SAMPLE_MAX_FRAMES + 1], seed = 3;
    struct buffer stored = {0};
    for (size_t i = 1; i < 6; i++) {
        struct cpu_sample sample = sample_number(i, frames);
        assert_true(cpu_block_add(&block, &sample));
    }
    cpu_block_write(&stored, &block);
    int refused = 0;
    for (int round = 0; round < 20000; round++) {
        uint8_t *byte = &stored.bytes[unit_random(&seed) % stored.size], was = *byte;
        *byte = (uint8_t)unit_random(&seed);
        struct cursor in = cursor_over(stored.bytes, stored.size);
        bool is_read = cpu_block_read(&in, &block);
        refused += !is_read;
        for (size_t i = 0; is_read && i < block.count; i++) {
            struct cpu_sample sample = cpu_block_take(&block, i);
            assert_true(sample.frame_count && sample.frames + sample.frame_count <=
                                                  block.frames.items + block.frames.count);
        }
        *byte = was;
    }
    assert_true(refused > 0);
    cpu_block_free(&block);
    buffer_free(&stored);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_come_back_with_their_stacks),
        cmocka_unit_test(a_damaged_block_is_refused_or_stays_within_its_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
