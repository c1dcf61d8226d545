/* Turns stored chunks back into records, for a live view and for a file alike. */
#pragma once

#include "base/error.h"
#include "timeline/records.h"

struct chunk_times {
    int64_t first_ns, last_ns; /* the range of its records */
    int64_t now_ns, wall_ns;   /* when it was packed, on both clocks */
    int64_t lost_at_ns;        /* the middle of the latest lost stretch before it; or 0 */
    int64_t kept_from_ns; /* where a recording begins that has lost its start to a ring; or 0 */
};

/* A live definition. The pointer is stable until it is retired; its text, until it is replaced. */
struct entry {
    const struct definition *definition;
    void *user; /* the consumer's own: NULL at first, and kept when the definition is replaced */
};

/*
 * What takes the records. Within a chunk the order is: chunk, definitions (by id), samples, CPU
 * samples, spans, operators, marks, notes, retirements. Any function may be NULL. One that returns
 * false is out of memory, or cannot write, and ends the decoding. Values come from a file, so their
 * range cannot be trusted, except that each time lies in [0, 2^62) and nothing ends before it
 * starts.
 */
struct consumer {
    void *context;
    bool (*chunk)(void *context, const struct chunk_times *times);
    /* For a new or changed definition, not for one that a segment merely restates. */
    bool (*define)(void *context, struct entry *entry);
    /* Called once for every entry: `time_ns` is UNKNOWN for one that outlived the recording, or
     * whose end was in a lost chunk. */
    bool (*retire)(void *context, struct entry *entry, int64_t time_ns);
    bool (*samples)(void *context, struct entry *track, const struct sample *samples, size_t count);
    /* Spans come in about the order of their ends. Their text is valid during the call. */
    bool (*span)(void *context, struct entry *session, const struct span *span);
    bool (*note)(void *context, const struct note *note);
    /* Its frames are valid during the call. */
    bool (*cpu_sample)(void *context, const struct cpu_sample *sample);
    /* Its frames and their text are valid during the call. Stacks come before a chunk's spans, but
     * not in the order of their times, and Python ones may come long after their inferences. */
    bool (*stack)(void *context, const struct stack_sample *sample);
    /* Its name is valid during the call. */
    bool (*mark)(void *context, const struct mark *mark);
    /* `session` is NULL if it was retired before. The text is valid during the call. */
    bool (*operator_span)(void *context, struct entry *session, const struct operator_span *span);
};

/* What a recording lacks. */
struct losses {
    bool cut_short;      /* it has no closing chunk */
    int64_t lost_chunks; /* damaged, missing, or depending on one that is */
    int64_t lost_ns;     /* the time that those covered, as far as it is known */
};

struct decoder;

/* NULL when out of memory. */
struct decoder *decoder_create(const struct consumer *consumer);
/* Takes the next chunk. A damaged one is counted, and is no failure. False if the consumer
 * stopped, or when out of memory. */
bool decoder_feed(struct decoder *decoder, const uint8_t *chunk, size_t size);
/* Gives the spans that were open at the latest chunk as unfinished, for a reader that cannot wait
 * for their end. Later chunks give them again. */
bool decoder_give_open_spans(struct decoder *decoder);
/* Gives the spans that were still open as unfinished, and retires what is alive. */
bool decoder_finish(struct decoder *decoder, struct losses *losses);
/* Gives back the room that a large chunk took. For a decoder that lasts. */
void decoder_trim(struct decoder *decoder);
void decoder_destroy(struct decoder *decoder);
