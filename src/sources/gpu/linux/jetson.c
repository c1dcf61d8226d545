#include "sources/gpu/linux/jetson.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "formats/meters.h"
#include "formats/scan.h"
#include "sources/linux/sysfs_value.h"

#define DEVFREQ "/sys/class/devfreq"
#define THERMAL "/sys/class/thermal"
#define ENTRIES_MAX 64
#define FULL_LOAD 1000

/* The last two are "" where the board has none. */
struct jetson {
    char device[SYSFS_FOLDER_SIZE], devfreq[SYSFS_FOLDER_SIZE], thermal[SYSFS_FOLDER_SIZE];
};

/* Other makers' nodes are named "gpu" too, but have no load file. */
static bool is_gpu(const char *device)
{
    static const char *const nodes[] = {"gpu", "gp10b", "gv11b", "ga10b"};
    char node[16];
    sysfs_value_line(device, "of_node/name", node, sizeof node);
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        if (strcmp(node, nodes[i]) == 0)
            return sysfs_value_number(device, "load") != UNKNOWN;
    return false;
}

static bool find_gpu(struct jetson *gpu, struct device_identity *identity)
{
    char entries[ENTRIES_MAX][SYSFS_NAME_SIZE];
    size_t count = sysfs_folder_list(DEVFREQ, "", entries, ENTRIES_MAX);
    for (size_t i = 0; i < count; i++) {
        snprintf(gpu->device, sizeof gpu->device, DEVFREQ "/%.*s/device", SYSFS_NAME_SIZE,
                 entries[i]);
        if (!is_gpu(gpu->device))
            continue;
        snprintf(gpu->devfreq, sizeof gpu->devfreq, DEVFREQ "/%.*s", SYSFS_NAME_SIZE, entries[i]);
        text_copy(identity->id, sizeof identity->id, entries[i]);
        return true;
    }
    static const char *const links[] = {"/sys/devices/gpu.0", "/sys/devices/platform/gpu.0"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        if (sysfs_value_number(links[i], "load") == UNKNOWN)
            continue;
        text_copy(gpu->device, sizeof gpu->device, links[i]);
        text_copy(identity->id, sizeof identity->id, "gpu.0");
        return true;
    }
    return false;
}

/* Its type is "GPU-therm" or "gpu-thermal". */
static void find_thermal_zone(struct jetson *gpu)
{
    char entries[ENTRIES_MAX][SYSFS_NAME_SIZE], type[32];
    size_t count = sysfs_folder_list(THERMAL, "thermal_zone", entries, ENTRIES_MAX);
    for (size_t i = 0; i < count; i++) {
        snprintf(gpu->thermal, sizeof gpu->thermal, THERMAL "/%.*s", SYSFS_NAME_SIZE, entries[i]);
        if (sysfs_value_line(gpu->thermal, "type", type, sizeof type) &&
            strncasecmp(type, "gpu", 3) == 0)
            return;
    }
    gpu->thermal[0] = '\0';
}

static void *open_jetson(struct device_identity devices[DEVICES_MAX], size_t *count,
                         struct backend_lack *lack)
{
    struct jetson *gpu = calloc(1, sizeof *gpu);
    if (!gpu) {
        error_no_memory(&lack->why);
        return NULL;
    }
    devices[0] = (struct device_identity){.kind = DEVICE_GPU, .name = "NVIDIA Jetson GPU"};
    if (!find_gpu(gpu, &devices[0])) {
        free(gpu);
        lack->is_absent = true;
        error_set(&lack->why, "there is no Jetson GPU");
        return NULL;
    }
    find_thermal_zone(gpu);
    *count = 1;
    return gpu;
}

static enum device_state read_jetson(void *state, size_t index,
                                     const struct device_request *request,
                                     struct device_reading *reading)
{
    (void)index, (void)request;
    const struct jetson *gpu = state;
    if (sysfs_folder_is_suspended(gpu->device))
        return DEVICE_ASLEEP;
    int64_t load = sysfs_value_number(gpu->device, "load");
    if (load == UNKNOWN && sysfs_folder_is_gone(gpu->device))
        return DEVICE_LOST;
    struct engine_reading *engine =
        load != UNKNOWN && load <= FULL_LOAD ? device_engine(&reading->whole, "gpu") : NULL;
    if (engine)
        engine->utilization = scan_scale(load, UTILIZATION_FULL / FULL_LOAD);
    if (gpu->devfreq[0])
        device_add_clock(reading, "graphics", sysfs_value_number(gpu->devfreq, "cur_freq"));
    char temperature[32];
    if (gpu->thermal[0] && sysfs_value_line(gpu->thermal, "temp", temperature, sizeof temperature))
        reading->temperature_mk = thermal_parse_temperature(temperature);
    return DEVICE_READ;
}

const struct device_backend jetson_backend = {
    .name = "jetson", .open = open_jetson, .read = read_jetson, .close = free};
