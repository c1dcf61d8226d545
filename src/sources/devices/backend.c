#include "sources/devices/backend.h"

#include <string.h>

#include "base/text.h"

struct engine_reading *device_engine(struct device_load *load, const char *name)
{
    struct engine_reading engine = {.busy_ns = UNKNOWN, .utilization = UNKNOWN};
    text_copy(engine.name, sizeof engine.name, name);
    for (size_t i = 0; i < load->engine_count; i++)
        if (strcmp(load->engines[i].name, engine.name) == 0)
            return &load->engines[i];
    if (load->engine_count == DEVICE_ENGINES_MAX)
        return NULL;
    load->engines[load->engine_count] = engine;
    return &load->engines[load->engine_count++];
}

void device_add_clock(struct device_reading *reading, const char *name, int64_t hz)
{
    if (hz == UNKNOWN || reading->clock_count == DEVICE_CLOCKS_MAX)
        return;
    struct clock_reading *clock = &reading->clocks[reading->clock_count++];
    text_copy(clock->name, sizeof clock->name, name);
    clock->hz = hz;
}

struct device_reading device_reading_unknown(void)
{
    const struct device_load load = {.memory_used_bytes = UNKNOWN,
                                     .shared_memory_used_bytes = UNKNOWN};
    return (struct device_reading){.whole = load,
                                   .own = load,
                                   .memory_total_bytes = UNKNOWN,
                                   .memory_utilization = UNKNOWN,
                                   .temperature_mk = UNKNOWN,
                                   .power_uw = UNKNOWN,
                                   .energy_uj = UNKNOWN,
                                   .energy_range_uj = UNKNOWN,
                                   .throttle_reasons = UNKNOWN};
}

void device_reading_leave_out(struct device_reading *reading, unsigned figures)
{
    if (figures & DEVICE_FIGURE_UTILIZATION) {
        reading->whole.engine_count = reading->own.engine_count = 0;
        reading->memory_utilization = UNKNOWN;
    }
    if (figures & DEVICE_FIGURE_MEMORY) {
        reading->whole.memory_used_bytes = reading->whole.shared_memory_used_bytes = UNKNOWN;
        reading->own.memory_used_bytes = reading->own.shared_memory_used_bytes = UNKNOWN;
        reading->memory_total_bytes = UNKNOWN;
    }
    if (figures & DEVICE_FIGURE_TEMPERATURE)
        reading->temperature_mk = UNKNOWN;
    if (figures & DEVICE_FIGURE_POWER)
        reading->power_uw = reading->energy_uj = UNKNOWN;
    if (figures & DEVICE_FIGURE_CLOCKS) {
        reading->clock_count = 0;
        reading->throttle_reasons = UNKNOWN;
    }
}
