#include "sources/system/meter.h"

void meter_add(const struct reading *reading, uint32_t *track, enum metric metric, int64_t value)
{
    if (!reading->recorder || value == UNKNOWN)
        return;
    if (!*track || reading->restates) {
        struct track_definition definition = metric_track(metric, reading->scope);
        definition.instance = reading->instance;
        definition.resolution_ns = reading->resolution_ns;
        definition.step_ns = reading->step_ns;
        definition.source = reading->source;
        uint32_t id = recorder_define(
            reading->recorder,
            &(struct definition){.kind = DEFINITION_TRACK, .id = *track, .track = definition});
        *track = *track ? *track : id;
    }
    recorder_sample(reading->recorder, *track, reading->time_ns, value);
}

void meter_end(const struct reading *reading, uint32_t *track)
{
    if (*track)
        recorder_retire(reading->recorder, *track, reading->time_ns);
    *track = 0;
}
