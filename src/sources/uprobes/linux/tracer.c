#include "sources/uprobes/linux/tracer.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/processes.h"
#include "os/thread.h"
#include "sources/linux/kernel_file.h"
#include "sources/onnxruntime/linux/hook_socket.h"
#include "sources/uprobes/linux/mailbag.h"
#include "sources/uprobes/linux/notices.h"

/* Runs wake nobody, so the ring is read this often. */
#define READ_PERIOD_MS 40
/* Each process and thread on the machine wakes the tracer, which a lasting recording cannot afford.
 * So it rests after news of strangers: briefly if an armed process may fork meanwhile. */
#define STANDING_PERIOD_MS 100
#define ARMED_REST_MS 10
#define UNARMED_REST_MS 50
/* Arming a new program is a race with its first session, on a machine that may be busy. */
#define URGENT_NICENESS (-20)

struct request {
    int32_t pid;
    bool follow;
};

struct tracer {
    struct os_thread *thread;
    atomic_bool stopping;
    int epoll, wake;
    struct os_event *found;

    struct os_mutex *work; /* held for long, and guards the following */
    struct probes *probes;
    struct notices notices;
    struct runtime_files files;
    struct event_reader reader;
    struct pid_space space;
    struct map processes;    /* by pid */
    struct map armed;        /* some of the same, by probe_key */
    const char *hook_socket; /* or NULL */
    bool is_waiting, is_standing;
    bool met_ours; /* among this step's notices */
    _Atomic int rest_ms;
    int64_t waiting_since_ns;
    struct tracer_news draft;

    struct os_mutex *mail; /* held for moments, and guards the following */
    ARRAY(struct request) requests;
    struct mailbag outbox;
    struct tracer_news news;
    struct newcomer newcomer;

    struct mailbag delivering; /* tracer_take's own */
};

struct arming {
    struct tracer *tracer;
    struct traced *process;
    bool failed;
};

static uint64_t probe_key(uint64_t space, int32_t pid)
{
    return space << 32 | (uint32_t)pid;
}

static void post(void *context, const struct activity *activity)
{
    struct tracer *tracer = context;
    os_mutex_lock(tracer->mail);
    tracer->reader.marks.lost_to_memory += !mailbag_add(&tracer->outbox, activity);
    os_mutex_unlock(tracer->mail);
}

static void disarm(struct tracer *tracer, struct traced *process)
{
    uint64_t key = probe_key(process->space.inode, process->inner_pid);
    if (map_get(&tracer->armed, key) == process)
        map_remove(&tracer->armed, key);
    probes_disarm(tracer->probes, &process->links);
    process->armed.count = 0;
}

static void leave(struct tracer *tracer, int32_t pid)
{
    struct traced *process = map_remove(&tracer->processes, (uint64_t)pid);
    if (process) {
        disarm(tracer, process);
        traced_destroy(process);
    }
}

static void leave_all_but(struct tracer *tracer, const struct traced *kept)
{
    struct traced *process;
    for (size_t position = 0; (process = map_next(&tracer->processes, &position));) {
        if (process == kept)
            continue;
        leave(tracer, process->pid);
        position--; /* the removal may have moved a later entry into this slot */
    }
}

static void end_waiting(struct tracer *tracer, struct traced *process, int64_t time_ns)
{
    tracer->is_waiting = false;
    process->is_announced = true;
    leave_all_but(tracer, process);
    os_mutex_lock(tracer->mail);
    tracer->newcomer = (struct newcomer){process->pid, time_ns - NS_PER_US};
    os_mutex_unlock(tracer->mail);
    os_event_signal(tracer->found);
}

static void note_problem(struct arming *arming, const char *path, const char *why, int cause)
{
    struct tracer_news *news = &arming->tracer->draft;
    if (cause == ESRCH || cause == ENOENT)
        return; /* it has ended */
    arming->failed = true;
    if (news->problem.text[0])
        return;
    error_set(&news->problem, "process %d cannot be probed in %s: %s", (int)arming->process->pid,
              path, why);
    news->problem_is_privilege = cause == EPERM || cause == EACCES;
}

