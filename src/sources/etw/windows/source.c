#include "sources/etw/etw.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "os/clock.h"
#include "os/thread.h"
#include "sources/etw/feed.h"
#include "sources/etw/windows/controller.h"
#include "sources/etw/windows/session.h"

/* About 200,000 context switches. */
#define QUEUE_BYTES ((size_t)32 << 20)

struct state {
    struct source_context *context;
    struct etw_request request;
    struct event_queue *queue;
    struct feed *feed;
    struct etw_session *session;
    /* Starts the session where the sampler must not wait. It owns `session` until it is joined. */
    struct os_thread *starter;
    atomic_bool starter_is_done;
    bool was_tried, has_ticked, is_feeding;
};

static void record_gap(void *recorder, const char *what, const char *why, const char *fix)
{
    recorder_unavailable(recorder, what, why, fix);
}

static void start_session(void *opaque)
{
    struct state *state = opaque;
    state->session = etw_session_start(&state->request, &state->context->options, state->queue,
                                       (struct session_gaps){record_gap, state->context->recorder});
    atomic_store(&state->starter_is_done, true);
}

static void begin_feed(struct state *state)
{
    struct source_context *context = state->context;
    if (!state->session)
        return;
    context->has_switches = etw_session_has_switches(state->session);
    LARGE_INTEGER frequency;
    QueryPerformanceFrequency(&frequency);
    state->is_feeding = feed_begin(state->feed, &state->request, frequency.QuadPart);
    context->has_switches &= state->is_feeding;
    if (context->has_switches)
        context->thread_source = "ETW context switches";
    if (state->is_feeding)
        return;
    record_gap(context->recorder, ETW_WHAT, "out of memory", "");
    etw_session_finish(state->session);
    state->session = NULL;
}

static bool start(struct state *state, const char *list, struct error *error)
{
    state->was_tried = true;
    if (!etw_request_parse(list, &state->request, error))
        return false;
    if (!state->has_ticked) {
        start_session(state);
        begin_feed(state);
    } else if (!(state->starter = os_thread_start("etw start", start_session, state))) {
        record_gap(state->context->recorder, ETW_WHAT, "its thread could not start", "");
    }
    return true;
}

static void stand_in_for_hook(void *opaque)
{
    struct state *state = opaque;
    if (state->context->hook_refused && !state->was_tried)
        start(state, "ort", NULL);
}

static void explain_sessions(const struct source_context *context)
{
    if (context->sessions_without_hook)
        recorder_unavailable(context->recorder, "input shapes and session releases",
                             "ETW stood in for the hook, and ONNX Runtime's events hold neither",
                             context->has_switches
                                 ? ""
                                 : "for each inference's CPU time, add --etw as administrator");
}

static void sample(void *opaque, const struct tick *tick)
{
    struct state *state = opaque;
    state->has_ticked = true;
    if (!tick->last)
        stand_in_for_hook(state);
    if (state->starter && (tick->last || atomic_load(&state->starter_is_done))) {
        os_thread_join(state->starter);
        state->starter = NULL;
        begin_feed(state);
    }
    if (!state->is_feeding || tick->still)
        return;
    if (tick->last) {
        etw_session_finish(state->session);
        state->session = NULL;
    }
    feed_advance(state->feed, state->queue, tick);
    if (tick->last)
        explain_sessions(state->context);
}

static void watch(void *opaque, int32_t pid, int64_t since_ns)
{
    (void)since_ns;
    struct state *state = opaque;
    if (!state->has_ticked)
        controller_outlast_interrupts();
    feed_watch(state->feed, pid);
}

static void unwatch(void *opaque, int32_t pid)
{
    struct state *state = opaque;
    feed_unwatch(state->feed, pid, os_clock_ns());
}

static void close_source(void *opaque)
{
    struct state *state = opaque;
    if (!state)
        return;
    os_thread_join(state->starter);
    etw_session_finish(state->session);
    feed_destroy(state->feed);
    event_queue_destroy(state->queue);
    free(state);
}

static void *open_source(struct source_context *context, struct error *error)
{
    const struct source_options *options = &context->options;
    controller_stop_stale_sessions();
    struct state *state = calloc(1, sizeof *state);
    if (!state || !(state->queue = event_queue_create(QUEUE_BYTES)) ||
        !(state->feed = feed_create(context))) {
        error_no_memory(error);
    } else {
        state->context = context;
        bool is_wanted = options->etw || options->etl_path;
        if (!is_wanted || start(state, options->etw ? options->etw : "", error))
            return state;
    }
    close_source(state);
    return NULL;
}

/* The first gap that a trial session met. */
struct trial {
    struct error why, fix;
};

static void note_gap(void *context, const char *what, const char *why, const char *fix)
{
    struct trial *trial = context;
    if (trial->why.text[0] && strcmp(what, ETW_WHAT) != 0)
        return;
    error_set(&trial->why, "%s", why);
    error_set(&trial->fix, "%s", fix);
}

static void probe(const struct probe_sink *sink)
{
    struct trial trial = {0};
    struct etw_request request = {.switches = true};
    struct event_queue *queue = event_queue_create(QUEUE_BYTES);
    struct etw_session *session = NULL;
    controller_stop_stale_sessions();
    if (queue)
        session = etw_session_start(&request, &(struct source_options){.etw_buffer_mb = 8}, queue,
                                    (struct session_gaps){note_gap, &trial});
    else
        error_no_memory(&trial.why);
    struct probe_result results[] = {
        {ETW_WHAT, session != NULL, "a trace session delivered a test event", NULL},
        {ETW_WHAT_SWITCHES, session && etw_session_has_switches(session),
         "exact CPU and waiting time of each thread, from ETW with --etw", NULL},
    };
    etw_session_finish(session);
    event_queue_destroy(queue);
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        if (!results[i].works) {
            results[i].detail = trial.why.text;
            results[i].fix = trial.fix.text[0] ? trial.fix.text : NULL;
        }
        sink->report(sink->context, &results[i]);
    }
}

const struct source etw_source = {
    .name = ETW_WHAT,
    .probe = probe,
    .open = open_source,
    .watch = watch,
    .after_watch = stand_in_for_hook,
    .unwatch = unwatch,
    .sample = sample,
    .close = close_source,
};
