/* spin-waste: pools that burn CPU time between inferences. */
#include <math.h>

#include "analysis/finding_rules.h"
#include "base/units.h"

#define LEAST_SHARE 0.1
/* A pool spins for up to about 40 ms when it is made, and again after its last run, however busy
 * the program keeps it. */
#define UNAVOIDABLE_NS 80e6

static double wasted_ns(const struct model *model)
{
    const struct session_definition *setup = finding_setup(model);
    if (model->runs.count < FINDING_FEWEST_RUNS || setup->spinning == 0)
        return 0;
    double pools = setup->global_pool == 1 ? 1 : (double)model->sessions;
    double threads = pools * (double)max_i64(setup->pool_threads, 1);
    return fmax(model->idle_cpu.total - threads * UNAVOIDABLE_NS, 0);
}

static void advise(struct finding *finding)
{
    finding_advise_no_spinning(finding);
    finding_advise(finding, ". Waking the threads can add a little to each inference");
    if (finding_setup(finding->model)->global_pool != 1) {
        finding_advise(finding, "; if that matters, set \"session.force_spinning_stop\" to \"1\" "
                                "instead, so that they spin only during one");
    }
    finding_advise(finding, ".");
}

bool finding_spin_waste(const struct summary *summary, struct finding *finding)
{
    double cpu_ns = measure_total(&summary->target[METRIC_CPU_TIME]);
    double all_wasted_ns = 0, idle_ns = 0;
    size_t others = 0;
    for (size_t i = 0; i < summary->models.kept.count; i++) {
        const struct model *model = summary->models.kept.items[i];
        if (wasted_ns(model) == 0)
            continue;
        all_wasted_ns += wasted_ns(model);
        idle_ns += model->idle_cpu.total;
        others += finding->model != NULL;
        if (!finding->model || wasted_ns(model) > wasted_ns(finding->model))
            finding->model = model;
    }
    if (!finding->model || !(cpu_ns > 0) || all_wasted_ns < LEAST_SHARE * cpu_ns)
        return false;

    const struct model *model = finding->model;
    finding->cost = idle_ns / cpu_ns;
    finding->cost_of = "CPU time";
    finding_say(finding,
                "The pool of %s spun for %s of CPU time between its %s inferences, %s "
                "after each.",
                finding_model_name(model).text, format_duration(model->idle_cpu.total).text,
                format_count((double)model->runs.count).text,
                format_duration(model->idle_cpu.total / (double)model->runs.count).text);
    if (others) {
        finding_say(finding, " The pools of %zu more model%s spun for %s.", others,
                    plural((double)others), format_duration(idle_ns - model->idle_cpu.total).text);
    }
    finding_say(finding, " The whole program used %s.", format_duration(cpu_ns).text);
    advise(finding);
    return true;
}