static void arm_mapping(void *context, const struct runtime_mapping *mapping)
{
    struct arming *arming = context;
    struct tracer *tracer = arming->tracer;
    struct traced *process = arming->process;
    struct armed_file armed = {mapping->file, mapping->start, mapping->end};
    struct error why;
    tracer->draft.saw_runtime = true;
    for (size_t i = 0; i < process->armed.count; i++) {
        if (process->armed.items[i].file == mapping->file) {
            process->armed.items[i] = armed;
            return;
        }
    }
    if (!mapping->file) {
        note_problem(arming, mapping->path, strerror(mapping->cause), mapping->cause);
    } else if (!mapping->file->is_recognised) {
        error_set(&why, "this build of ONNX Runtime is not recognised (%s)",
                  mapping->file->why_not.text);
        note_problem(arming, mapping->path, why.text, 0);
    } else if (!ARRAY_RESERVE(process->armed, process->armed.count + 1) ||
               (!process->inner_pid && !traced_identify(process, tracer->space))) {
        note_problem(arming, mapping->path, strerror(errno), errno);
    } else if (!probes_arm(tracer->probes, process->pid, process->space, mapping->descriptor,
                           &mapping->file->sites, &mapping->file->quick_exits, &process->links,
                           &why)) {
        note_problem(arming, mapping->path, why.text, errno);
    } else {
        process->armed.items[process->armed.count++] = armed;
        if (!map_put(&tracer->armed, probe_key(process->space.inode, process->inner_pid), process))
            note_problem(arming, mapping->path, "out of memory", ENOMEM);
    }
}

/* False if it has a runtime that cannot be probed, or may have. */
static bool arm(struct tracer *tracer, struct traced *process)
{
    struct arming arming = {tracer, process, false};
    if (tracer->hook_socket && hook_socket_is_used_by(tracer->hook_socket, process->pid)) {
        disarm(tracer, process); /* the program that it ran before may have had probes */
        return true;
    }
    if (!runtime_files_each(&tracer->files, process->pid, arm_mapping, &arming))
        note_problem(&arming, "its memory", strerror(errno), errno);
    return !arming.failed;
}

static struct traced *add_process(struct tracer *tracer, int32_t pid)
{
    leave(tracer, pid);
    struct traced *process = traced_create(pid);
    if (process && map_put(&tracer->processes, (uint64_t)pid, process))
        return process;
    if (process)
        traced_destroy(process);
    tracer->reader.marks.lost_to_memory++;
    return NULL;
}

static void follow(struct tracer *tracer, int32_t pid)
{
    struct traced *process = map_get(&tracer->processes, (uint64_t)pid);
    if (!process && (process = add_process(tracer, pid))) {
        arm(tracer, process);
        traced_list_threads(process);
    }
    if (process)
        process->is_announced = true;
}

static void take_fork(struct tracer *tracer, const struct notice *notice)
{
    const struct traced *parent = map_get(&tracer->processes, (uint64_t)notice->parent_pid);
    struct traced *child = map_get(&tracer->processes, (uint64_t)notice->pid);
    if (!parent || child || !(child = add_process(tracer, notice->pid)))
        return;
    child->parent_pid = parent->pid;
    child->born_ns = notice->time_ns;
    /* After a vfork, the child's probes would be hit by the parent's threads too. */
    if (parent->armed.count && syscall(SYS_kcmp, parent->pid, child->pid, KCMP_VM, 0, 0) != 0)
        arm(tracer, child);
}

static void take_exec(struct tracer *tracer, struct traced *process, const struct notice *notice)
{
    if (!process && tracer->is_waiting && notice->time_ns >= tracer->waiting_since_ns)
        process = add_process(tracer, notice->pid);
    if (!process)
        return;
    if (process->sessions.count)
        post(tracer, &(struct activity){.kind = ACTIVITY_IMAGE_END,
                                        .pid = process->pid,
                                        .time_ns = notice->time_ns});
    if (process->lost_main_thread) /* its probes were tied to that */
        disarm(tracer, process);
    traced_reset(process);
    process->is_new_program = true;
}

static void take_notice(struct tracer *tracer, const struct notice *notice)
{
    struct traced *process = map_get(&tracer->processes, (uint64_t)notice->pid);
    struct traced_thread *thread;
    tracer->met_ours |= process || map_get(&tracer->processes, (uint64_t)notice->parent_pid);
    if (notice->kind == NOTICE_LOST) {
        MAP_FOR_EACH (process, &tracer->processes) {
            arm(tracer, process);
            traced_list_threads(process);
        }
    } else if (notice->kind == NOTICE_EXEC) {
        take_exec(tracer, process, notice);
    } else if (notice->kind == NOTICE_START && notice->pid != notice->parent_pid) {
        take_fork(tracer, notice);
    } else if (!process) {
        return;
    } else if (notice->kind == NOTICE_START && (thread = traced_thread(process, notice->tid))) {
        thread->creator_tid = notice->parent_tid;
        thread->born_ns = notice->time_ns;
    } else if (notice->kind == NOTICE_END) {
        traced_end_thread(process, notice->tid);
        if (!process->threads.count)
            leave(tracer, notice->pid);
    } else if (notice->kind == NOTICE_RUNTIME && !arm(tracer, process) && tracer->is_waiting) {
        end_waiting(tracer, process, notice->time_ns); /* its sessions would never be seen */
    }
}

