#include "monitor/source_set.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "os/clock.h"
#include "os/thread.h"

struct open_source {
    const struct source *source;
    void *state;
    struct os_thread *thread;
    struct os_event *wake;
    atomic_bool is_stopping;
};

struct source_set {
    struct recorder *recorder;
    size_t count;
    struct open_source open[];
};

struct source_set *source_set_open(struct source_context *context)
{
    size_t count;
    const struct source *const *sources = sources_of_this_os(&count);
    struct source_set *set = calloc(1, sizeof *set + count * sizeof *set->open);
    if (!set)
        return NULL;
    set->recorder = context->recorder;
    for (size_t i = 0; i < count; i++) {
        struct error error = {{0}};
        void *state = sources[i]->open(context, &error);
        if (state)
            set->open[set->count++] = (struct open_source){.source = sources[i], .state = state};
        else
            recorder_unavailable(set->recorder, sources[i]->name, error.text,
                                 "run inferspy doctor");
    }
    return set;
}

void source_set_watch(struct source_set *set, int32_t pid, int64_t since_ns)
{
    for (struct open_source *open = set->open; open < set->open + set->count; open++)
        if (open->source->watch)
            open->source->watch(open->state, pid, since_ns);
    for (struct open_source *open = set->open; open < set->open + set->count; open++)
        if (open->source->after_watch)
            open->source->after_watch(open->state);
}

void source_set_unwatch(struct source_set *set, int32_t pid)
{
    for (struct open_source *open = set->open; open < set->open + set->count; open++)
        if (open->source->unwatch)
            open->source->unwatch(open->state, pid);
}

void source_set_sample(struct source_set *set, const struct tick *tick)
{
    for (struct open_source *open = set->open; open < set->open + set->count; open++) {
        const struct source *source = open->source;
        if (source->sample)
            source->sample(open->state, tick);
        if (tick->drain && source->wants_background && open->thread &&
            source->wants_background(open->state, tick->now_ns))
            os_event_signal(open->wake);
    }
}

bool source_set_stood_still(struct source_set *set)
{
    for (struct open_source *open = set->open; open < set->open + set->count; open++)
        if (open->source->stood_still)
            return open->source->stood_still(open->state);
    return false;
}

static void run_in_background(void *argument)
{
    struct open_source *open = argument;
    do
        os_event_wait(open->wake, open->source->background(open->state, os_clock_ns()));
    while (!open->is_stopping);
}

void source_set_start_background(struct source_set *set)
{
    for (struct open_source *open = set->open; open < set->open + set->count; open++) {
        if (!open->source->background)
            continue;
        open->wake = os_event_create();
        open->thread =
            open->wake ? os_thread_start(open->source->name, run_in_background, open) : NULL;
        if (!open->thread)
            recorder_unavailable(set->recorder, open->source->name, "its thread could not start",
                                 "raise the limit on processes (ulimit -u)");
    }
}

void source_set_stop_background(struct source_set *set)
{
    for (struct open_source *open = set->open; open < set->open + set->count; open++) {
        open->is_stopping = true;
        if (open->thread)
            os_event_signal(open->wake);
        os_thread_join(open->thread);
        os_event_destroy(open->wake);
        open->thread = NULL;
        open->wake = NULL;
    }
}

bool source_set_finish(struct source_set *set)
{
    for (struct open_source *open = set->open; open < set->open + set->count; open++)
        if (open->source->finish && open->source->finish(open->state))
            return true;
    return false;
}

void source_set_close(struct source_set *set)
{
    if (!set)
        return;
    source_set_stop_background(set);
    while (set->count) {
        struct open_source *open = &set->open[--set->count];
        open->source->close(open->state);
    }
    free(set);
}
