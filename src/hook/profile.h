/*
 * The life of the runtime's own profiler in a session, for `run --operators`. The runtime cannot
 * end a profile safely while a run is in flight, so runs are counted in and out.
 */
#pragma once

#include "hook/channel.h"

#define PROFILE_PREFIX_MAX (PROFILE_FOLDER_MAX + 24)
#define PROFILE_PATH_MAX 4096

struct traced_session;

/* What differs between the runtime's interfaces. */
struct profiler {
    /* Has the runtime write the profile. */
    void (*end)(struct traced_session *session);
    /* Lets other threads run for a moment. */
    void (*pause)(void);
};

enum profile_state {
    PROFILE_IDLE, /* it never began, or has ended */
    PROFILE_ON,
    PROFILE_BUSY, /* one thread is ending it, or moving it after a fork */
};

/* Part of a session. All zeros when operators are not wanted. */
struct profile {
    bool is_ours;     /* the program did not ask for it, and must not notice it */
    bool is_programs; /* it is copied when the program ends it */
    const struct profiler *profiler;
    void *object, *runtime; /* for the profiler */
    char prefix[PROFILE_PREFIX_MAX];
    char *working_folder; /* where the program's relative path starts */
    int64_t began_ns, wall_ahead_ns;
    struct profile_event event;

    /* Under the platform's lock. */
    _Atomic int state; /* enum profile_state */
    bool is_due;       /* it ends when no run is in flight */
    uint32_t generation, runs, in_flight;
    int64_t hold_until_ns;
    struct traced_session *next;
};

bool profile_is_wanted(void);

/* Call before the session is created. True if the caller is to turn profiling on, with the
 * session's `profile.prefix`. */
bool profile_prepare(struct traced_session *session, bool program_profiles);
/* Call once the session is ready and kept. `origin_ns` is the runtime's start time of profiling. */
void profile_start(struct traced_session *session, const struct profiler *profiler, void *runtime,
                   void *object, int64_t origin_ns);

/* Around each run; both take NULL. Past the limit, a run that `may_wait` gives those in flight a
 * moment to finish, or a busy server's profile would never end. */
void profile_enter(struct traced_session *session, bool may_wait);
void profile_leave(struct traced_session *session);

/* The program has ended its own profile, into `path`. */
void profile_copy(struct traced_session *session, const char *path);

/* Around the runtime's release, which writes a profile that is still on. Both take NULL. */
void profile_releasing(struct traced_session *session, bool may_end);
void profile_released(struct traced_session *session);

/* Ends all of ours that this profiler has, but for sessions that have yet to run. */
void profile_end_all(const struct profiler *profiler, bool is_exit);
