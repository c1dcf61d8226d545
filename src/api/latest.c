#include "api/latest.h"

#include <math.h>
#include <stdlib.h>

#include "api/summaries.h"

struct latest {
    struct analysis *analysis;
    struct decoder *decoder;
    struct analysis_status status;
    struct live_view view;
    bool failed;
};

static void look(struct latest *latest)
{
    analysis_status(latest->analysis, &latest->status);
    analysis_live_view(latest->analysis, &latest->view);
}

struct latest *latest_create(void)
{
    struct latest *latest = calloc(1, sizeof *latest);
    if (latest && (latest->analysis = analysis_create(&(struct analysis_options){0}))) {
        struct consumer consumer = analysis_consumer(latest->analysis);
        latest->decoder = decoder_create(&consumer);
    }
    if (!latest || !latest->decoder) {
        latest_destroy(latest);
        return NULL;
    }
    look(latest);
    return latest;
}

void latest_destroy(struct latest *latest)
{
    if (!latest)
        return;
    decoder_destroy(latest->decoder);
    analysis_destroy(latest->analysis);
    free(latest);
}

void latest_add_chunk(struct latest *latest, const uint8_t *chunk, size_t size)
{
    latest->failed = latest->failed || !decoder_feed(latest->decoder, chunk, size);
    if (!latest->failed)
        look(latest);
}

static double known(double value)
{
    return value < 0 ? NAN : value;
}

static struct live_device busiest_gpu(const struct live_view *view)
{
    struct live_device best = {
        .busy_percent = NAN, .memory_bytes = NAN, .watts = NAN, .celsius = NAN};
    for (size_t i = 0; i < view->device_count; i++) {
        const struct live_device *device = &view->devices[i];
        if (device->is_gpu && !device->is_own &&
            (!best.is_gpu || fmax(device->busy_percent, -1) > fmax(best.busy_percent, -1)))
            best = *device;
    }
    return best;
}

bool latest_metrics(const struct latest *latest, inferspy_metrics *metrics)
{
    const struct summary *summary = analysis_so_far(latest->analysis);
    const struct measure *target = summary->target;
    const struct analysis_status *status = &latest->status;
    const struct live_device gpu = busiest_gpu(&latest->view);
    bool counts = api_knows_inferences(summary);
    *metrics = (inferspy_metrics){
        .size = sizeof *metrics,
        .elapsed_s = (double)status->elapsed_ns / NS_PER_S,
        .cpu_percent = known(status->cpu_percent),
        .rss_bytes = measure_last(&target[METRIC_RSS]),
        .vms_bytes = measure_last(&target[METRIC_VMS]),
        .threads = measure_last(&target[METRIC_THREADS]),
        .handles = measure_last(&target[METRIC_HANDLES]),
        .cpu_seconds = measure_total(&target[METRIC_CPU_TIME]) / NS_PER_S,
        .io_read_bytes = round(measure_total(&target[METRIC_IO_READ])),
        .io_write_bytes = round(measure_total(&target[METRIC_IO_WRITE])),
        .inferences = counts ? (double)status->inferences : NAN,
        .failed_inferences = counts ? (double)status->failed : NAN,
        .inferences_per_s = counts ? known(status->inferences_per_s) : NAN,
        .latency_p50_ms = known(status->latency_p50_ms),
        .system_cpu_percent = latest->view.machine_cpu_percent,
        .system_memory_used_bytes = latest->view.machine_used_bytes,
        .system_memory_total_bytes = latest->view.machine_total_bytes,
        .gpu_percent = gpu.busy_percent,
        .gpu_memory_bytes = gpu.memory_bytes,
        .gpu_power_w = gpu.watts,
        .gpu_temperature_c = gpu.celsius,
    };
    return !latest->failed;
}
