/* Threads, locks and timed waits. Each create returns NULL on failure; each destroy takes NULL. */
#pragma once

#include "base/common.h"

struct os_thread;
/* The new thread takes no signals. */
struct os_thread *os_thread_start(const char *name, void (*body)(void *), void *argument);
/* Waits for the thread's end, and frees it. */
void os_thread_join(struct os_thread *thread);
/* The same for a thread that nobody waits for, since it may never end. False on failure. */
bool os_thread_start_detached(const char *name, void (*body)(void *), void *argument);

struct os_mutex;
struct os_mutex *os_mutex_create(void);
void os_mutex_destroy(struct os_mutex *mutex);
void os_mutex_lock(struct os_mutex *mutex);
void os_mutex_unlock(struct os_mutex *mutex);

#define OS_FOREVER INT64_MAX

/* Wakes one waiting thread. A signal is kept until a wait takes it. */
struct os_event;
struct os_event *os_event_create(void);
void os_event_destroy(struct os_event *event);
void os_event_signal(struct os_event *event);
/* True if signalled; false once os_clock_ns() reaches the deadline. */
bool os_event_wait(struct os_event *event, int64_t deadline_ns);
