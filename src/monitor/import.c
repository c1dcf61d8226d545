#include "monitor/import.h"

#include <stdlib.h>

#include "base/memory.h"
#include "monitor/join.h"

/* Readers take a longer silence for a collector that stalled. */
#define FLUSH_PERIOD_NS NS_PER_S
/* Missing switches show only at a CPU's next one, and must reach the join before the runs that they
 * spoil. Where events are very dense the join does not wait, to bound its queue. */
#define JOIN_DELAY_NS (250 * NS_PER_MS)

struct import {
    const struct importer *importer;
    void *state;
    struct import_facts facts;
    struct source_context context;
    struct join *join;
    recorder_output *output;
    void *output_context;
    bool output_failed;
    int64_t flushed_ns;
    uint64_t earlier_shortages;
};

/* The join and the recorder leave out what they have no memory for, as a live recording must go on.
 * An import can be tried again, so it fails instead. */
static bool check_memory(const struct import *import, struct error *error)
{
    return memory_shortages() == import->earlier_shortages || error_no_memory(error);
}

static bool pass_on(void *context, const uint8_t *chunk, size_t size)
{
    struct import *import = context;
    if (!import->output_failed)
        import->output_failed = !import->output(import->output_context, chunk, size);
    return !import->output_failed;
}

static void take_activity(void *context, const struct activity *activity)
{
    const struct import *import = context;
    join_add(import->join, activity);
}

struct import *import_open(const struct import_input *input, recorder_output *output,
                           void *output_context, struct error *error)
{
    const struct importer *importer = importer_for(input, error);
    if (!importer)
        return NULL;
    struct import *import = malloc(sizeof *import);
    if (import)
        *import = (struct import){
            .importer = importer,
            .context = {.recorder = recorder_create(pass_on, import),
                        .activity = {take_activity, import}},
            .output = output,
            .output_context = output_context,
            .earlier_shortages = memory_shortages(),
        };
    if (!import || !import->context.recorder)
        error_no_memory(error);
    else if ((import->state = importer->open(input, &import->context, &import->facts, error)))
        return import;
    import_close(import);
    return NULL;
}

const struct import_facts *import_facts(const struct import *import)
{
    return &import->facts;
}

static void flush(struct import *import, int64_t now_ns, bool last)
{
    const struct import_facts *facts = &import->facts;
    import->flushed_ns = now_ns = max_i64(now_ns, import->flushed_ns);
    recorder_flush(import->context.recorder, now_ns,
                   facts->start_wall_ns + (now_ns - facts->recording.start_ns), last);
}

/* Replays one sample period. */
static bool replay_until(struct import *import, int64_t tick_ns, struct error *error)
{
    for (bool done = false; !done && !import->output_failed;) {
        int64_t now_ns = import->importer->read(import->state, tick_ns, &done, error);
        if (!check_memory(import, error) || now_ns == UNKNOWN)
            return false;
        if (done)
            join_add(import->join, &(struct activity){.kind = ACTIVITY_SAMPLE, .time_ns = now_ns});
        join_advance(import->join, done ? now_ns - JOIN_DELAY_NS : now_ns);
        if (now_ns >= import->flushed_ns + FLUSH_PERIOD_NS ||
            recorder_is_full(import->context.recorder)) {
            join_checkpoint(import->join);
            flush(import, now_ns, false);
        }
    }
    return !import->output_failed;
}

bool import_run(struct import *import, struct error *error)
{
    struct definition recording = {.kind = DEFINITION_RECORDING,
                                   .recording = import->facts.recording};
    recording.recording.version = INFERSPY_VERSION;
    int64_t start_ns = recording.recording.start_ns;
    import->flushed_ns = start_ns;
    import->join = join_create(&import->context, start_ns);
    if (!import->join || !recorder_define(import->context.recorder, &recording))
        return error_no_memory(error);
    int64_t end_ns = start_ns;
    for (;; end_ns = min_i64(end_ns + import->context.sample_period_ns, import->facts.end_ns)) {
        if (!replay_until(import, end_ns, error))
            return false;
        if (end_ns >= import->facts.end_ns)
            break;
    }
    import->importer->finish(import->state);
    join_finish(import->join, end_ns);
    import->join = NULL;
    flush(import, end_ns, true);
    return !import->output_failed && check_memory(import, error);
}

void import_close(struct import *import)
{
    if (!import)
        return;
    if (import->state)
        import->importer->close(import->state);
    join_finish(import->join, 0);
    recorder_destroy(import->context.recorder);
    free(import);
}
