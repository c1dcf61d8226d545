#include "driver/timing.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/histogram.h"
#include "base/units.h"
#include "driver/progress.h"
#include "os/clock.h"
#include "os/thread.h"

#define DRAW_PERIOD_NS (200 * NS_PER_MS)
/* The first run grows the arena, and the second lays out the memory pattern. */
#define LEAST_WARMUP_RUNS 2

/* What the callers share. The same threads warm up and are timed. */
struct timed_loop {
    const struct driven_model *model;
    const struct job *job;
    struct os_event *news;
    int64_t warm_ns;
    /* The last caller to warm up sets these, and the others keep the load up until then. */
    int64_t start_cpu_ns;
    _Atomic int64_t start_ns;
    _Atomic int64_t started_runs;
    atomic_int cold_callers, busy_callers;
    atomic_bool failed;
    struct error error; /* of the first to fail */
};

struct loop_caller {
    struct timed_loop *loop;
    struct os_thread *thread;
    struct histogram latencies;
    int64_t warmup_runs, end_ns;
};

static bool warm_up(struct loop_caller *caller, void **outputs, struct error *error)
{
    struct timed_loop *loop = caller->loop;
    int64_t least = loop->job->warmup_ns ? LEAST_WARMUP_RUNS : 0, latency_ns;
    for (bool is_warm = false; !loop->failed; caller->warmup_runs++) {
        if (!is_warm && caller->warmup_runs >= least && os_clock_ns() >= loop->warm_ns) {
            is_warm = true;
            if (--loop->cold_callers == 0) {
                loop->start_cpu_ns = os_own_cpu_ns();
                loop->start_ns = os_clock_ns();
            }
        }
        if (loop->start_ns)
            break;
        if (!driven_model_run(loop->model, outputs, &latency_ns, error))
            return false;
    }
    return true;
}

static bool take_turn(struct timed_loop *loop)
{
    int64_t earlier = loop->started_runs++;
    if (loop->job->runs)
        return earlier < loop->job->runs;
    return !earlier || os_clock_ns() - loop->start_ns < loop->job->duration_ns;
}

static void call_model(void *argument)
{
    struct loop_caller *caller = argument;
    struct timed_loop *loop = caller->loop;
    struct error error;
    void **outputs = calloc(loop->model->output_count + 1, sizeof *outputs);
    bool fine = outputs ? warm_up(caller, outputs, &error) : error_no_memory(&error);
    while (fine && !loop->failed && take_turn(loop)) {
        int64_t latency_ns;
        fine = driven_model_run(loop->model, outputs, &latency_ns, &error) &&
               (histogram_add(&caller->latencies, latency_ns) || error_no_memory(&error));
    }
    caller->end_ns = os_clock_ns();
    free(outputs);
    if (!fine && !atomic_exchange(&loop->failed, true))
        loop->error = error;
    if (--loop->busy_callers == 0)
        os_event_signal(loop->news);
}

static void draw_progress(struct timed_loop *loop)
{
    const struct job *job = loop->job;
    int64_t start_ns = loop->start_ns;
    double runs = (double)loop->started_runs;
    char detail[64] = "warming up";
    double fraction = 0;
    if (start_ns) {
        snprintf(detail, sizeof detail, "%s inference%s", format_count(runs).text, plural(runs));
        fraction = job->runs ? runs / (double)job->runs
                             : (double)(os_clock_ns() - start_ns) / (double)job->duration_ns;
    }
    progress_show(job->label, fraction, detail);
}

static bool add_up(struct timed_loop *loop, const struct loop_caller *callers,
                   struct job_timing *timing)
{
    int64_t cpu_ns = os_own_cpu_ns() - loop->start_cpu_ns, end_ns = loop->start_ns + 1;
    struct histogram all = {0};
    bool merged = true;
    for (int i = 0; i < loop->job->callers; i++) {
        merged &= histogram_merge(&all, &callers[i].latencies);
        timing->warmup_runs += callers[i].warmup_runs;
        end_ns = max_i64(end_ns, callers[i].end_ns);
    }
    timing->runs = all.count;
    timing->mean_ns = histogram_mean(&all);
    timing->p50_ns = histogram_percentile(&all, 50);
    timing->p95_ns = histogram_percentile(&all, 95);
    timing->p99_ns = histogram_percentile(&all, 99);
    /* Windows counts CPU time in ticks, and a short loop may see none. */
    timing->cpu_ns = cpu_ns > 0 ? (double)cpu_ns / (double)all.count : NAN;
    timing->per_s = (double)all.count * NS_PER_S / (double)(end_ns - loop->start_ns);
    histogram_free(&all);
    return merged;
}

static bool run_callers(struct timed_loop *loop, struct loop_caller *callers,
                        struct job_timing *timing, struct error *error)
{
    int count = loop->job->callers, started = 0;
    for (; started < count; started++) {
        callers[started].loop = loop;
        if (!(callers[started].thread = os_thread_start("caller", call_model, &callers[started])))
            break;
    }
    if (started < count && !atomic_exchange(&loop->failed, true))
        error_set(&loop->error, "cannot start %d threads", count);
    while (!loop->failed && loop->busy_callers) {
        if (*loop->job->label)
            draw_progress(loop);
        os_event_wait(loop->news, os_clock_ns() + DRAW_PERIOD_NS);
    }
    for (int i = 0; i < started; i++)
        os_thread_join(callers[i].thread);
    bool done = loop->failed ? error_set(error, "%s", loop->error.text)
                             : add_up(loop, callers, timing) || error_no_memory(error);
    for (int i = 0; i < started; i++)
        histogram_free(&callers[i].latencies);
    return done;
}

bool timing_measure(const struct driven_model *model, const struct job *job,
                    struct job_timing *timing, struct error *error)
{
    struct timed_loop loop = {
        .model = model,
        .job = job,
        .news = os_event_create(),
        .warm_ns = os_clock_ns() + job->warmup_ns,
        .cold_callers = job->callers,
        .busy_callers = job->callers,
    };
    struct loop_caller *callers = calloc((size_t)job->callers, sizeof *callers);
    bool done =
        loop.news && callers ? run_callers(&loop, callers, timing, error) : error_no_memory(error);
    free(callers);
    os_event_destroy(loop.news);
    return done;
}
