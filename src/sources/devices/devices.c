#include "sources/devices/devices.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/clock.h"
#include "os/thread.h"
#include "sources/devices/pool.h"

/* How long a launch is held for the first readings, and the end for the last ones. */
#define FIRST_WAIT_NS (100 * NS_PER_MS)
#define LAST_WAIT_NS (500 * NS_PER_MS)
#define CLOSE_WAIT_NS (100 * NS_PER_MS)
#define PROBE_LIMIT_NS (4 * NS_PER_S)

struct devices_state {
    struct source_context *context;
    struct device_pool *pool;
    bool has_started, has_told_gaps;
};

bool devices_check_choice(const char *gpu, struct error *error)
{
    size_t count;
    const struct device_backend *const *backends = device_backends_of_this_os(&count);
    char names[256] = "auto, none";
    for (size_t i = 0; i < count; i++) {
        if (device_backend_is_meter(backends[i]))
            continue;
        if (strcmp(gpu, backends[i]->name) == 0)
            return true;
        size_t length = strlen(names);
        snprintf(names + length, sizeof names - length, ", %s", backends[i]->name);
    }
    return strcmp(gpu, "none") == 0 ||
           error_set(error, "--gpu takes one of %s; not '%s'", names, gpu);
}

void *devices_open(struct source_context *context, const struct device_backend *const *backends,
                   size_t count, struct error *error)
{
    int hz = context->options.device_hz ? context->options.device_hz : DEVICES_DEFAULT_HZ;
    struct devices_state *devices = calloc(1, sizeof *devices);
    if (devices) {
        devices->context = context;
        devices->pool = device_pool_create(backends, count, context->options.gpu, context->recorder,
                                           NS_PER_S / hz);
        if (devices->pool) {
            devices->pool->left_out = context->options.device_left_out;
            return devices;
        }
    }
    free(devices);
    error_no_memory(error);
    return NULL;
}

static void *open_for_this_os(struct source_context *context, struct error *error)
{
    size_t count;
    const struct device_backend *const *backends = device_backends_of_this_os(&count);
    return devices_open(context, backends, count, error);
}

static void watch(void *state, int32_t pid, int64_t since_ns)
{
    (void)since_ns;
    struct devices_state *devices = state;
    os_mutex_lock(devices->pool->mutex);
    if (!ARRAY_PUSH(devices->pool->pids, pid))
        recorder_unavailable(devices->context->recorder, "some processes' use of devices",
                             "out of memory", "");
    os_mutex_unlock(devices->pool->mutex);
}

static void unwatch(void *state, int32_t pid)
{
    struct device_pool *pool = ((struct devices_state *)state)->pool;
    os_mutex_lock(pool->mutex);
    for (size_t i = pool->pids.count; i-- > 0;)
        if (pool->pids.items[i] == pid)
            ARRAY_SWAP_REMOVE(pool->pids, i);
    os_mutex_unlock(pool->mutex);
}

/* Not in `open`: the environment still changes then, and the target is yet to be forked. */
static void start(struct devices_state *devices)
{
    devices->has_started = true;
    device_pool_start(devices->pool);
}

/* When attaching, the first tick starts the backends instead: all targets are known by then. */
static void after_watch(void *state)
{
    struct devices_state *devices = state;
    if (devices->has_started || !devices->context->program)
        return;
    start(devices);
    device_pool_await(devices->pool, STAGE_READING, os_clock_ns() + FIRST_WAIT_NS);
}

static void tell_of_backend(const struct device_worker *worker, const char *why, const char *fix)
{
    char what[64];
    snprintf(what, sizeof what, "devices through %s", worker->backend->name);
    recorder_unavailable(worker->pool->recorder, what, why, fix ? fix : "");
}

static bool has_device(const struct device_pool *pool, bool accelerator)
{
    for (size_t i = 0; i < pool->devices.count; i++)
        if (device_is_accelerator(&pool->devices.items[i]->identity) == accelerator)
            return true;
    return false;
}

#define HUNG_OPENING "its driver hung, or was still starting when the recording ended"

/* Says which backends failed, of the meters or of the others: in one line if no device was found.
 */
