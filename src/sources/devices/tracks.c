#include "sources/devices/tracks.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "timeline/metrics.h"

/* More than a device can fill, unless its backend keeps making up names. */
#define TRACKS_MAX (4 * DEVICE_ENGINES_MAX + 32)

struct device_track {
    enum metric metric;
    enum track_scope scope;
    char instance[32];
    const char *source;
    uint32_t id;
    int64_t step_ns;
    int64_t time_ns, value; /* its latest sample */
    int64_t raw;            /* the driver's counter then */
};

struct device_tracks {
    struct recorder *recorder;
    uint32_t device;
    int64_t read_ns; /* the latest reading, or UNKNOWN */
    /* From its first reading on, it was asleep for this long. The reading itself is not kept. */
    int64_t slept_from_ns;
    struct device_delivery slept_until;
    bool was_awake;
    size_t count;
    struct device_track all[TRACKS_MAX];
};

struct device_tracks *device_tracks_create(struct recorder *recorder, uint32_t device)
{
    struct device_tracks *tracks = calloc(1, sizeof *tracks);
    if (tracks) {
        tracks->recorder = recorder;
        tracks->device = device;
        tracks->read_ns = tracks->slept_from_ns = UNKNOWN;
    }
    return tracks;
}

/* NULL if another backend gives this metric, or past the limit. A new one has no id yet. */
static struct device_track *find(struct device_tracks *tracks, const char *source,
                                 enum metric metric, enum track_scope scope, const char *instance)
{
    for (struct device_track *track = tracks->all; track < tracks->all + tracks->count; track++) {
        if (track->metric != metric || track->scope != scope)
            continue;
        if (track->source != source)
            return NULL;
        if (strcmp(track->instance, instance) == 0)
            return track;
    }
    if (tracks->count == TRACKS_MAX)
        return NULL;
    struct device_track *track = &tracks->all[tracks->count++];
    *track = (struct device_track){
        .metric = metric, .scope = scope, .source = source, .time_ns = UNKNOWN, .raw = UNKNOWN};
    text_copy(track->instance, sizeof track->instance, instance);
    return track;
}

static void put(struct device_tracks *tracks, struct device_track *track,
                const struct device_delivery *delivery, int64_t step_ns, int64_t time_ns,
                int64_t value)
{
    if (!track->id || step_ns > track->step_ns) {
        struct definition definition = {.kind = DEFINITION_TRACK,
                                        .id = track->id,
                                        .track = metric_track(track->metric, track->scope)};
        definition.track.instance = track->instance;
        definition.track.resolution_ns = delivery->resolution_ns;
        definition.track.step_ns = track->step_ns = max_i64(step_ns, 0);
        definition.track.source = track->source;
        definition.track.device = tracks->device;
        track->id = recorder_define(tracks->recorder, &definition);
    }
    recorder_sample(tracks->recorder, track->id, time_ns, value);
    track->time_ns = time_ns;
    track->value = value;
}

static void put_gauge(struct device_tracks *tracks, const struct device_delivery *delivery,
                      enum metric metric, enum track_scope scope, const char *instance,
                      int64_t step_ns, int64_t value)
{
    struct device_track *track =
        value < 0 ? NULL : find(tracks, delivery->source, metric, scope, instance);
    if (track)
        put(tracks, track, delivery, step_ns, delivery->time_ns, value);
}

/* Returns how much the engine's busy time grew, or UNKNOWN. */
static int64_t put_busy_time(struct device_tracks *tracks, const struct device_delivery *delivery,
                             enum track_scope scope, const struct engine_reading *engine)
{
    struct device_track *track =
        find(tracks, delivery->source, METRIC_BUSY_TIME, scope, engine->name);
    if (!track)
        return UNKNOWN;
    /* The target has just begun to use this engine, if all of its time fits in the interval. */
    if (track->raw == UNKNOWN && scope == SCOPE_DEVICE_SHARE && tracks->read_ns != UNKNOWN &&
        engine->busy_ns <= delivery->time_ns - tracks->read_ns) {
        put(tracks, track, delivery, 0, tracks->read_ns, 0);
        track->raw = 0;
    }
    int64_t growth = track->raw == UNKNOWN ? UNKNOWN : max_i64(engine->busy_ns - track->raw, 0);
    track->raw = engine->busy_ns;
    put(tracks, track, delivery, 0, delivery->time_ns, track->value + max_i64(growth, 0));
    return growth;
}

static void put_engines(struct device_tracks *tracks, const struct device_delivery *delivery,
                        enum track_scope scope, const struct device_load *load)
{
    const struct engine_reading *end = load->engines + load->engine_count;
    bool has_figures = false;
    for (const struct engine_reading *engine = load->engines; engine < end; engine++)
        has_figures |= engine->busy_ns >= 0 || engine->utilization >= 0;
    struct device_track *busiest =
        has_figures ? find(tracks, delivery->source, METRIC_BUSY_TIME, scope, "") : NULL;
    if (!busiest)
        return;

