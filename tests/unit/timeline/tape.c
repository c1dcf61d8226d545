#include "timeline/tape.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "support/unit.h"
#include "timeline/chunk.h"
#include "timeline/metrics.h"
#include "timeline/schema.h"

static bool keep_chunk(void *context, const uint8_t *chunk, size_t size)
{
    struct tape *tape = context;
    size_t output = tape->outputs++;
    if (output >= tape->lose_from && output < tape->lose_from + tape->lose_count)
        return false;
    buffer_add(&tape->bytes, chunk, size);
    assert_true(!tape->bytes.failed && ARRAY_PUSH(tape->ends, tape->bytes.size));
    return true;
}

struct tape *tape_create(void)
{
    struct tape *tape = calloc(1, sizeof *tape);
    assert_non_null(tape);
    tape->recorder = recorder_create(keep_chunk, tape);
    assert_non_null(tape->recorder);
    return tape;
}

void tape_destroy(struct tape *tape)
{
    recorder_destroy(tape->recorder);
    buffer_free(&tape->bytes);
    free(tape->ends.items);
    free(tape);
}

const uint8_t *tape_chunk(const struct tape *tape, size_t index, size_t *size)
{
    size_t start = index ? tape->ends.items[index - 1] : 0;
    *size = tape->ends.items[index] - start;
    return tape->bytes.bytes + start;
}

static bool on_chunk(void *context, const struct chunk_times *times)
{
    struct played *played = context;
    return ARRAY_PUSH(played->chunks, *times);
}

static bool on_define(void *context, struct entry *entry)
{
    struct played *played = context;
    played->alive += !entry->user;
    entry->user = played;
    return ARRAY_PUSH(played->definitions, definition_copy(entry->definition));
}

static bool on_retire(void *context, struct entry *entry, int64_t time_ns)
{
    struct played *played = context;
    assert_ptr_equal(entry->user, played);
    assert_true(time_ns == UNKNOWN || time_is_valid(time_ns));
    played->alive--;
    return ARRAY_PUSH(played->retirements,
                      (struct played_retirement){entry->definition->id, time_ns});
}

static bool on_samples(void *context, struct entry *track, const struct sample *samples,
                       size_t count)
{
    struct played *played = context;
    assert_int_equal(track->definition->kind, DEFINITION_TRACK);
    assert_true(count > 0);
    for (size_t i = 0; i < count; i++) {
        struct played_sample sample = {track->definition->id, samples[i].time_ns, samples[i].value};
        assert_true(time_is_valid(sample.time_ns) && ARRAY_PUSH(played->samples, sample));
    }
    return true;
}

static bool on_span(void *context, struct entry *session, const struct span *span)
{
    struct played *played = context;
    assert_int_equal(session->definition->kind, DEFINITION_SESSION);
    assert_int_equal(session->definition->id, span->session);
    assert_true(time_is_valid(span->start_ns) && time_is_valid(span->end_ns));
    assert_true(span->start_ns <= span->end_ns && span->inputs && span->error);
    struct span copy = *span;
    copy.inputs = text_duplicate(span->inputs);
    copy.error = text_duplicate(span->error);
    return ARRAY_PUSH(played->spans, copy);
}

static bool on_note(void *context, const struct note *note)
{
    struct played *played = context;
    assert_true(time_is_valid(note->time_ns) && note->text);
    struct note copy = *note;
    copy.text = text_duplicate(note->text);
    return ARRAY_PUSH(played->notes, copy);
}

struct consumer played_consumer(struct played *played)
{
    return (struct consumer){.context = played,
                             .chunk = on_chunk,
                             .define = on_define,
                             .retire = on_retire,
                             .samples = on_samples,
                             .span = on_span,
                             .note = on_note};
}

void played_free(struct played *played)
{
    assert_int_equal(played->alive, 0);
    for (size_t i = 0; i < played->definitions.count; i++)
        free(played->definitions.items[i]);
    for (size_t i = 0; i < played->spans.count; i++) {
        free((void *)played->spans.items[i].inputs);
        free((void *)played->spans.items[i].error);
    }
    for (size_t i = 0; i < played->notes.count; i++)
        free((void *)played->notes.items[i].text);
    free(played->chunks.items);
    free((void *)played->definitions.items);
    free(played->samples.items);
    free(played->spans.items);
    free(played->notes.items);
    free(played->retirements.items);
}

struct played tape_play_part(const struct tape *tape, size_t first, size_t end)
{
    struct played played = {0};
    struct consumer consumer = played_consumer(&played);
    struct decoder *decoder = decoder_create(&consumer);
    assert_non_null(decoder);
    for (size_t i = first; i < end; i++) {
        size_t size;
        const uint8_t *chunk = tape_chunk(tape, i, &size);
        assert_true(decoder_feed(decoder, chunk, size));
    }
    assert_true(decoder_finish(decoder, &played.losses));
    decoder_destroy(decoder);
    return played;
}

struct played tape_play(const struct tape *tape)
{
    return tape_play_part(tape, 0, tape->ends.count);
}

uint32_t tape_track(struct tape *tape, const char *instance)
{
    struct track_definition track = metric_track(METRIC_RSS, SCOPE_TARGET);
    track.instance = instance;
    return recorder_track(tape->recorder, &track);
}

uint32_t tape_session(struct tape *tape, const char *model)
{
    struct definition session = {.kind = DEFINITION_SESSION, .session.model = model};
    return recorder_define(tape->recorder, &session);
}
