#include "server/triggers.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "timeline/metrics.h"

#define BYTES_PER_MB 1048576.0
/* Memory that hovers at the bound is one event, not many. */
#define REARM_SHARE 0.9

static_assert(CONFIG_MAX_TRIGGERS <= 8 * sizeof(uintptr_t), "a track has a bit for each trigger");

struct trigger_watch {
    const struct config_triggers *triggers;
    trigger_action *fire;
    void *context;
    bool reads_memory;
    int64_t quiet_until_ns[CONFIG_MAX_TRIGGERS];
    struct decoder *decoder;
};

/* An event has one time however often it is read, so none fires twice. */
static bool comes_due(struct trigger_watch *watch, size_t index, int64_t time_ns)
{
    if (time_ns < watch->quiet_until_ns[index])
        return false;
    double cooldown_s = watch->triggers->items[index].cooldown_seconds;
    watch->quiet_until_ns[index] = time_ns + (int64_t)(cooldown_s * NS_PER_S) + 1;
    return true;
}

static bool on_span(void *context, struct entry *entry, const struct span *span)
{
    struct trigger_watch *watch = context;
    const struct session_definition *session = &entry->definition->session;
    int64_t duration_ns = span->end_ns - span->start_ns;
    for (size_t i = 0; span->kind == SPAN_INFERENCE && i < watch->triggers->count; i++) {
        const struct config_trigger *trigger = &watch->triggers->items[i];
        int64_t bound_ns = (int64_t)(trigger->latency_ms * NS_PER_MS);
        if (trigger->latency_ms <= 0 || duration_ns <= bound_ns ||
            (trigger->model && strcmp(trigger->model, session->model) != 0 &&
             strcmp(trigger->model, session->path) != 0) ||
            !comes_due(watch, i, span->start_ns + bound_ns))
            continue;
        struct snapshot_cause cause = {"latency", span->start_ns + bound_ns, session->pid, ""};
        snprintf(cause.text, sizeof cause.text,
                 "an inference of %.200s %s %s, over the bound of %s",
                 *session->model ? session->model : "a model",
                 span->outcome == OUTCOME_UNFINISHED ? "had not ended after" : "took",
                 format_duration((double)duration_ns).text, format_duration((double)bound_ns).text);
        watch->fire(watch->context, i, &cause);
    }
    return true;
}

static void check_memory(struct trigger_watch *watch, size_t index, struct entry *entry,
                         const struct sample *sample)
{
    double bound = watch->triggers->items[index].memory_mb * BYTES_PER_MB;
    double bytes = (double)sample->value;
    uintptr_t fired = (uintptr_t)entry->user, bit = (uintptr_t)1 << index;
    if (bytes < bound * REARM_SHARE) {
        entry->user = (void *)(fired & ~bit);
    } else if (bytes > bound && !(fired & bit) && comes_due(watch, index, sample->time_ns)) {
        entry->user = (void *)(fired | bit);
        struct snapshot_cause cause = {"memory", sample->time_ns, entry->definition->track.pid, ""};
        snprintf(cause.text, sizeof cause.text,
                 "pid %" PRId64 " had %s resident, over the bound of %s", cause.pid,
                 format_bytes(bytes).text, format_bytes(bound).text);
        watch->fire(watch->context, index, &cause);
    }
}

static bool on_samples(void *context, struct entry *entry, const struct sample *samples,
                       size_t count)
{
    struct trigger_watch *watch = context;
    const struct track_definition *track = &entry->definition->track;
    if (track->scope != SCOPE_PROCESS || metric_from_name(track->name) != METRIC_RSS)
        return true;
    for (size_t i = 0; i < watch->triggers->count; i++)
        for (size_t j = 0; watch->triggers->items[i].memory_mb > 0 && j < count; j++)
            check_memory(watch, i, entry, &samples[j]);
    return true;
}

/* False for a note that tells of no death. */
static bool describe_death(const struct note *note, char *text, size_t capacity)
{
    char how[96] = "ended";
    if (note->kind == NOTE_TARGET_SIGNAL)
        snprintf(how, sizeof how, "was killed by signal %" PRId64, note->value);
    else if (note->kind == NOTE_TARGET_EXIT ||
             (note->kind == NOTE_ROOT_ENDED && note->value != UNKNOWN))
        snprintf(how, sizeof how, "ended with status %" PRId64, note->value);
    else if (note->kind != NOTE_TARGET_GONE && note->kind != NOTE_ROOT_ENDED)
        return false;
    snprintf(text, capacity, "%.200s (pid %" PRId64 ") %s",
             note->kind == NOTE_ROOT_ENDED && *note->text ? note->text : "the target", note->pid,
             how);
    return true;
}

static bool on_note(void *context, const struct note *note)
{
    struct trigger_watch *watch = context;
    struct snapshot_cause cause = {"exit", note->time_ns, note->pid, ""};
    if (!describe_death(note, cause.text, sizeof cause.text))
        return true;
    for (size_t i = 0; i < watch->triggers->count; i++)
        if (watch->triggers->items[i].target_exit && comes_due(watch, i, note->time_ns))
            watch->fire(watch->context, i, &cause);
    return true;
}

struct trigger_watch *trigger_watch_create(const struct config_triggers *triggers,
                                           trigger_action *fire, void *context)
{
    struct trigger_watch *watch = malloc(sizeof *watch);
    if (!watch)
        return NULL;
    *watch = (struct trigger_watch){.triggers = triggers, .fire = fire, .context = context};
    for (size_t i = 0; i < triggers->count; i++)
        watch->reads_memory |= triggers->items[i].memory_mb > 0;
    return watch;
}

void trigger_watch_destroy(struct trigger_watch *watch)
{
    if (watch)
        decoder_destroy(watch->decoder);
    free(watch);
}

void trigger_watch_restart(struct trigger_watch *watch)
{
    decoder_destroy(watch->decoder);
    watch->decoder = NULL;
}

void trigger_watch_feed(struct trigger_watch *watch, const uint8_t *chunk, size_t size)
{
    if (!watch->decoder)
        watch->decoder = decoder_create(&(struct consumer){
            .context = watch,
            .span = on_span,
            .samples = watch->reads_memory ? on_samples : NULL,
            .note = on_note,
        });
    /* Out of memory, it begins afresh, and knows what is alive again at the next segment. */
    if (watch->decoder &&
        !(decoder_feed(watch->decoder, chunk, size) && decoder_give_open_spans(watch->decoder)))
        trigger_watch_restart(watch);
}
