/* The text report's accelerators and energy meters, and what inferences cost on them. */
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "export/report_sections.h"

#define ENGINES_SHOWN 6

static const char *kind_label(const struct device *device)
{
    static const char *const labels[][2] = {
        {"gpu", "GPU"}, {"npu", "NPU"}, {"cpu", "CPU"}, {"dram", "DRAM"}};
    const char *kind = device->definition->device.kind;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (strcmp(kind, labels[i][0]) == 0)
            return labels[i][1];
    return kind;
}

/* Leaves the line open. False, with nothing written, if the figure is unknown. */
static bool begin_row(struct page *page, const char *label, struct spread spread,
                      struct quantity (*format)(double))
{
    if (isnan(spread.mean))
        return false;
    page_label(page, label);
    page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS, format(spread.min).text);
    page_right(page, TONE_STRONG, PAGE_CELL_COLUMNS, format(spread.mean).text);
    page_right(page, TONE_PLAIN, PAGE_CELL_COLUMNS, format(spread.max).text);
    page_skip_to(page, page->column + 3);
    return true;
}

static void write_row(struct page *page, const char *label, const char *scope,
                      const struct figure *figure, struct spread spread,
                      struct quantity (*format)(double))
{
    if (!begin_row(page, label, spread, format))
        return;
    struct phrase note = {0};
    phrase_add(&note, "", "%s", scope);
    if (figure->resolution_ns)
        phrase_add(&note, ", ", "%s", format_duration((double)figure->resolution_ns).text);
    page_wrap(page, TONE_FAINT, "%s", note.text);
}

static void write_usage(struct page *page, const struct usage_of_device *usage, const char *scope)
{
    write_row(page, "busy", scope, engine_figure(&usage->busiest), engine_percent(&usage->busiest),
              format_percent);
    if (usage->busiest.busy.measure.total > 0) {
        page_label(page, "  over time");
        page_sparkline(page, &usage->trend, 1);
    }
    struct phrase engines = {0};
    size_t shown = 0;
    for (size_t i = 0; usage->engines.count > 1 && i < usage->engines.count; i++) {
        double percent = engine_percent(usage->engines.items[i]).mean;
        if (percent > 0 && shown++ < ENGINES_SHOWN)
            phrase_add(&engines, ", ", "%s %s", usage->engines.items[i]->name,
                       format_percent(percent).text);
    }
    if (shown > ENGINES_SHOWN)
        phrase_add(&engines, ", ", "%zu more", shown - ENGINES_SHOWN);
    if (shown) {
        page_label(page, "  engines");
        page_wrap(page, TONE_PLAIN, "%s", engines.text);
    }
    write_row(page, "memory", scope, &usage->memory, measure_spread(&usage->memory.measure, 1),
              format_bytes);
    write_row(page, "shared memory", scope, &usage->shared_memory,
              measure_spread(&usage->shared_memory.measure, 1), format_bytes);
}

static void write_clocks(struct page *page, const struct device *device)
{
    struct phrase clocks = {0}, reasons = {0};
    for (size_t i = 0; i < device->clocks.count; i++) {
        double mhz = measure_spread(&device->clocks.items[i]->level.measure, 1e-6).mean;
        if (!isnan(mhz))
            phrase_add(&clocks, ", ", "%s %s MHz", device->clocks.items[i]->name,
                       format_count(mhz).text);
    }
    if (clocks.length) {
        page_label(page, "mean clocks");
        page_wrap(page, TONE_PLAIN, "%s", clocks.text);
    }
    static const char *const words[THROTTLE_REASONS] = {"power", "heat", "a clock setting",
                                                        "something else"};
    for (size_t i = 0; i < THROTTLE_REASONS; i++)
        if (device->throttled_ns[i] > 0)
            phrase_add(&reasons, ", ", "%s by %s", format_duration(device->throttled_ns[i]).text,
                       words[i]);
    if (reasons.length) {
        page_label(page, "throttled");
        page_wrap(page, TONE_WARNING, "%s", reasons.text);
    }
}

static void add_energy(struct phrase *phrase, struct energy energy)
{
    phrase_add(phrase, "", "%s",
               isnan(energy.joules) ? "not known" : format_joules(energy.joules).text);
    if (energy.estimated)
        phrase_add(phrase, ", ", "estimated from power");
    if (energy.partial)
        phrase_add(phrase, ", ", "partial");
}

