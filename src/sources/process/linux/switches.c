/* Exact thread times from perf's context-switch records, which need no privilege. */
#include "sources/process/process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/array.h"
#include "formats/proc_task.h"
#include "os/clock.h"
#include "sources/linux/kernel_file.h"
#include "sources/linux/perf_refusal.h"
#include "sources/linux/thread_listing.h"
#include "sources/process/linux/switch_ring.h"

/* By default a user may lock 516 KiB a CPU, so this leaves room for a second profiler. */
#define RING_BYTES ((size_t)256 * 1024)
#define SMALLEST_RING_BYTES ((size_t)16 * 1024)

/* One for each thread and CPU, at about a kilobyte of the kernel's memory each. */
#define FOLLOWERS_MAX 65536
#define LISTINGS_MAX 4
#define PRUNE_PERIOD_NS (2 * NS_PER_S)

static const char what[] = "context switches";

struct switches {
    struct source_context *context;
    ARRAY(struct switch_ring) rings;
    ARRAY(int) followers; /* events of the threads that were there before we attached */
    bool tried, sampled;
    bool has_gap; /* a process that came late could not be followed */
    bool saw_end; /* of a process, since the followers were pruned */
    int64_t prune_due_ns;
};

static void close_rings(struct switches *switches)
{
    while (switches->followers.count)
        close(switches->followers.items[--switches->followers.count]);
    while (switches->rings.count)
        switch_ring_close(&switches->rings.items[--switches->rings.count]);
}

/* 0, or errno. */
static int open_rings_of_size(struct switches *switches, int32_t pid, size_t pages)
{
    int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
    if (!ARRAY_RESERVE(switches->rings, (size_t)cpus))
        return ENOMEM;
    for (int cpu = 0; cpu < cpus; cpu++) {
        if (switch_ring_open(&switches->rings.items[switches->rings.count], pid, cpu, pages)) {
            switches->rings.count++;
        } else if (errno != ENODEV) { /* an offline CPU */
            int cause = errno;
            close_rings(switches);
            return cause;
        }
    }
    return switches->rings.count ? 0 : ENODEV;
}

static int open_rings(struct switches *switches, int32_t pid)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    int cause = ENOMEM;
    for (size_t bytes = RING_BYTES;
         cause == ENOMEM && bytes >= SMALLEST_RING_BYTES && bytes >= page_bytes; bytes /= 2)
        cause = open_rings_of_size(switches, pid, bytes / page_bytes);
    return cause;
}

static void probe(const struct probe_sink *sink)
{
    struct switches switches = {0};
    struct error why = {"exact CPU and waiting time of each thread, from perf"};
    int cause = open_rings(&switches, getpid());
    const char *fix = cause ? perf_refusal_explain(cause, &why) : NULL;
    close_rings(&switches);
    free(switches.rings.items);
    sink->report(sink->context, &(struct probe_result){what, !cause, why.text, fix});
}

/* The way of working is settled before there is any process to try it on. */
static void open_empty_rings(struct switches *switches)
{
    struct source_context *context = switches->context;
    int cause = open_rings(switches, SWITCH_RING_NOBODY);
    switches->tried = true;
    context->has_switches = !cause;
    context->thread_source = cause ? NULL : "perf context switches";
    if (!cause)
        return;
    struct error why;
    const char *fix = perf_refusal_explain(cause, &why);
    recorder_unavailable(context->recorder, what, why.text, fix);
}

static void *open_switches(struct source_context *context, struct error *error)
{
    struct switches *switches = calloc(1, sizeof *switches);
    if (!switches) {
        error_no_memory(error);
        return NULL;
    }
    switches->context = context;
    if (context->options.is_standing)
        open_empty_rings(switches);
    return switches;
}

/* Half of the descriptors are left for the other sources. */
static bool can_afford_followers(const struct switches *switches)
{
    struct rlimit files;
    size_t wanted = switches->followers.count + switches->rings.count;
    return wanted <= FOLLOWERS_MAX && getrlimit(RLIMIT_NOFILE, &files) == 0 &&
           wanted <= files.rlim_cur / 2;
}

static int follow_thread(struct switches *switches, int32_t tid)
{
    if (!switches->rings.count)
        return open_rings(switches, tid);
    if (!can_afford_followers(switches))
        return EMFILE;
    if (!ARRAY_RESERVE(switches->followers, switches->followers.count + switches->rings.count))
        return ENOMEM;
    for (size_t i = 0; i < switches->rings.count; i++) {
        int descriptor = switch_ring_follow(&switches->rings.items[i], tid);
        if (descriptor < 0)
            return errno;
        switches->followers.items[switches->followers.count++] = descriptor;
    }
    return 0;
}

static void emit(const struct switches *switches, const struct activity *activity)
{
    switches->context->activity.emit(switches->context->activity.context, activity);
}

