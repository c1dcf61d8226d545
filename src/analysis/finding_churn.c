/* A model's session is made again and again. */
#include <math.h>

#include "analysis/finding_rules.h"
#include "base/units.h"

#define FEWEST_REPLACEMENTS 3
#define LEAST_SHARE 0.1
/* Sessions that are never released tell by their number, and by how little each is used. */
#define FEWEST_ABANDONED 20
#define MOST_RUNS_OF_ABANDONED 2

/* Those made after another's release. A pool of sessions, or of workers, has none. */
static int64_t count_replacements(const struct model *model)
{
    int64_t first_release_ns = INT64_MAX, count = 0;
    for (size_t i = 0; i < model->listed.count; i++) {
        if (model->listed.items[i]->released_at_ns != UNKNOWN)
            first_release_ns = min_i64(first_release_ns, model->listed.items[i]->released_at_ns);
    }
    for (size_t i = 0; i < model->listed.count; i++) {
        const struct session *session = model->listed.items[i];
        count +=
            session->creation_outcome == OUTCOME_OK && session->created_at_ns > first_release_ns;
    }
    return count;
}

static bool has_one_process(const struct model *model)
{
    for (size_t i = 0; i < model->listed.count; i++) {
        if (model->listed.items[i]->definition->session.pid != model->first->session.pid)
            return false;
    }
    return true;
}

bool finding_session_churn(const struct summary *summary, struct finding *finding)
{
    const struct model *model = finding->model;
    int64_t made = model->creation_ns.count, runs = model->runs.count;
    bool are_abandoned =
        made >= FEWEST_ABANDONED && runs >= made / 2 && runs <= MOST_RUNS_OF_ABANDONED * made;
    if (made < 2 || !runs || (!are_abandoned && count_replacements(model) < FEWEST_REPLACEMENTS))
        return false;
    /* One session is needed in any case. */
    double spent_ns = model->creation_ns.sum + model->release_ns.sum;
    double lost_ns = spent_ns * (double)(made - 1) / (double)made;
    if (!(lost_ns / (spent_ns + model->runs.latency_ns.sum) >= LEAST_SHARE))
        return false;
    finding->cost = lost_ns / (spent_ns + findings_inference_ns(summary));
    finding->cost_of = "the time in ONNX Runtime";
    finding_say(finding,
                "%s sessions of %s were created for %s inference%s. Creating and releasing them "
                "took %s, or %s each, against %s in the inferences.",
                format_count((double)made).text, finding_model_name(model).text,
                format_count((double)runs).text, plural((double)runs),
                format_duration(spent_ns).text, format_duration(spent_ns / (double)made).text,
                format_duration(model->runs.latency_ns.sum).text);
    finding_advise(finding, "Create the session once and keep it: several threads may run one "
                            "session at the same time.");
    if (!has_one_process(model))
        finding_advise(finding, " These were in several processes, so keep the workers alive too.");
    return true;
}
