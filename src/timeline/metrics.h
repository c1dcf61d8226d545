/* The quantities that tracks hold. A recording stores their names, not these numbers. */
#pragma once

#include "timeline/records.h"

enum metric {
    /* Target, process and thread. CPU time is also the system's (busy time, whole and for each
     * CPU), the cgroup's and the collector's. */
    METRIC_CPU_TIME,
    METRIC_CPU_WAIT,
    /* Target and process. */
    METRIC_CONTEXT_SWITCHES,
    METRIC_RSS,
    METRIC_VMS,
    METRIC_PSS,
    METRIC_PRIVATE_BYTES, /* Windows: committed memory that no other process can share */
    METRIC_THREADS,
    METRIC_HANDLES,
    METRIC_PAGE_FAULTS,
    METRIC_MAJOR_FAULTS,
    METRIC_IO_READ, /* through any read call: files, the page cache, pipes */
    METRIC_IO_WRITE,
    /* Bytes that reached storage: target, process and system. */
    METRIC_DISK_READ,
    METRIC_DISK_WRITE,
    /* Process: malloc's bytes in use, or on Windows its committed memory. It is read at no fixed
     * pace. Session: how much of that came with it, in a track for each allocation_part. */
    METRIC_ALLOCATED,
    /* Session: its pool's CPU time between runs. */
    METRIC_IDLE_CPU_TIME,
    /* System and cgroup. A cgroup's total is its limit, and has no track if there is none. */
    METRIC_MEMORY_USED,
    METRIC_MEMORY_TOTAL,
    /* System. */
    METRIC_NET_RX,
    METRIC_NET_TX,
    /* A busy process, while runs wait for a CPU. The track has its pid, and its name as instance.
     */
    METRIC_RIVAL_CPU_TIME,
    /* Cgroup. The limit, in thousandths of a core, has no track if there is none. */
    METRIC_CPU_LIMIT,
    METRIC_CPU_PERIODS,
    METRIC_THROTTLED_PERIODS,
    METRIC_THROTTLED_TIME,
    /* A device, and the target's share of one; also METRIC_MEMORY_USED and METRIC_MEMORY_TOTAL.
     * The first two have a track for each engine, and for the instance "", the busiest. An engine
     * has whichever its driver gives; the busiest always has a busy time. */
    METRIC_BUSY_TIME,
    METRIC_UTILIZATION,
    METRIC_MEMORY_UTILIZATION,
    METRIC_SHARED_MEMORY_USED,
    METRIC_TEMPERATURE,
    METRIC_POWER,
    /* It never wraps. Where the driver's counter did, by an unknown amount, it steps back. */
    METRIC_ENERGY,
    METRIC_CLOCK,            /* a track for each clock */
    METRIC_THROTTLE_REASONS, /* bits: 1 power, 2 thermal, 4 a clock setting, 8 other */
    /* Collector. */
    METRIC_SAMPLES,
    METRIC_LATE_SAMPLES,
    METRIC_COUNT,
};

enum allocation_part {
    ALLOCATED_AT_CREATION,
    ALLOCATED_IN_FIRST_RUNS,
    ALLOCATED_FOR_NEW_SHAPES,
    ALLOCATION_PARTS,
};

/* No process has more. */
#define ALLOCATED_MAX_BYTES (INT64_C(1) << 56)

/* The instance of its track. */
const char *allocation_part_name(enum allocation_part part);

/* A track of this metric with its name, unit, kind and scope set, for the caller to complete. */
struct track_definition metric_track(enum metric metric, enum track_scope scope);

/* METRIC_COUNT for a name that this version does not know. */
enum metric metric_from_name(const char *name);
