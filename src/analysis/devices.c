#include "analysis/devices.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "timeline/schema.h"

#define DEVICES_KEPT 128
#define PARTS_KEPT 64
/* Readings begin a moment after the recording does, and end a moment before. */
#define STARTING_NS (500 * NS_PER_MS)

bool devices_define(device_list *devices, struct entry *entry)
{
    struct device *device = entry->user;
    if (!device) {
        if (devices->count == DEVICES_KEPT)
            return true;
        device = calloc(1, sizeof *device);
        if (!device || !ARRAY_PUSH(*devices, device)) {
            free(device);
            return false;
        }
        device->lost_at_ns = UNKNOWN;
        device->whole.busiest.busy.measure.trend = &device->whole.trend;
        device->own.busiest.busy.measure.trend = &device->own.trend;
        entry->user = device;
    }
    free(device->definition);
    device->definition = definition_copy(entry->definition);
    const char *kind = entry->definition->device.kind;
    device->is_accelerator = strcmp(kind, "gpu") == 0 || strcmp(kind, "npu") == 0;
    return device->definition != NULL;
}

struct device *devices_find(const device_list *devices, int64_t id)
{
    for (size_t i = 0; i < devices->count; i++)
        if (devices->items[i]->definition->id == id)
            return devices->items[i];
    return NULL;
}

static void parts_free(part_list *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        free(parts->items[i]);
    free(parts->items);
}

void devices_free(device_list *devices)
{
    for (size_t i = 0; i < devices->count; i++) {
        struct device *device = devices->items[i];
        parts_free(&device->whole.engines);
        parts_free(&device->own.engines);
        parts_free(&device->clocks);
        free(device->whole.busiest.busy.recent.intervals.items);
        free(device->own.busiest.busy.recent.intervals.items);
        free(device->energy.recent.intervals.items);
        free(device->throttle.recent.intervals.items);
        free(device->power.recent.intervals.items);
        free(device->definition);
        free(device);
    }
    free(devices->items);
}

static struct figure *figure_of_part(struct device_part *part, enum metric metric)
{
    return metric == METRIC_BUSY_TIME ? &part->busy : &part->level;
}

static bool find_part(part_list *parts, const char *name, enum metric metric,
                      struct figure **figure)
{
    struct device_part wanted = {0};
    text_copy(wanted.name, sizeof wanted.name, name);
    size_t i = 0;
    while (i < parts->count && strcmp(parts->items[i]->name, wanted.name) != 0)
        i++;
    if (i == PARTS_KEPT)
        return true;
    if (i == parts->count) {
        struct device_part *part = malloc(sizeof *part);
        if (!part || !ARRAY_PUSH(*parts, part)) {
            free(part);
            return false;
        }
        *part = wanted;
    }
    *figure = figure_of_part(parts->items[i], metric);
    return true;
}

bool device_figure(struct device *device, const struct track_definition *track, enum metric metric,
                   struct figure **figure)
{
    bool is_whole = track->scope == SCOPE_DEVICE;
    struct usage_of_device *usage = is_whole ? &device->whole : &device->own;
    struct figure *const of_whole[METRIC_COUNT + 1] = {
        [METRIC_MEMORY_TOTAL] = &device->memory_total,
        [METRIC_MEMORY_UTILIZATION] = &device->memory_utilization,
        [METRIC_TEMPERATURE] = &device->temperature,
        [METRIC_POWER] = &device->power,
        [METRIC_ENERGY] = &device->energy,
        [METRIC_THROTTLE_REASONS] = &device->throttle,
    };
    *figure = NULL;
    if (metric == METRIC_BUSY_TIME || metric == METRIC_UTILIZATION) {
        if (*track->instance)
            return find_part(&usage->engines, track->instance, metric, figure);
        *figure = figure_of_part(&usage->busiest, metric);
    } else if (metric == METRIC_CLOCK) {
        return !is_whole || find_part(&device->clocks, track->instance, metric, figure);
    } else if (!*track->instance) {
        *figure = metric == METRIC_MEMORY_USED          ? &usage->memory
                  : metric == METRIC_SHARED_MEMORY_USED ? &usage->shared_memory
                  : is_whole                            ? of_whole[metric]
                                                        : NULL;
    }
    return true;
}

