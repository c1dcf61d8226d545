/* The machine's CPUs, memory, disks and network, from four files of /proc. */
#include "sources/system/system.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sources/linux/kernel_file.h"
#include "sources/system/linux/devices.h"
#include "sources/system/linux/whole_file.h"
#include "sources/system/meter.h"

/* The cost of /proc/stat grows with the CPUs, so each this many more slow its lane by one step. */
#define CPUS_A_STEP 32
#define SLOWEST_CPU_LANE_NS NS_PER_S

static const char mount_fix[] =
    "mount /proc and /sys, or set INFERSPY_SYSROOT to a folder that holds them";

enum {
    PART_CPU,
    PART_MEMORY,
    PART_DISK,
    PART_NETWORK,
    PARTS
};

struct cpu {
    uint32_t track;
    bool online;
    char name[8];
};

struct system {
    struct recorder *recorder;
    struct buffer text;
    struct {
        int descriptor;
        struct lane lane;
        uint32_t tracks[2];
    } parts[PARTS];
    ARRAY(struct cpu) cpus; /* by number */
    struct devices disks, interfaces;
};

static struct cpu *cpu_numbered(struct system *system, size_t number)
{
    if (!ARRAY_RESERVE(system->cpus, number + 1) || !system->cpus.items)
        return NULL;
    for (; system->cpus.count <= number; system->cpus.count++) {
        struct cpu *cpu = &system->cpus.items[system->cpus.count];
        *cpu = (struct cpu){0};
        snprintf(cpu->name, sizeof cpu->name, "%u", (uint16_t)system->cpus.count);
    }
    return &system->cpus.items[number];
}

static bool read_cpus(struct system *system, const char *text, struct reading *reading,
                      uint32_t *tracks)
{
    bool found = false;
    reading->step_ns = PROC_CPU_STEP_NS;
    for (struct proc_cpu line; proc_stat_next_cpu(&text, &line);) {
        struct cpu *cpu = NULL;
        if (line.number == PROC_ALL_CPUS) {
            found = true;
            reading->instance = "";
            meter_add(reading, &tracks[0], METRIC_CPU_TIME, line.busy_ns);
        } else if ((cpu = cpu_numbered(system, (size_t)line.number))) {
            cpu->online = true;
            reading->instance = cpu->name;
            meter_add(reading, &cpu->track, METRIC_CPU_TIME, line.busy_ns);
        }
    }
    for (size_t i = 0; system->cpus.items && i < system->cpus.count; i++) {
        if (!system->cpus.items[i].online)
            meter_end(reading, &system->cpus.items[i].track);
        system->cpus.items[i].online = false;
    }
    return found;
}

static bool read_memory(struct system *system, const char *text, struct reading *reading,
                        uint32_t *tracks)
{
    (void)system;
    struct proc_memory memory;
    if (!proc_meminfo_parse(text, &memory))
        return false;
    meter_add(reading, &tracks[0], METRIC_MEMORY_USED, memory.used_bytes);
    meter_add(reading, &tracks[1], METRIC_MEMORY_TOTAL, memory.total_bytes);
    return true;
}

static bool read_disks(struct system *system, const char *text, struct reading *reading,
                       uint32_t *tracks)
{
    if (!devices_update_disks(&system->disks, text))
        return false;
    meter_add(reading, &tracks[0], METRIC_DISK_READ, system->disks.bytes[0]);
    meter_add(reading, &tracks[1], METRIC_DISK_WRITE, system->disks.bytes[1]);
    return true;
}

static bool read_network(struct system *system, const char *text, struct reading *reading,
                         uint32_t *tracks)
{
    if (!devices_update_network(&system->interfaces, text))
        return false;
    meter_add(reading, &tracks[0], METRIC_NET_RX, system->interfaces.bytes[0]);
    meter_add(reading, &tracks[1], METRIC_NET_TX, system->interfaces.bytes[1]);
    return true;
}

