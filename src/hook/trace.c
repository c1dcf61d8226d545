#include "hook/trace.h"

#include <stdlib.h>
#include <string.h>

#include "hook/objects.h"
#include "hook/platform.h"
#include "hook/reporter.h"

#define ERROR_TEXT_MAX 1024
/* Set in the key of a run before which memory was read. */
#define RUN_READS_MEMORY (UINT64_C(1) << 62)
#define HASHED_PIECES 64
#define HASHED_PIECE_BYTES 1024

static struct object_table sessions;

/* The threads of pools that no one session owns, for a collector that comes later. */
static struct shared_thread {
    uint64_t pool;
    int32_t tid;
    uint32_t generation;
    _Atomic uint32_t stated_channel;
    _Atomic bool is_filled;
} shared_threads[POOL_THREADS_MAX];
static _Atomic uint32_t shared_thread_count;

static size_t length_up_to(const char *text, size_t limit)
{
    size_t length = strlen(text);
    return length < limit ? length : limit;
}

void copy_text(char *out, size_t capacity, const char *text)
{
    size_t length = length_up_to(text, capacity - 1);
    memcpy(out, text, length);
    out[length] = '\0';
}

void copy_text_end(char *out, size_t capacity, const char *text)
{
    copy_text(out, capacity, text + strlen(text) - length_up_to(text, capacity - 1));
}

bool providers_have(const char *providers, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = providers; *at; at += *at == ',') {
        size_t listed = strcspn(at, ",");
        if (listed == length && memcmp(at, name, length) == 0)
            return true;
        at += listed;
    }
    return false;
}

void providers_add(char *providers, const char *name)
{
    size_t used = strlen(providers), length = strlen(name);
    if (!length || providers_have(providers, name) || used + length + 2 > PROVIDERS_TEXT_MAX)
        return;
    if (used)
        providers[used++] = ',';
    memcpy(providers + used, name, length + 1);
}

struct traced_session *session_new(const char *host, const char *version)
{
    struct traced_session *session = objects_allocate(sizeof *session);
    if (!session) {
        reporter_count_loss(LOSS_SESSION_EVENTS);
        return NULL;
    }
    session->key = session->pool = reporter_new_key();
    session->born_generation = reporter_generation();
    session->host = host;
    session->threads = (struct thread_settings)UNKNOWN_THREAD_SETTINGS;
    copy_text(session->version, sizeof session->version, version);
    copy_text(session->name, sizeof session->name, "unnamed");
    return session;
}

void session_name_by_bytes(struct traced_session *session, const void *bytes, size_t size)
{
    /* FNV-1a over pieces spread evenly through the model, or over all of a small one. */
    size_t stride = size / HASHED_PIECES;
    if (stride < HASHED_PIECE_BYTES)
        stride = HASHED_PIECE_BYTES;
    uint32_t hash = UINT32_C(2166136261) ^ (uint32_t)size;
    for (size_t start = 0; bytes && start < size; start += stride) {
        for (size_t i = start; i < size && i < start + HASHED_PIECE_BYTES; i++)
            hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT32_C(16777619);
    }
    char name[] = "model-00000000";
    for (char *digit = name + sizeof name - 2; hash; hash >>= 4)
        *digit-- = "0123456789abcdef"[hash & 15];
    copy_text(session->name, sizeof session->name, name);
}

void session_name_by_graph(struct traced_session *session, const char *graph_name)
{
    static const char *const stock_names[] = {"main_graph", "torch_jit", "torch-jit-export",
                                              "tf2onnx"};
    bool has_hash = strcmp(session->name, "unnamed") != 0;
    for (size_t i = 0; has_hash && i < COUNT_OF(stock_names); i++) {
        if (strcmp(graph_name, stock_names[i]) == 0)
            return;
    }
    if (*graph_name)
        copy_text(session->name, sizeof session->name, graph_name);
}

static bool write_session_event(const struct channel_record *record)
{
    bool written = reporter_write(REACH_SESSION, record);
    if (!written)
        reporter_count_loss(LOSS_SESSION_EVENTS);
    return written;
}

static bool state_session(const struct traced_session *session, enum event_kind kind,
                          int64_t time_ns, const char *error)
{
    bool inherited = session->born_generation != reporter_generation();
    /* The channel may have been made only now, and nothing in it can be older. */
    const struct channel *channel = reporter_channel();
    time_ns = channel ? max_i64(time_ns, reporter_created_ns(channel)) : time_ns;
    struct session_event fixed = {
        .event = {.kind = kind, .failed = error != NULL, .time_ns = time_ns, .key = session->key},
        .pool = inherited ? 0 : session->pool, /* threads do not survive a fork */
        .threads = session->threads,
        .inherited = inherited,
    };
    const char *texts[SESSION_TEXTS] = {
        [TEXT_NAME] = session->name,
        [TEXT_PATH] = session->path,
        [TEXT_PROVIDERS] = session->providers,
        [TEXT_VERSION] = session->version,
        [TEXT_HOST] = session->host,
        [TEXT_ERROR] = error ? error : "",
        [TEXT_MISSING_PROVIDERS] = session->missing_providers,
    };
    char text[offsetof(struct traced_session, profile) + ERROR_TEXT_MAX];
    size_t size = 0;
    for (int i = 0; i < SESSION_TEXTS; i++) {
        copy_text(text + size, ERROR_TEXT_MAX, texts[i]);
        size += strlen(text + size) + 1;
    }
    return write_session_event(&(struct channel_record){&fixed.event, sizeof fixed, text, size});
}

