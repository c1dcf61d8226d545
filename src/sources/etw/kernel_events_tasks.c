#include "sources/etw/kernel_events_tasks.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "timeline/schema.h"

/* The idle threads' process, which also holds the kernel's images. */
#define KERNEL_PID 0

static void emit(const struct kernel_tasks *tasks, const struct kernel_process *process,
                 struct activity activity)
{
    const struct activity_sink *sink = &tasks->context->activity;
    activity.pid = process->pid;
    if (process->is_wanted)
        sink->emit(sink->context, &activity);
}

void kernel_tasks_emit(const struct kernel_tasks *tasks, const struct kernel_thread *thread,
                       struct activity activity)
{
    activity.tid = thread->tid;
    emit(tasks, thread->process, activity);
}

/* Puts a new allocation, or NULL, in a map. If that fails, frees it and returns NULL. */
static void *keep(struct kernel_tasks *tasks, struct map *map, uint64_t key, void *value)
{
    if (value && tasks->count < KERNEL_TASKS_MAX && map_put(map, key, value)) {
        tasks->count++;
        return value;
    }
    free(value);
    tasks->dropped++;
    return NULL;
}

static void discard(struct kernel_tasks *tasks, void *value)
{
    tasks->count--;
    free(value);
}

static void announce_name(const struct kernel_tasks *tasks, const struct kernel_thread *thread,
                          int64_t time_ns)
{
    /* Windows's threads do not take their creator's name, as the join would have them do. */
    const char *name = *thread->name ? thread->name : thread->process->name;
    if (*name)
        kernel_tasks_emit(
            tasks, thread,
            (struct activity){.kind = ACTIVITY_THREAD_NAME, .time_ns = time_ns, .text = name});
}

static void announce_thread(const struct kernel_tasks *tasks, const struct kernel_thread *thread,
                            int64_t time_ns)
{
    kernel_tasks_emit(tasks, thread,
                      (struct activity){.kind = ACTIVITY_THREAD_START,
                                        .time_ns = time_ns,
                                        .start.creator_tid = thread->creator_tid});
    if (*thread->name || thread->creator_tid)
        announce_name(tasks, thread, time_ns);
    if (thread->is_running)
        kernel_tasks_emit(tasks, thread,
                          (struct activity){.kind = ACTIVITY_ON_CPU, .time_ns = time_ns});
}

static void take_up_if_wanted(struct kernel_tasks *tasks, struct kernel_process *process,
                              int64_t time_ns)
{
    const struct kernel_events_options *options = tasks->options;
    if (process->is_wanted || process->pid == KERNEL_PID ||
        !options->wants(options->context, process->pid, process->parent_pid))
        return;
    process->is_wanted = true;
    if (options->stands_alone)
        emit(tasks, process,
             (struct activity){.kind = ACTIVITY_PROCESS_START,
                               .time_ns = time_ns,
                               .text = process->name,
                               .start.parent_pid = process->parent_pid});
    const struct kernel_thread *thread;
    MAP_FOR_EACH (thread, &process->threads)
        announce_thread(tasks, thread, time_ns);
    struct definition *image;
    MAP_FOR_EACH (image, &process->images)
        image->id = recorder_define(tasks->context->recorder, image);
}

void kernel_tasks_ask_again(struct kernel_tasks *tasks, int64_t time_ns)
{
    struct kernel_process *process;
    MAP_FOR_EACH (process, &tasks->processes)
        take_up_if_wanted(tasks, process, time_ns);
}

static struct kernel_process *process_of(struct kernel_tasks *tasks, int32_t pid)
{
    struct kernel_process *process = map_get(&tasks->processes, (uint64_t)pid);
    if (!process && (process = keep(tasks, &tasks->processes, (uint64_t)pid,
                                    memory_zeroed(1, sizeof *process))))
        process->pid = pid;
    return process;
}

