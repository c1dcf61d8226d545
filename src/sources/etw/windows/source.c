#include "sources/etw/etw.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "os/clock.h"
#include "os/thread.h"
#include "sources/etw/feed.h"
#include "sources/etw/ort_events.h"
#include "sources/etw/windows/controller.h"
#include "sources/etw/windows/rundown.h"
#include "sources/etw/windows/runtime.h"
#include "sources/etw/windows/sample_tap.h"
#include "sources/etw/windows/trace.h"
#include "sources/process/windows/tree.h"

#define WHAT_SESSIONS "sessions"
#define NO_RUNTIME "the program has not loaded ONNX Runtime as a DLL or a Python module"

struct state {
    struct source_context *context;
    struct etw_trace *trace;
    struct feed *feed;
    /* Does what the sampler must not wait for. When launching it starts the session, which it owns
     * until it is joined. When attaching it asks for the rundown, and owns that. */
    struct os_thread *helper;
    atomic_bool helper_is_done;
    struct rundown rundown;
    bool was_tried, has_ticked, is_feeding;
    bool is_only_for_stacks; /* which can do without it */
};

static bool is_attaching(const struct state *state)
{
    return !state->context->program && !state->context->owns_sessions;
}

/* The kernel's samples do not stop the program, so they are used where they may be. */
static bool should_sample(const struct state *state)
{
    return state->context->options.stacks_hz && !state->has_ticked && controller_may_sample();
}

static void start_session(void *opaque)
{
    struct state *state = opaque;
    etw_trace_start(state->trace, &state->context->options);
    atomic_store(&state->helper_is_done, true);
}

static void begin_feed(struct state *state)
{
    struct source_context *context = state->context;
    struct etw_trace *trace = state->trace;
    LARGE_INTEGER frequency;
    QueryPerformanceFrequency(&frequency);
    if (trace->session) {
        context->has_switches = etw_session_has_switches(trace->session);
        context->takes_cpu_sample = sample_tap_offer;
        state->is_feeding = etw_feed_begin(state->feed, &trace->request, frequency.QuadPart);
        context->has_switches &= state->is_feeding;
        if (context->has_switches)
            context->thread_source = "ETW context switches";
        sample_tap_set_flowing(state->is_feeding && etw_session_has_stacks(trace->session));
        if (state->is_feeding)
            return;
        error_no_memory(&trace->failure.why);
        etw_trace_stop(trace);
    }
    if (state->is_only_for_stacks)
        state->is_only_for_stacks = state->was_tried = false;
    else if (!is_attaching(state) || context->options.etw || context->options.etl_path)
        recorder_unavailable(context->recorder, ETW_WHAT, trace->failure.why.text,
                             trace->failure.fix.text);
}

static bool start(struct state *state, const char *list, struct error *error)
{
    state->was_tried = true;
    if (!etw_request_parse(list, &state->trace->request, error))
        return false;
    state->trace->request.cpu_samples |= should_sample(state);
    if (!state->has_ticked) {
        etw_trace_start(state->trace, &state->context->options);
        begin_feed(state);
    } else if (!(state->helper = os_thread_start("etw start", start_session, state))) {
        recorder_unavailable(state->context->recorder, ETW_WHAT, "its thread could not start", "");
    }
    return true;
}

static bool adopt(void *opaque, int32_t pid)
{
    const struct state *state = opaque;
    struct process_tree *tree = state->context->process_tree;
    return tree && tree_take_descendant(tree, pid);
}

static bool start_for_running(struct state *state, struct error *error)
{
    struct etw_trace *trace = state->trace;
    const struct source_options *options = &state->context->options;
    state->was_tried = true;
    etw_feed_adopt_with(state->feed, adopt, state);
    if (!options->waiter) {
        if (!etw_trace_request_sessions(trace, options, error))
            return false;
        /* It is asked for once the processes are known. */
        state->rundown.is_forced = trace->request.rundown;
        trace->request.rundown = false;
        trace->request.cpu_samples |= should_sample(state);
        etw_trace_start(trace, options);
    }
    begin_feed(state);
    if (options->is_standing && !state->is_feeding) {
        struct source_context *context = state->context;
        context->tracing_failure = trace->failure.why;
        etw_trace_fix_for_sessions(trace, &context->tracing_fix);
        recorder_unavailable(context->recorder, WHAT_SESSIONS, context->tracing_failure.text,
                             context->tracing_fix.text);
    }
    return true;
}

static void stand_in_for_hook(void *opaque)
{
    struct state *state = opaque;
    if (state->context->hook_refused && !state->was_tried)
        start(state, "ort", NULL);
}

static void ask_for_rundown(void *opaque)
{
    struct state *state = opaque;
    rundown_ask(&state->rundown);
    atomic_store(&state->helper_is_done, true);
}

static void begin_rundown(struct state *state)
{
    const struct etw_request *request = &state->trace->request;
    for (size_t i = 0; i < request->provider_count; i++)
        if (guid_equal(&request->providers[i].guid, &ort_provider))
            state->rundown.provider = request->providers[i];
    state->helper = os_thread_start("etw rundown", ask_for_rundown, state);
    if (state->helper)
        etw_feed_hold(state->feed);
    else
        error_set(&state->rundown.why_not, "the thread that asks for them could not start");
}

