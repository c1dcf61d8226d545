#include "monitor/series.h"

void series_define(struct series *series, struct recorder *recorder,
                   const struct track_definition *track)
{
    uint32_t id = recorder_define(
        recorder,
        &(struct definition){.kind = DEFINITION_TRACK, .id = series->id, .track = *track});
    series->id = series->id ? series->id : id;
    series->resolution_ns = track->resolution_ns;
}

static void put(struct series *series, struct recorder *recorder, int64_t time_ns, int64_t value)
{
    if (time_ns <= series->written_ns)
        return;
    recorder_sample(recorder, series->id, time_ns, value);
    series->written_ns = time_ns;
    series->value = value;
}

void series_write(struct series *series, struct recorder *recorder,
                  const struct series_update *update)
{
    if (!series->written_ns)
        put(series, recorder, update->born_ns, 0);
    put(series, recorder, update->still_ns, series->value);
    put(series, recorder, update->now_ns, update->value);
}

void series_retire(struct series *series, struct recorder *recorder, int64_t now_ns)
{
    if (!series->id)
        return;
    put(series, recorder, now_ns, series->value);
    recorder_retire(recorder, series->id, now_ns);
}