    int64_t since_ns = busiest->time_ns == UNKNOWN ? tracks->read_ns : busiest->time_ns;
    int64_t interval_ns = since_ns == UNKNOWN ? 0 : max_i64(delivery->time_ns - since_ns, 0);
    int64_t most = UNKNOWN, step_ns = 0;
    for (const struct engine_reading *engine = load->engines; engine < end; engine++) {
        const char *name = *engine->name ? engine->name : "engine"; /* "" is the busiest */
        int64_t utilization = min_i64(engine->utilization, UTILIZATION_FULL);
        put_gauge(tracks, delivery, METRIC_UTILIZATION, scope, name, load->window_ns, utilization);
        if (engine->busy_ns >= 0) {
            struct engine_reading named = {.busy_ns = engine->busy_ns};
            text_copy(named.name, sizeof named.name, name);
            most = max_i64(most, put_busy_time(tracks, delivery, scope, &named));
        } else if (utilization >= 0) {
            most = max_i64(most, interval_ns / UTILIZATION_FULL * utilization);
            step_ns = load->window_ns;
        }
    }
    if (busiest->time_ns == UNKNOWN) {
        if (tracks->slept_from_ns != UNKNOWN && tracks->slept_from_ns < since_ns)
            put(tracks, busiest, delivery, step_ns, tracks->slept_from_ns, 0);
        if (most != UNKNOWN && interval_ns > 0)
            put(tracks, busiest, delivery, step_ns, since_ns, 0);
    }
    put(tracks, busiest, delivery, step_ns, delivery->time_ns,
        busiest->value + min_i64(max_i64(most, 0), interval_ns));
}

static void put_load(struct device_tracks *tracks, const struct device_delivery *delivery,
                     enum track_scope scope, const struct device_load *load)
{
    put_engines(tracks, delivery, scope, load);
    put_gauge(tracks, delivery, METRIC_MEMORY_USED, scope, "", 0, load->memory_used_bytes);
    put_gauge(tracks, delivery, METRIC_SHARED_MEMORY_USED, scope, "", 0,
              load->shared_memory_used_bytes);
}

static void put_energy(struct device_tracks *tracks, const struct device_delivery *delivery)
{
    int64_t raw = delivery->reading->energy_uj, range = delivery->reading->energy_range_uj;
    struct device_track *track =
        raw < 0 ? NULL : find(tracks, delivery->source, METRIC_ENERGY, SCOPE_DEVICE, "");
    if (!track)
        return;
    int64_t offset = track->raw == UNKNOWN ? 0 : track->value - track->raw;
    /* With no range the track steps back too, which marks the interval as unknown. */
    if (raw < track->raw && range >= track->raw && offset <= INT64_MAX - range)
        offset += range;
    if (offset > INT64_MAX - raw)
        offset = 0;
    track->raw = raw;
    put(tracks, track, delivery, 0, delivery->time_ns, raw + offset);
}

/* The engines that were not read, so as not to wake the device, did nothing. */
static void put_idleness(struct device_tracks *tracks, const struct device_delivery *delivery)
{
    for (struct device_track *track = tracks->all; track < tracks->all + tracks->count; track++) {
        if (track->time_ns >= delivery->time_ns)
            continue;
        if (track->metric == METRIC_BUSY_TIME)
            put(tracks, track, delivery, 0, delivery->time_ns, track->value);
        else if (track->metric == METRIC_UTILIZATION || track->metric == METRIC_MEMORY_UTILIZATION)
            put(tracks, track, delivery, 0, delivery->time_ns, 0);
    }
    if (tracks->was_awake)
        return;
    if (tracks->slept_from_ns == UNKNOWN)
        tracks->slept_from_ns = delivery->time_ns;
    tracks->slept_until = *delivery;
    tracks->slept_until.reading = NULL;
}

void device_tracks_add(struct device_tracks *tracks, const struct device_delivery *delivery)
{
    const struct device_reading *reading = delivery->reading;
    put_load(tracks, delivery, SCOPE_DEVICE, &reading->whole);
    put_load(tracks, delivery, SCOPE_DEVICE_SHARE, &reading->own);
    const struct {
        enum metric metric;
        int64_t step_ns, value;
    } gauges[] = {
        {METRIC_MEMORY_TOTAL, 0, reading->memory_total_bytes},
        {METRIC_MEMORY_UTILIZATION, reading->whole.window_ns, reading->memory_utilization},
        {METRIC_TEMPERATURE, 0, reading->temperature_mk},
        {METRIC_POWER, reading->power_window_ns, reading->power_uw},
        {METRIC_THROTTLE_REASONS, 0, reading->throttle_reasons},
    };
    for (size_t i = 0; i < COUNT_OF(gauges); i++)
        put_gauge(tracks, delivery, gauges[i].metric, SCOPE_DEVICE, "", gauges[i].step_ns,
                  gauges[i].value);
    for (size_t i = 0; i < reading->clock_count; i++)
        put_gauge(tracks, delivery, METRIC_CLOCK, SCOPE_DEVICE, reading->clocks[i].name, 0,
                  reading->clocks[i].hz);
    put_energy(tracks, delivery);
    if (delivery->is_asleep)
        put_idleness(tracks, delivery);
    else
        tracks->was_awake = true;
    tracks->read_ns = delivery->time_ns;
}

bool device_tracks_finish(struct device_tracks *tracks)
{
    /* Only now is this known for the whole recording. Had the device woken, its driver might have
     * had no busy time to go on with. */
    const struct device_delivery *until = &tracks->slept_until;
    struct device_track *busiest =
        tracks->was_awake || tracks->slept_from_ns == UNKNOWN
            ? NULL
            : find(tracks, until->source, METRIC_BUSY_TIME, SCOPE_DEVICE, "");
    if (busiest && busiest->time_ns == UNKNOWN) {
        put(tracks, busiest, until, 0, tracks->slept_from_ns, 0);
        put(tracks, busiest, until, 0, until->time_ns, 0);
    }
    return tracks->count > 0;
}

void device_tracks_retire(struct device_tracks *tracks, int64_t time_ns)
{
    for (size_t i = 0; i < tracks->count; i++)
        recorder_retire(tracks->recorder, tracks->all[i].id, time_ns);
    recorder_retire(tracks->recorder, tracks->device, time_ns);
}
