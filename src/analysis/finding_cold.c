/* cold-start: a session's first inference takes far longer than later ones like it. */
#include <math.h>
#include <string.h>

#include "analysis/finding_rules.h"
#include "base/units.h"

#define FEWEST_WARM_RUNS 5
#define LEAST_RATIO 2
/* No caller notices less. */
#define LEAST_EXCESS_NS 1e6

/* What a warm run with these inputs takes at most, as a rule; NAN if that is not known. */
static double warm_ns(const struct model *model, const char *inputs)
{
    const struct shapes *shapes = &model->runs.shapes;
    for (size_t i = 0; i < shapes->kept.count; i++) {
        const struct shape *shape = shapes->kept.items[i];
        if (shape->latency_ns.count > FEWEST_WARM_RUNS && strcmp(shape->inputs, inputs) == 0)
            return histogram_percentile(&shape->latency_ns, 50);
    }
    return causes_input_size(inputs) > model->causes.typical_size ? NAN : model->causes.typical_ns;
}

bool finding_cold_start(const struct summary *summary, struct finding *finding)
{
    const struct model *model = finding->model;
    const struct causes *causes = &model->causes;
    if (causes->warm_ns.count < FEWEST_WARM_RUNS)
        return false;
    const struct span *worst = NULL;
    double lost_ns = 0;
    /* A first run that is not among the slowest does not stand out. */
    for (size_t i = 0; i < causes->slowest.count && i < RUNS_SLOWEST; i++) {
        const struct span *span = &causes->slowest.items[i]->span;
        if (!causes->slowest.items[i]->is_cold)
            continue;
        double own_ns = (double)(span->end_ns - span->start_ns - max_i64(span->thread_wait_ns, 0));
        double usual_ns = warm_ns(model, span->inputs);
        if (own_ns >= LEAST_RATIO * usual_ns && own_ns - usual_ns >= LEAST_EXCESS_NS) {
            lost_ns += own_ns - usual_ns;
            worst = worst ? worst : span;
        }
    }
    if (!worst)
        return false;
    finding->cost = lost_ns / findings_inference_ns(summary);
    finding_say(finding, "The first inference of %s%s took %s, against %s for later ones.",
                causes->cold_ns.count > 1 ? "a session of " : "", finding_model_name(model).text,
                format_duration((double)(worst->end_ns - worst->start_ns)).text,
                format_duration(warm_ns(model, worst->inputs)).text);
    finding_advise(finding, "Before serving, run each session twice on the largest input that you "
                            "expect. If that was such a warm-up, there is nothing to do.");
    return true;
}
