/* The machine's CPUs, memory, disks and network. */
#include "sources/system/system.h"

#include <stdio.h>
#include <stdlib.h>

#include "os/windows/cpu_time.h"
#include "sources/system/meter.h"
#include "sources/system/windows/counters.h"

/* A CPU's times move in clock ticks, so reading them faster would show only the steps. */
#define FAST_PERIOD_NS (100 * NS_PER_MS)
#define DEVICE_PERIOD_NS NS_PER_S

enum {
    PART_CPU,
    PART_MEMORY,
    PART_DISK, /* from here on they can block */
    PART_NETWORK,
    PARTS
};

struct cpu {
    uint32_t track;
    int64_t busy_ns;
};

struct system {
    struct recorder *recorder; /* NULL while probing */
    struct lane lane;
    uint32_t tracks[PARTS][2];
    ARRAY(struct cpu) cpus; /* numbered through all groups */
    struct devices disks, interfaces;
};

static bool read_cpus(struct system *system, struct reading *reading, uint32_t *tracks,
                      struct error *error)
{
    reading->step_ns = windows_clock_step_ns();
    int64_t total_ns = 0;
    size_t number = 0;
    for (size_t group = 0; group < counters_cpu_groups(); group++) {
        int64_t busy_ns[CPUS_A_GROUP];
        size_t count = counters_read_cpus(group, busy_ns);
        if (!count)
            return error_set(error, "the system gives no times for processor group %zu", group);
        for (size_t i = 0; i < count; i++, number++) {
            if (number == system->cpus.count &&
                !ARRAY_PUSH(system->cpus, (struct cpu){.busy_ns = UNKNOWN}))
                return error_no_memory(error);
            /* Idle and kernel time are not read at one instant, so their difference can dip. */
            struct cpu *cpu = &system->cpus.items[number];
            cpu->busy_ns = max_i64(cpu->busy_ns, busy_ns[i]);
            if (cpu->busy_ns == UNKNOWN)
                return error_set(error, "the system gives no times for CPU %zu", number);
            char name[24];
            snprintf(name, sizeof name, "%zu", number);
            struct reading own = *reading;
            own.instance = name;
            meter_add(&own, &cpu->track, METRIC_CPU_TIME, cpu->busy_ns);
            total_ns += cpu->busy_ns;
        }
    }
    meter_add(reading, &tracks[0], METRIC_CPU_TIME, total_ns);
    return true;
}

static bool read_memory(struct system *system, struct reading *reading, uint32_t *tracks,
                        struct error *error)
{
    (void)system;
    int64_t used_bytes, total_bytes;
    if (!counters_read_memory(&used_bytes, &total_bytes))
        return error_set(error, "the system does not say how much is in use");
    meter_add(reading, &tracks[0], METRIC_MEMORY_USED, used_bytes);
    meter_add(reading, &tracks[1], METRIC_MEMORY_TOTAL, total_bytes);
    return true;
}

static bool read_disks(struct system *system, struct reading *reading, uint32_t *tracks,
                       struct error *error)
{
    if (!counters_read_disks(&system->disks, error))
        return false;
    meter_add(reading, &tracks[0], METRIC_DISK_READ, system->disks.bytes[0]);
    meter_add(reading, &tracks[1], METRIC_DISK_WRITE, system->disks.bytes[1]);
    return true;
}

static bool read_network(struct system *system, struct reading *reading, uint32_t *tracks,
                         struct error *error)
{
    if (!counters_read_network(&system->interfaces, error))
        return false;
    meter_add(reading, &tracks[0], METRIC_NET_RX, system->interfaces.bytes[0]);
    meter_add(reading, &tracks[1], METRIC_NET_TX, system->interfaces.bytes[1]);
    return true;
}

static const struct part {
    const char *what, *source;
    bool (*read)(struct system *system, struct reading *reading, uint32_t *tracks,
                 struct error *error);
    const char *fix;
} parts[PARTS] = {
    [PART_CPU] = {"system CPU", "NtQuerySystemInformation", read_cpus, ""},
    [PART_MEMORY] = {"system memory", "GlobalMemoryStatusEx", read_memory, ""},
    [PART_DISK] = {"system disk I/O", "IOCTL_DISK_PERFORMANCE", read_disks,
                   "run diskperf -y as an administrator"},
    [PART_NETWORK] = {"system network I/O", "GetIfTable2", read_network,
                      "enable a network adapter"},
};

static const char *fix_for(size_t part)
{
    return windows_wine_version() ? "run on Windows itself, not under Wine" : parts[part].fix;
}

static bool read_part(struct system *system, size_t part, int64_t now_ns, struct error *error)
{
    struct reading reading = {
        .recorder = system->recorder,
        .scope = SCOPE_SYSTEM,
        .source = parts[part].source,
        .time_ns = now_ns,
        .resolution_ns = part < PART_DISK ? system->lane.period_ns : DEVICE_PERIOD_NS,
        .restates = part < PART_DISK && system->lane.was_repaced,
    };
    return parts[part].read(system, &reading, system->tracks[part], error);
}

static void record_parts(struct system *system, size_t first, size_t end, int64_t now_ns)
{
    for (size_t part = first; part < end; part++) {
        struct error error;
        if (!read_part(system, part, now_ns, &error))
            recorder_unavailable(system->recorder, parts[part].what, error.text, fix_for(part));
    }
}

static void *system_open(struct source_context *context, struct error *error)
{
    struct system *system = calloc(1, sizeof *system);
    if (!system) {
        error_no_memory(error);
        return NULL;
    }
    system->recorder = context->recorder;
    system->lane = lane_every(context, FAST_PERIOD_NS);
    return system;
}

static void system_sample(void *state, const struct tick *tick)
{
    struct system *system = state;
    /* By the last tick, the background thread has stopped. */
    if (lane_is_due(&system->lane, tick))
        record_parts(system, PART_CPU, tick->last ? PARTS : PART_DISK, tick->now_ns);
}

static int64_t system_background(void *state, int64_t now_ns)
{
    record_parts(state, PART_DISK, PARTS, now_ns);
    return now_ns + DEVICE_PERIOD_NS;
}

static void free_lists(struct system *system)
{
    free(system->cpus.items);
    free(system->disks.known.items);
    free(system->interfaces.known.items);
}

static void system_close(void *state)
{
    free_lists(state);
    free(state);
}

static void system_probe(const struct probe_sink *sink)
{
    struct system system = {0};
    for (size_t part = 0; part < PARTS; part++) {
        struct error error;
        bool works = read_part(&system, part, 0, &error);
        sink->report(sink->context, &(struct probe_result){parts[part].what, works,
                                                           works ? parts[part].source : error.text,
                                                           works ? NULL : fix_for(part)});
    }
    free_lists(&system);
}

const struct source system_source = {
    .name = "system",
    .probe = system_probe,
    .open = system_open,
    .sample = system_sample,
    .background = system_background,
    .close = system_close,
};
