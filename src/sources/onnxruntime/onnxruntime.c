#include "sources/onnxruntime/onnxruntime.h"

#include <stdlib.h>

#include "base/array.h"
#include "os/clock.h"
#include "os/thread.h"
#include "sources/onnxruntime/channel_reader.h"
#include "sources/onnxruntime/live_profiles.h"
#include "sources/onnxruntime/port.h"
#include "sources/onnxruntime/runtime_search.h"

#define WHAT "sessions"

/* A hook reads a dear clock until it is told not to, so a young process is answered at once. */
#define YOUTH_NS NS_PER_S

/* A trace gives a process's last events well after its end, and must still pass them over. */
#define STAYS_HOOKED_NS (30 * NS_PER_S)

/* Each maps 32 MiB, of which a quiet process touches 256 KiB. */
#define STANDING_CHANNELS_MAX 4096

#define PROFILE_POLL_NS (50 * NS_PER_MS)

struct ended_process {
    int32_t pid;
    int64_t time_ns;
};

struct state {
    struct source_context *context;
    struct port *port; /* NULL when attaching, unless programs report on a standing socket */
    struct runtime_search *search;
    int64_t search_due_ns;
    struct live_profiles *profiles;       /* NULL unless operators are wanted */
    ARRAY(struct channel_reader) readers; /* one for each process */
    ARRAY(struct ended_process) ended;    /* those still in context->hooked */
    int64_t opened_ns, young_until_ns;
    int32_t ended_pid; /* during `unwatch` */
    bool saw_target, saw_channel, saw_session, is_busy;
    struct obstacle obstacle;
    struct obstacle problem; /* the first that a hook met */
};

static void emit(struct state *state, enum activity_kind kind, int32_t pid, int64_t time_ns)
{
    const struct activity_sink *sink = &state->context->activity;
    sink->emit(sink->context, &(struct activity){.kind = kind, .pid = pid, .time_ns = time_ns});
}

static void emit_start(struct state *state, const struct arrival *arrival, int64_t time_ns)
{
    const struct activity_sink *sink = &state->context->activity;
    struct activity start = {
        .kind = ACTIVITY_PROCESS_START, .pid = arrival->pid, .time_ns = time_ns};
    if (arrival->channel->pid == arrival->pid)
        start.start.claimed_parent_pid = arrival->channel->parent_pid;
    sink->emit(sink->context, &start);
}

static void note_problem(struct state *state, int32_t pid, const char *why, const char *fix)
{
    if (state->problem.why.text[0])
        return;
    if (pid)
        error_set(&state->problem.why, "process %d could not be hooked: %s", (int)pid, why);
    else
        error_set(&state->problem.why, "a process could not be hooked: %s", why);
    state->problem.fix = fix;
    if (state->context->options.is_standing) /* its end may be months away */
        recorder_unavailable(state->context->recorder, "some " WHAT, state->problem.why.text, fix);
}

/* Forgets the ended processes that have this pid, or that ended before that time. */
static void forget_ended(struct state *state, int32_t pid, int64_t before_ns)
{
    for (size_t i = state->ended.count; i-- > 0;) {
        struct ended_process ended = state->ended.items[i];
        if (ended.pid == pid || ended.time_ns < before_ns) {
            map_remove(&state->context->hooked, (uint64_t)ended.pid);
            ARRAY_SWAP_REMOVE(state->ended, i);
        }
    }
}

static void note_loss(struct state *state, int32_t pid, int64_t *count, const char *what)
{
    if (*count)
        recorder_note(state->context->recorder,
                      &(struct note){NOTE_DROPPED, os_clock_ns(), pid, *count, what});
    *count = 0;
}

static void drain(struct state *state, struct channel_reader *reader)
{
    static const char *const loss_names[LOSS_KINDS] = {
        [LOSS_RUNS] = "inferences",
        [LOSS_RUN_ENDS] = "ends of inferences",
        [LOSS_SESSION_EVENTS] = "session events",
    };
    channel_reader_drain(reader, &state->context->activity);
    for (int loss = 0; loss < LOSS_KINDS; loss++)
        note_loss(state, reader->pid, &reader->lost[loss], loss_names[loss]);
    note_loss(state, reader->pid, &reader->damaged, "damaged records from the hook");
    if (reader->problem[0])
        note_problem(state, reader->pid, reader->problem, NULL);
    if (reader->memory_problem)
        recorder_unavailable(state->context->recorder, "memory by session", reader->memory_problem,
                             NULL);
    reader->memory_problem = NULL;
    state->saw_session |= reader->saw_session;
}

