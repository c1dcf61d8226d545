#include "os/thread.h"

#include <process.h>
#include <stdlib.h>

#include "os/clock.h"
#include "os/windows/windows.h"

#ifndef CREATE_WAITABLE_TIMER_HIGH_RESOLUTION
#define CREATE_WAITABLE_TIMER_HIGH_RESOLUTION 0x2
#endif

struct os_thread {
    HANDLE handle;
    void (*body)(void *);
    void *argument;
};

static unsigned __stdcall enter_thread(void *argument)
{
    const struct os_thread *thread = argument;
    thread->body(thread->argument);
    return 0;
}

static unsigned __stdcall enter_detached(void *argument)
{
    struct os_thread thread = *(struct os_thread *)argument;
    free(argument);
    return enter_thread(&thread);
}

static void name_thread(HANDLE thread, const char *name)
{
    HRESULT(WINAPI * describe)
    (HANDLE, PCWSTR) = (HRESULT(WINAPI *)(HANDLE, PCWSTR))windows_function(L"kernel32.dll",
                                                                           "SetThreadDescription");
    wchar_t *wide = windows_wide(name);
    if (describe && wide)
        describe(thread, wide);
    free(wide);
}

struct os_thread *os_thread_start(const char *name, void (*body)(void *), void *argument)
{
    struct os_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (struct os_thread){.body = body, .argument = argument};
    thread->handle = (HANDLE)_beginthreadex(NULL, 0, enter_thread, thread, 0, NULL);
    if (!thread->handle) {
        free(thread);
        return NULL;
    }
    name_thread(thread->handle, name);
    /* Windows lets a busy thread keep its CPU for up to 180 ms against one of equal priority. */
    SetThreadPriority(thread->handle, THREAD_PRIORITY_ABOVE_NORMAL);
    return thread;
}

bool os_thread_start_detached(const char *name, void (*body)(void *), void *argument)
{
    struct os_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return false;
    *thread = (struct os_thread){.body = body, .argument = argument};
    HANDLE handle = (HANDLE)_beginthreadex(NULL, 0, enter_detached, thread, 0, NULL);
    if (!handle) {
        free(thread);
        return false;
    }
    name_thread(handle, name);
    SetThreadPriority(handle, THREAD_PRIORITY_ABOVE_NORMAL);
    CloseHandle(handle);
    return true;
}

void os_thread_join(struct os_thread *thread)
{
    if (thread) {
        WaitForSingleObject(thread->handle, INFINITE);
        CloseHandle(thread->handle);
    }
    free(thread);
}

struct os_mutex {
    SRWLOCK lock;
};

struct os_mutex *os_mutex_create(void)
{
    struct os_mutex *mutex = malloc(sizeof *mutex);
    if (mutex)
        InitializeSRWLock(&mutex->lock);
    return mutex;
}

void os_mutex_destroy(struct os_mutex *mutex)
{
    free(mutex);
}

void os_mutex_lock(struct os_mutex *mutex)
{
    AcquireSRWLockExclusive(&mutex->lock);
}

void os_mutex_unlock(struct os_mutex *mutex)
{
    ReleaseSRWLockExclusive(&mutex->lock);
}

/* A wait's own time-out moves in steps of 15.6 ms. A high-resolution timer does not, and unlike
 * timeBeginPeriod it changes nothing for other programs. */
struct os_event {
    HANDLE signal, timer;
};

struct os_event *os_event_create(void)
{
    struct os_event *event = malloc(sizeof *event);
    if (!event)
        return NULL;
    event->signal = CreateEventW(NULL, FALSE, FALSE, NULL);
    event->timer =
        CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    if (!event->timer) /* before Windows 10 1803; the report then shows late samples */
        event->timer = CreateWaitableTimerExW(NULL, NULL, 0, TIMER_ALL_ACCESS);
    if (event->signal && event->timer)
        return event;
    os_event_destroy(event);
    return NULL;
}

void os_event_destroy(struct os_event *event)
{
    if (event) {
        windows_close(&event->signal);
        windows_close(&event->timer);
    }
    free(event);
}

void os_event_signal(struct os_event *event)
{
    SetEvent(event->signal);
}

bool os_event_wait(struct os_event *event, int64_t deadline_ns)
{
    if (deadline_ns == OS_FOREVER)
        return WaitForSingleObject(event->signal, INFINITE) == WAIT_OBJECT_0;
    const HANDLE both[] = {event->signal, event->timer};
    for (int64_t left_ns; (left_ns = deadline_ns - os_clock_ns()) > 0;) {
        LARGE_INTEGER relative = {.QuadPart = -(left_ns / NS_PER_FILETIME + 1)};
        SetWaitableTimer(event->timer, &relative, 0, NULL, NULL, FALSE);
        if (WaitForMultipleObjects(COUNT_OF(both), both, FALSE, INFINITE) == WAIT_OBJECT_0)
            return true;
    }
    return WaitForSingleObject(event->signal, 0) == WAIT_OBJECT_0;
}
