/* Open descriptors and proportional memory. Reading either can be slow, and PSS takes a lock on
 * the target's memory map, so both stay off the sampler's thread. */
#include "sources/process/process.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "base/array.h"
#include "formats/scan.h"
#include "os/clock.h"
#include "os/thread.h"
#include "sources/linux/kernel_file.h"
#include "sources/track_set.h"

#define PERIOD_NS NS_PER_S
/* A program that has only just started would show none of what it is going to use. */
#define FIRST_READING_NS (200 * NS_PER_MS)
/* PSS walks every page, so it is read seldom enough to take this share of a core at most. */
#define PSS_DUTY 4000
#define SLOWEST_PSS_PERIOD_NS (60 * NS_PER_S)

struct footprint {
    struct recorder *recorder;
    struct os_mutex *lock; /* guards `processes`, and is never held during a read */
    ARRAY(struct track_set) processes;
    struct track_set target;
    unsigned left_out;
    int64_t started_ns, pss_period_ns, pss_due_ns;
};

static int64_t count_descriptors(int32_t pid)
{
    int folder = kernel_file_open("/proc/%d/fd", pid);
    struct stat status;
    /* Since Linux 6.2 the folder's size is the count. A real folder's size is in blocks. */
    if (folder >= 0 && fstat(folder, &status) == 0 && status.st_size > 0 && !status.st_blocks) {
        kernel_file_close(&folder);
        return status.st_size;
    }
    int64_t count = kernel_folder_each_number(folder, NULL, NULL);
    return count == 0 ? UNKNOWN : count; /* a process that is exiting shows none */
}

static int64_t read_pss(int32_t pid)
{
    char text[1024];
    kernel_file_read_once(text, sizeof text, "/proc/%d/smaps_rollup", pid);
    return scan_scale(scan_keyed_number(text, "Pss:"), 1024);
}

static struct track_set *find(const struct footprint *footprint, int32_t pid)
{
    for (size_t i = 0; i < footprint->processes.count; i++)
        if (footprint->processes.items[i].pid == pid)
            return &footprint->processes.items[i];
    return NULL;
}

/* The next watched pid above `pid`, or 0. The list may change between calls. */
static int32_t next_pid(const struct footprint *footprint, int32_t pid)
{
    int32_t next = 0;
    os_mutex_lock(footprint->lock);
    for (size_t i = 0; i < footprint->processes.count; i++) {
        int32_t other = footprint->processes.items[i].pid;
        if (other > pid && (!next || other < next))
            next = other;
    }
    os_mutex_unlock(footprint->lock);
    return next;
}

static void read_all(struct footprint *footprint, enum metric metric, int64_t (*read)(int32_t pid),
                     int64_t period_ns, int64_t now_ns)
{
    int64_t sum = UNKNOWN;
    for (int32_t pid = 0; (pid = next_pid(footprint, pid));) {
        errno = 0;
        int64_t value = read(pid);
        char text[8];
        /* A process that is exiting refuses too, but it has no memory left. */
        if (value == UNKNOWN && (errno == EACCES || errno == EPERM) &&
            kernel_file_read_once(text, sizeof text, "/proc/%d/statm", pid) > 0 && text[0] != '0')
            recorder_unavailable(footprint->recorder, "handles and PSS",
                                 "a process is setuid or another user's", "run inferspy as root");
        sum = add_known(sum, value);
        os_mutex_lock(footprint->lock);
        struct track_set *tracks = find(footprint, pid);
        if (tracks)
            track_set_put(tracks, metric, period_ns, now_ns, value);
        os_mutex_unlock(footprint->lock);
    }
    track_set_put(&footprint->target, metric, period_ns, now_ns, sum);
}

static int64_t thread_cpu_ns(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static int64_t background(void *state, int64_t now_ns)
{
    struct footprint *footprint = state;
    if (!footprint->started_ns) {
        footprint->started_ns = now_ns;
        return now_ns + FIRST_READING_NS;
    }
    if (!(footprint->left_out & PROCESS_FIGURE_HANDLES))
        read_all(footprint, METRIC_HANDLES, count_descriptors, PERIOD_NS, now_ns);
    if (!(footprint->left_out & PROCESS_FIGURE_MEMORY) && now_ns >= footprint->pss_due_ns) {
        int64_t began_ns = thread_cpu_ns();
        read_all(footprint, METRIC_PSS, read_pss, footprint->pss_period_ns, now_ns);
        int64_t fair_ns = min_i64((thread_cpu_ns() - began_ns) * PSS_DUTY, SLOWEST_PSS_PERIOD_NS);
        /* Memory changes most in a young program, so the period is no longer than its age. */
        fair_ns = min_i64(fair_ns, now_ns - footprint->started_ns);
        footprint->pss_period_ns = max_i64(1, fair_ns / PERIOD_NS) * PERIOD_NS;
        footprint->pss_due_ns = now_ns + footprint->pss_period_ns;
    }
    return now_ns + PERIOD_NS;
}

static struct track_set tracks_of(const struct footprint *footprint, int32_t pid)
{
    return (struct track_set){.recorder = footprint->recorder, .pid = pid, .source = "procfs"};
}

static void *open_footprint(struct source_context *context, struct error *error)
{
    struct footprint *footprint = calloc(1, sizeof *footprint);
    if (!footprint || !(footprint->lock = os_mutex_create())) {
        free(footprint);
        error_no_memory(error);
        return NULL;
    }
    footprint->recorder = context->recorder;
    footprint->left_out = context->options.process_left_out;
    footprint->target = tracks_of(footprint, 0);
    footprint->pss_period_ns = PERIOD_NS;
    return footprint;
}

static void watch(void *state, int32_t pid, int64_t since_ns)
{
    (void)since_ns;
    struct footprint *footprint = state;
    os_mutex_lock(footprint->lock);
    if (!ARRAY_PUSH(footprint->processes, tracks_of(footprint, pid)))
        recorder_unavailable(footprint->recorder, "handles and PSS", "out of memory", "");
    os_mutex_unlock(footprint->lock);
}

static void unwatch(void *state, int32_t pid)
{
    struct footprint *footprint = state;
    os_mutex_lock(footprint->lock);
    struct track_set *tracks = find(footprint, pid);
    if (tracks) {
        track_set_retire(tracks, os_clock_ns());
        ARRAY_SWAP_REMOVE(footprint->processes, tracks - footprint->processes.items);
        ARRAY_TRIM(footprint->processes);
    }
    os_mutex_unlock(footprint->lock);
}

static void close_footprint(void *state)
{
    struct footprint *footprint = state;
    os_mutex_destroy(footprint->lock);
    free(footprint->processes.items);
    free(footprint);
}

const struct source footprint_source = {
    .name = "handles and PSS",
    .open = open_footprint,
    .watch = watch,
    .unwatch = unwatch,
    .background = background,
    .close = close_footprint,
};
