/* Memory keeps growing, or an arena grew for a rare shape and stayed. */
#include <inttypes.h>
#include <math.h>

#include "analysis/finding_rules.h"
#include "base/units.h"

#define MIB 1048576.0
#define FEWEST_RUNS 20
/* Less than this for each run is a program's own bookkeeping, until it adds up to much. */
#define LEAST_BYTES_A_RUN 1024
#define LEAST_BYTES (2 * MIB)
#define MUCH_BYTES (64 * MIB)
#define LEAST_SHARE 0.01
/* A runtime that fills a heap which it reserved earlier stops in the end. */
#define RESERVED_HEAP_FILLS_NS (300 * NS_PER_S)
#define LEAST_ARENA_SHARE 0.25
/* The runtime's profiler holds about 2.5 KB for each operator that ran. */
#define PROFILE_BYTES_A_CALL 3072

struct leak {
    const struct process_memory *process;
    const char *what;
    struct climb climb;
};

/* What came with loading and sizing each model once, after the process's warm-up. */
static double bytes_of_sessions(const struct summary *summary, const struct process_memory *process)
{
    int64_t warm_ns = process_memory_warm_ns(process);
    double sum = 0;
    for (size_t i = 0; i < summary->models.kept.count; i++) {
        const struct model *model = summary->models.kept.items[i];
        double most = 0;
        for (size_t j = 0; j < model->listed.count; j++) {
            const struct session *session = model->listed.items[j];
            const double *bytes = session->memory.bytes;
            if (session->definition->session.pid != process->pid ||
                session->memory.grew_ns < warm_ns)
                continue;
            bool is_new = summary->range.origin_ns + session->created_at_ns >= warm_ns;
            double at_start = bytes[ALLOCATED_AT_CREATION] + bytes[ALLOCATED_IN_FIRST_RUNS];
            most = fmax(most, bytes[ALLOCATED_FOR_NEW_SHAPES] + (is_new ? at_start : 0));
        }
        sum += most;
    }
    return sum;
}

/* What the runtime's profiler took after the process's warm-up, which is its first quarter. */
static double bytes_of_profiles(const struct summary *summary, const struct process_memory *process)
{
    double calls = 0, runs = 0;
    for (size_t i = 0; i < summary->models.kept.count; i++) {
        const struct model *model = summary->models.kept.items[i];
        for (size_t j = 0; j < model->listed.count; j++) {
            if (model->listed.items[j]->definition->session.pid == process->pid) {
                calls += (double)model->operators.sum.calls;
                runs += (double)model->operators.runs;
                break;
            }
        }
    }
    double warm_runs = fmin(runs, (double)process->inferences) - (double)process->inferences / 4;
    return warm_runs > 0 ? warm_runs * calls / runs * PROFILE_BYTES_A_CALL : 0;
}

static double bytes_a_run(const struct process_memory *process, const struct climb *climb)
{
    double runs_a_ns =
        (double)process->inferences / (double)(process->last_run_ns - process->first_run_ns);
    return climb->amount / (runs_a_ns * climb->duration_ns);
}

static bool is_leak(const struct process_memory *process, const struct climb *climb,
                    double explained)
{
    double bytes = fmin(climb->steady_amount, climb->amount - explained);
    return bytes >= LEAST_BYTES && bytes >= LEAST_SHARE * climb->top &&
           explained < climb->amount / 2 &&
           (bytes >= MUCH_BYTES || bytes_a_run(process, climb) >= LEAST_BYTES_A_RUN);
}

/* The heap shows a leak whose pages are never touched. Resident memory shows one outside the heap,
 * or inside an arena, which grows in doubling steps. */
static bool find_leak(const struct summary *summary, const struct process_memory *process,
                      struct leak *leak)
{
    if (process->inferences < FEWEST_RUNS)
        return false;
    double explained = bytes_of_sessions(summary, process) + bytes_of_profiles(summary, process);
    struct climb allocated = process_memory_climb(process, &process->allocated);
    *leak = (struct leak){process, "Allocated", allocated};
    if (is_leak(process, &allocated, explained))
        return true;
    struct climb resident = process_memory_climb(process, &process->resident);
    double asked_for =
        fmax(allocated.amount, process_memory_climb(process, &process->mapped).amount);
    *leak = (struct leak){process, "Resident", resident};
    return is_leak(process, &resident, explained) &&
           (asked_for >= resident.amount / 2 || resident.duration_ns >= RESERVED_HEAP_FILLS_NS);
}

