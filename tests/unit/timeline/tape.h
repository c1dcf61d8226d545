/* A recorder whose chunks stay in memory, and a consumer that keeps all that it is given. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "timeline/decoder.h"
#include "timeline/recorder.h"

struct tape {
    struct recorder *recorder;
    struct buffer bytes; /* the chunks, end to end */
    ARRAY(size_t) ends;
    size_t outputs, lose_from, lose_count; /* those outputs report a loss */
};

struct tape *tape_create(void);
void tape_destroy(struct tape *tape);
const uint8_t *tape_chunk(const struct tape *tape, size_t index, size_t *size);

struct played_sample {
    uint32_t track;
    int64_t time_ns, value;
};

struct played_retirement {
    uint32_t id;
    int64_t time_ns;
};

struct played {
    ARRAY(struct chunk_times) chunks;
    ARRAY(struct definition *) definitions;
    ARRAY(struct played_sample) samples;
    ARRAY(struct span) spans;
    ARRAY(struct note) notes;
    ARRAY(struct played_retirement) retirements;
    size_t alive;
    struct losses losses;
};

/* It fails the test if the decoder breaks a promise that holds for any input. */
struct consumer played_consumer(struct played *played);
void played_free(struct played *played);

/* Decodes the chunks from `first` up to, but not including, `end`. */
struct played tape_play_part(const struct tape *tape, size_t first, size_t end);
struct played tape_play(const struct tape *tape);

/* Define a track of the target, and a session. */
uint32_t tape_track(struct tape *tape, const char *instance);
uint32_t tape_session(struct tape *tape, const char *model);