/* From the one at `first`. Returns the index of the first that is later. */
static size_t take_notices(struct tracer *tracer, size_t first, int64_t until_ns)
{
    const struct notices *notices = &tracer->notices;
    while (first < notices->pending.count && notices->pending.items[first].time_ns <= until_ns)
        take_notice(tracer, &notices->pending.items[first++]);
    return first;
}

static void take_record(struct tracer *tracer, const struct probe_record *record, uint64_t position)
{
    struct traced *process = map_get(&tracer->armed, probe_key(record->space, record->pid));
    if (!process)
        return;
    if (tracer->is_waiting && record->kind < PROBE_ROLES)
        end_waiting(tracer, process, record->time_ns);
    if (!process->is_announced && !tracer->is_waiting) {
        process->is_announced = true;
        post(tracer, &(struct activity){.kind = ACTIVITY_PROCESS_START,
                                        .pid = process->pid,
                                        .time_ns = process->born_ns,
                                        .start.parent_pid = process->parent_pid});
    }
    events_take(&tracer->reader, process, record, position);
}

/* Only those that were made before the ring was read: a process's last records must come first. */
static void take_requests(struct tracer *tracer, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        os_mutex_lock(tracer->mail);
        struct request request = tracer->requests.items[i];
        os_mutex_unlock(tracer->mail);
        (request.follow ? follow : leave)(tracer, request.pid);
    }
}

static void publish(struct tracer *tracer, size_t requests_done)
{
    tracer->draft.marks = tracer->reader.marks;
    os_mutex_lock(tracer->mail);
    tracer->news = tracer->draft;
    tracer->requests.count -= requests_done;
    if (requests_done)
        memmove(tracer->requests.items, tracer->requests.items + requests_done,
                tracer->requests.count * sizeof *tracer->requests.items);
    os_mutex_unlock(tracer->mail);
}

/* Takes records and notices in time order. Returns the milliseconds to the next call, or -1. */
static int step(struct tracer *tracer)
{
    os_mutex_lock(tracer->work);
    os_mutex_lock(tracer->mail);
    size_t requests = tracer->requests.count, taken = 0;
    os_mutex_unlock(tracer->mail);
    int64_t now_ns = os_clock_ns();
    uint64_t position = probes_start(tracer->probes), end = probes_end(tracer->probes);
    bool has_records = position < end;
    notices_read(&tracer->notices);
    for (const struct probe_record *record;
         (record = probes_next(tracer->probes, &position, end));) {
        taken = take_notices(tracer, taken, record->time_ns);
        take_record(tracer, record, position);
        probes_release(tracer->probes, position);
    }
    bool is_whole = position == end; /* or a probe is in the middle of writing */
    if (is_whole) {
        taken = take_notices(tracer, taken, now_ns);
        take_requests(tracer, requests);
        tracer->draft.complete_ns = now_ns;
    }
    notices_forget(&tracer->notices, taken);
    if (has_records)
        tracer->draft.losses = probes_losses(tracer->probes);
    publish(tracer, is_whole ? requests : 0);
    int wait_ms = tracer->is_waiting && !tracer->armed.count ? -1 : READ_PERIOD_MS;
    if (tracer->is_standing) {
        wait_ms = STANDING_PERIOD_MS;
        tracer->rest_ms = tracer->armed.count ? ARMED_REST_MS : UNARMED_REST_MS;
        if (!is_whole || (tracer->met_ours && tracer->armed.count))
            tracer->rest_ms = 0;
        tracer->met_ours = false;
    }
    if (!is_whole || tracer->notices.pending.count)
        wait_ms = is_whole ? 0 : 1;
    os_mutex_unlock(tracer->work);
    return wait_ms;
}

static void run(void *argument)
{
    struct tracer *tracer = argument;
    setpriority(PRIO_PROCESS, (id_t)syscall(SYS_gettid), URGENT_NICENESS);
    while (!atomic_load(&tracer->stopping)) {
        struct epoll_event ready[16];
        int64_t start_ns = os_clock_ns();
        epoll_wait(tracer->epoll, ready, COUNT_OF(ready), step(tracer));
        int64_t rest_ns = start_ns + tracer->rest_ms * NS_PER_MS - os_clock_ns();
        if (tracer->rest_ms && rest_ns > 0)
            usleep((useconds_t)(rest_ns / NS_PER_US));
    }
}

/* The next program is likely to use one of these, and then need only be armed. */
static void study_files_of(void *context, const struct os_process_info *info)
{
    struct tracer *tracer = context;
    runtime_files_each(&tracer->files, info->pid, NULL, NULL);
}

