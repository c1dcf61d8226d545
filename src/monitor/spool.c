#include "monitor/spool.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "os/thread.h"

struct spooled {
    struct spooled *next;
    size_t size;
    uint8_t bytes[];
};

struct spool {
    spool_output *output;
    void *context;
    struct os_thread *thread;
    struct os_event *wake;
    struct os_mutex *lock; /* guards what follows */
    struct spooled *first, **end;
    size_t bytes;
    bool finishing;
};

static struct spooled *take(struct spool *spool, bool *finishing)
{
    os_mutex_lock(spool->lock);
    struct spooled *chunk = spool->first;
    if (chunk) {
        spool->first = chunk->next;
        spool->end = chunk->next ? spool->end : &spool->first;
        spool->bytes -= chunk->size;
    }
    *finishing = spool->finishing;
    os_mutex_unlock(spool->lock);
    return chunk;
}

static void pass_on(void *argument)
{
    struct spool *spool = argument;
    for (bool finishing = false; !finishing;) {
        os_event_wait(spool->wake, OS_FOREVER);
        for (struct spooled *chunk; (chunk = take(spool, &finishing)); free(chunk))
            spool->output(spool->context, chunk->bytes, chunk->size);
    }
}

struct spool *spool_start(spool_output *output, void *context)
{
    struct spool *spool = malloc(sizeof *spool);
    if (!spool)
        return NULL;
    *spool = (struct spool){.output = output,
                            .context = context,
                            .wake = os_event_create(),
                            .lock = os_mutex_create(),
                            .end = &spool->first};
    if (spool->wake && spool->lock && (spool->thread = os_thread_start("writer", pass_on, spool)))
        return spool;
    spool_finish(spool);
    return NULL;
}

bool spool_push(struct spool *spool, const uint8_t *bytes, size_t size)
{
    struct spooled *chunk = memory_allocate(sizeof *chunk + size);
    if (!chunk)
        return false;
    *chunk = (struct spooled){.size = size};
    memcpy(chunk->bytes, bytes, size);
    os_mutex_lock(spool->lock);
    bool fits = spool->bytes + size <= SPOOL_MAX_BYTES;
    if (fits) {
        *spool->end = chunk;
        spool->end = &chunk->next;
        spool->bytes += size;
    }
    os_mutex_unlock(spool->lock);
    if (fits)
        os_event_signal(spool->wake);
    else
        free(chunk);
    return fits;
}

void spool_finish(struct spool *spool)
{
    if (!spool)
        return;
    if (spool->thread) {
        os_mutex_lock(spool->lock);
        spool->finishing = true;
        os_mutex_unlock(spool->lock);
        os_event_signal(spool->wake);
        os_thread_join(spool->thread);
    }
    os_event_destroy(spool->wake);
    os_mutex_destroy(spool->lock);
    free(spool);
}
