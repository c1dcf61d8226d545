/* Everything that can be on a timeline. Times are on the clock of os_clock_ns(). */
#pragma once

#include "base/common.h"

/* Longer text is cut between characters when it is recorded. */
#define RECORD_TEXT_MAX 4096

/*
 * Definitions describe what is alive, and each segment restates them. Their fields are int64_t
 * (UNKNOWN where not known) or text (valid UTF-8 and never NULL once read back), so that one
 * schema serves storing, copying and exporting. Fields are only ever added at the end.
 */

struct recording_definition {
    const char *version; /* of inferspy */
    const char *os, *os_release, *architecture;
    int64_t cpu_count;
    int64_t start_ns;
    int64_t hz;
    int64_t target_pid;
    const char *thread_source; /* where the threads' CPU and waiting time came from, in words */
};

/* Defined again, under the same id, when its name changes. */
struct process_definition {
    int64_t pid, parent_pid;
    const char *name;
    /* The rest is "" but for a standing target's processes, and where it does not apply. */
    const char *target;                     /* the label of the rule that took it or its ancestor */
    const char *container, *container_name; /* the first is its id */
    const char *pod, *pod_uid, *pod_namespace;
    const char *unit; /* systemd's */
};

/* Defined again, under the same id, when its name changes. */
struct thread_definition {
    int64_t pid, tid;
    const char *name;
};

enum track_kind {
    TRACK_GAUGE,
    TRACK_COUNTER, /* raw and cumulative: only differences mean anything */
};

enum track_scope {
    SCOPE_SYSTEM,
    SCOPE_CGROUP,
    SCOPE_TARGET, /* the watched program and its descendants, summed */
    SCOPE_PROCESS,
    SCOPE_THREAD,
    SCOPE_SESSION,
    SCOPE_COLLECTOR,    /* inferspy itself */
    SCOPE_DEVICE,       /* a whole device, whoever uses it */
    SCOPE_DEVICE_SHARE, /* the target's part of one */
};

/*
 * A series of samples. It may be defined a moment before the process or thread that it names.
 * A counter that began during the recording starts with a 0 at its birth. One that stands still
 * may leave samples out: its old value is then repeated just before the next change, so that a
 * straight line between neighbours is always right.
 */
struct track_definition {
    const char *name, *unit; /* see metrics.h */
    int64_t kind;            /* enum track_kind */
    int64_t scope;           /* enum track_scope */
    int64_t pid, tid;        /* 0 where the scope has none */
    int64_t session;         /* a session's id, or 0 */
    const char *instance;    /* which one, such as a CPU's number; "" for the whole scope */
    int64_t resolution_ns;   /* time between readings; the track is defined again if it changes */
    int64_t step_ns;         /* how stale the OS lets the value get; 0 if exact */
    const char *source;
    int64_t device; /* a device's id; not positive where the scope has none */
};

/* Defined when its creation ends, and retired when it is released or its process ends. */
struct session_definition {
    int64_t pid;
    const char *model;     /* a file's name, a graph's name or a short hash */
    const char *path;      /* "" for a model loaded from memory */
    const char *providers; /* comma-separated, best first; "" if not known */
    const char *runtime_version;
    const char *host;                           /* "c-api" or "python" */
    int64_t intra_op_threads, inter_op_threads; /* as asked for: 0 leaves it to the runtime */
    int64_t spinning, parallel, global_pool;    /* 0 or 1 */
    int64_t pool_threads;                       /* threads that its pool really has */
    int64_t inherited;             /* 1 if it came through fork, and so has no creation span here */
    const char *missing_providers; /* asked for, but left out by the runtime; comma-separated */
};

/* Something that could not be measured. */
struct unavailable_definition {
    const char *what, *why, *fix;
};

/* A program or library in a process's memory. It is retired when it is unloaded. */
struct image_definition {
    int64_t pid;  /* 0 for the kernel's, which every process shares */
    int64_t base; /* the bits of an address, so it may be negative */
    int64_t size;
    int64_t load_ns;             /* UNKNOWN if it was loaded before the recording began */
    int64_t checksum, timestamp; /* from its PE header, to find its symbols by */
    const char *path;
};

/* The ETW trace that was imported, or the live ETW session. Defined again as its counts grow. */
struct trace_definition {
    const char *file; /* "" for a live session */
    int64_t events;
    int64_t cpu_samples, busy_cpu_samples; /* of all processes; the busy ones are those not idle */
    const char *covers;                    /* which of its processes were taken, in words */
    const char *damage;                    /* what could not be read, in words; "" if all was */
};

/* A provider of that trace's events. Defined again as its count grows. */
struct provider_definition {
    const char *guid, *name; /* the name is "" if it is not known */
    int64_t events;
};

/* An accelerator or an energy meter. It is retired early only if it is lost. */
struct device_definition {
    const char
        *kind; /* "gpu", "npu", "cpu", "dram", or "platform" for a meter that overlaps others */
    const char *key; /* such as its PCI address */
    const char *name, *source;
};

enum definition_kind {
    DEFINITION_RECORDING,
    DEFINITION_PROCESS,
    DEFINITION_THREAD,
    DEFINITION_TRACK,
    DEFINITION_SESSION,
    DEFINITION_UNAVAILABLE,
    DEFINITION_IMAGE,
    DEFINITION_TRACE,
    DEFINITION_PROVIDER,
    DEFINITION_DEVICE,
    DEFINITION_KINDS,
};

struct definition {
    enum definition_kind kind;
    uint32_t id; /* unique in its recording across all kinds; never 0 */
    union {
        struct recording_definition recording;
        struct process_definition process;
        struct thread_definition thread;
        struct track_definition track;
        struct session_definition session;
        struct unavailable_definition unavailable;
        struct image_definition image;
        struct trace_definition trace;
        struct provider_definition provider;
        struct device_definition device;
    };
};

