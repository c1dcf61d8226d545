#include "sources/stacks/py_spy.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/clock.h"
#include "os/thread.h"
#include "sources/stacks/py_spy_process.h"
#include "sources/stacks/py_spy_samples.h"
#include "sources/stacks/thread_clocks.h"

#define WHAT "Python stacks"
#define NOT_INSTALLED "py-spy is not on the PATH"
#define FIX_INSTALL "pip install py-spy"

/* py-spy writes only when it ends, and keeps all in memory until then, so it is run in stretches.
 */
#define STRETCH_S 5
#define WRITING_PATIENCE_NS (5 * NS_PER_S)
/* It counts its samples and not the time, so a busy machine draws a stretch out. */
#define LONGEST_STRETCH_NS (3 * NS_PER_S * STRETCH_S)
#define MAX_PERIODS (1 << 20)
#define MAX_SPIES 16
/* An interpreter that is still starting cannot be read. */
#define MAX_FAILURES 3
#define RETRY_NS (250 * NS_PER_MS)
/* A process may become a Python one at any time, and most do early. */
#define FIRST_LOOK_NS (20 * NS_PER_MS)
#define SLOWEST_LOOK_NS (5 * NS_PER_S)

struct python_sampler {
    const struct source_context *context;
    int hz;
    char path[OS_PATH_BYTES]; /* "" if it is not installed */
    ARRAY(struct spy *) spies;
};

/* One for each watched process. Only a Python one gets a thread. */
struct spy {
    const struct python_sampler *sampler;
    int32_t pid;
    int64_t look_due_ns, look_period_ns;
    struct os_thread *thread;
    struct os_event *wake;
    atomic_bool must_stop, is_done;
};

struct period_counter {
    struct py_spy_stretch *stretch;
    int64_t now_ns;
};

static int64_t count_periods(void *context, int32_t tid, int64_t unsampled_ns)
{
    struct period_counter *counter = context;
    struct py_spy_stretch *stretch = counter->stretch;
    int64_t count = unsampled_ns / stretch->period_ns;
    for (int64_t i = 0; i < count && stretch->periods.count < MAX_PERIODS; i++)
        if (!ARRAY_PUSH(stretch->periods,
                        (struct cpu_period){counter->now_ns - i * stretch->period_ns, tid}))
            break;
    return count * stretch->period_ns;
}

static struct py_spy_process *launch_py_spy(const struct spy *spy, struct error *error)
{
    bool pauses = spy->sampler->context->options.pause_python;
    char pid[16], rate[16], duration[16];
    snprintf(pid, sizeof pid, "%d", (int)spy->pid);
    snprintf(rate, sizeof rate, "%d", spy->sampler->hz);
    snprintf(duration, sizeof duration, "%d", STRETCH_S);
    const char *manner = pauses ? NULL : "--nonblocking";
    const char *arguments[] = {"record",      "--pid",      pid,      "--rate",
                               rate,          "--duration", duration, "--format",
                               "chrometrace", "--threads",  manner,   NULL};
    return py_spy_process_start(spy->sampler->path, arguments, pauses, error);
}

/* Reads the threads' clocks until py-spy has written all that it will. */
static void accompany(struct spy *spy, struct py_spy_process *process, struct thread_clocks *clocks,
                      struct py_spy_stretch *stretch, struct buffer *output)
{
    int64_t due_ns = 0, give_up_ns = OS_FOREVER;
    for (bool is_open = true; is_open && output->size <= PY_SPY_MAX_OUTPUT_BYTES;) {
        int64_t now_ns = os_clock_ns();
        if (now_ns >= give_up_ns)
            return;
        if (give_up_ns == OS_FOREVER &&
            (atomic_load(&spy->must_stop) || now_ns > stretch->launched_ns + LONGEST_STRETCH_NS))
            give_up_ns = now_ns + WRITING_PATIENCE_NS +
                         (py_spy_process_interrupt(process) ? 0 : STRETCH_S * NS_PER_S);
        if (now_ns >= due_ns) {
            if (give_up_ns == OS_FOREVER)
                thread_clocks_read(clocks, now_ns, count_periods,
                                   &(struct period_counter){stretch, now_ns});
            due_ns = now_ns + min_i64(stretch->period_ns, 20 * NS_PER_MS);
        }
        is_open = py_spy_process_read(process, output, due_ns);
        if (output->size && !stretch->wrote_ns)
            stretch->wrote_ns = os_clock_ns();
    }
}