/* A set of throttle reasons holds until the next reading. */
static void take_step(struct device *device, const struct figure *figure,
                      const struct series *series, const struct range *range, struct sample next)
{
    struct sample previous = series->previous;
    double in_range_ns = overlap_ns(&(struct interval){previous.time_ns, next.time_ns, 0},
                                    range->from_ns, range->to_ns);
    if (!series->has_previous || next.value < 0 || in_range_ns <= 0)
        return;
    bool is_gap = next.value != previous.value && series_is_overdue(series, next.time_ns);
    device->energy_stepped_back |= figure == &device->energy && next.value < previous.value;
    for (size_t i = 0; figure == &device->throttle && !is_gap && i < THROTTLE_REASONS; i++)
        if ((uint64_t)previous.value >> i & 1)
            device->throttled_ns[i] += in_range_ns;
}

/* A clock setting is left out: it is chosen, and holds for every run alike. */
static bool tally_throttling(struct figure *figure, const struct series *series, struct sample next)
{
    const uint64_t clock_setting = 4;
    struct sample previous = series->previous;
    size_t count = figure->recent.intervals.count;
    if (!series->has_previous || previous.value < 0 || next.time_ns <= previous.time_ns ||
        series_is_overdue(series, next.time_ns) ||
        (count && figure->recent.intervals.items[count - 1].end_ns > previous.time_ns))
        return true;
    bool is_throttled = (uint64_t)previous.value & ~clock_setting;
    return ARRAY_PUSH(
        figure->recent.intervals,
        (struct interval){previous.time_ns, next.time_ns,
                          is_throttled ? (double)(next.time_ns - previous.time_ns) : 0});
}

bool device_add(struct device *device, struct figure *figure, struct series *series,
                const struct range *range, struct sample next)
{
    bool is_divided = figure == &device->whole.busiest.busy ||
                      figure == &device->own.busiest.busy || figure == &device->energy ||
                      figure == &device->power;
    if (is_divided && !tally_add(&figure->recent, series, next))
        return false;
    if (figure == &device->throttle && !tally_throttling(figure, series, next))
        return false;
    figure->resolution_ns =
        max_i64(figure->resolution_ns, max_i64(series->resolution_ns, series->step_ns));
    /* A busy time with a step is a sum of the driver's averages, which does not move in steps. */
    if (figure == &device->whole.busiest.busy || figure == &device->own.busiest.busy)
        series->step_ns = series->shortest_window_ns = 0;
    take_step(device, figure, series, range, next);
    series_add(series, range, &next, 1);
    return true;
}

const char *throttle_reason_name(size_t reason)
{
    static const char *const names[THROTTLE_REASONS] = {"power", "thermal", "clock_setting",
                                                        "other"};
    return names[reason];
}

const struct figure *engine_figure(const struct device_part *engine)
{
    return engine->level.measure.known ? &engine->level : &engine->busy;
}

struct spread engine_percent(const struct device_part *engine)
{
    const struct figure *figure = engine_figure(engine);
    return spread_capped(measure_spread(&figure->measure, figure == &engine->busy ? 100 : 0.01),
                         100);
}

bool device_share_is_known(const struct device *device)
{
    double own_ns = engine_figure(&device->own.busiest)->measure.covered_ns;
    double whole_ns = engine_figure(&device->whole.busiest)->measure.covered_ns;
    return !isnan(engine_percent(&device->own.busiest).mean) && 2 * own_ns >= whole_ns;
}

struct spread device_celsius(const struct device *device)
{
    struct spread kelvin = measure_spread(&device->temperature.measure, 1e-3);
    return (struct spread){kelvin.min - ZERO_CELSIUS_K, kelvin.mean - ZERO_CELSIUS_K,
                           kelvin.max - ZERO_CELSIUS_K};
}

const struct figure *device_power_figure(const struct device *device)
{
    return device->power.measure.known ? &device->power : &device->energy;
}

struct spread device_watts(const struct device *device)
{
    const struct figure *figure = device_power_figure(device);
    return measure_spread(&figure->measure, figure == &device->power ? MICRO : MICRO * NS_PER_S);
}

struct energy device_energy(const struct device *device, int64_t duration_ns)
{
    bool estimated = !device->energy.measure.known;
    const struct figure *figure = estimated ? &device->power : &device->energy;
    if (figure->measure.covered_ns <= 0)
        return (struct energy){NAN, false, device->energy_stepped_back};
    double unread_ns = (double)duration_ns - figure->measure.covered_ns;
    return (struct energy){
        .joules = figure->measure.total * MICRO / (estimated ? (double)NS_PER_S : 1),
        .estimated = estimated,
        .partial = (!estimated && device->energy_stepped_back) || device->lost_at_ns != UNKNOWN ||
                   unread_ns > (double)(2 * figure->resolution_ns + STARTING_NS),
    };
}