struct sample {
    int64_t time_ns, value;
};

/* A deeper stack loses its outermost frames when it is recorded. */
#define CPU_SAMPLE_MAX_FRAMES 512

/* Where a thread was when a timer interrupted it. */
struct cpu_sample {
    int64_t time_ns;
    int64_t interval_ns; /* the CPU time that it stands for; or UNKNOWN */
    int32_t pid, tid, cpu;
    const uint64_t *frames; /* addresses, innermost first */
    size_t frame_count;     /* at least 1 */
};

/* A deeper stack loses its outermost frames, and a frame's longer text its end. */
#define STACK_MAX_FRAMES 512
#define STACK_TEXT_MAX 1024
#define STACK_MAX_WEIGHT_NS (60 * NS_PER_S)

enum frame_kind {
    FRAME_NATIVE,
    FRAME_PYTHON,
    FRAME_KERNEL,
};

/* Text that is not known is NULL or ""; it is never NULL once read. */
struct stack_frame {
    /* Demangled. One with no name is its module and its start there, as in "libm.so.6+0x1a2b0". */
    const char *function;
    const char *module; /* the program's or library's file name, without its folder */
    const char *file;   /* of the source */
    uint32_t line;      /* 0 if not known */
    uint8_t kind;       /* enum frame_kind */
};

/* What a running thread was doing. Native and Python stacks are samples of their own, which cover
 * the same time twice: a sample is a Python one if its innermost frame is. */
struct stack_sample {
    int64_t time_ns;
    int64_t weight_ns; /* the time that it stands for, from 0 to STACK_MAX_WEIGHT_NS */
    int32_t pid, tid;
    const struct stack_frame *frames; /* innermost first */
    size_t frame_count;               /* at least 1 */
};

enum span_kind {
    SPAN_SESSION_CREATION,
    SPAN_INFERENCE,
    SPAN_SESSION_RELEASE,
};

enum span_outcome {
    OUTCOME_OK,
    OUTCOME_FAILED,
    OUTCOME_UNFINISHED, /* in flight when its process died or the recording ended */
};

/* How a span's CPU time was found, from best to worst. */
enum span_attribution {
    ATTRIBUTION_EXACT,
    ATTRIBUTION_SHARED,    /* it overlapped other runs, which share the pool's time equally */
    ATTRIBUTION_ESTIMATED, /* context switches were not there */
    ATTRIBUTION_NONE,
};

enum span_call {
    CALL_SYNC,
    CALL_ASYNC,
    CALL_BOUND, /* through an I/O binding */
};

struct span {
    uint8_t kind, outcome, attribution, call; /* the enums above */
    uint32_t session;                         /* a session's id */
    int32_t tid;
    int64_t start_ns, end_ns;
    /* CPU time, and time spent waiting for a CPU, between its start and end; or UNKNOWN. */
    int64_t thread_cpu_ns, pool_cpu_ns, thread_wait_ns, pool_wait_ns;
    /* Such as "input_ids[1,128] mask[1,128]". NULL or "" if not known; never NULL once read. */
    const char *inputs;
    const char *error; /* the runtime's message for a failed span; otherwise as `inputs` */
    /* CPU time that other pools and their callers used meanwhile, up to its own waiting time; or
     * UNKNOWN. It means nothing where the waiting time is UNKNOWN. */
    int64_t other_pools_ns;
};

/* One execution of a node of a model's graph. */
struct operator_span {
    uint32_t
        session; /* a session's id. It may have been retired: a profile is read when it ends. */
    int32_t pid, tid;
    bool opens_run; /* set on one operator of each whole run, so that runs can be counted */
    int64_t start_ns, end_ns;
    int64_t nested_ns;    /* of its time, that in the operators of its subgraphs */
    int64_t run_start_ns; /* of its inference; UNKNOWN if the profile lacks the end of that run */
    const char *node, *type, *provider; /* NULL or "" if not known; never NULL once read */
};

enum note_kind {
    NOTE_DROPPED,        /* `value` events of the sort named by `text` were lost */
    NOTE_TARGET_EXIT,    /* `value` is the exit code */
    NOTE_TARGET_SIGNAL,  /* `value` is the number of the signal that killed it; `text` its name */
    NOTE_TARGET_RUNNING, /* it was still running when the recording stopped */
    NOTE_TARGET_GONE,    /* it ended, and the OS did not say how */
    NOTE_PROFILE_INCOMPLETE, /* the operators of session `value` lack what `text` says */
    NOTE_PROFILE_REPAIRED,   /* its profile was invalid as `text` says, but could be read */
    /* A standing target's root process ended, and the recording goes on. `text` is the target's
     * label, and `value` the exit code, 128 plus a signal's number, or UNKNOWN. */
    NOTE_ROOT_ENDED,
    NOTE_SNAPSHOT,    /* this file was saved from a ring because of what `text` says */
    NOTE_RATE_CHANGE, /* it takes `value` samples a second from now on; `text` says why */
};

struct note {
    int64_t kind; /* enum note_kind */
    int64_t time_ns;
    int64_t pid;
    int64_t value;
    const char *text;
};

enum mark_kind {
    MARK_CHAT_RESPONSE,
    MARK_USER, /* made through the library */
};

/* A stretch of time that belongs to no session. */
struct mark {
    int64_t kind; /* enum mark_kind */
    int64_t start_ns, end_ns;
    int64_t pid;             /* of the process that did the work; or UNKNOWN */
    int64_t first_output_ns; /* a time from start_ns to end_ns; or UNKNOWN */
    int64_t tokens;          /* or UNKNOWN */
    const char *name;        /* the user's own, or the model; never a prompt */
};