static bool record_output(const struct spy *spy, const struct buffer *output,
                          struct py_spy_stretch *stretch, struct error *error)
{
    if (output->size > PY_SPY_MAX_OUTPUT_BYTES)
        return error_set(error, "it wrote more than %d MB for %d s", PY_SPY_MAX_OUTPUT_MB,
                         STRETCH_S);
    struct recorder *recorder = spy->sampler->context->recorder;
    struct py_spy_trace trace = {0};
    bool parsed = py_spy_trace_parse(&trace, output->bytes, output->size, error);
    if (parsed && py_spy_record_samples(recorder, &trace, stretch))
        recorder_unavailable(recorder, WHAT " of some threads",
                             "py-spy could not tell which of the system's threads they are",
                             spy->sampler->context->options.pause_python
                                 ? ""
                                 : "use Python 3.11 or later, or add --pause-python");
    py_spy_trace_free(&trace);
    return parsed;
}

static bool sample_stretch(struct spy *spy, struct thread_clocks *clocks, struct error *error)
{
    struct py_spy_stretch stretch = {
        .pid = spy->pid, .period_ns = NS_PER_S / spy->sampler->hz, .launched_ns = os_clock_ns()};
    struct py_spy_process *process = launch_py_spy(spy, error);
    if (!process)
        return false;
    struct buffer output = {0};
    accompany(spy, process, clocks, &stretch, &output);
    py_spy_process_finish(process, error);
    error->text[strcspn(error->text, "\r\n")] = '\0';
    if (!error->text[0])
        error_set(error, "it wrote nothing");
    bool worked = output.size && record_output(spy, &output, &stretch, error);
    buffer_free(&output);
    free(stretch.periods.items);
    return worked;
}

static void explain_failure(const struct spy *spy, const struct error *failure)
{
    struct error why;
    bool is_denied =
        strstr(failure->text, "Permission Denied") || strstr(failure->text, "error 5)");
    error_set(&why, "py-spy could not sample process %d: %.300s", (int)spy->pid,
              is_denied ? "permission denied" : failure->text);
    recorder_unavailable(spy->sampler->context->recorder, WHAT, why.text,
                         is_denied ? py_spy_permission_fix
                                   : "a newer py-spy may help: pip install --upgrade py-spy");
}

static void follow_process(void *argument)
{
    struct spy *spy = argument;
    struct thread_clocks *clocks = thread_clocks_open(spy->pid);
    struct error failure = {"its threads cannot be read"};
    int failures = clocks ? 0 : MAX_FAILURES;
    while (failures < MAX_FAILURES && !atomic_load(&spy->must_stop)) {
        struct error latest;
        if (sample_stretch(spy, clocks, &latest)) {
            failures = 0;
        } else if (!atomic_load(&spy->must_stop) && py_spy_suits(spy->pid)) {
            failure = latest;
            if (++failures < MAX_FAILURES)
                os_event_wait(spy->wake, os_clock_ns() + RETRY_NS);
        } else {
            /* It has ended, or has become another program for now. */
            while (!atomic_load(&spy->must_stop) && !py_spy_suits(spy->pid))
                os_event_wait(spy->wake, os_clock_ns() + NS_PER_S);
        }
    }
    if (failures)
        explain_failure(spy, &failure);
    thread_clocks_close(clocks);
    atomic_store(&spy->is_done, true);
}

