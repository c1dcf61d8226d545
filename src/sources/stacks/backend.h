/* One way to sample stacks. It writes its samples with recorder_stack(). */
#pragma once

#include "sources/source.h"

/* Why a backend cannot start. */
struct stack_refusal {
    struct error why;
    const char *fix; /* static text, or NULL */
};

/*
 * All calls but `probe` come from one thread, which is not the sampler's and which the running
 * backends share. They may use the context's recorder and read its options, but give no activity.
 * A recording may start and stop a backend many times. `probe`, `unwatch` and `poll` may be NULL.
 */
struct stack_backend {
    /* Of the native backends, the first that starts is used. A Python one runs beside it. */
    enum frame_kind kind;
    void (*probe)(const struct probe_sink *sink);
    /* Returns its state, or NULL. If no native backend starts, the last one's refusal is recorded.
     * A Python one's never is: it speaks for itself, once it meets a Python process. */
    void *(*start)(const struct source_context *context, int hz, struct stack_refusal *refusal);
    /* Called for each watched process after `start`, and for each new one later. A launched target
     * may still be held before its first instruction, and a child may be about to exec. */
    void (*watch)(void *state, int32_t pid);
    void (*unwatch)(void *state, int32_t pid);
    /* Does its work, and returns the time at which to call it next. It may be called sooner. */
    int64_t (*poll)(void *state, int64_t now_ns);
    /* Records the samples that it still holds, and frees the state. It may take a moment. */
    void (*stop)(void *state);
};

/* This OS's backends, best first. A NULL ends the list. */
extern const struct stack_backend *const stack_backends_of_this_os[];