/* The time for an event that may be a process's first, and must not come before its channel. */
static int64_t time_in_channel(void)
{
    reporter_channel();
    return platform_clock_ns();
}

void session_begin(struct traced_session *session)
{
    reporter_keep_in_touch();
    session->creating = true;
    session->memory_was_read = memory_before_creation(session->key);
    state_session(session, EVENT_SESSION_BEGIN, time_in_channel(), NULL);
    session->pool_channel = reporter_channel_number();
}

static void state_pool_thread(uint64_t pool, int32_t tid, int64_t time_ns)
{
    struct event event = {.kind = EVENT_POOL_THREAD, .tid = tid, .time_ns = time_ns, .key = pool};
    write_session_event(&(struct channel_record){&event, sizeof event, NULL, 0});
}

/* For a channel that is younger than the pool. */
static void restate_pool(struct traced_session *session, uint32_t number, int64_t time_ns)
{
    if (!session->pool || session->born_generation != reporter_generation())
        return;
    for (size_t i = 0; session->pool_channel != number && i < session->pool_tid_count; i++)
        state_pool_thread(session->pool, session->pool_tids[i], time_ns);
    session->pool_channel = number;
    for (size_t i = 0; i < shared_thread_count && i < COUNT_OF(shared_threads); i++) {
        struct shared_thread *thread = &shared_threads[i];
        if (thread->is_filled && thread->pool == session->pool &&
            thread->generation == reporter_generation() &&
            atomic_exchange(&thread->stated_channel, number) != number)
            state_pool_thread(thread->pool, thread->tid, time_ns);
    }
}

void session_ready(struct traced_session *session, int64_t time_ns, const char *error)
{
    session->creating = false;
    const struct channel *channel = reporter_channel();
    uint32_t number = reporter_channel_number();
    if (channel && !error && (platform_collector_is_standing() || reporter_is_lodger()))
        restate_pool(session, number, max_i64(time_ns, reporter_created_ns(channel)));
    if (state_session(session, EVENT_SESSION_READY, time_ns, error))
        session->stated_channel = number;
    if (session->memory_was_read)
        memory_after(session->key);
    session->memory_was_read = false;
}

static bool was_stated(const struct traced_session *session)
{
    uint32_t number = reporter_channel_number();
    return number && session->stated_channel == number;
}

/* For a session that was inherited or adopted, is older than the channel, or found no room. */
static bool restate_session(struct traced_session *session)
{
    if (!reporter_channel())
        return false;
    platform_lock();
    /* The channel cannot go while the lock is held, and opening one would need the lock. */
    if (reporter_channel_number() && !was_stated(session))
        session_ready(session, platform_clock_ns(), NULL);
    platform_unlock();
    return was_stated(session);
}

bool session_is_stated(struct traced_session *session)
{
    return was_stated(session) || restate_session(session);
}

bool session_keep(struct traced_session *session, const void *object)
{
    /* One is still there if its library was unloaded before it was released. */
    struct traced_session *stale = session_take(object);
    profile_releasing(stale, false);
    session_released(stale, platform_clock_ns());
    if (objects_add(&sessions, object, session))
        return true;
    free(session);
    return false;
}

struct traced_session *session_adopt(struct traced_session *session, const void *object)
{
    session->pool = 0;
    platform_lock();
    struct traced_session *filed = session_find(object);
    if (!filed && objects_add(&sessions, object, session))
        filed = session;
    platform_unlock();
    if (filed != session)
        free(session);
    return filed;
}

struct traced_session *session_find(const void *object)
{
    return objects_find(&sessions, object);
}

struct traced_session *session_take(const void *object)
{
    return objects_remove(&sessions, object);
}

/* A collector that polls would miss what the threads did since it last looked. */
static void report_pool_usage(const struct traced_session *session)
{
    struct usage_event fixed = {.event = {.kind = EVENT_POOL_USAGE, .key = session->pool}};
    for (size_t i = 0; i < session->pool_tid_count; i++)
        fixed.cpu_ns += max_i64(0, platform_thread_cpu_ns(session->pool_tids[i]));
    fixed.event.time_ns = platform_clock_ns();
    write_session_event(&(struct channel_record){&fixed.event, sizeof fixed, NULL, 0});
}