static void tell_gap(const struct device_pool *pool, bool meters, const char *gpu)
{
    bool found = has_device(pool, !meters);
    const char *fix = NULL;
    char why[2048];
    snprintf(why, sizeof why, "%s",
             meters ? "no energy meter was found" : "no GPU or NPU was found");
    for (size_t i = 0; i < pool->worker_count; i++) {
        const struct device_worker *worker = &pool->workers[i];
        bool hung = worker->stage == STAGE_OPENING;
        if (device_backend_is_meter(worker->backend) != meters || !(hung || worker->has_failed))
            continue;
        const char *reason = hung ? HUNG_OPENING : worker->lack.why.text;
        bool is_fault = hung || !worker->lack.is_absent;
        size_t length = strlen(why);
        if (found) {
            if (is_fault)
                tell_of_backend(worker, reason, worker->lack.fix);
        } else if (meters) {
            snprintf(why, sizeof why, "%s", reason);
            fix = worker->lack.fix;
        } else if (is_fault || gpu) {
            snprintf(why + length, sizeof why - length, "; %s: %s", worker->backend->name, reason);
            fix = fix ? fix : worker->lack.fix;
        }
    }
    if (!meters && gpu && strcmp(gpu, "none") == 0)
        snprintf(why, sizeof why, "--gpu none turned them off");
    if (!found)
        recorder_unavailable(pool->recorder, meters ? "energy" : "accelerators", why,
                             fix ? fix : "");
}

/* As soon as every backend has opened, so that a recording that is cut off has them too. */
static void tell_gaps(struct devices_state *devices, bool last)
{
    const struct device_pool *pool = devices->pool;
    for (size_t i = 0; i < pool->worker_count && !last; i++)
        if (pool->workers[i].stage == STAGE_OPENING)
            return;
    devices->has_told_gaps = true;
    tell_gap(pool, false, devices->context->options.gpu);
    tell_gap(pool, true, NULL);
}

static void tell_ends(const struct device_pool *pool)
{
    for (size_t i = 0; i < pool->worker_count; i++) {
        const struct device_worker *worker = &pool->workers[i];
        if (worker->stage != STAGE_LISTED && worker->stage != STAGE_READING)
            continue;
        char why[128];
        snprintf(why, sizeof why,
                 "its driver hung: a read had not returned after %.1f s, so its figures end early",
                 (double)(os_clock_ns() - worker->called_ns) / (double)NS_PER_S);
        tell_of_backend(worker, why,
                        device_backend_is_meter(worker->backend)
                            ? NULL
                            : "choose another source with --gpu, or --gpu none");
    }
    for (size_t i = 0; i < pool->devices.count; i++) {
        const struct found_device *device = pool->devices.items[i];
        if (device->tracks && !device->is_lost && !device_tracks_finish(device->tracks) &&
            !device->lack && device->owner->stage >= STAGE_CLOSING)
            recorder_unavailable(pool->recorder, device_label(device).text,
                                 "its driver gave no figures for it or for the target", "");
    }
}

static void sample(void *state, const struct tick *tick)
{
    struct devices_state *devices = state;
    struct device_pool *pool = devices->pool;
    if (!devices->has_started)
        start(devices);
    if (tick->last) {
        device_pool_stop(pool);
        device_pool_await(pool, STAGE_CLOSING, os_clock_ns() + LAST_WAIT_NS);
    } else if (devices->has_told_gaps || !tick->drain) {
        return;
    }
    os_mutex_lock(pool->mutex);
    if (!devices->has_told_gaps)
        tell_gaps(devices, tick->last);
    if (tick->last) {
        tell_ends(pool);
        pool->recorder = NULL;
    }
    os_mutex_unlock(pool->mutex);
}

static void close_devices(void *state)
{
    struct devices_state *devices = state;
    if (devices->has_started) {
        device_pool_stop(devices->pool);
        device_pool_await(devices->pool, STAGE_ENDED, os_clock_ns() + CLOSE_WAIT_NS);
    }
    device_pool_release(devices->pool);
    free(devices);
}

static void probe_this_os(const struct probe_sink *sink)
{
    size_t count;
    const struct device_backend *const *backends = device_backends_of_this_os(&count);
    devices_probe(sink, backends, count, PROBE_LIMIT_NS);
}

const struct source devices_source = {
    .name = "devices",
    .probe = probe_this_os,
    .open = open_for_this_os,
    .watch = watch,
    .after_watch = after_watch,
    .unwatch = unwatch,
    .sample = sample,
    .close = close_devices,
};
