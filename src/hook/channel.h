/*
 * The shared memory through which one process image reports to the collector. It starts as zeros.
 *
 * It holds many small rings. A writer takes a ring for the length of one record, and moves to
 * another if that one is taken or full. So a writer that is stopped mid-record holds up nobody, and
 * a quiet program touches only the first ring's pages. Records in different rings have no order
 * but that of their times.
 */
#pragma once

#include <stdatomic.h>

#include "base/common.h"

/* Hook and collector come from one build, so any change of layout just takes a new number. */
#define CHANNEL_VERSION 4

#define CHANNEL_RINGS 128
#define CHANNEL_RING_BYTES (256 * 1024)
#define CHANNEL_RECORD_MAX 8192
#define CHANNEL_CACHE_LINE 64
#define CHANNEL_ABANDONED (-1)

/* How many of the rings each sort of record may use. The rest is headroom for the next sort. */
enum channel_reach {
    REACH_RUN_BEGIN = CHANNEL_RINGS - 16,
    REACH_SESSION = CHANNEL_RINGS - 8,
    REACH_RUN_END = CHANNEL_RINGS,
};

enum channel_loss {
    LOSS_RUNS,
    LOSS_RUN_ENDS,
    LOSS_SESSION_EVENTS,
    LOSS_KINDS,
};

/* Positions count bytes since the start, and wrap at 2^32. */
struct channel_ring {
    _Alignas(CHANNEL_CACHE_LINE) _Atomic uint32_t taken;
    _Atomic uint32_t head;                              /* the end of the last whole record */
    _Alignas(CHANNEL_CACHE_LINE) _Atomic uint32_t tail; /* the collector has read up to here */
};

struct channel {
    int64_t created_ns;
    int32_t pid;                      /* as the process itself sees it */
    int32_t parent_pid;               /* likewise; or 0 */
    _Atomic uint32_t skip_thread_cpu; /* the collector has a better source of CPU time */
    _Atomic uint32_t rings_used;      /* those from here on were never written */
    _Atomic uint32_t filling;         /* a ring was full; the collector clears it */
    /* When a standing collector last read it: 0 before that, and CHANNEL_ABANDONED at its end. */
    _Atomic int64_t heard_ns;
    _Alignas(CHANNEL_CACHE_LINE) _Atomic uint64_t lost[LOSS_KINDS];
    struct channel_ring rings[CHANNEL_RINGS];
    _Alignas(4096) uint8_t bytes[CHANNEL_RINGS][CHANNEL_RING_BYTES];
};

enum event_kind {
    EVENT_PADDING = 1,   /* only size and kind are there; the next record is at the ring's start */
    EVENT_RUN_BEGIN,     /* run_event, then the inputs' shapes */
    EVENT_RUN_END,       /* run_event, then the error */
    EVENT_SESSION_BEGIN, /* session_event, then each session_text with its NUL */
    EVENT_SESSION_READY, /* the same */
    EVENT_SESSION_RELEASE, /* release_event */
    EVENT_POOL_THREAD,     /* event; its key is the pool's, and its tid the new thread's */
    EVENT_POOL_USAGE,      /* usage_event; its key is the pool's */
    EVENT_PROBLEM,         /* event, then why a runtime could not be hooked */
    EVENT_PROFILE,         /* profile_event; its key is the session's */
    EVENT_MEMORY,          /* memory_event */
};

enum event_call {
    EVENT_CALL_SYNC,
    EVENT_CALL_ASYNC,
    EVENT_CALL_BOUND,
};

/* Opens every record. The next one starts at the next multiple of 8. */
struct event {
    uint16_t size; /* with the text */
    uint8_t kind;  /* enum event_kind */
    uint8_t call : 2, failed : 1;
    int32_t tid;
    int64_t time_ns;
    uint64_t key;
};

struct run_event {
    struct event event;
    uint64_t session;
    int64_t thread_cpu_ns; /* or UNKNOWN */
};

/* As in struct session_definition. Each may be UNKNOWN. */
struct thread_settings {
    int32_t intra_op_threads, inter_op_threads;
    int32_t spinning, parallel, global_pool;
};

struct session_event {
    struct event event;
    uint64_t pool;
    struct thread_settings threads;
    int32_t inherited;
};

enum session_text {
    TEXT_NAME, /* of a model that has no path */
    TEXT_PATH,
    TEXT_PROVIDERS,
    TEXT_VERSION,
    TEXT_HOST,
    TEXT_ERROR,
    TEXT_MISSING_PROVIDERS,
    SESSION_TEXTS,
};

struct release_event {
    struct event event;
    int64_t until_ns;
};

struct usage_event {
    struct event event;
    int64_t cpu_ns;
};

enum memory_moment {
    MEMORY_BEFORE_CREATION,
    MEMORY_BEFORE_FIRST_RUN,
    MEMORY_BEFORE_NEW_SHAPE,
    MEMORY_AFTER, /* any of those three, with its key */
    MEMORY_BETWEEN_RUNS,
    /* Either is the last, and has no figure. */
    MEMORY_UNREADABLE,
    MEMORY_TOO_SLOW,
};

struct memory_event {
    struct event event;
    uint64_t session; /* only before a creation or a run */
    int64_t bytes;    /* that the process has allocated */
    uint64_t moment;  /* enum memory_moment */
};

#define PROFILE_FOLDER_MAX 512
#define PROFILE_NAME_BYTES 17

/* What `run --operators` asks of every hook. It comes with the invitation. */
struct profile_order {
    uint32_t run_limit;              /* for each session; 0 for none */
    char folder[PROFILE_FOLDER_MAX]; /* empty if operators are not wanted */
};

enum profile_news {
    PROFILE_BEGAN,
    PROFILE_PROGRAMS_BEGAN, /* the program profiles this session itself */
    PROFILE_WRITTEN,
    PROFILE_UNUSED, /* the session never ran, so there is nothing to read */
    PROFILE_REFUSED,
};

struct profile_event {
    struct event event;
    uint64_t name;     /* its file's name begins with this, as profile_name_text gives it */
    int64_t origin_ns; /* from which the file counts its times */
    int64_t since_ns;  /* what is older was inherited in a fork */
    uint32_t news;     /* enum profile_news */
};

static inline void profile_name_text(char out[PROFILE_NAME_BYTES], uint64_t name)
{
    for (int shift = 60; shift >= 0; shift -= 4)
        *out++ = "0123456789abcdef"[name >> shift & 15];
    *out = '\0';
}

static inline uint32_t channel_padded(uint32_t size)
{
    return (size + 7) & ~UINT32_C(7);
}
