/* input-size: a minority of large inputs that makes the tail of the latency. */
#include <string.h>

#include "analysis/finding_rules.h"
#include "base/text.h"
#include "base/units.h"

/* Inputs that vary a little are ordinary, and so is a latency that follows them. */
#define LEAST_SIZE_RATIO 2
#define LEAST_LATENCY_RATIO 2.5
#define FEWEST_LARGE_RUNS 3
#define LEAST_OWN_SHARE 0.1
#define LEAST_SHARE 0.01

struct size_group {
    double runs, total_ns; /* each run counts as its shape's median, which a stall cannot move */
    double least_total_ns; /* and here as its shape's fastest */
    const struct shape *example;
};

static double median_ns(const struct shape *shape)
{
    return histogram_percentile(&shape->latency_ns, 50);
}

static void add_shape(struct size_group *group, const struct shape *shape)
{
    double runs = (double)shape->latency_ns.count;
    group->runs += runs;
    group->total_ns += runs * median_ns(shape);
    group->least_total_ns += runs * (double)shape->latency_ns.min;
    if (!group->example || shape->latency_ns.sum > group->example->latency_ns.sum)
        group->example = shape;
}

static struct finding_name example_of(const struct size_group *group)
{
    static const char more[] = "...";
    struct finding_name name;
    size_t length = text_copy(name.text, sizeof name.text - strlen(more), group->example->inputs);
    if (group->example->inputs[length])
        memcpy(name.text + length, more, sizeof more);
    return name;
}

bool finding_input_size(const struct summary *summary, struct finding *finding)
{
    const struct model *model = finding->model;
    const struct shapes *shapes = &model->runs.shapes;
    struct size_group usual = {0}, large = {0};
    for (size_t i = 0; i < shapes->kept.count; i++) {
        double size = causes_input_size(shapes->kept.items[i]->inputs);
        if (size <= model->causes.typical_size)
            add_shape(&usual, shapes->kept.items[i]);
        else if (size >= LEAST_SIZE_RATIO * model->causes.typical_size)
            add_shape(&large, shapes->kept.items[i]);
    }
    if (usual.runs < FINDING_FEWEST_RUNS || large.runs < FEWEST_LARGE_RUNS)
        return false;
    double usual_ns = usual.total_ns / usual.runs, large_ns = large.total_ns / large.runs;
    double lost_ns = large.runs * (large_ns - usual_ns);
    finding->cost = lost_ns / findings_inference_ns(summary);
    /* A busy machine changes the medians, and not the fastest runs: both must agree. */
    bool is_slower = large_ns >= LEAST_LATENCY_RATIO * usual_ns &&
                     large.least_total_ns / large.runs >=
                         LEAST_LATENCY_RATIO * usual.least_total_ns / usual.runs;
    if (!is_slower || lost_ns < LEAST_OWN_SHARE * model->runs.latency_ns.sum ||
        !(finding->cost >= LEAST_SHARE))
        return false;

    finding_say(
        finding,
        "%s of the %s inferences of %s had large inputs, such as %s, and took %s each, "
        "against %s for the usual ones, such as %s.",
        format_count(large.runs).text, format_count((double)model->runs.latency_ns.count).text,
        finding_model_name(model).text, example_of(&large).text, format_duration(large_ns).text,
        format_duration(usual_ns).text, example_of(&usual).text);
    finding_advise(finding,
                   "Cap the batch or the length near %s, by splitting or shortening large "
                   "requests. Or give those a queue of their own, so that small ones do not wait "
                   "behind them.",
                   example_of(&usual).text);
    return true;
}