static void write_accelerator(struct page *page, const struct device *device)
{
    static const char whole[] = "whole device";
    const struct device_definition *about = &device->definition->device;
    struct phrase title = {0}, energy = {0};
    phrase_add(&title, "", "%s (%s", about->name, about->key);
    if (device->memory_total.measure.known)
        phrase_add(&title, ", ", "%s", format_bytes(device->memory_total.measure.last).text);
    phrase_add(&title, ", ", "from %s)", about->source);
    page_heading(page, kind_label(device));
    page_skip_to(page, page->column + 1);
    page_wrap(page, TONE_STRONG, "%s", title.text);

    static const char *const titles[] = {"min", "mean", "max"};
    page_skip_to(page, PAGE_LABEL_COLUMNS);
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        page_right(page, TONE_FAINT, PAGE_CELL_COLUMNS, titles[i]);
    page_skip_to(page, page->column + 3);
    page_wrap(page, TONE_FAINT, "of, resolution");
    write_usage(page, &device->own, "process");
    write_usage(page, &device->whole, whole);
    write_row(page, "memory busy", whole, &device->memory_utilization,
              measure_spread(&device->memory_utilization.measure, 0.01), format_percent);
    write_row(page, "temperature", whole, &device->temperature, device_celsius(device),
              format_celsius);
    write_row(page, "power", whole, device_power_figure(device), device_watts(device),
              format_watts);
    if (!isnan(device_energy(device, page->duration_ns).joules)) {
        add_energy(&energy, device_energy(device, page->duration_ns));
        page_label(page, "energy");
        page_wrap(page, TONE_PLAIN, "%s (%s)", energy.text, whole);
    }
    write_clocks(page, device);
    if (device->lost_at_ns != UNKNOWN) {
        page_label(page, "lost");
        page_wrap(page, TONE_BAD, "at %s", format_moment(device->lost_at_ns).text);
    }
}

static void write_meter(struct page *page, const struct device *device)
{
    struct phrase phrase = {0};
    add_energy(&phrase, device_energy(device, page->duration_ns));
    if (!isnan(device_watts(device).mean))
        phrase_add(&phrase, ", ", "mean %s", format_watts(device_watts(device).mean).text);
    if (device->lost_at_ns != UNKNOWN)
        phrase_add(&phrase, ", ", "lost at %s", format_moment(device->lost_at_ns).text);
    page_label(page, kind_label(device));
    page_wrap(page, TONE_PLAIN, "%s (%s)", phrase.text, device->definition->device.name);
}

void report_devices(struct page *page, const struct summary *summary)
{
    const device_list *devices = &summary->devices;
    for (size_t i = 0; i < devices->count; i++)
        if (devices->items[i]->is_accelerator)
            write_accelerator(page, devices->items[i]);
    for (size_t i = 0, meters = 0; i < devices->count; i++) {
        if (devices->items[i]->is_accelerator)
            continue;
        if (!meters++) {
            page_heading(page, "Energy of the whole machine");
            page_end_line(page);
        }
        write_meter(page, devices->items[i]);
    }
}

void report_costs(struct page *page, const cost_list *costs)
{
    struct total_cost total = costs_total(costs);
    struct phrase sum = {0};
    if (!isnan(total.busy_ns))
        phrase_add(&sum, "", "device busy %s", format_duration(total.busy_ns).text);
    if (!isnan(total.joules))
        phrase_add(&sum, ", ", "%s%s", format_joules(total.joules).text,
                   total.is_estimated ? " (estimated)" : "");
    if (!sum.length)
        return;
    page_label(page, "per inference");
    page_wrap(page, TONE_STRONG, "%s", sum.text);
    for (size_t i = 0; i < costs->count; i++) {
        const struct device_cost *cost = &costs->items[i];
        struct phrase part = {0};
        if (cost->busy_ns.runs > 0)
            phrase_add(&part, "", "%s", format_duration(charge_per_run(&cost->busy_ns)).text);
        if (cost->joules.runs > 0)
            phrase_add(&part, ", ", "%s", format_joules(charge_per_run(&cost->joules)).text);
        page_label(page, "");
        page_wrap(page, TONE_PLAIN, "%s: %s (%s)", cost->device->definition->device.name, part.text,
                  cost_method(cost));
    }
}
