/* The life of sessions and runs, whichever of the runtime's interfaces they come through. */
#pragma once

#include "hook/channel.h"
#include "hook/memory.h"
#include "hook/profile.h"
#include "hook/shapes.h"

#define PROVIDERS_TEXT_MAX 256
#define POOL_THREADS_MAX 256
#define VERSION_TEXT_MAX 32
#define SPINNING_CONFIG_KEY "session.intra_op.allow_spinning"

#define UNKNOWN_THREAD_SETTINGS                                                                    \
    {                                                                                              \
        UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN                                                \
    }

/* The wrappers fill in the first group of fields. */
struct traced_session {
    char name[128], path[1024];
    char providers[PROVIDERS_TEXT_MAX];
    char missing_providers[PROVIDERS_TEXT_MAX]; /* asked for, but left out by the runtime */
    char version[VERSION_TEXT_MAX];
    const char *host;
    struct thread_settings threads;
    uint64_t pool; /* at first its own key; 0 if its threads are not known */

    uint64_t key;
    bool creating, memory_was_read;
    int32_t pool_tids[POOL_THREADS_MAX]; /* of a pool of its own */
    size_t pool_tid_count;
    uint32_t born_generation;
    /* The numbers of the last channels that were told of it, and of its pool's threads. */
    _Atomic uint32_t stated_channel;
    uint32_t pool_channel;

    struct memory_history memory;
    struct profile profile;
    char programs_prefix[1024]; /* Python: what our profile's prefix took the place of */
};

/* NULL when out of memory. */
struct traced_session *session_new(const char *host, const char *version);
/* Names a model that has no path by a hash of a bounded part of it. */
void session_name_by_bytes(struct traced_session *session, const void *bytes, size_t size);
/* Takes the graph's name instead, unless it is one that exporters give to every model. */
void session_name_by_graph(struct traced_session *session, const char *graph_name);

void session_begin(struct traced_session *session);
/* Ends the creation, with `error` NULL if it succeeded. */
void session_ready(struct traced_session *session, int64_t time_ns, const char *error);

/* Tells the collector of it, if that is yet to be done in this process. */
bool session_is_stated(struct traced_session *session);

/* Files a session under the runtime's own object for it. Frees it and returns false if it cannot.
 */
bool session_keep(struct traced_session *session, const void *object);
/* The same for one whose creation was not seen. Returns the one that is filed there, or NULL. */
struct traced_session *session_adopt(struct traced_session *session, const void *object);
struct traced_session *session_find(const void *object);
/* Takes it out of the table, before its object is freed and the address can be used again. */
struct traced_session *session_take(const void *object);
/* Call just before the runtime's release, while the pool's threads live. Takes NULL. Returns the
 * time. */
int64_t session_releasing(const struct traced_session *session);
/* Reports a release that began at `start_ns`, and frees the session. Takes NULL. */
void session_released(struct traced_session *session, int64_t start_ns);

bool providers_have(const char *providers, const char *name);
/* Adds to a comma-separated list of PROVIDERS_TEXT_MAX bytes, unless the name is in it. */
void providers_add(char *providers, const char *name);
/* Copies what fits, and terminates it. */
void copy_text(char *out, size_t capacity, const char *text);
/* The same, but what does not fit is cut from the start, so that a path keeps its file's name. */
void copy_text_end(char *out, size_t capacity, const char *text);

/* Threads that the calling thread starts from now on belong to this pool, or with 0 to none.
 * Returns the pool that held before. */
uint64_t pool_enter(uint64_t pool);
/* The same for a session's own pool, if it has one. Takes NULL. */
uint64_t pool_enter_own(struct traced_session *session);
/* The OS's part calls this on the thread that has just started the thread `tid`. */
void pool_thread_started(int32_t tid);
bool pool_is_entered(void);

/* Returns the run's key, or 0 if it is not recorded. `session` may be NULL. */
uint64_t run_begin(struct traced_session *session, enum event_call call,
                   const struct shapes *shapes);
/* `error` is NULL if it succeeded. Takes the key 0. */
void run_end(uint64_t key, enum event_call call, const char *error);
