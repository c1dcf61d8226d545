/* spin-waste: pools that burn CPU time between inferences. */
#include <math.h>

#include "analysis/finding_rules.h"
#include "base/units.h"

#define FEWEST_RUNS 10
#define LEAST_SHARE 0.1

bool finding_spin_waste(const struct summary *summary, struct finding *finding)
{
    double idle_ns = 0, most_ns = 0, cpu_ns = measure_total(&summary->target[METRIC_CPU_TIME]);
    for (size_t i = 0; i < summary->models.kept.count; i++) {
        const struct model *model = summary->models.kept.items[i];
        if (model->runs.count < FEWEST_RUNS || model->first->session.spinning == 0)
            continue;
        idle_ns += model->idle_cpu.total;
        if (model->idle_cpu.total > most_ns) {
            most_ns = model->idle_cpu.total;
            finding->model = model;
        }
    }
    if (!finding->model || !(idle_ns >= LEAST_SHARE * cpu_ns))
        return false;
    finding->cost = idle_ns / cpu_ns;
    finding->cost_of = "CPU time";
    finding_say(finding, "The threads of %s spun for %s between inferences.",
                finding_model_name(finding->model).text, format_duration(most_ns).text);
    finding_advise(finding, "Set session.intra_op.allow_spinning to 0.");
    return true;
}
