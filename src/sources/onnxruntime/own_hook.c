#include "sources/onnxruntime/own_hook.h"

#include <stdlib.h>

#include "os/clock.h"
#include "os/processes.h"
#include "sources/onnxruntime/channel_reader.h"

#define WHAT "sessions"

/* The process has one hook and one channel, which monitors have in turn. */
static _Atomic int32_t holder_pid;
static struct channel_reader reader;

struct state {
    struct source_context *context;
    lodge_function *lodge; /* NULL if it does not have the hook */
    struct error refusal;
    const char *fix;
};

static void ignore(void *context, const struct activity *activity)
{
    (void)context;
    (void)activity;
}

/* Leaves nothing in it from before: from another monitor's last moment, or from before a fork. */
static bool prepare_channel(int32_t pid, struct error *error)
{
    if (reader.pid != pid)
        reader = (struct channel_reader){
            .channel = own_hook_make_channel(), .pid = pid, .came_late = true};
    if (!reader.channel) {
        reader.pid = 0;
        return error_no_memory(error);
    }
    channel_reader_drain(&reader, &(struct activity_sink){ignore, NULL});
    for (int loss = 0; loss < LOSS_KINDS; loss++)
        reader.lost[loss] = 0;
    reader.damaged = 0;
    reader.saw_session = false;
    reader.problem[0] = '\0';
    return true;
}

static void take_hook(struct state *state, int32_t pid)
{
    if (atomic_exchange(&holder_pid, pid) == pid) {
        error_set(&state->refusal, "another monitor of this process is recording them");
        return;
    }
    lodge_function *lodge = own_hook_load(state->context->options.hook_path, &state->refusal);
    if (!lodge)
        state->fix = "name the hook's file in the option hook_path";
    if (lodge && prepare_channel(pid, &state->refusal)) {
        reader.channel->skip_thread_cpu = state->context->has_switches;
        reader.earliest_ns = state->context->start_ns;
        if (lodge(reader.channel, own_hook_ns_per_cycle())) {
            state->lodge = lodge;
            return;
        }
        error_set(&state->refusal, "the hook cannot be had: this process reports to an inferspy "
                                   "outside it, or its C library is not supported");
    }
    holder_pid = 0;
}

/* By now it is known whether there are context switches. */
static void after_watch(void *opaque)
{
    struct state *state = opaque;
    if (!state->context->owns_sessions || state->lodge || state->refusal.text[0])
        return;
    if (state->context->options.no_sessions)
        error_set(&state->refusal, "they were not asked for");
    else
        take_hook(state, os_own_pid());
    if (!state->lodge)
        recorder_unavailable(state->context->recorder, WHAT, state->refusal.text, state->fix);
}

static void note_loss(const struct state *state, int64_t *count, const char *what)
{
    if (*count)
        recorder_note(state->context->recorder,
                      &(struct note){NOTE_DROPPED, os_clock_ns(), reader.pid, *count, what});
    *count = 0;
}

static void sample(void *opaque, const struct tick *tick)
{
    const struct state *state = opaque;
    if (!state->lodge || !(tick->drain || channel_reader_is_filling(&reader)))
        return;
    struct recorder *recorder = state->context->recorder;
    channel_reader_drain(&reader, &state->context->activity);
    note_loss(state, &reader.lost[LOSS_RUNS], "inferences");
    note_loss(state, &reader.lost[LOSS_RUN_ENDS], "ends of inferences");
    note_loss(state, &reader.lost[LOSS_SESSION_EVENTS], "session events");
    note_loss(state, &reader.damaged, "damaged records from the hook");
    if (reader.problem[0])
        recorder_unavailable(recorder, reader.saw_session ? "some " WHAT : WHAT, reader.problem,
                             NULL);
    if (reader.memory_problem)
        recorder_unavailable(recorder, "memory by session", reader.memory_problem, NULL);
    reader.problem[0] = '\0';
    reader.memory_problem = NULL;
}

static void *open_source(struct source_context *context, struct error *error)
{
    struct state *state = calloc(1, sizeof *state);
    if (!state) {
        error_no_memory(error);
        return NULL;
    }
    state->context = context;
    context->owns_sessions = context->options.hooks_itself || context->options.no_sessions;
    return state;
}

static void close_source(void *opaque)
{
    struct state *state = opaque;
    if (state->lodge) {
        state->lodge(NULL, 0);
        holder_pid = 0;
    }
    free(state);
}

const struct source own_hook_source = {
    .name = WHAT,
    .open = open_source,
    .after_watch = after_watch,
    .sample = sample,
    .close = close_source,
};