static void free_process(struct kernel_tasks *tasks, struct kernel_process *process)
{
    struct kernel_thread *thread;
    MAP_FOR_EACH (thread, &process->threads)
        discard(tasks, map_remove(&tasks->threads, (uint64_t)thread->tid));
    struct definition *image;
    MAP_FOR_EACH (image, &process->images)
        discard(tasks, image);
    map_free(&process->threads);
    map_free(&process->images);
    discard(tasks, process);
}

static void end_process(struct kernel_tasks *tasks, int32_t pid, int64_t time_ns)
{
    struct kernel_process *process = map_remove(&tasks->processes, (uint64_t)pid);
    if (!process)
        return;
    const struct kernel_thread *thread;
    MAP_FOR_EACH (thread, &process->threads)
        kernel_tasks_emit(tasks, thread,
                          (struct activity){.kind = ACTIVITY_THREAD_END, .time_ns = time_ns});
    if (tasks->options->stands_alone)
        emit(tasks, process, (struct activity){.kind = ACTIVITY_PROCESS_END, .time_ns = time_ns});
    const struct definition *image;
    MAP_FOR_EACH (image, &process->images)
        recorder_retire(tasks->context->recorder, image->id, time_ns);
    free_process(tasks, process);
}

static void take_process(struct kernel_tasks *tasks, const struct kernel_event *event,
                         int64_t time_ns)
{
    if (event->phase == KERNEL_BEGINS || event->phase == KERNEL_ENDS)
        end_process(tasks, event->pid, time_ns);
    struct kernel_process *process =
        event->phase == KERNEL_ENDS ? NULL : process_of(tasks, event->pid);
    if (!process)
        return;
    process->parent_pid = event->process.parent_pid > 0 ? event->process.parent_pid : 0;
    kernel_event_name(event, process->name, sizeof process->name);
    take_up_if_wanted(tasks, process, time_ns);
}

static void end_thread(struct kernel_tasks *tasks, struct kernel_thread *thread, int64_t time_ns)
{
    kernel_tasks_emit(tasks, thread,
                      (struct activity){.kind = ACTIVITY_THREAD_END, .time_ns = time_ns});
    size_t slot = (uint32_t)thread->tid % COUNT_OF(tasks->ended);
    tasks->ended[slot].tid = thread->tid;
    tasks->ended[slot].pid = thread->process->pid;
    map_remove(&thread->process->threads, (uint64_t)thread->tid);
    discard(tasks, map_remove(&tasks->threads, (uint64_t)thread->tid));
}

struct kernel_process *kernel_tasks_owner_of_ended(const struct kernel_tasks *tasks, int32_t tid)
{
    size_t slot = (uint32_t)tid % COUNT_OF(tasks->ended);
    return tasks->ended[slot].tid == tid
               ? map_get(&tasks->processes, (uint64_t)tasks->ended[slot].pid)
               : NULL;
}

static struct kernel_thread *add_thread(struct kernel_tasks *tasks, int32_t pid,
                                        struct kernel_thread wanted, int64_t time_ns)
{
    /* Every CPU's idle thread has the id 0. */
    wanted.process = wanted.tid > 0 && pid > 0 ? process_of(tasks, pid) : NULL;
    if (!wanted.process)
        return NULL;
    take_up_if_wanted(tasks, wanted.process, time_ns);
    uint64_t key = (uint64_t)wanted.tid;
    struct kernel_thread *thread =
        keep(tasks, &tasks->threads, key, memory_allocate(sizeof *thread));
    if (!thread)
        return NULL;
    if (!map_put(&wanted.process->threads, key, thread)) {
        discard(tasks, map_remove(&tasks->threads, key));
        tasks->dropped++;
        return NULL;
    }
    *thread = wanted;
    announce_thread(tasks, thread, time_ns);
    return thread;
}

struct kernel_thread *kernel_tasks_find(struct kernel_tasks *tasks, int32_t tid, int64_t time_ns)
{
    struct kernel_thread *thread = map_get(&tasks->threads, (uint64_t)tid);
    if (thread)
        take_up_if_wanted(tasks, thread->process, time_ns);
    return thread;
}

