/* Hands chunks to a thread of their own, so that a slow disk never delays a sample. */
#pragma once

#include "base/common.h"

/* Past this backlog, chunks are refused. */
#define SPOOL_MAX_BYTES ((size_t)64 * 1024 * 1024)

typedef void spool_output(void *context, const uint8_t *chunk, size_t size);

struct spool;

/* NULL on failure. */
struct spool *spool_start(spool_output *output, void *context);
/* Copies the chunk. False if it is refused. */
bool spool_push(struct spool *spool, const uint8_t *chunk, size_t size);
/* Waits until all chunks have been passed on, and frees `spool`, which may be NULL. */
void spool_finish(struct spool *spool);