static void begin_following(struct python_sampler *sampler, struct spy *spy)
{
    struct recorder *recorder = sampler->context->recorder;
    size_t running = 0;
    for (size_t i = 0; i < sampler->spies.count; i++)
        running += sampler->spies.items[i]->thread != NULL;
    if (!sampler->path[0])
        recorder_unavailable(recorder, WHAT, NOT_INSTALLED, FIX_INSTALL);
    else if (running >= MAX_SPIES)
        recorder_unavailable(recorder, WHAT " of some processes",
                             "at most 16 Python processes are sampled at once", "");
    else if (!(spy->wake = os_event_create()) ||
             !(spy->thread = os_thread_start("py-spy", follow_process, spy)))
        recorder_unavailable(recorder, WHAT, "out of memory or threads", "");
}

static void ask_to_stop(struct spy *spy)
{
    atomic_store(&spy->must_stop, true);
    if (spy->wake)
        os_event_signal(spy->wake);
}

static void free_spy(struct spy *spy)
{
    os_thread_join(spy->thread);
    os_event_destroy(spy->wake);
    free(spy);
}

static int64_t look_for_python(void *state, int64_t now_ns)
{
    struct python_sampler *sampler = state;
    int64_t due_ns = now_ns + SLOWEST_LOOK_NS;
    for (size_t i = sampler->spies.count; i-- > 0;) {
        struct spy *spy = sampler->spies.items[i];
        if (atomic_load(&spy->must_stop)) {
            if (!spy->thread || atomic_load(&spy->is_done)) {
                ARRAY_SWAP_REMOVE(sampler->spies, i);
                free_spy(spy);
            }
            continue;
        }
        if (now_ns >= spy->look_due_ns) {
            spy->look_due_ns = now_ns + spy->look_period_ns;
            spy->look_period_ns = min_i64(spy->look_period_ns * 5 / 4, SLOWEST_LOOK_NS);
            if (py_spy_suits(spy->pid)) {
                spy->look_due_ns = OS_FOREVER;
                begin_following(sampler, spy);
            }
        }
        due_ns = min_i64(due_ns, spy->look_due_ns);
    }
    return due_ns;
}

static void add_spy(void *state, int32_t pid)
{
    struct python_sampler *sampler = state;
    struct spy *spy = malloc(sizeof *spy);
    if (spy)
        *spy = (struct spy){.sampler = sampler, .pid = pid, .look_period_ns = FIRST_LOOK_NS};
    if (spy && !ARRAY_PUSH(sampler->spies, spy))
        free(spy);
}

static void retire_spy(void *state, int32_t pid)
{
    struct python_sampler *sampler = state;
    for (size_t i = 0; i < sampler->spies.count; i++)
        if (sampler->spies.items[i]->pid == pid)
            ask_to_stop(sampler->spies.items[i]);
}

static void *start_python(const struct source_context *context, int hz,
                          struct stack_refusal *refusal)
{
    struct python_sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler) {
        error_no_memory(&refusal->why);
        return NULL;
    }
    sampler->context = context;
    sampler->hz = hz;
    if (!py_spy_find(sampler->path))
        sampler->path[0] = '\0';
    return sampler;
}

static void stop_python(void *state)
{
    struct python_sampler *sampler = state;
    for (size_t i = 0; i < sampler->spies.count; i++)
        ask_to_stop(sampler->spies.items[i]);
    for (size_t i = 0; i < sampler->spies.count; i++)
        free_spy(sampler->spies.items[i]);
    free(sampler->spies.items);
    free(sampler);
}

static void probe_python(const struct probe_sink *sink)
{
    char path[OS_PATH_BYTES];
    bool found = py_spy_find(path);
    sink->report(sink->context,
                 &(struct probe_result){WHAT, found, found ? "py-spy is installed" : NOT_INSTALLED,
                                        found ? NULL : FIX_INSTALL});
}

const struct stack_backend py_spy_backend = {
    .kind = FRAME_PYTHON,
    .probe = probe_python,
    .start = start_python,
    .watch = add_spy,
    .unwatch = retire_spy,
    .poll = look_for_python,
    .stop = stop_python,
};
