/* cpu-contention, pool-contention and cpu-throttled: inferences that were kept from the CPUs. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analysis/finding_rules.h"
#include "base/units.h"

/* Of a model's own time, and of all models' time. */
#define LEAST_OWN_SHARE 0.15
#define LEAST_SHARE 0.01
/* One stall, or a program that starts nearby, is no pattern. */
#define FEWEST_DELAYS 5
#define LEAST_LOST_NS 50e6
#define FEWEST_THROTTLED_PERIODS 3
#define RIVALS_NAMED 3
#define LEAST_RIVAL_CORES 0.1

/* Processes of one name, such as a build's compilers, are one rival. */
struct rival_group {
    const struct rival *first;
    size_t processes;
    double cores;
};

static size_t group_rivals(const struct rivals *rivals, struct rival_group groups[RIVALS_KEPT])
{
    size_t count = 0;
    for (size_t i = 0; i < rivals->count; i++) {
        const struct rival *rival = &rivals->items[i];
        double cores = rival->cpu_ns / rival->seen_ns;
        if (!(cores >= LEAST_RIVAL_CORES))
            continue;
        size_t at = 0;
        while (at < count && strcmp(groups[at].first->name, rival->name) != 0)
            at++;
        if (at == count)
            groups[count++] = (struct rival_group){.first = rival};
        groups[at].processes++;
        groups[at].cores += cores;
    }
    return count;
}

struct pools {
    double count, threads; /* with a caller for each */
    bool may_spin;
};

/* Those that there were halfway through a model's runs. */
static struct pools pools_around(const struct summary *summary, const struct model *model)
{
    const struct runs *runs = &model->runs;
    int64_t at_ns = runs->first_start_ns - summary->range.origin_ns +
                    (runs->last_end_ns - runs->first_start_ns) / 2;
    struct pools pools = {0};
    int64_t sharing_pid = UNKNOWN;
    for (size_t i = 0; i < summary->models.kept.count; i++) {
        const struct model *each = summary->models.kept.items[i];
        for (size_t k = 0; k < each->listed.count; k++) {
            const struct session *session = each->listed.items[k];
            const struct session_definition *setup = &session->definition->session;
            bool is_alive = session->created_at_ns <= at_ns &&
                            (session->released_at_ns == UNKNOWN || session->released_at_ns > at_ns);
            if (!is_alive || !session->inferences || setup->pool_threads <= 0 ||
                (setup->global_pool == 1 && setup->pid == sharing_pid))
                continue;
            sharing_pid = setup->global_pool == 1 ? setup->pid : sharing_pid;
            pools.count++;
            pools.threads += (double)setup->pool_threads + 1;
            pools.may_spin |= setup->spinning != 0;
        }
    }
    return pools;
}

/* Without context switches, nothing says who had the CPU. It is put down to other pools where they
 * have too many threads, and no other process was busy. */
static double lost_to(const struct summary *summary, const struct model *model, enum cause cause)
{
    const double *lost_ns = model->causes.lost_ns;
    struct rival_group groups[RIVALS_KEPT];
    if (cause == CAUSE_CPU_THROTTLED || !isnan(lost_ns[CAUSE_POOL_CONTENTION]) ||
        !(lost_ns[CAUSE_CPU_CONTENTION] >= LEAST_LOST_NS) ||
        group_rivals(&model->causes.rivals, groups))
        return lost_ns[cause];
    struct pools pools = pools_around(summary, model);
    if (pools.count < 2 || pools.threads <= (double)summary->recording.cpu_count)
        return lost_ns[cause];
    return cause == CAUSE_POOL_CONTENTION ? lost_ns[CAUSE_CPU_CONTENTION] : 0;
}

static bool suffers_from(const struct model *model, enum cause cause, double lost_ns)
{
    const struct causes *causes = &model->causes;
    /* Without context switches, no single run is known to have waited. */
    int64_t delays = causes->wait_ns.count ? causes->delayed_runs : model->runs.latency_ns.count;
    /* The cgroup counts its own delays, of which one long run can have many. */
    return (delays >= FEWEST_DELAYS || cause == CAUSE_CPU_THROTTLED) && lost_ns >= LEAST_LOST_NS &&
           lost_ns >= LEAST_OWN_SHARE * model->runs.latency_ns.sum;
}

/* Picks the model that lost most, and begins the evidence, up to where the cause is named. */
static bool find_loss(const struct summary *summary, enum cause cause, struct finding *finding)
{
    double lost_ns = 0, most_ns = 0;
    for (size_t i = 0; i < summary->models.kept.count; i++) {
        const struct model *model = summary->models.kept.items[i];
        double own_ns = lost_to(summary, model, cause);
        if (!suffers_from(model, cause, own_ns))
            continue;
        lost_ns += own_ns;
        if (own_ns > most_ns) {
            most_ns = own_ns;
            finding->model = model;
        }
    }
    finding->cost = lost_ns / findings_inference_ns(summary);
    if (!finding->model || finding->cost < LEAST_SHARE)
        return false;
    const struct histogram *latency = &finding->model->runs.latency_ns;
    finding_say(finding, "The %s inference%s of %s took %s, of which %s went to waiting",
                format_count((double)latency->count).text, plural((double)latency->count),
                finding_model_name(finding->model).text, format_duration(latency->sum).text,
                format_duration(most_ns).text);
    return true;
}

/* The pool's threads and the caller; UNKNOWN if the pool is not known. */
static int64_t threads_of(const struct model *model)
{
    int64_t pool_threads = finding_setup(model)->pool_threads;
    return pool_threads < 0 ? UNKNOWN : min_i64(pool_threads, INT32_MAX) + 1;
}