/* Reads a process's channel to its end and lets it go. False if it has none. */
static bool finish_channel(struct state *state, int32_t pid)
{
    for (size_t i = 0; i < state->readers.count; i++) {
        struct channel_reader *reader = &state->readers.items[i];
        if (reader->pid == pid) {
            drain(state, reader);
            if (state->profiles)
                live_profiles_process_ended(state->profiles, pid);
            port_close_channel(reader->channel);
            ARRAY_SWAP_REMOVE(state->readers, i);
            return true;
        }
    }
    return false;
}

static void take_arrival(void *context, const struct arrival *arrival)
{
    struct state *state = context;
    struct channel *channel = arrival->channel;
    runtime_search_stop(state->search);
    if (!channel) {
        note_problem(state, arrival->pid, arrival->problem.why.text, arrival->problem.fix);
        state->context->hook_refused = true;
        return;
    }
    state->saw_channel = true;
    if (state->context->options.is_standing && state->readers.count >= STANDING_CHANNELS_MAX) {
        note_problem(state, arrival->pid, "4096 others are reporting already", NULL);
        port_close_channel(channel);
        return;
    }

    int64_t created_ns = min_i64(max_i64(channel->created_ns, state->opened_ns), os_clock_ns());
    if (finish_channel(state, arrival->pid))
        emit(state, ACTIVITY_IMAGE_END, arrival->pid, created_ns);
    else if (arrival->pid != state->ended_pid || state->context->options.is_standing)
        emit_start(state, arrival, created_ns);

    struct channel_reader reader = {
        .channel = channel,
        .pid = arrival->pid,
        .foreign_tids = channel->pid != arrival->pid,
        .earliest_ns = state->opened_ns,
        .profiles = state->profiles,
    };
    if (reader.foreign_tids)
        recorder_unavailable(state->context->recorder, "threads of some inferences",
                             "a process runs in a PID namespace of its own",
                             "run inferspy inside that namespace");
    channel->skip_thread_cpu = state->context->has_switches && !reader.foreign_tids;
    forget_ended(state, arrival->pid, 0);
    if (!map_put(&state->context->hooked, (uint64_t)arrival->pid, state) ||
        !ARRAY_PUSH(state->readers, reader)) {
        map_remove(&state->context->hooked, (uint64_t)arrival->pid);
        note_problem(state, arrival->pid, "inferspy ran out of memory", NULL);
        port_close_channel(channel);
    }
}

/* Gives the one reason that fits what was seen. */
static void explain_missing_sessions(struct state *state)
{
    struct obstacle reason = {0};
    int32_t silent_pid = runtime_search_result(state->search);
    if (state->problem.why.text[0]) {
        reason = state->problem;
    } else if (state->saw_session) {
        return;
    } else if (state->saw_channel) {
        error_set(&reason.why, "the program loaded ONNX Runtime, but created no session");
    } else if (state->obstacle.why.text[0] ||
               hook_is_overdue(state->port, true, &state->obstacle)) {
        reason = state->obstacle;
    } else if (silent_pid) {
        error_set(&reason.why, "process %d loaded ONNX Runtime, but the hook never reported",
                  (int)silent_pid);
        reason.fix = "its launcher may clear the environment, sandbox it, or change to a user who "
                     "cannot read the hook: put `inferspy run` directly before the program that "
                     "uses ONNX Runtime";
    } else {
        error_set(&reason.why, "the program did not load ONNX Runtime as a shared library or a "
                               "Python module");
    }
    const char *what = state->saw_session ? "some " WHAT : WHAT;
    if (state->context->sessions_without_hook) {
        /* A trace can also see a runtime that the hook cannot, such as one that is linked in. */
        if (!state->context->hook_refused)
            return;
        struct error cause = reason.why;
        error_set(&reason.why, "%s; ETW gave its sessions instead", cause.text);
        what = "the hook";
    }
    recorder_unavailable(state->context->recorder, what, reason.why.text, reason.fix);
}

