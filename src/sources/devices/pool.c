#include "sources/devices/pool.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/thread.h"

/* How long a backend waits for the better ones to list their devices, and how much of that is
 * left once the recording has ended. */
#define TURN_WAIT_NS (2 * NS_PER_S)
#define TURN_WAIT_AT_END_NS (200 * NS_PER_MS)

bool device_backend_is_meter(const struct device_backend *backend)
{
    return strcmp(backend->name, "rapl") == 0 || strcmp(backend->name, "energy-meter") == 0;
}

bool device_is_accelerator(const struct device_identity *identity)
{
    return identity->kind == DEVICE_GPU || identity->kind == DEVICE_NPU;
}

struct device_label device_label(const struct found_device *device)
{
    struct device_label label;
    snprintf(label.text, sizeof label.text, "%s (%s)", device->identity.name, device->identity.id);
    return label;
}

static void destroy(struct device_pool *pool)
{
    for (size_t i = 0; i < pool->devices.count; i++) {
        free(pool->devices.items[i]->tracks);
        free(pool->devices.items[i]);
    }
    for (size_t i = 0; i < pool->worker_count; i++)
        os_event_destroy(pool->workers[i].wake);
    free(pool->devices.items);
    free(pool->pids.items);
    os_event_destroy(pool->progress);
    os_mutex_destroy(pool->mutex);
    free(pool);
}

static void unlock_and_let_go(struct device_pool *pool)
{
    bool is_last = --pool->holders == 0;
    os_mutex_unlock(pool->mutex);
    if (is_last)
        destroy(pool);
}

struct device_pool *device_pool_create(const struct device_backend *const *backends, size_t count,
                                       const char *gpu, struct recorder *recorder,
                                       int64_t period_ns)
{
    struct device_pool *pool = calloc(1, sizeof *pool + count * sizeof *pool->workers);
    if (!pool)
        return NULL;
    pool->mutex = os_mutex_create();
    pool->progress = os_event_create();
    pool->holders = 1;
    pool->recorder = recorder;
    pool->period_ns = period_ns;
    pool->stop_ns = UNKNOWN;
    bool is_whole = pool->mutex && pool->progress;
    for (size_t i = 0; i < count && is_whole; i++) {
        if (gpu && strcmp(gpu, backends[i]->name) != 0 && !device_backend_is_meter(backends[i]))
            continue;
        struct device_worker *worker = &pool->workers[pool->worker_count++];
        worker->pool = pool;
        worker->backend = backends[i];
        worker->wake = os_event_create();
        is_whole = worker->wake != NULL;
    }
    if (is_whole)
        return pool;
    destroy(pool);
    return NULL;
}

/* From here down to run_worker, functions are called with the mutex held. */

static void wake_all(struct device_pool *pool)
{
    for (size_t i = 0; i < pool->worker_count; i++)
        os_event_signal(pool->workers[i].wake);
    os_event_signal(pool->progress);
}

static void reach(struct device_worker *worker, enum worker_stage stage)
{
    worker->stage = stage;
    wake_all(worker->pool);
}

static void rest(struct device_pool *pool, struct os_event *event, int64_t deadline_ns)
{
    os_mutex_unlock(pool->mutex);
    os_event_wait(event, deadline_ns);
    os_mutex_lock(pool->mutex);
}

static void await_turn(struct device_worker *worker)
{
    struct device_pool *pool = worker->pool;
    /* A supplement has to see what the owner gives. */
    enum worker_stage needed = worker->backend->supplements ? STAGE_READING : STAGE_LISTED;
    int64_t deadline_ns = os_clock_ns() + TURN_WAIT_NS;
    for (const struct device_worker *better = pool->workers; better < worker; better++) {
        while (better->stage < needed && !device_backend_is_meter(better->backend)) {
            if (pool->stop_ns != UNKNOWN)
                deadline_ns = min_i64(deadline_ns, pool->stop_ns + TURN_WAIT_AT_END_NS);
            if (os_clock_ns() >= deadline_ns)
                return;
            rest(pool, worker->wake, deadline_ns);
        }
    }
}

/* Drivers differ in the case of their hex digits. */
static bool has_key(const struct found_device *device, const char *key)
{
    for (size_t i = 0; i < device->key_count; i++) {
        const unsigned char *a = (const void *)device->keys[i], *b = (const void *)key;
        for (; *a && tolower(*a) == tolower(*b); b++)
            a++;
        if (!*a && !*b)
            return true;
    }
    return false;
}

static void learn_key(struct found_device *device, const char *key)
{
    if (*key && device->key_count < DEVICE_KEYS_MAX && !has_key(device, key))
        text_copy(device->keys[device->key_count++], sizeof *device->keys, key);
}

