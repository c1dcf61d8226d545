#include "export/devices_json.h"

#include <math.h>

#include "export/json_figures.h"

static void put_resolution(struct json *json, const struct figure *figure)
{
    json_number(json, "resolution_ms",
                figure->resolution_ns ? (double)figure->resolution_ns / NS_PER_MS : NAN);
}

static const char *scope_name(bool is_own)
{
    return is_own ? "process" : "device";
}

/* One of a device's main keys. */
struct keyed_figure {
    const char *key;
    const struct figure *figure;
    struct spread spread;
    bool is_own;
};

static struct keyed_figure gauge(const char *key, const struct figure *figure, double scale)
{
    return (struct keyed_figure){key, figure, measure_spread(&figure->measure, scale), false};
}

/* Of the device's scope where it can be, and otherwise of the other. */
static struct keyed_figure memory(const char *key, const struct figure *own,
                                  const struct figure *whole, bool prefers_own)
{
    bool is_own = own->measure.known && (prefers_own || !whole->measure.known);
    struct keyed_figure figure = gauge(key, is_own ? own : whole, 1);
    figure.is_own = is_own;
    return figure;
}

static void put_figures(struct json *json, const struct keyed_figure *figures, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_spread(json, figures[i].key, figures[i].spread);
    json_begin_object(json, "figures");
    for (size_t i = 0; i < count; i++) {
        if (isnan(figures[i].spread.mean))
            continue;
        json_begin_object(json, figures[i].key);
        json_text(json, "scope", scope_name(figures[i].is_own));
        put_resolution(json, figures[i].figure);
        json_end_object(json);
    }
    json_end_object(json);
}

static void put_engine(struct json *json, const struct device_part *engine)
{
    json_spread(json, "utilization_percent", engine_percent(engine));
    json_number(json, "busy_seconds", measure_total(&engine->busy.measure) / NS_PER_S);
    put_resolution(json, engine_figure(engine));
}

static void put_usage(struct json *json, const char *key, const struct usage_of_device *usage)
{
    json_begin_object(json, key);
    put_engine(json, &usage->busiest);
    json_spread(json, "memory_used_bytes", measure_spread(&usage->memory.measure, 1));
    json_spread(json, "shared_memory_used_bytes", measure_spread(&usage->shared_memory.measure, 1));
    json_begin_array(json, "engines");
    for (size_t i = 0; i < usage->engines.count; i++) {
        json_begin_object(json, NULL);
        json_text(json, "name", usage->engines.items[i]->name);
        put_engine(json, usage->engines.items[i]);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void put_clocks(struct json *json, const struct device *device)
{
    json_begin_array(json, "clocks");
    for (size_t i = 0; i < device->clocks.count; i++) {
        const struct device_part *clock = device->clocks.items[i];
        json_begin_object(json, NULL);
        json_text(json, "name", clock->name);
        json_spread(json, "mhz", measure_spread(&clock->level.measure, 1e-6));
        put_resolution(json, &clock->level);
        json_end_object(json);
    }
    json_end_array(json);
    if (!device->throttle.measure.known) {
        json_null(json, "throttled_seconds");
        return;
    }
    json_begin_object(json, "throttled_seconds");
    for (size_t i = 0; i < THROTTLE_REASONS; i++)
        json_number(json, throttle_reason_name(i), device->throttled_ns[i] / NS_PER_S);
    json_end_object(json);
}

static void put_identity(struct json *json, const struct device *device)
{
    const struct device_definition *about = &device->definition->device;
    json_text(json, "kind", about->kind);
    json_text(json, "id", about->key);
    json_text(json, "name", about->name);
}

static void put_device(struct json *json, const struct device *device, int64_t duration_ns)
{
    bool is_own = device_share_is_known(device);
    const struct device_part *busiest = is_own ? &device->own.busiest : &device->whole.busiest;
    /* An energy meter has only the first. */
    const struct keyed_figure figures[] = {
        {"power_w", device_power_figure(device), device_watts(device), false},
        {"utilization_percent", engine_figure(busiest), engine_percent(busiest), is_own},
        gauge("memory_utilization_percent", &device->memory_utilization, 0.01),
        memory("memory_used_bytes", &device->own.memory, &device->whole.memory, is_own),
        memory("shared_memory_used_bytes", &device->own.shared_memory, &device->whole.shared_memory,
               is_own),
        {"temperature_c", &device->temperature, device_celsius(device), false},
    };
    struct energy energy = device_energy(device, duration_ns);
    json_begin_object(json, NULL);
    put_identity(json, device);
    json_text(json, "source", device->definition->device.source);
    json_text(json, "scope", scope_name(is_own));
    put_figures(json, figures, device->is_accelerator ? COUNT_OF(figures) : 1);
    json_number(json, "energy_j", energy.joules);
    json_bool(json, "energy_estimated", energy.estimated);
    json_bool(json, "energy_partial", energy.partial);
    if (device->is_accelerator) {
        json_number(json, "memory_total_bytes", measure_last(&device->memory_total.measure));
        put_usage(json, "device", &device->whole);
        put_usage(json, "process", &device->own);
        put_clocks(json, device);
    }
    bool is_lost = device->lost_at_ns != UNKNOWN;
    json_bool(json, "lost", is_lost);
    json_number(json, "lost_at_s", is_lost ? (double)device->lost_at_ns / NS_PER_S : NAN);
    json_end_object(json);
}

static void put_list(struct json *json, const char *key, const struct summary *summary,
                     bool of_accelerators)
{
    const device_list *devices = &summary->devices;
    json_begin_array(json, key);
    for (size_t i = 0; i < devices->count; i++)
        if (devices->items[i]->is_accelerator == of_accelerators)
            put_device(json, devices->items[i], summary->duration_ns);
    json_end_array(json);
}

void devices_json_write(struct json *json, const struct summary *summary)
{
    put_list(json, "devices", summary, true);
    put_list(json, "energy", summary, false);
}

static void put_cost(struct json *json, struct total_cost cost)
{
    json_number(json, "device_busy_ms_per_inference", cost.busy_ns / NS_PER_MS);
    json_number(json, "joules_per_inference", cost.joules);
    if (isnan(cost.joules))
        json_null(json, "joules_estimated");
    else
        json_bool(json, "joules_estimated", cost.is_estimated);
}

void costs_json_write(struct json *json, const cost_list *costs)
{
    put_cost(json, costs_total(costs));
    json_begin_array(json, "device_costs");
    for (size_t i = 0; i < costs->count; i++) {
        const struct device_cost *cost = &costs->items[i];
        json_begin_object(json, NULL);
        put_identity(json, cost->device);
        put_cost(json, (struct total_cost){charge_per_run(&cost->busy_ns),
                                           charge_per_run(&cost->joules), cost->is_estimated});
        json_text(json, "method", cost_method(cost));
        json_number(json, "inferences_covered", fmax(cost->busy_ns.runs, cost->joules.runs));
        json_end_object(json);
    }
    json_end_array(json);
}
