/* The stored form of stack samples: each distinct text, frame and stack once, then the samples. */
#pragma once

#include "base/buffer.h"
#include "timeline/records.h"

#define STACK_BLOCK_MAX 1024
#define STACK_BLOCK_MAX_FRAMES 16384
#define STACK_BLOCK_MAX_ENTRIES 65536 /* the depths of its stacks, summed */

/* Gathers the samples of one record. */
struct stack_writer;

/* NULL when out of memory. */
struct stack_writer *stack_writer_create(void);
void stack_writer_destroy(struct stack_writer *writer);
bool stack_writer_is_full(const struct stack_writer *writer);
/* Its time is valid, and it has 1 to STACK_MAX_FRAMES frames. False when out of memory. */
bool stack_writer_add(struct stack_writer *writer, const struct stack_sample *sample);
/* Returns how many samples it holds, and the range of their times if there are any. */
size_t stack_writer_extent(const struct stack_writer *writer, int64_t *first_ns, int64_t *last_ns);
void stack_writer_write(struct buffer *out, const struct stack_writer *writer);

struct stack_reader;

/* NULL when out of memory. */
struct stack_reader *stack_reader_create(void);
void stack_reader_destroy(struct stack_reader *reader);
/* Reads a record, and returns how many samples it has. A malformed one fails the cursor. */
size_t stack_reader_read(struct stack_reader *reader, struct cursor *in);
/* Its frames are valid until the next call. Their text points into the record. */
struct stack_sample stack_reader_take(struct stack_reader *reader, size_t index);
