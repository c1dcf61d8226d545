#include "analysis/explanation.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

#define SLOW_SHARE 0.1
#define RIVALS_SHARE 0.25
/* With fewer runs, a shape's median may be the very run that is being explained. */
#define SHAPE_RUNS_TRUSTED 3

/* How far a figure lies above its median, which grows with the work. 0 if either is unknown. */
static double above_typical(double value, const struct histogram *all, double scale)
{
    return value < 0 ? 0 : fmax(value - scale * histogram_percentile(all, 50), 0);
}

/* Gives a cause up to `bound_ns` of what is still unexplained. */
static double allot(struct explanation *explanation, enum cause cause, double bound_ns)
{
    if (isnan(bound_ns))
        return NAN;
    double *rest_ns = &explanation->parts_ns[CAUSE_UNEXPLAINED];
    double part_ns = fmin(fmax(bound_ns, 0), *rest_ns);
    *rest_ns -= part_ns;
    explanation->parts_ns[cause] = fmax(explanation->parts_ns[cause], 0) + part_ns;
    return part_ns;
}

/* NAN for a shape that is too rare to tell. */
static double shape_median_ns(const struct shapes *shapes, const char *inputs)
{
    const struct shape *shape = map_get(&shapes->by_key, text_hash(0, inputs));
    bool is_trusted = shape && strcmp(shape->inputs, inputs) == 0 &&
                      shape->latency_ns.count >= SHAPE_RUNS_TRUSTED;
    return is_trusted ? histogram_percentile(&shape->latency_ns, 50) : NAN;
}

/* `blocked_ns` is the caller's unusual time off the CPU, and loses what proves to be waiting. */
static void allot_waiting(struct explanation *explanation, const struct causes *causes,
                          const struct witnessed_run *run, double scale, double *blocked_ns)
{
    const struct span *span = &run->span;
    double wait_ns = NAN;
    if (span->thread_wait_ns >= 0) {
        wait_ns =
            above_typical((double)span->thread_wait_ns + (double)max_i64(span->pool_wait_ns, 0),
                          &causes->wait_ns, scale);
    } else if (causes_blocked_ns(span) != UNKNOWN && !isnan(run->meanwhile.wait_ns)) {
        wait_ns = fmin(*blocked_ns, run->meanwhile.wait_ns);
        *blocked_ns -= wait_ns;
    }
    if (isnan(wait_ns))
        return;
    wait_ns = fmin(wait_ns, explanation->parts_ns[CAUSE_UNEXPLAINED]);
    wait_ns -=
        fmax(allot(explanation, CAUSE_CPU_THROTTLED, wait_ns * run->meanwhile.throttled_share), 0);
    wait_ns -=
        fmax(allot(explanation, CAUSE_POOL_CONTENTION, wait_ns * causes_pool_share(span)), 0);
    allot(explanation, CAUSE_CPU_CONTENTION, wait_ns);
}

/* Minor faults are handled on the CPU, so they explain no more than the run's unusual CPU time. */
static double minor_faults_ns(const struct causes *causes, const struct witnessed_run *run,
                              double scale)
{
    const struct meanwhile *then = &run->meanwhile;
    if (isnan(then->faults))
        return NAN;
    double usual = causes->faults_ns > 0 ? causes->faults / causes->faults_ns * then->faults_ns : 0;
    return fmin((then->faults - usual) * MINOR_FAULT_NS,
                above_typical((double)run->span.thread_cpu_ns, &causes->cpu_ns, scale));
}

/* A state that the device was always in makes no run slower than the others. */
static void allot_device(struct explanation *explanation, const struct model *model,
                         enum cause cause, double share)
{
    double usual = model->causes.lost_ns[cause] / model->runs.latency_ns.sum;
    double unusual = usual < 1 ? (share - usual) / (1 - usual) : 0;
    allot(explanation, cause, isnan(share) ? NAN : explanation->latency_ns * unusual);
}

static bool could_cause(const struct rivals *rivals, double wait_ns)
{
    double taken_ns = 0;
    for (size_t i = 0; i < rivals->count; i++)
        taken_ns += rivals->items[i].wait_ns;
    return wait_ns > 0 && taken_ns >= RIVALS_SHARE * wait_ns;
}

struct explanation explanation_of(const struct model *model, const struct witnessed_run *run)
{
    const struct causes *causes = &model->causes;
    const struct span *span = &run->span;
    struct explanation result = {
        .latency_ns = (double)(span->end_ns - span->start_ns),
        .typical_ns = causes->typical_ns,
        .size_ratio = causes_input_size(run->inputs) / causes->typical_size,
        .cause = CAUSE_UNEXPLAINED,
    };
    result.excess_ns = fmax(result.latency_ns - result.typical_ns, 0);
    result.is_slow = result.excess_ns > 0 && result.excess_ns >= SLOW_SHARE * result.typical_ns;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        result.parts_ns[cause] = cause == CAUSE_UNEXPLAINED ? result.excess_ns : NAN;

    /* What the run's shape usually takes comes first, unless its caller spent that time waiting. */
    double shape_ns = shape_median_ns(&model->runs.shapes, run->inputs), scale = 1;
    bool is_larger = result.size_ratio > 1;
    allot(&result, CAUSE_INPUT_SIZE, isnan(result.size_ratio) ? NAN : 0);
    if (is_larger && shape_ns > result.typical_ns && result.typical_ns > 0) {
        scale = shape_ns / result.typical_ns;
        double waited_ns = above_typical((double)span->thread_wait_ns, &causes->wait_ns, scale);
        allot(&result, CAUSE_INPUT_SIZE,
              fmin(shape_ns, result.latency_ns - waited_ns) - result.typical_ns);
    }

    double blocked_ns = above_typical((double)causes_blocked_ns(span), &causes->blocked_ns, scale);
    allot_waiting(&result, causes, run, scale, &blocked_ns);
    if (!isnan(run->meanwhile.major_faults))
        allot(&result, CAUSE_PAGING,
              fmin(blocked_ns, run->meanwhile.major_faults * MAJOR_FAULT_NS));
    /* Attention, the steepest of the common operators, grows with the square of its input. */
    if (is_larger && isnan(shape_ns))
        allot(&result, CAUSE_INPUT_SIZE,
              result.typical_ns * (result.size_ratio * result.size_ratio - 1));
    /* Touching fresh memory is what being cold means, so this takes the minor faults too. */
    allot(&result, CAUSE_COLD_START, run->is_cold && causes->warm_ns.count ? INFINITY : 0);
    allot(&result, CAUSE_PAGING, minor_faults_ns(causes, run, scale));
    allot_device(&result, model, CAUSE_DEVICE_BUSY, run->meanwhile.device_busy);
    allot_device(&result, model, CAUSE_DEVICE_THROTTLED, run->meanwhile.device_throttled);

    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (result.parts_ns[cause] > result.parts_ns[result.cause])
            result.cause = cause;
    result.blames_rivals = could_cause(&run->rivals, result.parts_ns[CAUSE_CPU_CONTENTION]);
    return result;
}