static struct found_device *find_device(const struct device_worker *worker,
                                        const struct device_identity *identity)
{
    for (size_t i = 0; i < worker->pool->devices.count; i++) {
        struct found_device *device = worker->pool->devices.items[i];
        if (device->owner != worker && device_is_accelerator(identity) &&
            device_is_accelerator(&device->identity) &&
            (has_key(device, identity->id) || has_key(device, identity->other_id)))
            return device;
    }
    return NULL;
}

static struct found_device *add_device(struct device_worker *worker,
                                       const struct device_identity *identity)
{
    static const char *const kinds[] = {[DEVICE_GPU] = "gpu",
                                        [DEVICE_NPU] = "npu",
                                        [DEVICE_CPU] = "cpu",
                                        [DEVICE_DRAM] = "dram",
                                        [DEVICE_PLATFORM] = "platform"};
    struct device_pool *pool = worker->pool;
    struct found_device *device = calloc(1, sizeof *device);
    if (!device || !ARRAY_PUSH(pool->devices, device)) {
        free(device);
        device = NULL;
    } else {
        device->identity = *identity;
        device->owner = worker;
    }
    if (!pool->recorder)
        return device;
    const struct definition definition = {
        .kind = DEFINITION_DEVICE,
        .device = {kinds[identity->kind], identity->id, identity->name, worker->backend->name}};
    if (device)
        device->tracks =
            device_tracks_create(pool->recorder, recorder_define(pool->recorder, &definition));
    if (!device || !device->tracks)
        recorder_unavailable(pool->recorder, "some devices", "out of memory", "");
    return device;
}

/* Returns whether there is anything for this backend to read. */
static bool claim_devices(struct device_worker *worker, const struct device_identity *identities,
                          size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (device_is_accelerator(&identities[i])) {
            await_turn(worker);
            break;
        }
    bool reads_any = false;
    for (size_t i = 0; i < count; i++) {
        struct found_device *device = find_device(worker, &identities[i]);
        if (!device && !(device = add_device(worker, &identities[i])))
            continue;
        learn_key(device, identities[i].id);
        learn_key(device, identities[i].other_id);
        /* A better backend that came too late to own the device still adds to it. */
        if (device->owner < worker && !worker->backend->supplements)
            continue;
        worker->links[i] = (struct device_link){
            .device = device,
            .period_ns = max_i64(worker->pool->period_ns, identities[i].min_period_ns)};
        reads_any = true;
    }
    worker->link_count = count;
    return reads_any;
}

static void lose_device(struct device_worker *worker, struct device_link *link, int64_t time_ns)
{
    struct found_device *device = link->device;
    struct recorder *recorder = worker->pool->recorder;
    link->device = NULL;
    if (device->owner != worker)
        return;
    device->is_lost = true;
    if (!recorder || !device->tracks)
        return;
    device_tracks_finish(device->tracks);
    device_tracks_retire(device->tracks, time_ns);
    recorder_unavailable(recorder, device_label(device).text,
                         "the device was lost during the recording, so its figures end there",
                         "see the system's log for a reset or a removal");
}

static void tell_lack(struct device_worker *worker, struct device_link *link,
                      const struct device_reading *reading)
{
    link->told_lack = true;
    if (link->device->owner == worker) {
        link->device->lack = reading->lack;
        link->device->lack_fix = reading->lack_fix;
    }
    if (!worker->pool->recorder)
        return;
    char what[320];
    snprintf(what, sizeof what, "some %s figures of %s", worker->backend->name,
             device_label(link->device).text);
    recorder_unavailable(worker->pool->recorder, what, reading->lack,
                         reading->lack_fix ? reading->lack_fix : "");
}

static void read_device(struct device_worker *worker, void *state, size_t index,
                        struct device_request request)
{
    struct device_pool *pool = worker->pool;
    struct device_link *link = &worker->links[index];
    struct found_device *device = link->device;
    bool owns = device->owner == worker;
    if (!owns && !device->is_awake)
        return;
    struct device_reading reading = device_reading_unknown();
    worker->called_ns = request.now_ns = os_clock_ns();
    request.left_out = device_is_accelerator(&device->identity) ? pool->left_out : 0;
    os_mutex_unlock(pool->mutex);
    enum device_state result = worker->backend->read(state, index, &request, &reading);
    device_reading_leave_out(&reading, request.left_out);
    os_mutex_lock(pool->mutex);
    /* Taken under the mutex, so that two backends' times for one device are in order. */
    int64_t time_ns = os_clock_ns();
    if (result == DEVICE_LOST || device->is_lost) {
        lose_device(worker, link, time_ns);
        return;
    }
    if (owns)
        device->is_awake = result == DEVICE_READ;
    if (reading.lack && !link->told_lack)
        tell_lack(worker, link, &reading);
    if (pool->recorder && device->tracks)
        device_tracks_add(device->tracks,
                          &(struct device_delivery){.reading = &reading,
                                                    .is_asleep = owns && result == DEVICE_ASLEEP,
                                                    .time_ns = time_ns,
                                                    .resolution_ns = link->period_ns,
                                                    .source = worker->backend->name});
}

