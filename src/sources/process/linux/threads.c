/* Polls each thread's scheduler counters, name and children: the way in where perf is denied. */
#include "sources/process/process.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "formats/proc_task.h"
#include "formats/scan.h"
#include "sources/linux/kernel_file.h"

/* Each thread costs three system calls, so the lane slows down as they grow in number. */
#define FASTEST_PERIOD_NS (50 * NS_PER_MS)
#define THREADS_PER_STEP 16
#define SLOWEST_PERIOD_NS (2 * NS_PER_S)

struct polled {
    int32_t pid;
    int64_t seen_ns; /* when its threads were last listed, so a child found now is younger; or
                        UNKNOWN */
    /* Each thread's CPU time at that listing. One that has not run since is not read further. */
    struct map cpu_by_tid;
};

struct threads {
    struct source_context *context;
    struct map processes;
    struct lane lane;
    uint32_t shortages; /* of descriptors, as last told */
};

struct pass {
    const struct source_context *context;
    struct polled *process;
    struct map cpu_by_tid;
    int64_t now_ns;
};

static void emit(const struct pass *pass, const struct activity *activity)
{
    pass->context->activity.emit(pass->context->activity.context, activity);
}

static void find_children(const struct pass *pass, int32_t tid)
{
    char text[4096];
    int32_t pid = pass->process->pid;
    kernel_file_read_once(text, sizeof text, "/proc/%d/task/%d/children", pid, tid);
    const char *at = text;
    int64_t seen_ns = pass->process->seen_ns;
    /* A number with no blank after it was cut off by the end of the buffer. */
    for (int64_t child; (child = scan_number(&at)) > 0 && *at == ' ';)
        if (child != getpid()) /* the target may be the shell that started us */
            emit(pass, &(struct activity){.kind = ACTIVITY_PROCESS_START,
                                          .pid = (int32_t)child,
                                          .time_ns = seen_ns == UNKNOWN ? pass->now_ns : seen_ns,
                                          .start = {pid, tid, .was_running = seen_ns == UNKNOWN}});
}

static void read_thread(void *context, int32_t tid)
{
    struct pass *pass = context;
    int32_t pid = pass->process->pid;
    char text[128];
    struct proc_schedstat counters;
    if (kernel_file_read_once(text, sizeof text, "/proc/%d/task/%d/schedstat", pid, tid) < 0 ||
        !proc_schedstat_parse(text, &counters))
        counters = (struct proc_schedstat){UNKNOWN, UNKNOWN, UNKNOWN};

    /* The map holds pointers that are not NULL, and only equality matters here. */
    void *mark =
        (void *)(((uintptr_t)counters.cpu_ns << 1) | 1); // NOLINT(performance-no-int-to-ptr)
    bool ran =
        counters.cpu_ns == UNKNOWN || map_get(&pass->process->cpu_by_tid, (uint64_t)tid) != mark;
    map_put(&pass->cpu_by_tid, (uint64_t)tid, mark);
    ssize_t length =
        ran ? kernel_file_read_once(text, sizeof text, "/proc/%d/task/%d/comm", pid, tid) : 0;
    if (length > 0)
        text[length - 1] = '\0';
    emit(pass,
         &(struct activity){.kind = ACTIVITY_THREAD_USAGE,
                            .pid = pid,
                            .tid = tid,
                            .time_ns = pass->now_ns,
                            .text = length > 0 ? text : NULL,
                            .usage = {counters.cpu_ns, counters.wait_ns, counters.time_slices}});
    if (ran)
        find_children(pass, tid);
}

static int64_t read_process(const struct threads *threads, struct polled *process, int64_t now_ns)
{
    struct pass pass = {.context = threads->context, .process = process, .now_ns = now_ns};
    int64_t count = kernel_folder_each_number(kernel_file_open("/proc/%d/task", process->pid),
                                              read_thread, &pass);
    map_free(&process->cpu_by_tid);
    process->cpu_by_tid = pass.cpu_by_tid;
    process->seen_ns = now_ns;
    if (count <= 0)
        return 0;
    emit(&pass, &(struct activity){.kind = ACTIVITY_THREADS_READ,
                                   .pid = process->pid,
                                   .time_ns = now_ns,
                                   .until_ns = now_ns + threads->lane.period_ns});
    return count;
}