static const struct part {
    const char *what, *path;
    int64_t period_ns;
    bool (*read)(struct system *system, const char *text, struct reading *reading,
                 uint32_t *tracks);
    const char *lack, *lack_fix; /* for when `read` finds nothing */
} parts[PARTS] = {
    [PART_CPU] = {"system CPU", "/proc/stat", 200 * NS_PER_MS, read_cpus, "has no CPU times",
                  mount_fix},
    [PART_MEMORY] = {"system memory", "/proc/meminfo", 500 * NS_PER_MS, read_memory,
                     "lacks MemTotal or MemAvailable", mount_fix},
    [PART_DISK] = {"system disk I/O", "/proc/diskstats", NS_PER_S, read_disks,
                   "lists no disk that /sys/block shows as hardware",
                   "if this machine has a disk, mount /sys"},
    [PART_NETWORK] = {"system network I/O", "/proc/net/dev", NS_PER_S, read_network,
                      "lists no interface besides loopback",
                      "to see the host's traffic, run in its network namespace"},
};

/* NULL if it worked; otherwise the fix, with the cause in `error`. */
static const char *read_part(struct system *system, size_t index, int64_t now_ns,
                             struct error *error)
{
    const struct part *part = &parts[index];
    int *descriptor = &system->parts[index].descriptor;
    if (*descriptor < 0)
        *descriptor = kernel_file_open("%s", part->path);
    const char *text = *descriptor < 0 ? NULL : whole_file_read(*descriptor, &system->text);
    if (!text) {
        error_set(error, "cannot read %s: %s", part->path, strerror(errno));
        return mount_fix;
    }
    struct reading reading = {.recorder = system->recorder,
                              .scope = SCOPE_SYSTEM,
                              .source = part->path,
                              .time_ns = now_ns,
                              .resolution_ns = system->parts[index].lane.period_ns,
                              .restates = system->parts[index].lane.was_repaced};
    if (part->read(system, text, &reading, system->parts[index].tracks))
        return NULL;
    error_set(error, "%s %s", part->path, part->lack);
    return part->lack_fix;
}

static struct system *system_create(struct error *error)
{
    struct system *system = calloc(1, sizeof *system);
    if (!system) {
        error_no_memory(error);
        return NULL;
    }
    for (size_t i = 0; i < PARTS; i++)
        system->parts[i].descriptor = -1;
    return system;
}

static void *system_open(struct source_context *context, struct error *error)
{
    struct system *system = system_create(error);
    if (!system)
        return NULL;
    for (size_t i = 0; i < PARTS; i++)
        system->parts[i].lane = lane_every(context, parts[i].period_ns);
    /* There is no recorder yet, so this only counts the CPUs. */
    read_part(system, PART_CPU, 0, NULL);
    int64_t steps = ((int64_t)system->cpus.count + CPUS_A_STEP - 1) / CPUS_A_STEP;
    int64_t period_ns = min_i64(max_i64(1, steps) * parts[PART_CPU].period_ns, SLOWEST_CPU_LANE_NS);
    system->parts[PART_CPU].lane = lane_every(context, period_ns);
    system->recorder = context->recorder;
    return system;
}

static void system_sample(void *state, const struct tick *tick)
{
    struct system *system = state;
    for (size_t i = 0; i < PARTS; i++) {
        if (!lane_is_due(&system->parts[i].lane, tick))
            continue;
        struct error error;
        const char *fix = read_part(system, i, tick->now_ns, &error);
        if (fix)
            recorder_unavailable(system->recorder, parts[i].what, error.text, fix);
    }
}

static void system_close(void *state)
{
    struct system *system = state;
    if (!system)
        return;
    for (size_t i = 0; i < PARTS; i++)
        kernel_file_close(&system->parts[i].descriptor);
    buffer_free(&system->text);
    free(system->cpus.items);
    free(system->disks.known.items);
    free(system->interfaces.known.items);
    free(system);
}

static void system_probe(const struct probe_sink *sink)
{
    struct error error;
    struct system *system = system_create(&error);
    for (size_t i = 0; i < PARTS; i++) {
        const char *fix = system ? read_part(system, i, 0, &error) : NULL;
        bool works = system && !fix;
        sink->report(
            sink->context,
            &(struct probe_result){parts[i].what, works, works ? parts[i].path : error.text, fix});
    }
    system_close(system);
}

const struct source system_source = {
    .name = "system",
    .probe = system_probe,
    .open = system_open,
    .sample = system_sample,
    .close = system_close,
};
