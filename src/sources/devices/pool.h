/* Runs each backend on a thread of its own, and settles which of them reads which device. */
#pragma once

#include "base/array.h"
#include "sources/devices/tracks.h"

#define DEVICE_KEYS_MAX 6

struct found_device {
    struct device_identity identity; /* as its owner gave it */
    const struct device_worker *owner;
    /* All that any backend calls it: one that knows two keys links those that know one each. */
    char keys[DEVICE_KEYS_MAX][64];
    size_t key_count;
    struct device_tracks *tracks; /* NULL where nothing is recorded */
    bool is_awake, is_lost;       /* by its owner's latest reading */
    const char *lack, *lack_fix;  /* the first that its owner told of */
};

/* A device as one backend lists it. */
struct device_link {
    struct found_device *device; /* NULL if this backend does not read it */
    int64_t period_ns, due_ns;
    bool told_lack;
};

enum worker_stage {
    STAGE_OPENING,
    STAGE_LISTED,  /* its devices are in the pool, or `lack` says why it has none */
    STAGE_READING, /* it has taken its first reading */
    STAGE_CLOSING, /* and its last */
    STAGE_ENDED,
};

struct device_worker {
    struct device_pool *pool;
    const struct device_backend *backend;
    struct os_event *wake;
    enum worker_stage stage;
    int64_t called_ns; /* when its latest call to the backend began */
    bool has_failed;
    struct backend_lack lack;
    size_t link_count;
    struct device_link links[DEVICES_MAX];
};

/* It lives until its creator and every thread have let go, since a thread may never come back.
 * All that changes is under the mutex, which is never held during a call to a backend. */
struct device_pool {
    unsigned left_out; /* of accelerators' figures; set before it starts */
    struct os_mutex *mutex;
    struct os_event *progress;
    size_t holders;
    struct recorder *recorder; /* NULL for a trial, and once the recording has ended */
    int64_t period_ns;
    int64_t stop_ns; /* UNKNOWN until the last readings are asked for */
    ARRAY(int32_t) pids;
    ARRAY(struct found_device *) devices;
    size_t worker_count;
    struct device_worker workers[];
};

/* `gpu` is as in source_options. NULL when out of memory. */
struct device_pool *device_pool_create(const struct device_backend *const *backends, size_t count,
                                       const char *gpu, struct recorder *recorder,
                                       int64_t period_ns);
void device_pool_start(struct device_pool *pool);
/* Waits until every backend has reached the stage, or until the deadline. */
void device_pool_await(struct device_pool *pool, enum worker_stage stage, int64_t deadline_ns);
/* Asks for the last readings. */
void device_pool_stop(struct device_pool *pool);
/* From now on no thread touches the recorder. */
void device_pool_release(struct device_pool *pool);

/* One that reads the CPU's energy, and so is not chosen by --gpu. */
bool device_backend_is_meter(const struct device_backend *backend);
bool device_is_accelerator(const struct device_identity *identity);
/* Such as "Radeon 780M (0000:c1:00.0)". */
struct device_label {
    char text[256];
};
struct device_label device_label(const struct found_device *device);