static void sample(void *opaque, const struct tick *tick)
{
    struct state *state = opaque;
    if (!state->port)
        return;
    if (tick->drain || (tick->now_ns < state->young_until_ns && !tick->still))
        port_accept(state->port, take_arrival, state);
    if (tick->drain) {
        struct obstacle overdue;
        state->context->hook_refused |= hook_is_overdue(state->port, false, &overdue);
        forget_ended(state, 0, tick->now_ns - STAYS_HOOKED_NS);
        ARRAY_TRIM(state->readers);
    }
    if (!tick->drain && !state->is_busy)
        return;
    bool is_standing = state->context->options.is_standing;
    /* A look at a channel is a cache miss, so only one that has been filling gets it each tick. */
    for (size_t i = 0; i < state->readers.count; i++) {
        struct channel_reader *reader = &state->readers.items[i];
        bool is_filling = channel_reader_is_filling(reader);
        state->is_busy |= is_filling;
        if (tick->drain || is_filling)
            drain(state, reader);
        if (tick->drain && is_standing)
            reader->channel->heard_ns = tick->last ? CHANNEL_ABANDONED : tick->now_ns;
    }
    if (tick->last && !is_standing)
        explain_missing_sessions(state);
    if (tick->last && state->profiles && state->context->hook_refused)
        recorder_unavailable(state->context->recorder, "operators",
                             "only the hook can turn on ONNX Runtime's profiler, and a process "
                             "could not take it",
                             NULL);
}

static void watch(void *opaque, int32_t pid, int64_t since_ns)
{
    struct state *state = opaque;
    if (!state->port)
        return;
    state->young_until_ns = max_i64(state->young_until_ns, since_ns + YOUTH_NS);
    forget_ended(state, pid, 0);
    if (state->context->options.is_standing)
        return;
    runtime_search_add(state->search, pid);
    if (!state->saw_target && !hook_enter(state->port, pid, &state->obstacle))
        state->context->hook_refused = true;
    state->saw_target = true;
}

static void unwatch(void *opaque, int32_t pid)
{
    struct state *state = opaque;
    if (!state->port)
        return;
    runtime_search_remove(state->search, pid);
    state->ended_pid = pid;
    port_accept(state->port, take_arrival, state);
    state->ended_pid = 0;
    if (finish_channel(state, pid) &&
        !(state->context->has_late_events &&
          ARRAY_PUSH(state->ended, (struct ended_process){pid, os_clock_ns()})))
        map_remove(&state->context->hooked, (uint64_t)pid);
}

static int64_t background(void *opaque, int64_t now_ns)
{
    struct state *state = opaque;
    if (!state->port || state->context->options.is_standing)
        return OS_FOREVER;
    if (now_ns >= state->search_due_ns)
        state->search_due_ns = runtime_search_step(state->search, now_ns);
    if (!state->profiles)
        return state->search_due_ns;
    bool has_more =
        !recorder_is_full(state->context->recorder) && live_profiles_read(state->profiles, false);
    return has_more ? now_ns : min_i64(state->search_due_ns, now_ns + PROFILE_POLL_NS);
}

static bool finish(void *opaque)
{
    struct state *state = opaque;
    return state->profiles && live_profiles_read(state->profiles, true);
}

static void close_source(void *opaque)
{
    struct state *state = opaque;
    if (!state)
        return;
    for (size_t i = 0; i < state->readers.count; i++)
        port_close_channel(state->readers.items[i].channel);
    free(state->readers.items);
    free(state->ended.items);
    runtime_search_destroy(state->search);
    live_profiles_destroy(state->profiles);
    port_close(state->port);
    free(state);
}

static bool announce(struct state *state, struct source_context *context, struct error *error)
{
    struct profile_order order = {0};
    if (context->options.operators &&
        !(state->profiles = live_profiles_create(context, &order, error)))
        recorder_unavailable(context->recorder, "operators", error->text,
                             "name another temporary folder in TMPDIR, or TEMP on Windows");
    return port_announce(state->port, &order, error);
}

static void *open_source(struct source_context *context, struct error *error)
{
    struct state *state = calloc(1, sizeof *state);
    if (!state || !(state->search = runtime_search_create())) {
        error_no_memory(error);
    } else if (context->options.hook_socket) {
        state->context = context;
        state->opened_ns = os_clock_ns();
        state->port = port_open_standing(context->options.hook_socket, error);
        if (state->port)
            return state;
        context->hook_socket_failure = *error;
    } else if (!context->program) {
        return state;
    } else if ((state->port = port_open(error)) && announce(state, context, error)) {
        state->context = context;
        state->opened_ns = os_clock_ns();
        hook_install(context->program, &state->obstacle);
        return state;
    }
    close_source(state);
    return NULL;
}

static void probe(const struct probe_sink *sink)
{
    struct obstacle detail = {0};
    bool works = hook_probe(&detail) && port_probe(&detail.why);
    sink->report(sink->context, &(struct probe_result){"sessions and inferences", works,
                                                       detail.why.text, detail.fix});
}

const struct source onnxruntime_source = {
    .name = WHAT,
    .probe = probe,
    .open = open_source,
    .watch = watch,
    .unwatch = unwatch,
    .sample = sample,
    .background = background,
    .finish = finish,
    .close = close_source,
};
