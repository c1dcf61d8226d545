#include "analysis/summary.h"

#include <math.h>
#include <string.h>

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

bool summary_is_imported(const struct summary *summary)
{
    return summary->trace && *summary->trace->trace.file;
}

bool summary_is_complete(const struct summary *summary)
{
    return !summary->losses.cut_short && !summary->losses.lost_chunks &&
           !summary->lacks_operators && !(summary->trace && *summary->trace->trace.damage);
}

const struct task *summary_target(const struct summary *summary)
{
    const struct task_list *processes = &summary->tasks.processes;
    bool found = processes->kept.count && processes->kept.items[0]->is_target;
    return found ? processes->kept.items[0] : NULL;
}

const struct unavailable_definition *summary_unavailable(const struct summary *summary,
                                                         const char *what)
{
    for (size_t i = 0; i < summary->unavailable.count; i++) {
        if (strcmp(summary->unavailable.items[i]->unavailable.what, what) == 0)
            return &summary->unavailable.items[i]->unavailable;
    }
    return NULL;
}

struct spread summary_core_percent(const struct summary *summary, const struct measure *cpu_time)
{
    struct spread spread = measure_spread(cpu_time, 100);
    /* A child that is found late adds all its time at once, which is no real peak. */
    double all_cores = 100 * (double)summary->recording.cpu_count;
    return all_cores > 0 ? spread_capped(spread, fmax(all_cores, spread.mean)) : spread;
}

struct spread summary_system_cpu_percent(const struct summary *summary)
{
    double scale = ratio(100, (double)summary->recording.cpu_count);
    return spread_capped(measure_spread(&summary->system[METRIC_CPU_TIME], scale), 100);
}

struct spread summary_cpu_percent(const struct cpu *cpu)
{
    return spread_capped(measure_spread(&cpu->busy, 100), 100);
}

struct spread summary_memory_percent(const struct measure *scope)
{
    double scale = ratio(100, measure_last(&scope[METRIC_MEMORY_TOTAL]));
    return measure_spread(&scope[METRIC_MEMORY_USED], scale);
}

double summary_throttled_percent(const struct summary *summary)
{
    return 100 * ratio(measure_total(&summary->cgroup[METRIC_THROTTLED_PERIODS]),
                       measure_total(&summary->cgroup[METRIC_CPU_PERIODS]));
}

double summary_overhead_percent(const struct summary *summary)
{
    return measure_spread(&summary->collector[METRIC_CPU_TIME], 100).mean;
}

double summary_cpu_ns_per_sample(const struct summary *summary)
{
    return ratio(measure_total(&summary->collector[METRIC_CPU_TIME]),
                 measure_total(&summary->collector[METRIC_SAMPLES]));
}
