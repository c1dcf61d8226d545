/* Turns the readings of one device into its tracks. Each is defined by its first value. */
#pragma once

#include "sources/devices/backend.h"
#include "timeline/recorder.h"

/* One reading, and where it came from. */
struct device_delivery {
    const struct device_reading *reading;
    bool is_asleep;
    int64_t time_ns, resolution_ns;
    /* The backend's name. A figure stays with the backend that gave it first. */
    const char *source;
};

struct device_tracks;

/* `device` is the id of its definition. NULL when out of memory; free() releases it. */
struct device_tracks *device_tracks_create(struct recorder *recorder, uint32_t device);
void device_tracks_add(struct device_tracks *tracks, const struct device_delivery *delivery);
/* After the last reading. False if the device never gave any figure. */
bool device_tracks_finish(struct device_tracks *tracks);
/* Ends the tracks and the device's definition. */
void device_tracks_retire(struct device_tracks *tracks, int64_t time_ns);