/* A thread that is on a CPU already gives no record until it leaves, which may be never. */
static void note_if_running(struct switches *switches, int32_t pid, int32_t tid)
{
    char text[1024];
    struct proc_stat stat;
    int64_t now_ns = os_clock_ns();
    if (kernel_file_read_once(text, sizeof text, "/proc/%d/task/%d/stat", pid, tid) < 0 ||
        !proc_stat_parse(text, &stat) || stat.state != 'R')
        return;
    emit(switches,
         &(struct activity){.kind = ACTIVITY_ON_CPU, .pid = pid, .tid = tid, .time_ns = now_ns});
    for (size_t i = 0; i < switches->rings.count; i++)
        if (switches->rings.items[i].cpu == stat.processor)
            switches->rings.items[i].was_off_cpu = false;
}

static int follow_running_thread(void *switches, int32_t pid, int32_t tid)
{
    int cause = follow_thread(switches, tid);
    if (!cause)
        note_if_running(switches, pid, tid);
    return cause;
}

static int follow_running_process(struct switches *switches, int32_t pid)
{
    int cause = thread_listing_follow(pid, LISTINGS_MAX, follow_running_thread, switches);
    switches->context->threads_need_reading = true; /* for their names, and to count from */
    return cause;
}

static void watch(void *state, int32_t pid, int64_t since_ns)
{
    struct switches *switches = state;
    struct source_context *context = switches->context;
    bool was_running = since_ns == UNKNOWN;
    if (switches->tried && !(was_running && context->has_switches))
        return; /* descendants inherit their parent's events */
    switches->tried = true;
    int cause = was_running ? follow_running_process(switches, pid) : open_rings(switches, pid);
    if (cause) {
        struct error why;
        const char *fix = perf_refusal_explain(cause, &why);
        if (was_running && cause == EACCES && kill(pid, 0) != 0) {
            error_set(&why, "process %d is another user's", pid);
            fix = "run inferspy as that user, or as root";
        }
        recorder_unavailable(context->recorder, what, why.text, fix);
    }
    switches->has_gap |= cause != 0;
    if (switches->sampled)
        return; /* the other sources have settled on their way of working */
    if (cause && context->has_switches)
        emit(switches,
             &(struct activity){.kind = ACTIVITY_SWITCHES_LOST, .time_ns = os_clock_ns()});
    if (cause)
        close_rings(switches);
    context->has_switches = switches->rings.count > 0;
    context->thread_source = context->has_switches ? "perf context switches" : NULL;
}

static void unwatch(void *state, int32_t pid)
{
    (void)pid;
    ((struct switches *)state)->saw_end = true;
}

/* An event hangs up once its thread, and every one that inherited it, has ended. */
static void prune_followers(struct switches *switches)
{
    struct pollfd batch[256];
    for (size_t end = switches->followers.count, count; end; end -= count) {
        count = end < COUNT_OF(batch) ? end : COUNT_OF(batch);
        for (size_t i = 0; i < count; i++)
            batch[i] = (struct pollfd){.fd = switches->followers.items[end - 1 - i]};
        if (poll(batch, count, 0) <= 0)
            continue;
        for (size_t i = 0; i < count; i++) {
            if (batch[i].revents & POLLHUP) {
                close(batch[i].fd);
                ARRAY_SWAP_REMOVE(switches->followers, end - 1 - i);
            }
        }
    }
}

static void sample(void *state, const struct tick *tick)
{
    struct switches *switches = state;
    bool due = tick->drain;
    switches->sampled = true;
    for (size_t i = 0; i < switches->rings.count && !due; i++)
        due = switch_ring_is_filling(&switches->rings.items[i]);
    for (size_t i = 0; i < switches->rings.count && due; i++)
        switch_ring_drain(&switches->rings.items[i], switches->context);
    if (switches->saw_end && tick->now_ns >= switches->prune_due_ns) {
        prune_followers(switches);
        switches->saw_end = false;
        switches->prune_due_ns = tick->now_ns + PRUNE_PERIOD_NS;
    }
}

static bool stood_still(void *state)
{
    struct switches *switches = state;
    bool still = switches->rings.count > 0 && !switches->has_gap;
    /* A process that was asleep when it was taken must still get its first reading. */
    if (switches->context->options.is_standing && switches->context->threads_need_reading)
        still = false;
    for (size_t i = 0; i < switches->rings.count; i++)
        still &= switch_ring_stood_still(&switches->rings.items[i]);
    return still;
}

static void close_switches(void *state)
{
    struct switches *switches = state;
    close_rings(switches);
    free(switches->rings.items);
    free(switches->followers.items);
    free(switches);
}

const struct source switches_source = {
    .name = what,
    .probe = probe,
    .open = open_switches,
    .watch = watch,
    .unwatch = unwatch,
    .sample = sample,
    .stood_still = stood_still,
    .close = close_switches,
};