static void advise_threads(struct finding *finding, int64_t threads)
{
    const struct session_definition *setup = finding_setup(finding->model);
    if (setup->global_pool == 1)
        finding_advise(finding, "SetGlobalIntraOpNumThreads(options, %" PRId64 ")", threads);
    else if (finding_host_is_python(finding->model))
        finding_advise(finding, "options.intra_op_num_threads = %" PRId64, threads);
    else
        finding_advise(finding, "SetIntraOpNumThreads(options, %" PRId64 ")", threads);
}

static void name_rivals(struct finding *finding, const struct rival_group *groups, size_t count)
{
    finding_say(finding, " Busy meanwhile:");
    for (size_t i = 0; i < count && i < RIVALS_NAMED; i++) {
        finding_say(finding, "%s %s (pid %" PRId64, i ? "," : "", groups[i].first->name,
                    groups[i].first->pid);
        if (groups[i].processes > 1)
            finding_say(finding, " and %zu more", groups[i].processes - 1);
        finding_say(finding, ", %s CPU)", format_percent(100 * groups[i].cores).text);
    }
    finding_say(finding, ".");
}

bool finding_cpu_contention(const struct summary *summary, struct finding *finding)
{
    if (!find_loss(summary, CAUSE_CPU_CONTENTION, finding))
        return false;
    finding_say(finding, " for a CPU.");
    struct rival_group groups[RIVALS_KEPT];
    size_t count = group_rivals(&finding->model->causes.rivals, groups);
    int64_t threads = threads_of(finding->model), cpus = summary->recording.cpu_count;
    if (count)
        name_rivals(finding, groups, count);
    else
        finding_say(finding, " The recording names no other busy process.");

    if (cpus > 0 && threads > cpus) {
        finding_say(finding,
                    " Each uses %" PRId64 " threads, and the machine has %" PRId64 " CPU%s.",
                    threads, cpus, plural((double)cpus));
        finding_advise(finding, "Use no more threads than there are CPUs: ");
        advise_threads(finding, cpus);
        finding_advise(finding, count ? ". " : ".");
    } else if (!count) {
        finding_advise(finding, "Keep this program's busy threads, callers included, within the "
                                "CPUs that it may use. In a container, look at the host too: its "
                                "other processes cannot be seen from inside.");
    }
    if (count) {
        finding_advise(
            finding, "Move %s to other CPUs or another machine, or lower its priority (%s).",
            groups[0].first->name,
            strcmp(summary->recording.os, "windows") == 0 ? "in Task Manager" : "taskset, renice");
    }
    return true;
}

bool finding_pool_contention(const struct summary *summary, struct finding *finding)
{
    if (!find_loss(summary, CAUSE_POOL_CONTENTION, finding))
        return false;
    if (isnan(finding->model->causes.lost_ns[CAUSE_POOL_CONTENTION]))
        finding_say(finding, " for a CPU, most likely behind other sessions' threads.");
    else
        finding_say(finding, " while other sessions' threads had the CPUs.");
    struct pools pools = pools_around(summary, finding->model);
    double cpus = (double)summary->recording.cpu_count;
    if (pools.count > 1 && cpus > 0) {
        finding_say(finding, " %s sessions with pools use %s threads in all, on %s CPU%s.",
                    format_count(pools.count).text, format_count(pools.threads).text,
                    format_count(cpus).text, plural(cpus));
    }
    if (pools.may_spin) {
        finding_advise_no_spinning(finding);
        finding_advise(finding, ", for every session. ");
    }
    finding_advise(finding, "Divide the CPUs among sessions that run at the same time: ");
    advise_threads(finding, (int64_t)fmin(fmax(cpus / fmax(pools.count, 2), 1), INT32_MAX));
    finding_advise(finding, ".");
    if (!finding_host_is_python(finding->model) && finding_setup(finding->model)->global_pool != 1)
        finding_advise(finding, " Or let them share one pool: CreateEnvWithGlobalThreadPools, and "
                                "DisablePerSessionThreads for each.");
    return true;
}

bool finding_cpu_throttled(const struct summary *summary, struct finding *finding)
{
    double throttled = measure_total(&summary->cgroup[METRIC_THROTTLED_PERIODS]);
    if (!(throttled >= FEWEST_THROTTLED_PERIODS) ||
        !find_loss(summary, CAUSE_CPU_THROTTLED, finding))
        return false;
    double cores = measure_last(&summary->cgroup[METRIC_CPU_LIMIT]) / 1000;
    finding_say(finding, " while the cgroup was throttled. It reached its limit");
    if (!isnan(cores))
        finding_say(finding, " of %s CPU%s", format_number(cores).text, plural(cores));
    finding_say(finding, " in %s of %s periods.", format_count(throttled).text,
                format_count(measure_total(&summary->cgroup[METRIC_CPU_PERIODS])).text);

    int64_t threads = threads_of(finding->model),
            fitting = (int64_t)fmin(fmax(cores, 1), INT32_MAX);
    if (!isnan(cores) && threads > fitting) {
        finding_say(finding, " Each inference uses %" PRId64 " threads.", threads);
        finding_advise(finding, "Match the threads to the limit: ");
        advise_threads(finding, fitting);
        finding_advise(finding, ". Or raise the limit");
    } else {
        finding_advise(finding, "Raise the limit");
    }
    if ((double)threads > cores)
        finding_advise(finding, " to %" PRId64 " CPU%s", threads, plural((double)threads));
    finding_advise(finding, " (docker --cpus, or limits.cpu in Kubernetes).");
    return true;
}
