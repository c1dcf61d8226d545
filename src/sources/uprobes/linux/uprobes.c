#include "sources/uprobes/linux/uprobes.h"

#include <errno.h>
#include <stdlib.h>

#include "sources/uprobes/linux/self_test.h"
#include "sources/uprobes/linux/tracer.h"

#define WHAT "sessions"

/* The join waits for a tracer that is held up, but not for ever. */
#define LONGEST_DELAY_NS (5 * NS_PER_S)

struct state {
    struct source_context *context;
    struct tracer *tracer; /* NULL when launching, or with `refusal` */
    bool owns_tracer, is_sampling, lacks_privilege;
    struct error refusal;
    struct tracer_news news;
    int32_t target_pid;
};

static bool is_denial(int cause)
{
    return cause == EPERM || cause == EACCES;
}

static void explain(const struct state *state, const char *what, const char *why,
                    bool lacks_privilege)
{
    struct error fix;
    uprobes_fix(lacks_privilege, &fix);
    recorder_unavailable(state->context->recorder, what, why, fix.text);
}

static void note_loss(const struct state *state, int64_t time_ns, int64_t count, const char *what)
{
    if (count > 0)
        recorder_note(state->context->recorder,
                      &(struct note){NOTE_DROPPED, time_ns, state->target_pid, count, what});
}

static void explain_marks(const struct state *state, const struct event_marks *before)
{
    struct recorder *recorder = state->context->recorder;
    const struct event_marks *marks = &state->news.marks;
    if (marks->saw_run && !before->saw_run)
        explain(state, "input shapes", "probes do not read a run's inputs", false);
    if (marks->saw_estimate && !before->saw_estimate)
        explain(state, "exact CPU time of some inferences",
                "their session's pool cannot be told from the process's other threads, so the "
                "estimate counts all threads that run no inference themselves",
                false);
    if (marks->saw_partial_creation && !before->saw_partial_creation)
        explain(state, "the start of a session's creation",
                "it had begun before the probes were in place, so its span is partial or missing",
                false);
    if (marks->saw_unknown_thread && !before->saw_unknown_thread)
        recorder_unavailable(recorder, "threads of some inferences",
                             "a thread in another PID namespace ended before its id was read",
                             "run inferspy in that namespace, or outside all containers");
}

static void take_news(struct state *state, int64_t now_ns)
{
    const struct tracer_news before = state->news;
    const struct tracer_news *news = &state->news;
    tracer_take(state->tracer, &state->context->activity, &state->news);
    note_loss(state, now_ns, (int64_t)(news->losses.runs - before.losses.runs), "inferences");
    note_loss(state, now_ns, (int64_t)(news->losses.others - before.losses.others),
              "ends of inferences, or session events");
    note_loss(state, now_ns, news->marks.lost_to_memory - before.marks.lost_to_memory,
              "probe events, for lack of memory");
    explain_marks(state, &before.marks);
    if (news->problem.text[0] && !before.problem.text[0])
        explain(state, news->marks.saw_session ? "some " WHAT : WHAT, news->problem.text,
                news->problem_is_privilege);
}

static void explain_silence(const struct state *state)
{
    if (state->news.marks.saw_session || state->news.problem.text[0])
        return;
    recorder_unavailable(state->context->recorder, WHAT,
                         state->news.saw_runtime
                             ? "the program has ONNX Runtime loaded, but created and ran no "
                               "session while it was watched"
                             : "the program has not loaded ONNX Runtime as a shared library or a "
                               "Python module",
                         NULL);
}

static void sample(void *opaque, const struct tick *tick)
{
    struct state *state = opaque;
    state->is_sampling = true;
    if (!state->tracer || !tick->drain)
        return;
    if (tick->last)
        tracer_catch_up(state->tracer);
    take_news(state, tick->now_ns);
    state->context->activity_delay_ns =
        min_i64(max_i64(0, tick->now_ns - state->news.complete_ns), LONGEST_DELAY_NS);
    if (tick->last && !state->context->options.is_standing)
        explain_silence(state);
}

static void watch(void *opaque, int32_t pid, int64_t since_ns)
{
    (void)since_ns;
    struct state *state = opaque;
    if (!state->target_pid) {
        state->target_pid = pid;
        if (state->refusal.text[0])
            explain(state, state->context->options.hook_socket ? WHAT " without the hook" : WHAT,
                    state->refusal.text, state->lacks_privilege);
    }
    if (state->tracer)
        (state->is_sampling ? tracer_follow : tracer_follow_now)(state->tracer, pid);
}

static void unwatch(void *opaque, int32_t pid)
{
    struct state *state = opaque;
    if (state->tracer)
        tracer_leave(state->tracer, pid);
}

static void *open_source(struct source_context *context, struct error *error)
{
    struct state *state = calloc(1, sizeof *state);
    if (!state) {
        error_no_memory(error);
        return NULL;
    }
    state->context = context;
    if (context->owns_sessions)
        return state;
    if (context->options.waiter)
        state->tracer = waiter_tracer(context->options.waiter);
    if (context->options.no_probes) {
        error_set(&state->refusal, "they were not asked for");
    } else if (!context->program && !state->tracer) {
        state->tracer = tracer_open(false, &state->refusal);
        state->lacks_privilege = !state->tracer && is_denial(errno);
        state->owns_tracer = true;
        if (state->tracer && context->options.is_standing)
            tracer_stand(state->tracer, context->options.hook_socket);
        if (!state->tracer && context->options.is_standing) {
            context->tracing_failure = state->refusal;
            uprobes_fix(state->lacks_privilege, &context->tracing_fix);
        }
    }
    return state;
}

static void close_source(void *opaque)
{
    struct state *state = opaque;
    if (state->owns_tracer)
        tracer_close(state->tracer);
    free(state);
}

static void probe(const struct probe_sink *sink)
{
    struct error detail;
    bool works = self_test(&detail);
    const char *fix =
        !works && is_denial(errno) ? "run `inferspy attach` and `inferspy next` with sudo" : NULL;
    sink->report(sink->context,
                 &(struct probe_result){"inferences in attach", works, detail.text, fix});
}

const struct source uprobes_source = {
    .name = WHAT,
    .probe = probe,
    .open = open_source,
    .watch = watch,
    .unwatch = unwatch,
    .sample = sample,
    .close = close_source,
};
