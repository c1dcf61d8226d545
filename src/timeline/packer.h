/* The flushing half of the recorder: it knows what is alive, and turns batches into chunks. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "timeline/operator_block.h"
#include "timeline/recorder.h"
#include "timeline/sample_block.h"
#include "timeline/stack_block.h"

struct batch_text {
    uint32_t offset;        /* in `text_bytes` */
    uint32_t block, number; /* the packer's: the last block that holds it, and where */
};

struct batch_span {
    struct span span;       /* without its texts */
    uint32_t inputs, error; /* an index into `texts` plus 1, or 0 for none */
};

struct batch_operator {
    struct operator_span span;      /* without its texts */
    uint32_t texts[OPERATOR_TEXTS]; /* as for a span */
};

struct batch_retirement {
    uint32_t id;
    int64_t time_ns;
};

struct batch_definition {
    uint32_t id, offset, size; /* its stored form lies in `field_bytes` */
    uint8_t kind;
    bool is_new;
};

struct batch_note {
    int64_t time_ns;
    uint32_t offset, size; /* as for a definition */
};

struct batch_mark {
    int64_t start_ns, end_ns;
    uint32_t offset, size; /* as for a definition */
};

enum dropped_kind {
    DROPPED_DEFINITIONS,
    DROPPED_SAMPLES,
    DROPPED_SPANS,
    DROPPED_NOTES,
    DROPPED_OPERATORS,
    DROPPED_CPU_SAMPLES,
    DROPPED_STACKS,
    DROPPED_MARKS,
    DROPPED_KINDS,
};

struct batch_spans {
    struct batch_span *items;
    size_t count, capacity;
};

/* What was added between two flushes, in order. Its times and texts are valid. */
struct batch {
    ARRAY(struct batch_sample) samples;
    struct batch_spans spans, open_spans;
    ARRAY(struct batch_operator) operators;
    ARRAY(struct batch_text) texts;
    ARRAY(struct batch_definition) definitions;
    ARRAY(struct batch_note) notes;
    ARRAY(struct batch_mark) marks;
    ARRAY(struct batch_retirement) retirements;
    ARRAY(struct cpu_sample) cpu_samples; /* without their frames, which follow in order */
    ARRAY(uint64_t) frames;
    ARRAY(struct stack_writer *) stacks; /* each becomes a record */
    struct buffer text_bytes, field_bytes;
    int64_t dropped[DROPPED_KINDS];
};

struct packer;

/* NULL when out of memory. */
struct packer *packer_create(recorder_output *output, void *context);
void packer_set_storage(struct packer *packer, struct retention retention, bool uncompressed);
void packer_destroy(struct packer *packer);
/* Outputs one chunk or more. The caller empties the batch afterwards. */
void packer_flush(struct packer *packer, struct batch *batch, int64_t now_ns, int64_t wall_ns,
                  bool last);