struct kernel_thread *kernel_tasks_meet(struct kernel_tasks *tasks, int32_t pid, int32_t tid,
                                        int64_t time_ns)
{
    struct kernel_thread *thread = kernel_tasks_find(tasks, tid, time_ns);
    return thread ? thread : add_thread(tasks, pid, (struct kernel_thread){.tid = tid}, time_ns);
}

static void take_thread(struct kernel_tasks *tasks, const struct etw_event *header,
                        const struct kernel_event *event)
{
    struct kernel_thread named = {.tid = event->tid};
    kernel_event_name(event, named.name, sizeof named.name);
    struct kernel_thread *thread = kernel_tasks_find(tasks, event->tid, header->time_ns);
    if (thread && (event->phase == KERNEL_BEGINS || thread->process->pid != event->pid)) {
        end_thread(tasks, thread, header->time_ns); /* its end was lost */
        thread = NULL;
    }
    if (!thread) {
        /* A thread's start is written by the thread that made it. */
        if (event->phase == KERNEL_BEGINS && header->pid == event->pid &&
            header->tid != event->tid && header->tid > 0)
            named.creator_tid = header->tid;
        if (event->phase != KERNEL_ENDS)
            add_thread(tasks, event->pid, named, header->time_ns);
        return;
    }
    if (*named.name && strcmp(named.name, thread->name) != 0) {
        memcpy(thread->name, named.name, sizeof thread->name);
        announce_name(tasks, thread, header->time_ns);
    }
    if (event->phase == KERNEL_ENDS)
        end_thread(tasks, thread, header->time_ns);
}

static void take_image(struct kernel_tasks *tasks, const struct kernel_event *event,
                       int64_t time_ns)
{
    struct recorder *recorder = tasks->context->recorder;
    struct kernel_process *process = event->phase == KERNEL_ENDS
                                         ? map_get(&tasks->processes, (uint64_t)event->pid)
                                         : process_of(tasks, event->pid);
    if (!process)
        return;
    take_up_if_wanted(tasks, process, time_ns);
    struct definition *image = map_get(&process->images, event->image.base);
    if (image && event->phase >= KERNEL_ALIVE_AT_START)
        return;
    if (image) {
        recorder_retire(recorder, image->id, time_ns);
        discard(tasks, map_remove(&process->images, event->image.base));
    }
    if (event->phase == KERNEL_ENDS)
        return;
    char path[RECORD_TEXT_MAX];
    const struct definition loaded = {
        .kind = DEFINITION_IMAGE,
        .image = {.pid = event->pid,
                  .base = (int64_t)event->image.base,
                  .size = (int64_t)event->image.size,
                  .load_ns = event->phase == KERNEL_BEGINS ? time_ns : UNKNOWN,
                  .checksum = event->image.checksum,
                  .timestamp = event->image.timestamp,
                  .path = kernel_event_name(event, path, sizeof path)},
    };
    image = keep(tasks, &process->images, event->image.base, definition_copy(&loaded));
    if (image && (process->is_wanted || process->pid == KERNEL_PID))
        image->id = recorder_define(recorder, image);
}

void kernel_tasks_take(struct kernel_tasks *tasks, const struct etw_event *header,
                       const struct kernel_event *event)
{
    if (event->kind == KERNEL_PROCESS)
        take_process(tasks, event, header->time_ns);
    else if (event->kind == KERNEL_IMAGE)
        take_image(tasks, event, header->time_ns);
    else
        take_thread(tasks, header, event);
}

void kernel_tasks_free(struct kernel_tasks *tasks)
{
    struct kernel_process *process;
    MAP_FOR_EACH (process, &tasks->processes)
        free_process(tasks, process);
    map_free(&tasks->processes);
    map_free(&tasks->threads);
}