static bool wake_on(const struct tracer *tracer, int descriptor)
{
    struct epoll_event edge = {.events = EPOLLIN | EPOLLET};
    return epoll_ctl(tracer->epoll, EPOLL_CTL_ADD, descriptor, &edge) == 0;
}

static bool start(struct tracer *tracer, struct error *error)
{
    if (!(tracer->probes = probes_open(tracer->space, error)))
        return false;
    tracer->reader = (struct event_reader){.sink = {post, tracer}, .probes = tracer->probes};
    if (tracer->is_waiting)
        os_processes_each(study_files_of, tracer, NULL);
    if (!(tracer->work = os_mutex_create()) || !(tracer->mail = os_mutex_create()) ||
        !(tracer->found = os_event_create()) ||
        (tracer->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (tracer->wake = eventfd(0, EFD_CLOEXEC)) < 0 || !wake_on(tracer, tracer->wake) ||
        !wake_on(tracer, probes_descriptor(tracer->probes)))
        return error_set(error, "cannot wait for probes: %s", strerror(errno));
    if (!notices_open(&tracer->notices, tracer->epoll, error))
        return false;
    tracer->waiting_since_ns = tracer->news.complete_ns = tracer->draft.complete_ns = os_clock_ns();
    tracer->thread = os_thread_start("tracer", run, tracer);
    return tracer->thread || error_set(error, "cannot start a thread to read the probes");
}

struct tracer *tracer_open(bool waits, struct error *error)
{
    struct tracer *tracer = calloc(1, sizeof *tracer);
    if (!tracer) {
        error_no_memory(error);
        return NULL;
    }
    tracer->epoll = tracer->wake = -1;
    tracer->is_waiting = waits;
    tracer->space = own_pid_space();
    if (start(tracer, error))
        return tracer;
    int cause = errno;
    tracer_close(tracer);
    errno = cause;
    return NULL;
}

void tracer_close(struct tracer *tracer)
{
    if (!tracer)
        return;
    atomic_store(&tracer->stopping, true);
    if (tracer->thread)
        eventfd_write(tracer->wake, 1);
    os_thread_join(tracer->thread);
    leave_all_but(tracer, NULL);
    notices_close(&tracer->notices);
    probes_close(tracer->probes);
    runtime_files_free(&tracer->files);
    map_free(&tracer->processes);
    map_free(&tracer->armed);
    mailbag_free(&tracer->outbox);
    mailbag_free(&tracer->delivering);
    kernel_file_close(&tracer->epoll);
    kernel_file_close(&tracer->wake);
    os_event_destroy(tracer->found);
    os_mutex_destroy(tracer->work);
    os_mutex_destroy(tracer->mail);
    free(tracer->requests.items);
    free(tracer);
}

bool tracer_wait(struct tracer *tracer, int64_t deadline_ns, struct newcomer *newcomer)
{
    if (!os_event_wait(tracer->found, deadline_ns))
        return false;
    os_mutex_lock(tracer->mail);
    *newcomer = tracer->newcomer;
    os_mutex_unlock(tracer->mail);
    return true;
}

void tracer_follow_now(struct tracer *tracer, int32_t pid)
{
    os_mutex_lock(tracer->work);
    follow(tracer, pid);
    publish(tracer, 0);
    os_mutex_unlock(tracer->work);
}

static void request(struct tracer *tracer, int32_t pid, bool follows)
{
    os_mutex_lock(tracer->mail);
    bool is_queued = ARRAY_PUSH(tracer->requests, (struct request){pid, follows});
    os_mutex_unlock(tracer->mail);
    if (is_queued)
        eventfd_write(tracer->wake, 1);
}

void tracer_stand(struct tracer *tracer, const char *hook_socket)
{
    os_mutex_lock(tracer->work);
    tracer->hook_socket = hook_socket;
    tracer->is_standing = true;
    os_mutex_unlock(tracer->work);
}

void tracer_follow(struct tracer *tracer, int32_t pid)
{
    request(tracer, pid, true);
}

void tracer_leave(struct tracer *tracer, int32_t pid)
{
    request(tracer, pid, false);
}

void tracer_catch_up(struct tracer *tracer)
{
    /* A probe finishes its record within microseconds, unless its thread is preempted. */
    for (int tries = 0; step(tracer) == 1 && tries < 100; tries++)
        usleep(1000);
}

void tracer_take(struct tracer *tracer, const struct activity_sink *sink, struct tracer_news *news)
{
    os_mutex_lock(tracer->mail);
    struct mailbag full = tracer->outbox;
    tracer->outbox = tracer->delivering;
    *news = tracer->news;
    os_mutex_unlock(tracer->mail);
    mailbag_deliver(&full, sink);
    tracer->delivering = full;
}