static void say_when_it_runs_out(const struct summary *summary, double bytes_a_ns,
                                 struct finding *finding)
{
    bool is_limited = summary->cgroup[METRIC_MEMORY_TOTAL].known;
    const struct measure *scope = is_limited ? summary->cgroup : summary->system;
    double room =
        measure_last(&scope[METRIC_MEMORY_TOTAL]) - measure_last(&scope[METRIC_MEMORY_USED]);
    if (room > 0)
        finding_say(finding, " At that pace the %s %s would last %s.", format_bytes(room).text,
                    is_limited ? "left under its cgroup's limit" : "free on this machine",
                    format_duration(room / bytes_a_ns).text);
}

static const struct model *model_that_piles_up(const struct summary *summary,
                                               const struct leak *leak)
{
    for (size_t i = 0; i < summary->models.kept.count; i++) {
        const struct model *model = summary->models.kept.items[i];
        size_t released = 0;
        for (size_t j = 0; j < model->listed.count; j++) {
            int64_t released_ns = model->listed.items[j]->released_at_ns;
            if (released_ns != UNKNOWN &&
                summary->range.origin_ns + released_ns < leak->process->last_run_ns)
                released++;
        }
        if (model->creation_ns.count >= FEWEST_RUNS && released < model->listed.count / 2 &&
            model->first->session.pid == leak->process->pid)
            return model;
    }
    return NULL;
}

static void describe_leak(const struct summary *summary, const struct leak *leak,
                          struct finding *finding)
{
    const struct climb *climb = &leak->climb;
    finding->cost = climb->amount / climb->top;
    finding_say(finding,
                "%s memory of process %" PRId64 " rose steadily after its warm-up: by %s in %s, to "
                "%s, or about %s for each inference.",
                leak->what, leak->process->pid, format_bytes(climb->amount).text,
                format_duration(climb->duration_ns).text, format_bytes(climb->top).text,
                format_bytes(bytes_a_run(leak->process, climb)).text);
    if (process_memory_climb(leak->process, &leak->process->resident).amount < climb->amount / 2)
        finding_say(finding, " RSS hides most of it.");
    say_when_it_runs_out(summary, climb->amount / climb->duration_ns, finding);
    finding->model = model_that_piles_up(summary, leak);
    if (finding->model)
        finding_advise(finding,
                       "%s sessions of %s were created and kept: reuse one, or release each.",
                       format_count((double)finding->model->creation_ns.count).text,
                       finding_model_name(finding->model).text);
    else
        finding_advise(finding,
                       "Look for something of that size that is kept from each request: inputs or "
                       "outputs in a list or a cache with no bound, or an OrtValue that is never "
                       "released.");
}

static bool find_arena_step(const struct summary *summary, struct finding *finding)
{
    const struct session *largest = NULL;
    double bytes = MUCH_BYTES;
    for (size_t i = 0; i < summary->models.kept.count; i++) {
        const struct model *model = summary->models.kept.items[i];
        for (size_t j = 0; j < model->listed.count; j++) {
            if (model->listed.items[j]->memory.bytes[ALLOCATED_FOR_NEW_SHAPES] >= bytes) {
                largest = model->listed.items[j];
                bytes = largest->memory.bytes[ALLOCATED_FOR_NEW_SHAPES];
            }
        }
    }
    if (!largest)
        return false;
    /* An arena asks for more than it touches, and only what stayed resident is a cost. */
    const struct process_memory *process =
        map_get(&summary->memories.by_pid, (uint64_t)max_i64(largest->definition->session.pid, 1));
    if (!process)
        return false;
    struct climb resident =
        floors_climb(&process->resident, process->first_run_ns, process->last_run_ns);
    double stayed = fmin(bytes, resident.amount);
    if (isnan(resident.amount) || stayed < MUCH_BYTES || stayed < LEAST_ARENA_SHARE * resident.top)
        return false;
    finding->model = largest->model;
    finding->cost = stayed / resident.top;
    finding_say(finding,
                "A session of %s took %s more in runs with new input shapes, last at %s, and %s of "
                "it stayed resident. That is its arena, which keeps its largest size, and no leak.",
                finding_model_name(largest->model).text, format_bytes(bytes).text,
                format_moment(largest->memory.grew_ns - summary->range.origin_ns).text,
                format_bytes(stayed).text);
    finding_advise(finding, "Cap the batch size or the input's length, or give large runs the run "
                            "option memory.enable_memory_arena_shrinkage=cpu:0.");
    return true;
}

bool finding_memory_growth(const struct summary *summary, struct finding *finding)
{
    finding->cost_of = "the process's memory";
    struct leak worst = {0}, leak;
    for (size_t i = 0; i < summary->memories.kept.count; i++) {
        if (find_leak(summary, summary->memories.kept.items[i], &leak) &&
            leak.climb.amount > worst.climb.amount)
            worst = leak;
    }
    if (!worst.process)
        return find_arena_step(summary, finding);
    describe_leak(summary, &worst, finding);
    return true;
}
