#include "analysis/live.h"

#include <math.h>
#include <string.h>

#include "analysis/summary.h"
#include "base/text.h"

#define SHORTEST_WINDOW_NS (500 * NS_PER_MS)

/* Since the last look, if that was long enough ago. */
struct window {
    double length_ns, sample_period_ns;
    bool closes;
};

static double recent_rate(struct recent_rate *recent, const struct measure *counter,
                          const struct window *window)
{
    if (window->closes) {
        /* A counter that stands still leaves samples out, and later covers that time at once. */
        double covered_ns = fmin(counter->covered_ns - recent->covered_ns,
                                 window->length_ns + window->sample_period_ns);
        *recent = (struct recent_rate){
            .total = counter->total,
            .covered_ns = counter->covered_ns,
            .rate = covered_ns > 0 ? (counter->total - recent->total) / covered_ns
                    : window->length_ns < window->sample_period_ns ? recent->rate
                                                                   : 0,
            .known = counter->known,
        };
    }
    return recent->known ? recent->rate : NAN;
}

static void close_window(struct recent_runs *recent, const struct runs *runs, double length_ns)
{
    double cpu_sum_ns = runs->cpu.thread_ns + runs->cpu.pool_ns;
    int64_t with_cpu = runs->cpu.count - recent->cpu_count;
    recent->per_second = (double)(runs->count - recent->count) * NS_PER_S / length_ns;
    recent->has_rate = true;
    if (recent->latency_ns.count) {
        recent->p50_ns = histogram_percentile(&recent->latency_ns, 50);
        recent->p95_ns = histogram_percentile(&recent->latency_ns, 95);
        recent->cpu_ns = with_cpu ? (cpu_sum_ns - recent->cpu_sum_ns) / (double)with_cpu : NAN;
        recent->has_latency = true;
    }
    histogram_free(&recent->latency_ns);
    recent->count = runs->count;
    recent->cpu_count = runs->cpu.count;
    recent->cpu_sum_ns = cpu_sum_ns;
}

/* Many models are called model.onnx, so those get their folder's name too. */
static const char *distinct_name(const struct models *models, const struct model *model)
{
    const struct session_definition *about = &model->first->session;
    for (size_t i = 0; *about->path && i < models->kept.count; i++) {
        const struct session_definition *other = &models->kept.items[i]->first->session;
        if (strcmp(other->model, about->model) != 0 || strcmp(other->path, about->path) == 0)
            continue;
        const char *start = text_file_name(about->path);
        start -= start > about->path;
        while (start > about->path && !strchr("/\\", start[-1]))
            start--;
        return start;
    }
    return about->model;
}

static void add_model(struct live_view *view, const struct models *models,
                      const struct model *model)
{
    const struct recent_runs *recent = &model->recent;
    double busy_ns = model->runs.latency_ns.sum;
    size_t place = (size_t)min_i64((int64_t)view->model_count++, LIVE_ROWS);
    for (; place && view->models[place - 1].busy_ns < busy_ns; place--)
        if (place < LIVE_ROWS)
            view->models[place] = view->models[place - 1];
    if (place == LIVE_ROWS)
        return;
    struct live_model *row = &view->models[place];
    *row = (struct live_model){
        .inferences = model->runs.count,
        .failed = model->runs.failed,
        .busy_ns = busy_ns,
        .per_second = recent->has_rate ? recent->per_second : NAN,
        .p50_ns = recent->has_latency ? recent->p50_ns : NAN,
        .p95_ns = recent->has_latency ? recent->p95_ns : NAN,
        .cpu_ns = recent->has_latency ? recent->cpu_ns : NAN,
    };
    text_copy(row->name, sizeof row->name, distinct_name(models, model));
}

static bool is_busier(const struct live_process *a, const struct live_process *b)
{
    double own = fmax(a->cpu_percent, 0), other = fmax(b->cpu_percent, 0);
    return own != other ? own > other : a->pid < b->pid;
}

static void add_process(struct live_view *view, struct task *process, const struct window *window)
{
    struct live_process row = {
        .pid = process->pid,
        .cpu_percent =
            100 * recent_rate(&process->recent_cpu, &process->measures[METRIC_CPU_TIME], window),
        .rss_bytes = measure_last(&process->measures[METRIC_RSS]),
    };
    text_copy(row.name, sizeof row.name, process->name);
    size_t place = (size_t)min_i64((int64_t)view->process_count++, LIVE_ROWS);
    for (; place && is_busier(&row, &view->processes[place - 1]); place--)
        if (place < LIVE_ROWS)
            view->processes[place] = view->processes[place - 1];
    if (place < LIVE_ROWS)
        view->processes[place] = row;
}

