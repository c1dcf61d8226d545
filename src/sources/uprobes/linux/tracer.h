/* Follows processes and their children on a thread of its own: arms each runtime that they load,
 * and gathers what the probes see. Any thread may call these. */
#pragma once

#include "sources/uprobes/linux/events.h"
#include "sources/waiter.h"

struct tracer;

struct tracer_news {
    int64_t complete_ns; /* all activity before this has been given */
    bool saw_runtime;
    struct event_marks marks;
    struct probe_losses losses;
    struct error problem; /* the first process that could not be probed; or "" */
    bool problem_is_privilege;
};

/* With `waits`, it follows every program that starts from now on, until one of them is seen to have
 * a session. NULL with the reason, and errno set. */
struct tracer *tracer_open(bool waits, struct error *error);
/* Takes NULL. The probes are gone when it returns. */
void tracer_close(struct tracer *tracer);

/* For a lasting recording: it gives up some haste to cost less, and puts no probes in programs that
 * report on that socket of the hook's, which may be NULL. */
void tracer_stand(struct tracer *tracer, const char *hook_socket);

/* False at the deadline. */
bool tracer_wait(struct tracer *tracer, int64_t deadline_ns, struct newcomer *newcomer);

/* Returns when the process is armed, which can take a while. */
void tracer_follow_now(struct tracer *tracer, int32_t pid);
/* These two return at once. */
void tracer_follow(struct tracer *tracer, int32_t pid);
void tracer_leave(struct tracer *tracer, int32_t pid);

/* Reads all that has happened up to now, which can take a while. */
void tracer_catch_up(struct tracer *tracer);
/* Gives the activity that has gathered. It does not block. For one thread at a time. */
void tracer_take(struct tracer *tracer, const struct activity_sink *sink, struct tracer_news *news);
