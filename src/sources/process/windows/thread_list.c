#include "sources/process/windows/thread_list.h"

#include <stdlib.h>

#include "os/clock.h"
#include "os/windows/cpu_time.h"
#include "sources/process/windows/native.h"

struct held_thread {
    HANDLE handle;
    int32_t tid;
    struct cycle_meter meter;
    int64_t cpu_ns; /* or UNKNOWN */
    uint32_t switches;
    bool ran_lately;    /* in the pass before: it may have been on its way out */
    bool name_is_stale; /* it has run since its name was read */
    bool has_exited;
    char name[64];
};

/* Takes over the handle. */
static struct held_thread *hold(struct thread_list *list, HANDLE handle, int32_t tid)
{
    struct held_thread *thread = handle && tid ? malloc(sizeof *thread) : NULL;
    if (!thread || !map_put(&list->by_tid, (uint64_t)tid, thread)) {
        windows_close(&handle);
        free(thread);
        return NULL;
    }
    *thread = (struct held_thread){.handle = handle, .tid = tid, .cpu_ns = UNKNOWN};
    return thread;
}

static void release(struct held_thread *thread)
{
    CloseHandle(thread->handle);
    free(thread);
}

/* A process keeps its threads in order of creation, so finding none is a single call. */
static void find_new(struct thread_list *list)
{
    HANDLE self = GetCurrentProcess();
    for (HANDLE next; (next = native_next_thread(list->process, list->newest));) {
        windows_close(&list->newest);
        list->newest = next;
        int32_t tid = (int32_t)GetThreadId(next);
        HANDLE copy;
        if (!map_get(&list->by_tid, (uint64_t)tid) &&
            DuplicateHandle(self, next, self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
            hold(list, copy, tid);
    }
}

static void read_thread(struct thread_list *list, struct held_thread *thread,
                        const struct thread_pass *pass, bool list_grew)
{
    bool is_new = thread->cpu_ns == UNKNOWN;
    /* A thread has to run in order to exit. Asking first makes its last reading complete.
     * One that has just been replaced must not be counted beside its successor. */
    if (is_new || list_grew || thread->ran_lately || pass->thorough)
        thread->has_exited = native_has_ended(thread->handle);
    int64_t cpu_ns =
        pass->idle && !is_new ? UNKNOWN : windows_thread_cpu_ns(thread->handle, &thread->meter);
    thread->ran_lately = cpu_ns > thread->cpu_ns;
    if (thread->ran_lately) {
        list->cpu_ns += cpu_ns - max_i64(0, thread->cpu_ns);
        thread->cpu_ns = cpu_ns;
        thread->name_is_stale = true;
    }
    /* Most threads are named as they start, and some do not live until a thorough pass. */
    bool is_due = pass->thorough || thread->has_exited || !*thread->name;
    if (is_due && thread->name_is_stale) {
        native_thread_name(thread->handle, thread->name, sizeof thread->name);
        thread->name_is_stale = false;
    }
}

static void give_reading(const struct thread_list *list, const struct held_thread *thread,
                         const struct thread_pass *pass)
{
    pass->sink->emit(pass->sink->context,
                     &(struct activity){.kind = ACTIVITY_THREAD_USAGE,
                                        .pid = list->pid,
                                        .tid = thread->tid,
                                        .time_ns = pass->now_ns,
                                        .text = *thread->name ? thread->name : NULL,
                                        .usage = {thread->cpu_ns, UNKNOWN, UNKNOWN}});
}

void thread_list_read(struct thread_list *list, const struct thread_pass *pass)
{
    size_t before = list->by_tid.count;
    find_new(list);
    list->alive = 0;
    struct held_thread *thread;
    MAP_FOR_EACH (thread, &list->by_tid) {
        if (!thread->has_exited)
            read_thread(list, thread, pass, list->by_tid.count > before);
        list->alive += !thread->has_exited;
        if (pass->sink && (!thread->has_exited || pass->gives_ends))
            give_reading(list, thread, pass);
    }
    if (!pass->sink && pass->gives_ends)
        return; /* those that have exited wait to give their last reading */
    if (pass->sink && list->by_tid.count)
        pass->sink->emit(pass->sink->context, &(struct activity){.kind = ACTIVITY_THREADS_READ,
                                                                 .pid = list->pid,
                                                                 .time_ns = pass->now_ns,
                                                                 .until_ns = pass->next_ns});
    for (size_t position = 0; (thread = map_next(&list->by_tid, &position));) {
        if (!thread->has_exited)
            continue;
        /* Its id may be given to a new thread as soon as it is released. The clock is read afresh:
         * a pass can be held up for longer than a thread lives, and its work comes before its end.
         */
        if (pass->sink && pass->gives_ends)
            pass->sink->emit(pass->sink->context, &(struct activity){.kind = ACTIVITY_THREAD_END,
                                                                     .pid = list->pid,
                                                                     .tid = thread->tid,
                                                                     .time_ns = os_clock_ns()});
        release(map_remove(&list->by_tid, (uint64_t)thread->tid));
        position--; /* the removal may have moved a later entry into this slot */
    }
}

void thread_list_compare(struct thread_list *list, const struct nt_process *listed)
{
    for (size_t i = 0; i < listed->thread_count; i++) {
        struct nt_thread seen = nt_process_thread(listed, i);
        struct held_thread *thread = map_get(&list->by_tid, (uint64_t)seen.tid);
        if (!thread) {
            /* The list is a moment old, so one that has exited may have been counted already. */
            HANDLE handle = native_open_thread(list->pid, seen.tid);
            if (handle && native_has_ended(handle))
                windows_close(&handle);
            thread = hold(list, handle, seen.tid);
        }
        if (thread) {
            list->switches += (uint32_t)(seen.switches - thread->switches);
            thread->switches = seen.switches;
        }
    }
}

void thread_list_free(struct thread_list *list)
{
    struct held_thread *thread;
    MAP_FOR_EACH (thread, &list->by_tid)
        release(thread);
    map_free(&list->by_tid);
    windows_close(&list->newest);
}
