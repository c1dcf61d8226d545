#include "sources/npu/linux/npu.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/meters.h"
#include "formats/scan.h"
#include "sources/linux/kernel_file.h"
#include "sources/linux/sysfs_value.h"

#define ACCEL "/sys/class/accel"
#define RKNPU_DRIVER "/sys/bus/platform/drivers/RKNPU"
#define RKNPU_DEBUG "/sys/kernel/debug/rknpu"

struct npu {
    enum device_state (*read)(struct npu *npu, struct device_reading *reading);
    char folder[SYSFS_FOLDER_SIZE];
    int64_t busy_ns; /* the largest so far */
};

/* None of these files wakes it. */
static enum device_state read_intel(struct npu *npu, struct device_reading *reading)
{
    bool is_asleep = sysfs_folder_is_suspended(npu->folder);
    int64_t busy_ns = scan_scale(sysfs_value_number(npu->folder, "npu_busy_time_us"), 1000);
    if (busy_ns == UNKNOWN && errno == ENOENT) {
        reading->lack = "this intel_vpu driver does not count busy time";
        reading->lack_fix = "use a newer kernel";
    }
    reading->whole.memory_used_bytes = sysfs_value_number(npu->folder, "npu_memory_utilization");
    int64_t mhz = sysfs_value_number(npu->folder, "npu_current_frequency_mhz");
    device_add_clock(reading, "npu", scan_scale(mhz, 1000000));
    if (busy_ns == UNKNOWN && sysfs_folder_is_gone(npu->folder))
        return DEVICE_LOST;
    struct engine_reading *engine =
        busy_ns != UNKNOWN ? device_engine(&reading->whole, "npu") : NULL;
    if (engine)
        engine->busy_ns = npu->busy_ns = busy_ns > npu->busy_ns ? busy_ns : npu->busy_ns;
    return is_asleep ? DEVICE_ASLEEP : DEVICE_READ;
}

static bool find_intel(const char *entry, struct npu *npu, struct device_identity *device)
{
    static const char slot_key[] = "PCI_SLOT_NAME=";
    char uevent[1024];
    snprintf(npu->folder, sizeof npu->folder, ACCEL "/%.*s/device", SYSFS_NAME_SIZE, entry);
    kernel_file_read_once(uevent, sizeof uevent, "%s/uevent", npu->folder);
    if (!strstr(uevent, "DRIVER=intel_vpu\n"))
        return false;
    npu->read = read_intel;
    /* Reading the busy time takes the lock that submitting a job needs. */
    *device = (struct device_identity){
        .kind = DEVICE_NPU, .name = "Intel NPU", .min_period_ns = NS_PER_S};
    const char *slot = strstr(uevent, slot_key);
    const char *id = slot ? slot + strlen(slot_key) : entry;
    text_copy_bytes(device->id, sizeof device->id, id, strcspn(id, "\n"));
    return true;
}

static enum device_state read_rockchip(struct npu *npu, struct device_reading *reading)
{
    char text[256];
    if (!sysfs_value_line(RKNPU_DEBUG, "load", text, sizeof text)) {
        bool is_missing = errno == ENOENT;
        reading->lack = is_missing ? "there is no " RKNPU_DEBUG "/load"
                                   : "only root may read " RKNPU_DEBUG "/load";
        reading->lack_fix =
            is_missing ? "sudo mount -t debugfs none /sys/kernel/debug" : "run as root";
        return sysfs_folder_is_gone(npu->folder) ? DEVICE_LOST : DEVICE_READ;
    }
    int64_t percent[RKNPU_CORES_MAX];
    size_t count = rknpu_parse_load(text, percent);
    for (size_t i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "core%zu", i);
        struct engine_reading *engine = device_engine(&reading->whole, name);
        if (engine)
            engine->utilization = percent[i] * (UTILIZATION_FULL / 100);
    }
    reading->whole.window_ns = NS_PER_S;
    if (!count)
        reading->lack = RKNPU_DEBUG "/load is not in a known form";
    /* The driver powers the NPU up to tell its clock, so an idle one is not asked. The load is of
     * the last second, and still stands once it sleeps. */
    bool was_busy = false;
    for (size_t i = 0; i < count; i++)
        was_busy |= percent[i] > 0;
    if (was_busy && !sysfs_folder_is_suspended(npu->folder))
        device_add_clock(reading, "npu", sysfs_value_number(RKNPU_DEBUG, "freq"));
    return DEVICE_READ;
}

/* Anyone may list the driver's devices, whose names are such as "fdab0000.npu". */
static bool find_rockchip(struct npu *npu, struct device_identity *device)
{
    char entries[16][SYSFS_NAME_SIZE], load[16];
    size_t count = sysfs_folder_list(RKNPU_DRIVER, "", entries, COUNT_OF(entries));
    const char *entry = NULL;
    for (size_t i = 0; i < count; i++)
        if (strchr(entries[i], '.'))
            entry = entries[i];
    if (entry)
        snprintf(npu->folder, sizeof npu->folder, RKNPU_DRIVER "/%.*s", SYSFS_NAME_SIZE, entry);
    else if (sysfs_value_line(RKNPU_DEBUG, "load", load, sizeof load))
        text_copy(npu->folder, sizeof npu->folder, RKNPU_DEBUG);
    else
        return false;
    npu->read = read_rockchip;
    /* Reading faster would only repeat the last window. */
    *device = (struct device_identity){
        .kind = DEVICE_NPU, .name = "Rockchip NPU", .min_period_ns = NS_PER_S};
    text_copy(device->id, sizeof device->id, entry ? entry : "rknpu");
    return true;
}

static void *open_npus(struct device_identity devices[DEVICES_MAX], size_t *count,
                       struct backend_lack *lack)
{
    struct npu *npus = calloc(DEVICES_MAX, sizeof *npus);
    if (!npus) {
        error_no_memory(&lack->why);
        return NULL;
    }
    *count = find_rockchip(&npus[0], &devices[0]);
    char entries[DEVICES_MAX][SYSFS_NAME_SIZE];
    size_t entry_count = sysfs_folder_list(ACCEL, "accel", entries, DEVICES_MAX - *count);
    for (size_t i = 0; i < entry_count; i++)
        *count += find_intel(entries[i], &npus[*count], &devices[*count]);
    if (*count)
        return npus;
    free(npus);
    lack->is_absent = true;
    error_set(&lack->why, "there is no Intel or Rockchip NPU");
    return NULL;
}

static enum device_state read_npu(void *state, size_t index, const struct device_request *request,
                                  struct device_reading *reading)
{
    (void)request;
    struct npu *npu = (struct npu *)state + index;
    return npu->read(npu, reading);
}

const struct device_backend npu_backend = {
    .name = "npu", .open = open_npus, .read = read_npu, .close = free};
