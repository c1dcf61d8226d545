/* A source reads one thing. It writes tracks to the recorder, and activity to the monitor. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "sources/activity.h"
#include "timeline/recorder.h"

struct stacks_sampler;
struct waiter;

enum process_figure {
    PROCESS_FIGURE_CPU = 1 << 0,
    PROCESS_FIGURE_MEMORY = 1 << 1, /* with page faults */
    PROCESS_FIGURE_IO = 1 << 2,
    PROCESS_FIGURE_THREADS = 1 << 3, /* their number */
    PROCESS_FIGURE_HANDLES = 1 << 4,
    PROCESS_FIGURES_ALL = (1 << 5) - 1,
};

enum stack_choice {
    STACKS_OF_BOTH_KINDS,
    STACKS_PYTHON_FIRST, /* native ones only where py-spy cannot cover every process */
    STACKS_NATIVE_ONLY
};

/* What the user asked of the sources. All zeros is the default. */
struct source_options {
    const char *etw;      /* providers to trace, as --etw lists them; "" for its default set */
    const char *etl_path; /* where to keep the raw trace too */
    int etw_buffer_mb;
    const char *gpu;   /* the one backend to use for accelerators, or "none"; NULL for the best */
    int device_hz;     /* 0 for the default */
    int stacks_hz;     /* samples stacks from start to end; 0 leaves them to be asked for */
    bool pause_python; /* py-spy may stop the program for each sample */
    bool operators;    /* turn on the runtime's profiler in a launched program */
    int operator_runs; /* and end it after so many runs of a session; 0 for no limit */
    bool overwrite;    /* files such as the raw trace */
    bool no_probes;    /* leaves a running program's inferences unobserved */
    unsigned process_left_out; /* of enum process_figure */
    unsigned device_left_out;  /* of enum device_figure */
    enum stack_choice stack_choice;
    /* The recording is a lasting one: unrelated processes come and go, and there may be none. */
    bool is_standing;
    const char *hook_socket; /* with that: where programs that have the hook report; or NULL */
    /* For the library. The target is this process, into which the hook is loaded; from `hook_path`,
     * unless that is NULL. Or no source is to look for sessions. */
    bool hooks_itself, no_sessions;
    const char *hook_path;
    /* For `next`: it has been gathering the events since the session that it waited for. */
    struct waiter *waiter;
};

/* Shared by all sources of one recording, and valid until they are closed. */
struct source_context {
    struct recorder *recorder;
    struct activity_sink activity;
    struct source_options options;
    int64_t sample_period_ns; /* an adaptive rate changes it between ticks */
    /* The file that is about to be launched. A source may change this program's environment in
     * `open`, and the launched program inherits it. NULL when attaching. */
    const char *program;
    /* When the recording begins; set before the first `watch`. With a waiter it is in the past. */
    int64_t start_ns;
    /* Set, before the first tick, by the source that gives every context switch. */
    bool has_switches;
    /* Set by that source after it lost some: the threads' counters are then read once. */
    bool threads_need_reading;
    /* How much later than usual a source gives its activity. The join waits that much longer. */
    int64_t activity_delay_ns;
    /* The processes, by pid, whose sessions come through the hook, and so from no other source. */
    struct map hooked;
    /* Set in `open` by a source that meets a process's events after its end. */
    bool has_late_events;
    /* Set in `open` by the first source, if no other is to give sessions or explain their lack. */
    bool owns_sessions;
    /* Set when a process could not take the hook, for another source to step in. */
    bool hook_refused;
    /* Set by that other source, before the hook's last tick, if it gave any session. */
    bool sessions_without_hook;
    /* Why nothing listens on the hook's socket, once the sources are open; or "". */
    struct error hook_socket_failure;
    /* Likewise, why a lasting recording will get no inferences but the hook's, and the fix. */
    struct error tracing_failure, tracing_fix;
    /* How stale the OS's own CPU counters get. Set before the first tick. */
    int64_t cpu_step_ns;
    /* Where the threads' times come from, in words. Set before the first tick. */
    const char *thread_source;
    /* The same for the processes' CPU time where there are no switches; NULL for their own clock.
     */
    const char *process_source;
    /* Windows: the processes that the thread source holds, for the process source to read. */
    struct process_tree *process_tree;
    /* Windows: true for a CPU sample that becomes a named stack, and so needs no record. */
    bool (*takes_cpu_sample)(const struct cpu_sample *sample);
    /* How long runs' threads have been kept from their CPUs, in all. */
    int64_t run_delay_ns;
    /* Set when the stacks source opens. */
    struct stacks_sampler *stacks;
};

struct tick {
    int64_t now_ns;
    bool sample; /* a sample is due; at low rates, other ticks come between */
    bool drain;  /* about 10 times a second: give all buffered activity up to now_ns */
    bool last;   /* take final readings on every lane; `sample` and `drain` are set too */
    /* The target did not run since the tick before, so its counters are as they were. Such a tick
     * is given late, with the next other one, and nothing may be read for it. */
    bool still;
};

/* One line of `inferspy doctor`. */
struct probe_result {
    const char *what;
    bool works;
    const char *detail; /* how it is measured, or why it cannot be */
    const char *fix;    /* or NULL */
};

struct probe_sink {
    void (*report)(void *context, const struct probe_result *result);
    void *context;
};

/* All but `name`, `open` and `close` may be NULL. The calls for one source never overlap, unless
 * it has a `background` function. */
struct source {
    const char *name;
    /* Tries the source for real, with no recording. */
    void (*probe)(const struct probe_sink *sink);
    /* Returns its state. NULL makes it unavailable, with `error` as the reason. */
    void *(*open)(struct source_context *context, struct error *error);
    /* A process is now watched. The first is the target; a launched one is held just before it
     * starts. `since_ns` is its birth, or UNKNOWN for one that was running before the recording,
     * whose counters then count from their first reading. */
    void (*watch)(void *state, int32_t pid, int64_t since_ns);
    /* Every source has now had that call, and may have changed the context in it. */
    void (*after_watch)(void *state);
    /* That process has ended. */
    void (*unwatch)(void *state, int32_t pid);
    /* Runs on the sampler's thread, so it must not block. */
    void (*sample)(void *state, const struct tick *tick);
    /* True if it knows that no watched thread has run since the previous call. Very cheap. */
    bool (*stood_still)(void *state);
    /* For reads that can block. It runs on a thread of its own, beside the other calls, and
     * returns the time at which to call it next. It may use the recorder, but gives no activity. */
    int64_t (*background)(void *state, int64_t now_ns);
    /* Asked on the sampler's thread at each drain. True calls `background` before its time, which
     * can then wait for OS_FOREVER: a thread that wakes to find nothing is dear. */
    bool (*wants_background)(void *state, int64_t now_ns);
    /* After the last tick is joined: records a little of what is left, and is called again while
     * it returns true. */
    bool (*finish)(void *state);
    void (*close)(void *state);
};

/* This OS's sources, in the order in which they are called. */
const struct source *const *sources_of_this_os(size_t *count);

/* Paces readings that are taken less often than samples. */
struct lane {
    int64_t period_ns, due_ns;
    /* What the period was made from, so that it follows a change of rate. */
    const struct source_context *context;
    int64_t wanted_ns, sample_period_ns;
    bool was_repaced; /* since the reading before the one that is due */
};

/* A lane of about `wanted_ns`: a whole number of sample periods, and at least one. */
struct lane lane_every(const struct source_context *context, int64_t wanted_ns);
/* True on the first and last ticks, and on one sample tick in each period that is not still. */
bool lane_is_due(struct lane *lane, const struct tick *tick);