static void end_rundown(struct state *state, int64_t now_ns)
{
    const struct rundown *rundown = &state->rundown;
    etw_feed_await_replays(state->feed, rundown->pids.items, rundown->pids.count, now_ns);
    if (rundown->why_not.text[0])
        recorder_unavailable(state->context->recorder, "names of older sessions",
                             rundown->why_not.text,
                             rundown->is_forced ? "" : "to take that risk, add --etw=ort,rundown");
}

static void explain_sessions(const struct state *state)
{
    const struct source_context *context = state->context;
    if (context->sessions_without_hook)
        recorder_unavailable(
            context->recorder, "input shapes and session releases",
            is_attaching(state)
                ? "ONNX Runtime's ETW events hold neither"
                : "ETW stood in for the hook, and ONNX Runtime's events hold neither",
            context->has_switches ? ""
                                  : "for each inference's CPU time, add --etw as administrator");
    else if (is_attaching(state))
        recorder_unavailable(context->recorder, WHAT_SESSIONS,
                             state->rundown.may_have_runtime || etw_feed_saw_runtime(state->feed)
                                 ? "ONNX Runtime told of none: the program used no session, or has "
                                   "turned the runtime's telemetry off"
                                 : NO_RUNTIME,
                             "");
}

static void explain_missing_trace(const struct state *state, int32_t pid)
{
    struct recorder *recorder = state->context->recorder;
    if (!state->context->options.waiter && runtime_of_process(pid).presence == RUNTIME_ABSENT)
        return;
    struct error fix;
    etw_trace_fix_for_sessions(state->trace, &fix);
    recorder_unavailable(recorder, WHAT_SESSIONS, state->trace->failure.why.text, fix.text);
}

static void sample(void *opaque, const struct tick *tick)
{
    struct state *state = opaque;
    if (!state->has_ticked && state->rundown.pids.count)
        begin_rundown(state);
    /* This counts only if no process had the trace's failure reported for it. */
    if (!state->has_ticked && is_attaching(state) && !state->is_feeding)
        recorder_unavailable(state->context->recorder, WHAT_SESSIONS, NO_RUNTIME, "");
    state->has_ticked = true;
    if (!tick->last)
        stand_in_for_hook(state);
    if (state->helper && (tick->last || atomic_load(&state->helper_is_done))) {
        os_thread_join(state->helper);
        state->helper = NULL;
        if (is_attaching(state))
            end_rundown(state, tick->now_ns);
        else
            begin_feed(state);
    }
    if (!state->is_feeding || tick->still)
        return;
    if (tick->last)
        etw_trace_stop(state->trace);
    etw_feed_advance(state->feed, state->trace->queue, tick);
    if (!tick->last)
        return;
    sample_tap_set_flowing(false);
    explain_sessions(state);
}

static void watch(void *opaque, int32_t pid, int64_t since_ns)
{
    struct state *state = opaque;
    if (!state->has_ticked)
        controller_outlast_interrupts();
    etw_feed_watch(state->feed, pid);
    if (!is_attaching(state) || (state->has_ticked && !state->context->options.is_standing))
        return;
    if (!state->is_feeding)
        explain_missing_trace(state, pid);
    if (state->is_feeding && !state->has_ticked && since_ns == UNKNOWN &&
        !state->context->options.waiter && !ARRAY_PUSH(state->rundown.pids, pid))
        error_no_memory(&state->rundown.why_not);
}

static void unwatch(void *opaque, int32_t pid)
{
    struct state *state = opaque;
    etw_feed_unwatch(state->feed, pid, os_clock_ns());
}

static void close_source(void *opaque)
{
    struct state *state = opaque;
    if (!state)
        return;
    os_thread_join(state->helper);
    sample_tap_set_flowing(false);
    etw_trace_destroy(state->trace);
    etw_feed_destroy(state->feed);
    free(state->rundown.pids.items);
    free(state);
}

static bool start_if_wanted(struct state *state, struct error *error)
{
    const struct source_options *options = &state->context->options;
    if (is_attaching(state))
        return start_for_running(state, error);
    bool is_wanted = options->etw || options->etl_path;
    state->is_only_for_stacks = !is_wanted && should_sample(state);
    if (state->is_only_for_stacks)
        return start(state, "ort", error);
    return !is_wanted || start(state, options->etw ? options->etw : "", error);
}

static void *open_source(struct source_context *context, struct error *error)
{
    struct waiter *waiter = context->options.waiter;
    controller_stop_stale_sessions();
    struct state *state = calloc(1, sizeof *state);
    if (!state || !(state->trace = waiter ? waiter_take_trace(waiter) : etw_trace_create()) ||
        !(state->feed = etw_feed_create(context))) {
        error_no_memory(error);
    } else {
        state->context = context;
        context->has_late_events = true;
        etw_trace_report_to(state->trace, context->recorder);
        if (start_if_wanted(state, error))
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
    struct event_queue *queue = event_queue_create(TRACE_QUEUE_BYTES);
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
