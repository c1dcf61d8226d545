/* Warm inferences wait for pages to come from storage. */
#include <math.h>

#include "analysis/finding_rules.h"
#include "base/units.h"

#define FEWEST_FAULTS 20
#define FEWEST_RUNS 10
#define LEAST_SHARE 0.1
/* No more of a wait is put down to one fault than a spinning disk would take. */
#define LONGEST_FAULT_NS (10 * NS_PER_MS)
#define FULL_PERCENT 90

static bool runs_in(const struct model *model, int64_t pid)
{
    for (size_t i = 0; i < model->listed.count; i++) {
        if (model->listed.items[i]->definition->session.pid == pid)
            return true;
    }
    return false;
}

/* The time in which the callers neither ran nor waited for a CPU, less that on a device. */
static double blocked_ns(const struct model *model)
{
    const struct runs *runs = &model->runs;
    double each_ns = histogram_mean(&runs->latency_ns) -
                     run_cost_mean(&runs->cpu, runs->cpu.thread_ns) -
                     run_cost_mean(&runs->wait, runs->wait.thread_ns) -
                     fmax(costs_total(&model->costs).busy_ns, 0);
    return each_ns * (double)runs->latency_ns.count;
}

static void advise_on_paging(const struct summary *summary, struct finding *finding)
{
    double limit = measure_last(&summary->cgroup[METRIC_MEMORY_TOTAL]);
    double of_machine = summary_memory_percent(summary->system).max;
    if (summary_memory_percent(summary->cgroup).max >= FULL_PERCENT) {
        finding_say(finding, " Its cgroup was at its memory limit of %s.",
                    format_bytes(limit).text);
        finding_advise(finding, "Raise the container's memory limit, or run fewer workers in it. ");
    } else if (of_machine >= FULL_PERCENT) {
        finding_say(finding, " The machine's memory was %s full.", format_percent(of_machine).text);
        finding_advise(finding, "Free memory on this machine, or run fewer workers. ");
    }
    finding_advise(finding, "Keep the weights in memory: external data is mapped from its file and "
                            "can be evicted, so save the weights inside the model, or lock them "
                            "with mlockall().");
}

bool finding_paging(const struct summary *summary, struct finding *finding)
{
    const struct model *model = finding->model;
    const struct runs *runs = &model->runs;
    double faults = 0, faults_a_ns = 0, duration_ns = 0;
    for (size_t i = 0; i < summary->memories.kept.count; i++) {
        const struct process_memory *process = summary->memories.kept.items[i];
        struct climb climb = process_memory_climb(process, &process->major_faults);
        if (climb.amount > 0 && runs_in(model, process->pid)) {
            faults += climb.amount;
            faults_a_ns += climb.amount / climb.duration_ns;
            duration_ns = fmax(duration_ns, climb.duration_ns);
        }
    }
    double blocked = blocked_ns(model);
    if (faults < FEWEST_FAULTS || runs->latency_ns.count < FEWEST_RUNS || !(blocked > 0))
        return false;
    double active_ns = (double)(runs->last_end_ns - runs->first_start_ns);
    double lost_ns = fmin(blocked, faults_a_ns * active_ns * LONGEST_FAULT_NS);
    if (lost_ns < LEAST_SHARE * runs->latency_ns.sum)
        return false;
    finding->cost = lost_ns / findings_inference_ns(summary);
    finding_say(
        finding,
        "After its warm-up the program had %s major page faults in %s, and inferences of %s "
        "were blocked for %s of their %s on average.",
        format_count(faults).text, format_duration(duration_ns).text,
        finding_model_name(model).text,
        format_duration(blocked / (double)runs->latency_ns.count).text,
        format_duration(histogram_mean(&runs->latency_ns)).text);
    advise_on_paging(summary, finding);
    return true;
}
