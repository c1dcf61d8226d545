#include "timeline/metrics.h"

#include <string.h>

static const struct {
    const char *name, *unit;
    enum track_kind kind;
} metrics[METRIC_COUNT] = {
    [METRIC_CPU_TIME] = {"cpu_time", "ns", TRACK_COUNTER},
    [METRIC_CPU_WAIT] = {"cpu_wait", "ns", TRACK_COUNTER},
    [METRIC_CONTEXT_SWITCHES] = {"context_switches", "count", TRACK_COUNTER},
    [METRIC_RSS] = {"rss", "bytes", TRACK_GAUGE},
    [METRIC_VMS] = {"vms", "bytes", TRACK_GAUGE},
    [METRIC_PSS] = {"pss", "bytes", TRACK_GAUGE},
    [METRIC_PRIVATE_BYTES] = {"private_bytes", "bytes", TRACK_GAUGE},
    [METRIC_THREADS] = {"threads", "count", TRACK_GAUGE},
    [METRIC_HANDLES] = {"handles", "count", TRACK_GAUGE},
    [METRIC_PAGE_FAULTS] = {"page_faults", "count", TRACK_COUNTER},
    [METRIC_MAJOR_FAULTS] = {"major_faults", "count", TRACK_COUNTER},
    [METRIC_IO_READ] = {"io_read", "bytes", TRACK_COUNTER},
    [METRIC_IO_WRITE] = {"io_write", "bytes", TRACK_COUNTER},
    [METRIC_DISK_READ] = {"disk_read", "bytes", TRACK_COUNTER},
    [METRIC_DISK_WRITE] = {"disk_write", "bytes", TRACK_COUNTER},
    [METRIC_ALLOCATED] = {"allocated", "bytes", TRACK_GAUGE},
    [METRIC_IDLE_CPU_TIME] = {"idle_cpu_time", "ns", TRACK_COUNTER},
    [METRIC_MEMORY_USED] = {"memory_used", "bytes", TRACK_GAUGE},
    [METRIC_MEMORY_TOTAL] = {"memory_total", "bytes", TRACK_GAUGE},
    [METRIC_NET_RX] = {"net_rx", "bytes", TRACK_COUNTER},
    [METRIC_NET_TX] = {"net_tx", "bytes", TRACK_COUNTER},
    [METRIC_RIVAL_CPU_TIME] = {"rival_cpu_time", "ns", TRACK_COUNTER},
    [METRIC_CPU_LIMIT] = {"cpu_limit", "millicores", TRACK_GAUGE},
    [METRIC_CPU_PERIODS] = {"cpu_periods", "count", TRACK_COUNTER},
    [METRIC_THROTTLED_PERIODS] = {"throttled_periods", "count", TRACK_COUNTER},
    [METRIC_THROTTLED_TIME] = {"throttled_time", "ns", TRACK_COUNTER},
    [METRIC_BUSY_TIME] = {"busy_time", "ns", TRACK_COUNTER},
    [METRIC_UTILIZATION] = {"utilization", "0.01%", TRACK_GAUGE},
    [METRIC_MEMORY_UTILIZATION] = {"memory_utilization", "0.01%", TRACK_GAUGE},
    [METRIC_SHARED_MEMORY_USED] = {"shared_memory_used", "bytes", TRACK_GAUGE},
    [METRIC_TEMPERATURE] = {"temperature", "mK", TRACK_GAUGE},
    [METRIC_POWER] = {"power", "uW", TRACK_GAUGE},
    [METRIC_ENERGY] = {"energy", "uJ", TRACK_COUNTER},
    [METRIC_CLOCK] = {"clock", "Hz", TRACK_GAUGE},
    [METRIC_THROTTLE_REASONS] = {"throttle_reasons", "bits", TRACK_GAUGE},
    [METRIC_SAMPLES] = {"samples", "count", TRACK_COUNTER},
    [METRIC_LATE_SAMPLES] = {"late_samples", "count", TRACK_COUNTER},
};

struct track_definition metric_track(enum metric metric, enum track_scope scope)
{
    return (struct track_definition){
        .name = metrics[metric].name,
        .unit = metrics[metric].unit,
        .kind = metrics[metric].kind,
        .scope = scope,
    };
}

const char *allocation_part_name(enum allocation_part part)
{
    static const char *const names[ALLOCATION_PARTS] = {"creation", "first runs", "new shapes"};
    return names[part];
}

enum metric metric_from_name(const char *name)
{
    enum metric metric = 0;
    while (metric < METRIC_COUNT && strcmp(metrics[metric].name, name) != 0)
        metric++;
    return metric;
}
