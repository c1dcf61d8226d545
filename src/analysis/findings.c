#include "analysis/findings.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "analysis/finding_rules.h"
#include "base/text.h"

enum rule_scope {
    ONCE,
    EACH_MODEL,
};

static const struct rule {
    const char *id;
    enum rule_scope scope;
    finding_rule *holds;
} rules[] = {
    {"spin-waste", ONCE, finding_spin_waste},
    {"pool-contention", ONCE, finding_pool_contention},
    {"cpu-contention", ONCE, finding_cpu_contention},
    {"cpu-throttled", ONCE, finding_cpu_throttled},
    {"input-size", EACH_MODEL, finding_input_size},
    {"cold-start", EACH_MODEL, finding_cold_start},
    {"session-churn", EACH_MODEL, finding_session_churn},
    {"memory-growth", ONCE, finding_memory_growth},
    {"paging", EACH_MODEL, finding_paging},
    {"cpu-fallback", EACH_MODEL, finding_cpu_fallback},
    {"device-throttled", EACH_MODEL, finding_device_throttled},
    {"failed-runs", EACH_MODEL, finding_failed_runs},
};

static void append(char text[FINDING_TEXT_BYTES], const char *format, va_list arguments)
{
    /* Longer than the room, so that it is text_copy() that cuts, between characters. */
    char words[FINDING_TEXT_BYTES + 8];
    vsnprintf(words, sizeof words, format, arguments);
    size_t length = strlen(text);
    text_copy(text + length, FINDING_TEXT_BYTES - length, words);
}

void finding_say(struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(finding->evidence, format, arguments);
    va_end(arguments);
}

void finding_advise(struct finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(finding->advice, format, arguments);
    va_end(arguments);
}

struct finding_name finding_model_name(const struct model *model)
{
    struct finding_name name;
    text_copy(name.text, sizeof name.text, model->first->session.model);
    return name;
}

const struct session_definition *finding_setup(const struct model *model)
{
    return &(model->listed.count ? model->listed.items[0]->definition : model->first)->session;
}

bool finding_host_is_python(const struct model *model)
{
    return strcmp(finding_setup(model)->host, "python") == 0;
}

void finding_advise_no_spinning(struct finding *finding)
{
    finding_advise(finding, "Turn spinning off: ");
    if (finding_setup(finding->model)->global_pool == 1) {
        finding_advise(finding, "SetGlobalSpinControl(options, 0)");
        return;
    }
    finding_advise(finding, "%s\"session.intra_op.allow_spinning\", \"0\")",
                   finding_host_is_python(finding->model) ? "options.add_session_config_entry("
                                                          : "AddSessionConfigEntry(options, ");
}

double findings_inference_ns(const struct summary *summary)
{
    double sum = 0;
    for (size_t i = 0; i < summary->models.kept.count; i++)
        sum += summary->models.kept.items[i]->runs.latency_ns.sum;
    return sum;
}

static bool find_costliest(const struct rule *rule, const struct summary *summary,
                           struct finding *costliest)
{
    bool found = false;
    size_t count = rule->scope == ONCE ? 1 : summary->models.kept.count;
    for (size_t i = 0; i < count; i++) {
        struct finding finding = {
            .id = rule->id,
            .model = rule->scope == ONCE ? NULL : summary->models.kept.items[i],
            .cost_of = "inference time",
        };
        if (rule->holds(summary, &finding) && (!found || finding.cost > costliest->cost)) {
            *costliest = finding;
            found = true;
        }
    }
    return found;
}

static void rank(struct findings *findings, const struct finding *finding)
{
    size_t place = findings->count;
    while (place && findings->items[place - 1].cost < finding->cost)
        place--;
    if (place == FINDINGS_SHOWN)
        return;
    findings->count += findings->count < FINDINGS_SHOWN;
    memmove(&findings->items[place + 1], &findings->items[place],
            (findings->count - 1 - place) * sizeof *finding);
    findings->items[place] = *finding;
}

void findings_draw(struct findings *findings, const struct summary *summary)
{
    findings->count = 0;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct finding finding;
        if (find_costliest(&rules[i], summary, &finding)) {
            finding.cost = fmin(fmax(finding.cost, 0), 1);
            rank(findings, &finding);
        }
    }
}