/* Reads the devices that are due, or all. Returns when the next is due; OS_FOREVER if none is. */
static int64_t read_round(struct device_worker *worker, void *state, bool all,
                          struct device_request request)
{
    int64_t next_ns = OS_FOREVER, round_ns = os_clock_ns();
    for (size_t i = 0; i < worker->link_count; i++) {
        struct device_link *link = &worker->links[i];
        if (link->device && link->device->is_lost)
            link->device = NULL;
        if (link->device && (all || round_ns >= link->due_ns)) {
            /* Devices that are read together stay together, and share a wake-up. After a slow
             * read there is a full rest, never a burst to catch up. */
            link->due_ns = round_ns + link->period_ns;
            read_device(worker, state, i, request);
            int64_t now_ns = os_clock_ns();
            if (now_ns >= link->due_ns || link->period_ns > worker->pool->period_ns)
                link->due_ns = now_ns + link->period_ns;
        }
        if (link->device)
            next_ns = min_i64(next_ns, link->due_ns);
    }
    return next_ns;
}

static void read_until_stopped(struct device_worker *worker, void *state)
{
    struct device_pool *pool = worker->pool;
    ARRAY(int32_t) pids = {0};
    for (;;) {
        /* If memory runs out, the list from before has to do. */
        if (ARRAY_RESERVE(pids, pool->pids.count))
            for (pids.count = 0; pids.count < pool->pids.count; pids.count++)
                pids.items[pids.count] = pool->pids.items[pids.count];
        bool is_last = pool->stop_ns != UNKNOWN;
        int64_t next_ns =
            read_round(worker, state, is_last,
                       (struct device_request){.pids = pids.items, .pid_count = pids.count});
        if (is_last || next_ns == OS_FOREVER)
            break;
        if (worker->stage < STAGE_READING)
            reach(worker, STAGE_READING);
        if (pool->stop_ns == UNKNOWN)
            rest(pool, worker->wake, next_ns);
    }
    free(pids.items);
}

static void run_worker(void *argument)
{
    struct device_worker *worker = argument;
    struct device_pool *pool = worker->pool;
    struct device_identity identities[DEVICES_MAX] = {0};
    struct backend_lack lack = {0};
    size_t count = 0;
    void *state = worker->backend->open(identities, &count, &lack);

    os_mutex_lock(pool->mutex);
    if (state) {
        bool reads_any = claim_devices(worker, identities, count);
        reach(worker, STAGE_LISTED);
        if (reads_any)
            read_until_stopped(worker, state);
        reach(worker, STAGE_CLOSING);
        os_mutex_unlock(pool->mutex);
        worker->backend->close(state);
        os_mutex_lock(pool->mutex);
    } else {
        worker->has_failed = true;
        worker->lack = lack;
    }
    reach(worker, STAGE_ENDED);
    unlock_and_let_go(pool);
}

void device_pool_start(struct device_pool *pool)
{
    os_mutex_lock(pool->mutex);
    for (size_t i = 0; i < pool->worker_count; i++) {
        struct device_worker *worker = &pool->workers[i];
        worker->called_ns = os_clock_ns();
        if (os_thread_start_detached(worker->backend->name, run_worker, worker)) {
            pool->holders++;
            continue;
        }
        worker->has_failed = true;
        worker->stage = STAGE_ENDED;
        worker->lack.fix = "raise the limit on processes (ulimit -u)";
        error_set(&worker->lack.why, "its thread could not start");
    }
    os_mutex_unlock(pool->mutex);
}

void device_pool_await(struct device_pool *pool, enum worker_stage stage, int64_t deadline_ns)
{
    os_mutex_lock(pool->mutex);
    for (size_t i = 0; i < pool->worker_count; i++)
        while (pool->workers[i].stage < stage && os_clock_ns() < deadline_ns)
            rest(pool, pool->progress, deadline_ns);
    os_mutex_unlock(pool->mutex);
}

void device_pool_stop(struct device_pool *pool)
{
    os_mutex_lock(pool->mutex);
    if (pool->stop_ns == UNKNOWN)
        pool->stop_ns = os_clock_ns();
    wake_all(pool);
    os_mutex_unlock(pool->mutex);
}

void device_pool_release(struct device_pool *pool)
{
    os_mutex_lock(pool->mutex);
    pool->recorder = NULL;
    unlock_and_let_go(pool);
}
