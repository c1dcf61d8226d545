#include "sources/track_set.h"

static void define(struct track_set *set, enum metric metric, int64_t resolution_ns,
                   int64_t time_ns)
{
    struct definition definition = {
        .kind = DEFINITION_TRACK,
        .id = set->tracks[metric].id,
        .track = metric_track(metric, set->pid ? SCOPE_PROCESS : SCOPE_TARGET),
    };
    definition.track.pid = set->pid;
    definition.track.resolution_ns = resolution_ns;
    definition.track.source = set->source;
    uint32_t id = recorder_define(set->recorder, &definition);
    set->tracks[metric].resolution_ns = resolution_ns;
    if (definition.id)
        return;
    set->tracks[metric].id = id;
    if (definition.track.kind == TRACK_COUNTER && set->born_ns != UNKNOWN && set->born_ns < time_ns)
        recorder_sample(set->recorder, id, set->born_ns, 0);
}

void track_set_put(struct track_set *set, enum metric metric, int64_t resolution_ns,
                   int64_t time_ns, int64_t value)
{
    if (value == UNKNOWN)
        return;
    if (set->tracks[metric].resolution_ns != resolution_ns)
        define(set, metric, resolution_ns, time_ns);
    recorder_sample(set->recorder, set->tracks[metric].id, time_ns, value);
}

void track_set_retire(struct track_set *set, int64_t time_ns)
{
    for (size_t i = 0; i < METRIC_COUNT; i++)
        if (set->tracks[i].id)
            recorder_retire(set->recorder, set->tracks[i].id, time_ns);
}
