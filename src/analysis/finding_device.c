/* A device that runs the model is held below its speed. */
#include <math.h>
#include <string.h>

#include "analysis/finding_rules.h"
#include "base/text.h"
#include "base/units.h"

#define FEWEST_RUNS 10
#define FEWEST_READINGS 3
#define LEAST_SHARE 0.1

/* In the order of the reasons' bits. A clock setting is somebody's choice, so it is no finding. */
static const struct {
    const char *cause, *advice;
} reasons[THROTTLE_REASONS] = {
    {"its power limit",
     "Raise its power limit if the supply allows (on NVIDIA, nvidia-smi -pl), or "
     "lighten the work with fp16 or int8."},
    {"heat", "Cool it better: check its fans and airflow, or spread the load over more devices."},
    {NULL, NULL},
    {"a hardware slowdown", "Check its power supply and cooling; its vendor's tool gives the cause "
                            "(on NVIDIA, nvidia-smi -q -d PERFORMANCE)."},
};

static size_t main_reason(const struct device *device)
{
    size_t longest = 0;
    for (size_t i = 1; i < THROTTLE_REASONS; i++) {
        if (reasons[i].cause && device->throttled_ns[i] > device->throttled_ns[longest])
            longest = i;
    }
    return longest;
}

/* The share of a model's latency in which a device worked for it while throttled, at the least:
 * the device may also have been throttled while the model was not running. */
static double share_throttled(const struct summary *summary, const struct model *model,
                              const struct device_cost *cost)
{
    const struct device *device = cost->device;
    double throttled_ns = device->throttled_ns[main_reason(device)];
    double active_ns = (double)(model->runs.last_end_ns - model->runs.first_start_ns);
    double busy_share = charge_per_run(&cost->busy_ns) / histogram_mean(&model->runs.latency_ns);
    if (!device->is_accelerator || !(busy_share > 0) || !(active_ns > 0) ||
        throttled_ns < FEWEST_READINGS * (double)device->throttle.resolution_ns)
        return 0;
    /* An idle device is not throttled, but one that others use may be. */
    if (cost->is_of_whole_device)
        throttled_ns -= (double)summary->duration_ns - active_ns;
    return fmin(busy_share, 1) * fmin(throttled_ns / active_ns, 1);
}

static void say_readings(const struct device *device, struct finding *finding)
{
    for (size_t i = 0; i < device->clocks.count; i++) {
        struct spread mhz = measure_spread(&device->clocks.items[i]->level.measure, MICRO);
        if (strcmp(device->clocks.items[i]->name, "core") == 0 && !isnan(mhz.mean))
            finding_say(finding, " Its clock averaged %.0f MHz, with a peak of %.0f.", mhz.mean,
                        mhz.max);
    }
    if (!isnan(device_celsius(device).max))
        finding_say(finding, " It reached %s.", format_celsius(device_celsius(device).max).text);
    if (!isnan(device_watts(device).mean))
        finding_say(finding, " It drew %s on average.",
                    format_watts(device_watts(device).mean).text);
}

bool finding_device_throttled(const struct summary *summary, struct finding *finding)
{
    const struct model *model = finding->model;
    const struct device_cost *worst = NULL;
    double share = LEAST_SHARE;
    if (model->runs.latency_ns.count < FEWEST_RUNS)
        return false;
    for (size_t i = 0; i < model->costs.count; i++) {
        double throttled = share_throttled(summary, model, &model->costs.items[i]);
        if (throttled >= share) {
            share = throttled;
            worst = &model->costs.items[i];
        }
    }
    if (!worst)
        return false;
    const struct device *device = worst->device;
    size_t reason = main_reason(device);
    struct finding_name name;
    text_copy(name.text, sizeof name.text, device->definition->device.name);
    finding->cost = share * model->runs.latency_ns.sum / findings_inference_ns(summary);
    finding_say(
        finding, "%s was slowed by %s for %s of %s, and worked %s on each %s inference of %s.",
        name.text, reasons[reason].cause, format_duration(device->throttled_ns[reason]).text,
        format_duration((double)summary->duration_ns).text,
        format_duration(charge_per_run(&worst->busy_ns)).text,
        format_duration(histogram_mean(&model->runs.latency_ns)).text,
        finding_model_name(model).text);
    say_readings(device, finding);
    finding_advise(finding, "%s", reasons[reason].advice);
    return true;
}