int64_t session_releasing(const struct traced_session *session)
{
    if (session && session->pool_tid_count && session->born_generation == reporter_generation()) {
        const struct channel *channel = reporter_channel();
        if (channel && !channel->skip_thread_cpu)
            report_pool_usage(session);
    }
    return platform_clock_ns();
}

void session_released(struct traced_session *session, int64_t start_ns)
{
    if (!session)
        return;
    profile_released(session);
    if (session->creating && session->born_generation == reporter_generation()) {
        session_ready(session, start_ns, "the session was released before it was initialised");
    } else if (was_stated(session)) {
        struct release_event fixed = {
            .event = {.kind = EVENT_SESSION_RELEASE, .time_ns = start_ns, .key = session->key},
            .until_ns = platform_clock_ns(),
        };
        write_session_event(&(struct channel_record){&fixed.event, sizeof fixed, NULL, 0});
    }
    free(session);
}

uint64_t pool_enter(uint64_t pool)
{
    uint64_t before = platform_thread_word(WORD_POOL);
    platform_set_thread_word(WORD_POOL, pool);
    platform_set_thread_word(WORD_POOL_OWNER, 0);
    return before;
}

uint64_t pool_enter_own(struct traced_session *session)
{
    bool has_own = session && session->pool == session->key;
    uint64_t before = pool_enter(has_own ? session->pool : 0);
    platform_set_thread_word(WORD_POOL_OWNER, has_own ? (uintptr_t)session : 0);
    return before;
}

bool pool_is_entered(void)
{
    return platform_thread_word(WORD_POOL) != 0;
}

void pool_thread_started(int32_t tid)
{
    struct traced_session *pool_owner = (void *)(uintptr_t)platform_thread_word(WORD_POOL_OWNER);
    if (pool_owner && pool_owner->pool_tid_count < POOL_THREADS_MAX)
        pool_owner->pool_tids[pool_owner->pool_tid_count++] = tid;
    uint64_t pool = platform_thread_word(WORD_POOL);
    state_pool_thread(pool, tid, time_in_channel());
    if (pool_owner || shared_thread_count >= COUNT_OF(shared_threads))
        return;
    uint32_t index = shared_thread_count++;
    if (index >= COUNT_OF(shared_threads))
        return;
    struct shared_thread *thread = &shared_threads[index];
    thread->pool = pool;
    thread->tid = tid;
    thread->generation = reporter_generation();
    thread->stated_channel = reporter_channel_number();
    thread->is_filled = true;
}

static int64_t thread_cpu_if_wanted(enum event_call call)
{
    /* An asynchronous run ends on another thread, whose clock says nothing of it. */
    struct channel *channel = reporter_channel();
    if (!channel || call == EVENT_CALL_ASYNC || channel->skip_thread_cpu)
        return UNKNOWN;
    return platform_thread_cpu_ns(0);
}

uint64_t run_begin(struct traced_session *session, enum event_call call,
                   const struct shapes *shapes)
{
    reporter_keep_in_touch();
    if (session && session_is_stated(session)) {
        struct run_event fixed = {
            .event = {.kind = EVENT_RUN_BEGIN, .call = call, .key = reporter_new_key()},
            .session = session->key,
        };
        if (memory_before_run(fixed.event.key | RUN_READS_MEMORY, session->key, &session->memory,
                              shapes))
            fixed.event.key |= RUN_READS_MEMORY;
        fixed.event.time_ns = platform_clock_ns();
        fixed.thread_cpu_ns = thread_cpu_if_wanted(call);
        struct channel_record record = {&fixed.event, sizeof fixed, shapes->text, shapes->size};
        if (reporter_write(REACH_RUN_BEGIN, &record))
            return fixed.event.key;
    }
    reporter_count_loss(LOSS_RUNS);
    return 0;
}

void run_end(uint64_t key, enum event_call call, const char *error)
{
    if (!key)
        return;
    struct run_event fixed = {
        .event = {.kind = EVENT_RUN_END, .call = call, .failed = error != NULL, .key = key},
        .thread_cpu_ns = thread_cpu_if_wanted(call),
    };
    fixed.event.time_ns = platform_clock_ns();
    struct channel_record record = {&fixed.event, sizeof fixed, error,
                                    error ? length_up_to(error, ERROR_TEXT_MAX) : 0};
    /* Only the bare record may use the last of the headroom. */
    if (!reporter_write(error ? REACH_SESSION : REACH_RUN_END, &record)) {
        record.text_size = 0;
        if (!reporter_write(REACH_RUN_END, &record))
            reporter_count_loss(LOSS_RUN_ENDS);
    }
    if (key & RUN_READS_MEMORY)
        memory_after(key);
    else
        memory_between_runs(fixed.event.time_ns);
}
