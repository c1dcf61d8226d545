/* What the lifetime totals count, and the labels that tell their series apart. */
#pragma once

#include "base/common.h"

enum total_label {
    LABEL_TARGET,
    LABEL_CONTAINER, /* its id */
    LABEL_CONTAINER_NAME,
    LABEL_POD,
    LABEL_POD_UID,
    LABEL_NAMESPACE,
    LABEL_MODEL,
    LABEL_PROVIDER, /* the session's first */
    LABEL_DEVICE,   /* its key, such as a PCI address */
    LABEL_DEVICE_KIND,
    LABEL_DEVICE_NAME,
    LABEL_ENGINE,
    LABEL_CLOCK,
    LABEL_WHAT,
    LABEL_VERSION,
    TOTAL_LABELS,
};

/* A peak comes just after what it is the peak of. */
enum total_kind {
    /* By target, model and provider. */
    TOTAL_INFERENCE_DURATION, /* the histogram, of those that succeeded */
    TOTAL_INFERENCE_DURATION_PEAK,
    TOTAL_INFERENCES, /* all that returned */
    TOTAL_INFERENCE_FAILURES,
    TOTAL_INFERENCES_UNFINISHED,
    TOTAL_INFERENCE_CPU,
    TOTAL_INFERENCE_WAIT,
    TOTAL_POOL_IDLE_CPU,
    TOTAL_SESSIONS,
    TOTAL_SESSIONS_CREATED,
    TOTAL_SESSION_FAILURES,
    TOTAL_SESSION_CREATION_TIME,
    /* By target: its processes, summed. */
    TOTAL_PROCESSES,
    TOTAL_PROCESSES_SEEN,
    TOTAL_TARGET_EXITS,
    TOTAL_PROCESS_CPU,
    TOTAL_PROCESS_CPU_PEAK,
    TOTAL_PROCESS_WAIT,
    TOTAL_PROCESS_SWITCHES,
    TOTAL_PROCESS_RSS,
    TOTAL_PROCESS_RSS_PEAK,
    TOTAL_PROCESS_VMS,
    TOTAL_PROCESS_PSS,
    TOTAL_PROCESS_PRIVATE,
    TOTAL_PROCESS_THREADS,
    TOTAL_PROCESS_HANDLES,
    TOTAL_PROCESS_FAULTS,
    TOTAL_PROCESS_MAJOR_FAULTS,
    TOTAL_PROCESS_IO_READ,
    TOTAL_PROCESS_IO_WRITE,
    TOTAL_PROCESS_DISK_READ,
    TOTAL_PROCESS_DISK_WRITE,
    /* By device. The "own" ones are the share of all targets together. */
    TOTAL_DEVICE_BUSY,
    TOTAL_DEVICE_ENGINE_BUSY,
    TOTAL_DEVICE_UTILIZATION,
    TOTAL_DEVICE_UTILIZATION_PEAK,
    TOTAL_DEVICE_MEMORY_USED,
    TOTAL_DEVICE_MEMORY_PEAK,
    TOTAL_DEVICE_MEMORY_LIMIT,
    TOTAL_DEVICE_TEMPERATURE,
    TOTAL_DEVICE_POWER,
    TOTAL_DEVICE_POWER_PEAK,
    TOTAL_DEVICE_ENERGY,
    TOTAL_DEVICE_CLOCK,
    TOTAL_DEVICE_OWN_BUSY,
    TOTAL_DEVICE_OWN_MEMORY,
    /* The machine, and the recording's cgroup. */
    TOTAL_MACHINE_CPUS,
    TOTAL_MACHINE_CPU,
    TOTAL_MACHINE_MEMORY_USED,
    TOTAL_MACHINE_MEMORY_LIMIT,
    TOTAL_CGROUP_CPU_LIMIT,
    TOTAL_CGROUP_THROTTLED,
    TOTAL_CGROUP_MEMORY_USED,
    TOTAL_CGROUP_MEMORY_LIMIT,
    /* Our own health. */
    TOTAL_BUILD_INFO,
    TOTAL_START_TIME,
    TOTAL_RECORDING,
    TOTAL_LAST_FLUSH_TIME,
    TOTAL_SAMPLING_PERIOD,
    TOTAL_SAMPLES,
    TOTAL_LATE_SAMPLES,
    TOTAL_DROPPED_EVENTS,
    TOTAL_LOST_CHUNKS,
    TOTAL_UNAVAILABLE,
    TOTAL_LABEL_OVERFLOWS,
    TOTAL_AGENT_CPU,
    TOTAL_AGENT_RSS,
    /* For totals_report(). */
    TOTAL_SNAPSHOTS,       /* saved in the flight recorder's folder */
    TOTAL_EXPORTS,         /* requests that were accepted, by what they held */
    TOTAL_EXPORT_FAILURES, /* likewise, those that were given up */
    TOTAL_EXPORT_DROPS,    /* spans or points that were never delivered */
    TOTAL_KINDS,
};

enum total_type {
    TYPE_COUNTER,
    TYPE_GAUGE,
    TYPE_HISTOGRAM,
};

struct total_description {
    const char *name; /* Prometheus's, such as "inferspy_process_cpu_seconds_total" */
    enum total_type type;
    const char *unit; /* in UCUM, as OpenTelemetry has it: s, By, J, W, Cel, Hz, 1 or {thing} */
    const char *help;
};

const struct total_description *total_describe(enum total_kind kind);
/* Prometheus's name for it. */
const char *total_label_name(enum total_label label);