/* For all sources, since many take a file that does not open for one that is not there. */
static void tell_of_shortage(struct threads *threads)
{
    if (threads->shortages == kernel_file_shortages())
        return;
    threads->shortages = kernel_file_shortages();
    recorder_unavailable(
        threads->context->recorder, "some readings",
        "inferspy had too many open files, which may also be why others are missing",
        KERNEL_FILE_LIMIT_FIX);
}

static void sample(void *state, const struct tick *tick)
{
    struct threads *threads = state;
    struct source_context *context = threads->context;
    if (tick->drain)
        tell_of_shortage(threads);
    bool wanted = !context->has_switches || context->threads_need_reading;
    if (!wanted || !lane_is_due(&threads->lane, tick))
        return;
    context->threads_need_reading = false;
    int64_t count = 0;
    struct polled *process;
    MAP_FOR_EACH (process, &threads->processes)
        count += read_process(threads, process, tick->now_ns);
    int64_t period_ns = FASTEST_PERIOD_NS * (1 + count / THREADS_PER_STEP);
    threads->lane.period_ns = lane_every(context, min_i64(period_ns, SLOWEST_PERIOD_NS)).period_ns;
}

static bool kernel_has_schedstat(void)
{
    char text[128];
    struct proc_schedstat counters;
    return kernel_file_read_once(text, sizeof text, "/proc/self/schedstat") > 0 &&
           proc_schedstat_parse(text, &counters) && counters.time_slices > 0;
}

static const struct probe_result no_schedstat = {"thread counters", false,
                                                 "the kernel keeps no /proc/PID/schedstat",
                                                 "use a kernel with CONFIG_SCHED_INFO"};

static void probe(const struct probe_sink *sink)
{
    const struct probe_result works = {
        no_schedstat.what, true, "from /proc/PID/task/TID/schedstat, used where perf is denied",
        NULL};
    sink->report(sink->context, kernel_has_schedstat() ? &works : &no_schedstat);
}

static void *open_threads(struct source_context *context, struct error *error)
{
    struct threads *threads = calloc(1, sizeof *threads);
    if (!threads) {
        error_no_memory(error);
        return NULL;
    }
    threads->context = context;
    threads->shortages = kernel_file_shortages();
    threads->lane = lane_every(context, FASTEST_PERIOD_NS);
    return threads;
}

static void watch(void *state, int32_t pid, int64_t since_ns)
{
    struct threads *threads = state;
    struct source_context *context = threads->context;
    if (!context->thread_source) {
        context->thread_source = "schedstat polling";
        if (!kernel_has_schedstat())
            recorder_unavailable(context->recorder, no_schedstat.what, no_schedstat.detail,
                                 no_schedstat.fix);
    }
    struct polled *process = malloc(sizeof *process);
    if (process)
        *process = (struct polled){.pid = pid, .seen_ns = since_ns};
    if (process && !map_put(&threads->processes, (uint64_t)pid, process))
        free(process);
}

static void free_polled(struct polled *process)
{
    if (process)
        map_free(&process->cpu_by_tid);
    free(process);
}

static void unwatch(void *state, int32_t pid)
{
    struct threads *threads = state;
    free_polled(map_remove(&threads->processes, (uint64_t)pid));
}

static void close_threads(void *state)
{
    struct threads *threads = state;
    struct polled *process;
    MAP_FOR_EACH (process, &threads->processes)
        free_polled(process);
    map_free(&threads->processes);
    free(threads);
}

const struct source threads_source = {
    .name = "thread counters",
    .probe = probe,
    .open = open_threads,
    .watch = watch,
    .unwatch = unwatch,
    .sample = sample,
    .close = close_threads,
};
