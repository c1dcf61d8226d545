#include "sources/uprobes/linux/traced.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "formats/scan.h"
#include "sources/linux/kernel_file.h"

/* The kernel fixes this for its first PID namespace. */
#define FIRST_SPACE_INODE 0xEFFFFFFCU

static bool read_space(const char *path, struct pid_space *space)
{
    struct stat identity;
    if (stat(path, &identity) != 0)
        return false;
    /* In the kernel's own packing of a device's number. */
    space->device = (uint64_t)major(identity.st_dev) << 20 | minor(identity.st_dev);
    space->inode = identity.st_ino == FIRST_SPACE_INODE ? 0 : identity.st_ino;
    return true;
}

struct pid_space own_pid_space(void)
{
    struct pid_space space = {0};
    read_space("/proc/self/ns/pid", &space);
    return space;
}

/* A thread's id in the innermost of its namespaces, or 0. */
static int32_t read_inner_id(int32_t pid, int32_t tid)
{
    char text[8192];
    if (kernel_file_read_once(text, sizeof text, "/proc/%d/task/%d/status", pid, tid) < 0)
        return 0;
    const char *line = strstr(text, "\nNSpid:");
    int64_t id = 0;
    if (line) {
        line += strlen("\nNSpid:");
        for (int64_t next; (next = scan_number(&line)) != UNKNOWN;)
            id = next;
    }
    return (int32_t)id;
}

bool traced_identify(struct traced *process, struct pid_space own)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/ns/pid", (int)process->pid);
    process->space = own;
    if (own.inode && !read_space(path, &process->space))
        return false;
    process->has_inner_tids = process->space.inode != own.inode;
    process->inner_pid =
        process->has_inner_tids ? read_inner_id(process->pid, process->pid) : process->pid;
    errno = ESRCH;
    return process->inner_pid != 0;
}

struct traced_thread *traced_thread(struct traced *process, int32_t tid)
{
    struct traced_thread *thread = map_get(&process->threads, (uint64_t)tid);
    if (thread)
        return thread;
    thread = calloc(1, sizeof *thread);
    if (!thread || !map_put(&process->threads, (uint64_t)tid, thread)) {
        free(thread);
        return NULL;
    }
    thread->tid = tid;
    return thread;
}

struct traced_thread *traced_thread_of_probe(struct traced *process, int32_t inner_tid)
{
    if (!process->has_inner_tids)
        return traced_thread(process, inner_tid);
    struct traced_thread *thread = map_get(&process->inner_threads, (uint64_t)inner_tid);
    if (thread)
        return thread;
    MAP_FOR_EACH (thread, &process->threads) {
        if (thread->inner_tid || thread->tid < 0)
            continue;
        thread->inner_tid = thread->tid == process->pid ? process->inner_pid
                                                        : read_inner_id(process->pid, thread->tid);
        if (thread->inner_tid)
            map_put(&process->inner_threads, (uint64_t)thread->inner_tid, thread);
    }
    thread = map_get(&process->inner_threads, (uint64_t)inner_tid);
    return thread ? thread : traced_thread(process, -inner_tid);
}

static void add_listed(void *process, int32_t tid)
{
    traced_thread(process, tid);
}

void traced_list_threads(struct traced *process)
{
    int folder = kernel_file_open("/proc/%d/task", (int)process->pid);
    if (folder >= 0)
        kernel_folder_each_number(folder, add_listed, process);
}

static void free_thread(struct traced_thread *thread)
{
    buffer_free(&thread->copied);
    free(thread);
}

void traced_end_thread(struct traced *process, int32_t tid)
{
    struct traced_thread *thread = map_remove(&process->threads, (uint64_t)tid);
    if (!thread)
        return;
    map_remove(&process->inner_threads, (uint64_t)thread->inner_tid);
    process->lost_main_thread |= tid == process->pid;
    free_thread(thread);
}

static void empty(struct traced *process)
{
    struct traced_thread *thread;
    MAP_FOR_EACH (thread, &process->threads)
        free_thread(thread);
    void *session;
    MAP_FOR_EACH (session, &process->sessions)
        free(session);
    map_free(&process->threads);
    map_free(&process->inner_threads);
    map_free(&process->sessions);
}

void traced_reset(struct traced *process)
{
    empty(process);
    process->lost_main_thread = false;
    traced_thread(process, process->pid);
}

struct traced *traced_create(int32_t pid)
{
    struct traced *process = calloc(1, sizeof *process);
    if (process) {
        process->pid = pid;
        traced_thread(process, pid);
    }
    return process;
}

void traced_destroy(struct traced *process)
{
    empty(process);
    free(process->armed.items);
    free(process);
}
