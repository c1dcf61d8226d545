/* The lines of `doctor`: each device with its source, and each source that has none. */
#include <stdio.h>

#include "os/clock.h"
#include "os/thread.h"
#include "sources/devices/devices.h"
#include "sources/devices/pool.h"

#define CLOSE_WAIT_NS (200 * NS_PER_MS)

static void report(const struct probe_sink *sink, const char *what, bool works, const char *detail,
                   const char *fix)
{
    sink->report(sink->context, &(struct probe_result){what, works, detail, fix});
}

static void report_device(const struct probe_sink *sink, const struct device_worker *worker,
                          const struct found_device *device)
{
    static const char *const kinds[] = {[DEVICE_GPU] = "GPU",
                                        [DEVICE_NPU] = "NPU",
                                        [DEVICE_CPU] = "CPU energy",
                                        [DEVICE_DRAM] = "DRAM energy",
                                        [DEVICE_PLATFORM] = "platform energy"};
    const char *remark = device->is_lost ? "it was lost when it was read" : device->lack;
    char detail[1024];
    snprintf(detail, sizeof detail, "%s, through %s%s%s", device_label(device).text,
             worker->backend->name, remark ? "; " : "", remark ? remark : "");
    report(sink, kinds[device->identity.kind], !device->is_lost && worker->stage >= STAGE_READING,
           detail, device->lack_fix);
}

static void report_backend(const struct probe_sink *sink, const struct device_worker *worker)
{
    const struct device_pool *pool = worker->pool;
    bool owns_any = false;
    for (size_t i = 0; i < pool->devices.count; i++) {
        if (pool->devices.items[i]->owner == worker) {
            report_device(sink, worker, pool->devices.items[i]);
            owns_any = true;
        }
    }
    char what[64];
    snprintf(what, sizeof what, "source %s", worker->backend->name);
    if (worker->has_failed)
        report(sink, what, false, worker->lack.why.text, worker->lack.fix);
    else if (worker->stage < STAGE_READING)
        report(sink, what, false, "its driver hung: it did not answer in time",
               "see the system's log for faults of the driver, or restart the machine");
    else if (!owns_any)
        report(sink, what, true,
               worker->backend->supplements ? "adds figures to the devices above"
                                            : "has only the devices above; --gpu can choose it",
               NULL);
}

void devices_probe(const struct probe_sink *sink, const struct device_backend *const *backends,
                   size_t count, int64_t limit_ns)
{
    struct device_pool *pool = device_pool_create(backends, count, NULL, NULL, NS_PER_S);
    if (!pool) {
        report(sink, "devices", false, "out of memory", NULL);
        return;
    }
    device_pool_start(pool);
    device_pool_await(pool, STAGE_READING, os_clock_ns() + limit_ns);
    os_mutex_lock(pool->mutex);
    for (size_t i = 0; i < pool->worker_count; i++)
        report_backend(sink, &pool->workers[i]);
    os_mutex_unlock(pool->mutex);
    device_pool_stop(pool);
    device_pool_await(pool, STAGE_ENDED, os_clock_ns() + CLOSE_WAIT_NS);
    device_pool_release(pool);
}
