/* The record of samples: a table of times, and for each track two columns. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "timeline/records.h"

#define SAMPLE_RECENT_TIME_BITS 9

struct batch_sample {
    int64_t time_ns, value;
    uint32_t track;
    uint32_t next; /* the writer's: the same track's next sample */
};

/* One track's samples in the record being written. `count` is 0 between records. */
struct sample_chain {
    uint32_t track, count, first, last;
};

/* NULL for a track that is not alive. */
typedef struct sample_chain *sample_chain_finder(void *context, uint32_t track);

/* Scratch space, which starts as zeros. */
struct sample_writer {
    ARRAY(int64_t) times; /* of the latest record */
    ARRAY(int64_t) numbers;
    ARRAY(struct sample_chain *) chains;
    struct buffer indexes, values;
    uint16_t recent_times[1 << SAMPLE_RECENT_TIME_BITS]; /* indexes into `times`, by hash */
};

/* At most CHUNK_MAX_SAMPLES, which it overwrites. False when out of memory, with nothing added. */
bool sample_writer_write(struct sample_writer *writer, struct buffer *out,
                         struct batch_sample *samples, size_t count, sample_chain_finder *find,
                         void *context);
void sample_writer_trim(struct sample_writer *writer);
void sample_writer_free(struct sample_writer *writer);

/* Returning false ends the reading. */
typedef bool sample_taker(void *context, uint64_t track, const struct sample *samples,
                          size_t count);

/* Scratch space, which starts as zeros. */
struct sample_reader {
    ARRAY(int64_t) times, tracks, numbers;
    ARRAY(struct sample) samples;
    size_t in_chunk; /* how many it has read since this was last made 0 */
    bool lacked_memory;
};

/* Gives each track's samples. False if the record is malformed, or the reading was ended. */
bool sample_reader_read(struct sample_reader *reader, struct cursor *in, sample_taker *take,
                        void *context);
void sample_reader_trim(struct sample_reader *reader);
void sample_reader_free(struct sample_reader *reader);