/* A device's readings are all stored, so a window without one says nothing. */
static double device_rate(struct recent_rate *recent, const struct figure *counter,
                          const struct window *window)
{
    const struct measure *now = &counter->measure;
    double covered_ns = now->covered_ns - recent->covered_ns;
    if (window->closes && covered_ns > 0)
        *recent = (struct recent_rate){now->total, now->covered_ns,
                                       (now->total - recent->total) / covered_ns, true};
    else if (window->closes && window->length_ns > (double)counter->resolution_ns)
        recent->known = false;
    return recent->known ? recent->rate : NAN;
}

static void add_device(struct live_view *view, struct device *device, bool is_own,
                       const struct window *window)
{
    struct usage_of_device *usage = is_own ? &device->own : &device->whole;
    double busy = device_rate(&usage->recent_busy, &usage->busiest.busy, window);
    struct live_device row = {
        .is_own = is_own,
        .is_gpu = strcmp(device->definition->device.kind, "gpu") == 0,
        .busy_percent = busy > 1 ? 100 : 100 * busy,
        .memory_bytes = measure_last(&usage->memory.measure),
        .watts = NAN,
        .celsius = NAN,
    };
    if (!is_own) {
        row.watts =
            device->power.measure.known
                ? device->power.measure.last * MICRO
                : device_rate(&device->recent_energy, &device->energy, window) * MICRO * NS_PER_S;
        row.celsius = measure_last(&device->temperature.measure) / 1000 - ZERO_CELSIUS_K;
    }
    text_copy(row.name, sizeof row.name, device->definition->device.name);
    bool is_empty =
        isnan(busy) && isnan(row.memory_bytes) && isnan(row.watts) && isnan(row.celsius);
    if (!is_empty && device->lost_at_ns == UNKNOWN && view->device_count < LIVE_ROWS)
        view->devices[view->device_count++] = row;
}

static void look_at_devices(struct live_view *view, const device_list *devices,
                            const struct window *window)
{
    view->device_count = 0;
    for (int meters = 0; meters < 2; meters++) {
        for (size_t i = 0; i < devices->count; i++) {
            if (devices->items[i]->is_accelerator == (meters == 1))
                continue;
            add_device(view, devices->items[i], true, window);
            add_device(view, devices->items[i], false, window);
        }
    }
}

static void look_at_totals(struct live *live, const struct summary *summary,
                           const struct window *window, struct live_view *view)
{
    const struct measure *machine = summary->system;
    double busy_cpus = recent_rate(&live->machine_cpu, &machine[METRIC_CPU_TIME], window);
    view->machine_cpus = summary->recording.cpu_count;
    view->machine_cpu_percent = view->machine_cpus > 0 && !isnan(busy_cpus)
                                    ? fmin(100 * busy_cpus / (double)view->machine_cpus, 100)
                                    : NAN;
    view->machine_used_bytes = measure_last(&machine[METRIC_MEMORY_USED]);
    view->machine_total_bytes = measure_last(&machine[METRIC_MEMORY_TOTAL]);
    view->cpu_percent =
        100 * recent_rate(&live->target_cpu, &summary->target[METRIC_CPU_TIME], window);
    view->rss_bytes = measure_last(&summary->target[METRIC_RSS]);
}

void live_look(struct live *live, struct summary *summary, struct live_view *view)
{
    const struct unavailable_definition *missing = summary_unavailable(summary, "sessions");
    text_copy(view->problem, sizeof view->problem, missing ? missing->why : "");
    text_copy(view->fix, sizeof view->fix, missing ? missing->fix : "");

    view->elapsed_ns = max_i64(summary->range.end_ns - summary->range.origin_ns, 0);
    struct window window = {
        .length_ns = (double)(view->elapsed_ns - live->window_start_ns),
        .sample_period_ns = (double)NS_PER_S / (double)max_i64(summary->recording.hz, 1),
        .closes = view->elapsed_ns - live->window_start_ns >= SHORTEST_WINDOW_NS,
    };
    if (window.closes)
        live->window_start_ns = view->elapsed_ns;
    look_at_totals(live, summary, &window, view);
    look_at_devices(view, &summary->devices, &window);

    view->model_count = view->process_count = 0;
    for (size_t i = 0; i < summary->models.kept.count; i++) {
        struct model *model = summary->models.kept.items[i];
        if (window.closes)
            close_window(&model->recent, &model->runs, window.length_ns);
        add_model(view, &summary->models, model);
    }
    struct task *task;
    MAP_FOR_EACH (task, &summary->tasks.newest)
        if (!task->tid && task->name && !task->retired)
            add_process(view, task, &window);
}
