/* The CPU does work that another execution provider was asked to do. */
#include <string.h>

#include "analysis/finding_rules.h"
#include "base/text.h"
#include "base/units.h"

#define CPU_PROVIDER "CPUExecutionProvider"
#define FEWEST_RUNS 5
#define LEAST_SHARE 0.2
#define TYPES_NAMED 3

static bool is_provider(const char *name, size_t length, const char *wanted)
{
    return length == strlen(wanted) && memcmp(name, wanted, length) == 0;
}

/* The first in a list that is meant to take a model's nodes from the CPU; or "". Azure's is in the
 * default list of some packages, and takes none. */
static struct finding_name first_accelerator(const char *providers)
{
    struct finding_name name = {""};
    while (*providers && !*name.text) {
        size_t length = strcspn(providers, ",");
        if (!is_provider(providers, length, CPU_PROVIDER) &&
            !is_provider(providers, length, "AzureExecutionProvider"))
            text_copy_bytes(name.text, sizeof name.text, providers, length);
        providers += length + (providers[length] == ',');
    }
    return name;
}

static bool find_missing_provider(const struct summary *summary, struct finding *finding)
{
    const struct model *model = finding->model;
    struct finding_name missing = first_accelerator(model->first->session.missing_providers);
    for (size_t i = 0; i < model->listed.count && !*missing.text; i++)
        missing = first_accelerator(model->listed.items[i]->definition->session.missing_providers);
    if (!*missing.text || !(model->runs.latency_ns.sum > 0))
        return false;
    finding->cost = model->runs.latency_ns.sum / findings_inference_ns(summary);
    finding_say(finding,
                "The program asked for %s, but ONNX Runtime went on without it. So the CPU ran %s: "
                "%s inference%s, with a median of %s.",
                missing.text, finding_model_name(model).text,
                format_count((double)model->runs.latency_ns.count).text,
                plural((double)model->runs.latency_ns.count),
                format_duration(histogram_percentile(&model->runs.latency_ns, 50)).text);
    if (strstr(missing.text, "CUDA") || strstr(missing.text, "Tensorrt"))
        finding_advise(finding,
                       "Install onnxruntime-gpu in place of onnxruntime, with the versions "
                       "of NVIDIA's libraries that it needs. ");
    else
        finding_advise(finding, "Install a build of ONNX Runtime that has this provider, and its "
                                "driver. ");
    finding_advise(finding,
                   "onnxruntime.get_available_providers() must list it, and the runtime's "
                   "warning says what did not load. If the CPU is meant, ask for it alone.");
    return true;
}

static bool find_nodes_on_cpu(const struct summary *summary, const char *accelerator,
                              struct finding *finding)
{
    const struct operators *operators = &finding->model->operators;
    const struct operator_sum *on_cpu = NULL;
    for (size_t i = 0; i < operators->providers.kept.count; i++) {
        if (strcmp(operators->providers.kept.items[i]->provider, CPU_PROVIDER) == 0)
            on_cpu = &operators->providers.kept.items[i]->sum;
    }
    if (!on_cpu || operators->runs < FEWEST_RUNS)
        return false;
    /* Against the latency, since a provider that only queues work shows little time of its own. */
    const struct histogram *latency = &finding->model->runs.latency_ns;
    double each_ns = operators_ns_per_run(operators, on_cpu);
    double share = each_ns / histogram_mean(latency);
    if (!(share >= LEAST_SHARE) || !(operators_percent(operators, on_cpu) >= 100 * LEAST_SHARE))
        return false;
    finding->cost = share * latency->sum / findings_inference_ns(summary);
    finding_say(finding, "%s has %s, but operators on the CPU took %s of each %s inference",
                finding_model_name(finding->model).text, accelerator, format_duration(each_ns).text,
                format_duration(histogram_mean(latency)).text);
    size_t named = 0;
    for (size_t i = 0; i < operators->types.kept.count && named < TYPES_NAMED; i++) {
        const struct operator_group *type = operators->types.kept.items[i];
        struct finding_name name;
        text_copy(name.text, sizeof name.text, type->type);
        if (strcmp(type->provider, CPU_PROVIDER) == 0)
            finding_say(finding, "%s %s %s", named++ ? "," : ":", name.text,
                        format_duration(operators_ns_per_run(operators, &type->sum)).text);
    }
    finding_say(finding, ".");
    finding_advise(finding,
                   "Export the model with operators, types and an opset that this provider "
                   "supports, and with fixed shapes if it needs them. With "
                   "session.disable_cpu_ep_fallback=1, creation fails until none is left.");
    return true;
}

bool finding_cpu_fallback(const struct summary *summary, struct finding *finding)
{
    struct finding_name accelerator = first_accelerator(finding->model->first->session.providers);
    return *accelerator.text ? find_nodes_on_cpu(summary, accelerator.text, finding)
                             : find_missing_provider(summary, finding);
}
