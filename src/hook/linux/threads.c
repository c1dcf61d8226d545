/* Threads, forks and clocks. */
#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "hook/linux/linux.h"
#include "hook/reporter.h"
#include "hook/trace.h"

/* What pthread_atfork calls in glibc. It is weak so that the hook still loads under musl. */
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *library) __attribute__((weak));

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local uint64_t words[THREAD_WORDS];

uint64_t platform_thread_word(enum thread_word word)
{
    return words[word];
}

void platform_set_thread_word(enum thread_word word, uint64_t value)
{
    words[word] = value;
}

void platform_lock(void)
{
    pthread_mutex_lock(&lock);
}

void platform_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void)
{
    /* The thread that may have held it is not in this process. */
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    reporter_forked();
}

bool threads_can_watch_forks(void)
{
    return __register_atfork != NULL;
}

void threads_watch_forks(void)
{
    __register_atfork(NULL, NULL, after_fork_in_child, NULL);
}

int64_t platform_clock_ns(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* The kernel's id for a thread's CPU clock is the inverted tid, above three bits of flags. */
#define CLOCK_FLAG_BITS 3
#define CLOCK_OF_THREAD_SCHEDULING 6

int64_t platform_thread_cpu_ns(int32_t tid)
{
    clockid_t clock = (clockid_t)(~(uint32_t)tid << CLOCK_FLAG_BITS | CLOCK_OF_THREAD_SCHEDULING);
    int saved_errno = errno;
    struct timespec time;
    bool read = clock_gettime(clock, &time) == 0;
    errno = saved_errno;
    return read ? time.tv_sec * NS_PER_S + time.tv_nsec : UNKNOWN;
}

int32_t platform_thread_id(void)
{
    return (int32_t)syscall(SYS_gettid);
}

static uintptr_t next_function(_Atomic uintptr_t *cache, const char *name)
{
    if (!*cache)
        *cache = images_next_symbol(name);
    /* A hook that was loaded late comes after the C library. */
    if (!*cache && reporter_is_lodger())
        *cache = platform_find_symbol(name);
    return *cache;
}

static void report_pool_thread(pthread_t thread)
{
    static _Atomic uintptr_t cache;
    int (*get_clock)(pthread_t, clockid_t *) =
        (int (*)(pthread_t, clockid_t *))next_function(&cache, "pthread_getcpuclockid");
    clockid_t clock = 0;
    if (get_clock && get_clock(thread, &clock) == 0)
        pool_thread_started((int32_t)(~(uint32_t)clock >> CLOCK_FLAG_BITS));
}

/* A detached thread may be gone, and its handle freed, by the time that it is asked for its id. */
static bool is_joinable(const pthread_attr_t *attributes)
{
    int state = PTHREAD_CREATE_JOINABLE;
    if (attributes)
        pthread_attr_getdetachstate(attributes, &state);
    return state == PTHREAD_CREATE_JOINABLE;
}

typedef int create_thread(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

static int create_and_report(pthread_t *thread, const pthread_attr_t *attributes,
                             void *(*body)(void *), void *argument)
{
    static _Atomic uintptr_t cache;
    create_thread *create = (create_thread *)next_function(&cache, "pthread_create");
    if (!create)
        return EAGAIN;
    int error = create(thread, attributes, body, argument);
    if (!error && pool_is_entered() && is_joinable(attributes))
        report_pool_thread(*thread);
    return error;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*body)(void *), void *argument)
{
    return create_and_report(thread, attributes, body, argument);
}

void threads_watch_image(const struct image *image)
{
    image_patch_import(image, "pthread_create", (uintptr_t)create_and_report);
}
