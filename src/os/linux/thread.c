#include "os/thread.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.h"

struct os_thread {
    pthread_t handle;
    const char *name;
    void (*body)(void *);
    void *argument;
};

static void *enter_thread(void *argument)
{
    struct os_thread *thread = argument;
    prctl(PR_SET_NAME, thread->name);
    thread->body(thread->argument);
    return NULL;
}

static void *enter_detached(void *argument)
{
    struct os_thread thread = *(struct os_thread *)argument;
    free(argument);
    return enter_thread(&thread);
}

static bool create_thread(pthread_t *handle, void *(*enter)(void *), struct os_thread *thread)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int failure = pthread_create(handle, NULL, enter, thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return !failure;
}

struct os_thread *os_thread_start(const char *name, void (*body)(void *), void *argument)
{
    struct os_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (struct os_thread){.name = name, .body = body, .argument = argument};
    if (create_thread(&thread->handle, enter_thread, thread))
        return thread;
    free(thread);
    return NULL;
}

bool os_thread_start_detached(const char *name, void (*body)(void *), void *argument)
{
    struct os_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return false;
    *thread = (struct os_thread){.name = name, .body = body, .argument = argument};
    pthread_t handle;
    if (!create_thread(&handle, enter_detached, thread)) {
        free(thread);
        return false;
    }
    pthread_detach(handle);
    return true;
}

void os_thread_join(struct os_thread *thread)
{
    if (thread)
        pthread_join(thread->handle, NULL);
    free(thread);
}

struct os_mutex {
    pthread_mutex_t handle;
};

struct os_mutex *os_mutex_create(void)
{
    struct os_mutex *mutex = malloc(sizeof *mutex);
    if (mutex)
        pthread_mutex_init(&mutex->handle, NULL);
    return mutex;
}

void os_mutex_destroy(struct os_mutex *mutex)
{
    if (mutex)
        pthread_mutex_destroy(&mutex->handle);
    free(mutex);
}

void os_mutex_lock(struct os_mutex *mutex)
{
    pthread_mutex_lock(&mutex->handle);
}

void os_mutex_unlock(struct os_mutex *mutex)
{
    pthread_mutex_unlock(&mutex->handle);
}

/* A bare futex: a condition variable would add a second system call to each sample. */
struct os_event {
    atomic_uint signalled;
};

struct os_event *os_event_create(void)
{
    return calloc(1, sizeof(struct os_event));
}

void os_event_destroy(struct os_event *event)
{
    free(event);
}

void os_event_signal(struct os_event *event)
{
    atomic_store(&event->signalled, 1);
    syscall(SYS_futex, &event->signalled, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

bool os_event_wait(struct os_event *event, int64_t deadline_ns)
{
    struct timespec deadline = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S};
    while (!atomic_exchange(&event->signalled, 0)) {
        if (os_clock_ns() >= deadline_ns)
            return false;
        syscall(SYS_futex, &event->signalled, FUTEX_WAIT_BITSET_PRIVATE, 0,
                deadline_ns == OS_FOREVER ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
    }
    return true;
}
