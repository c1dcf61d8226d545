#include "sources/gpu/nvml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "sources/gpu/nvml_device.h"

#define ZERO_CELSIUS_MK 273150
#define SAMPLES_MAX 256

static const char *const call_names[NV_CALLS] = {
    [NV_GET_NAME] = "nvmlDeviceGetName",
    [NV_GET_UUID] = "nvmlDeviceGetUUID",
    [NV_GET_PCI] = "nvmlDeviceGetPciInfo_v3",
    [NV_GET_ARCHITECTURE] = "nvmlDeviceGetArchitecture",
    [NV_GET_MIG_MODE] = "nvmlDeviceGetMigMode",
    [NV_GET_SAMPLES] = "nvmlDeviceGetSamples",
    [NV_GET_UTILIZATION] = "nvmlDeviceGetUtilizationRates",
    [NV_GET_ENCODER] = "nvmlDeviceGetEncoderUtilization",
    [NV_GET_DECODER] = "nvmlDeviceGetDecoderUtilization",
    [NV_GET_MEMORY_V2] = "nvmlDeviceGetMemoryInfo_v2",
    [NV_GET_MEMORY] = "nvmlDeviceGetMemoryInfo",
    [NV_GET_TEMPERATURE] = "nvmlDeviceGetTemperature",
    [NV_GET_FIELDS] = "nvmlDeviceGetFieldValues",
    [NV_GET_POWER] = "nvmlDeviceGetPowerUsage",
    [NV_GET_ENERGY] = "nvmlDeviceGetTotalEnergyConsumption",
    [NV_GET_GRAPHICS_CLOCK] = "nvmlDeviceGetClockInfo",
    [NV_GET_MEMORY_CLOCK] = "nvmlDeviceGetClockInfo",
    [NV_GET_EVENT_REASONS] = "nvmlDeviceGetCurrentClocksEventReasons",
    [NV_GET_THROTTLE_REASONS] = "nvmlDeviceGetCurrentClocksThrottleReasons",
    [NV_GET_COMPUTE_PROCESSES] = "nvmlDeviceGetComputeRunningProcesses_v3",
    [NV_GET_GRAPHICS_PROCESSES] = "nvmlDeviceGetGraphicsRunningProcesses_v3",
    [NV_GET_PROCESS_SAMPLES] = "nvmlDeviceGetProcessUtilization",
};

struct nvml {
    int (*shut_down)(void);
    struct nv_device devices[DEVICES_MAX];
    size_t count;
};

static void identify(struct nv_device *device, uint32_t index, struct device_identity *identity)
{
    *identity = (struct device_identity){.kind = DEVICE_GPU, .name = "NVIDIA GPU"};
    char text[96] = "";
    if (NV_ASK(device, NV_GET_NAME, (void *, char *, uint32_t), text, sizeof text))
        text_copy_bytes(identity->name, sizeof identity->name, text, sizeof text);
    if (NV_ASK(device, NV_GET_UUID, (void *, char *, uint32_t), text, sizeof text))
        text_copy_bytes(identity->other_id, sizeof identity->other_id, text, sizeof text);

    struct nv_pci pci = {0};
    if (NV_ASK(device, NV_GET_PCI, (void *, struct nv_pci *), &pci)) {
        const char *dot = memchr(pci.address, '.', sizeof pci.address - 1);
        snprintf(identity->id, sizeof identity->id, "%04x:%02x:%02x.%c", (unsigned)pci.domain,
                 (unsigned)pci.bus, (unsigned)pci.device,
                 dot && dot[1] >= '0' && dot[1] <= '7' ? dot[1] : '0');
    } else {
        snprintf(identity->id, sizeof identity->id, "nvml%u", (unsigned)index);
    }
}

/* It is 1/6 s to 1 s, by product. The spacing of the driver's own samples tells which. */
static int64_t utilization_window_ns(struct nv_device *device)
{
    struct nv_sample samples[SAMPLES_MAX] = {0};
    uint32_t count = SAMPLES_MAX;
    int type = 0;
    uint64_t least_us = NS_PER_S / NS_PER_US;
    if (!NV_ASK(device, NV_GET_SAMPLES,
                (void *, int, uint64_t, int *, uint32_t *, struct nv_sample *),
                NV_UTILIZATION_SAMPLES, 0, &type, &count, samples))
        return NS_PER_S;
    for (uint32_t i = 1; i < count && i < SAMPLES_MAX; i++) {
        uint64_t gap_us = samples[i].time_us - samples[i - 1].time_us;
        if (gap_us > 0 && gap_us < least_us)
            least_us = gap_us;
    }
    return max_i64((int64_t)least_us * NS_PER_US, NS_PER_S / 6);
}

static void prepare(struct nv_device *device, struct os_library *library)
{
    for (size_t i = 0; i < NV_CALLS; i++)
        device->calls[i] = os_library_function(library, call_names[i]);
    uint32_t mode = 0, pending = 0, architecture = 0;
    device->is_mig =
        NV_ASK(device, NV_GET_MIG_MODE, (void *, uint32_t *, uint32_t *), &mode, &pending) &&
        mode == NV_MIG_ENABLED;
    if (NV_ASK(device, NV_GET_ARCHITECTURE, (void *, uint32_t *), &architecture) &&
        architecture >= NV_AMPERE)
        device->power_window_ns = NS_PER_S;
    device->window_ns = utilization_window_ns(device);
    device->sees_our_pids = nvml_sees_our_pids();
}

static void explain(struct os_library *library, int status, struct backend_lack *lack)
{
    const char *(*describe)(int) =
        (const char *(*)(int))os_library_function(library, "nvmlErrorString");
    const char *text = describe ? describe(status) : NULL;
    error_set(&lack->why, "NVML failed with error %d: %s", status, text ? text : "no description");
    lack->is_absent = status == NV_DRIVER_NOT_LOADED;
    if (status == NV_LIBRARY_MISMATCH)
        lack->fix = "restart the machine, so that the updated NVIDIA driver is loaded";
    else if (status == NV_NO_PERMISSION)
        lack->fix = "give this user access to the NVIDIA devices";
    else
        lack->fix = "check that nvidia-smi works";
}

static void nvml_close(void *state)
{
    struct nvml *nvml = state;
    for (size_t i = 0; i < nvml->count; i++) {
        free(nvml->devices[i].processes.items);
        free(nvml->devices[i].samples.items);
    }
    nvml->shut_down();
    free(nvml);
}

static void *nvml_open(struct device_identity devices[DEVICES_MAX], size_t *count,
                       struct backend_lack *lack)
{
    struct os_library *library = os_library_load(nvml_library_name, &lack->why);
    if (!library) {
        lack->is_absent = true;
        lack->fix = "if there is an NVIDIA GPU, install its driver";
        return NULL;
    }
    int (*start)(void) = (int (*)(void))os_library_function(library, "nvmlInit_v2");
    int (*shut_down)(void) = (int (*)(void))os_library_function(library, "nvmlShutdown");
    int (*get_count)(uint32_t *) =
        (int (*)(uint32_t *))os_library_function(library, "nvmlDeviceGetCount_v2");
    int (*get_handle)(uint32_t, void **) =
        (int (*)(uint32_t, void **))os_library_function(library, "nvmlDeviceGetHandleByIndex_v2");
    if (!start || !shut_down || !get_count || !get_handle) {
        error_set(&lack->why, "%s lacks the functions that list devices", nvml_library_name);
        lack->fix = "update the NVIDIA driver";
        return NULL;
    }
    int status = start();
    if (status != NV_SUCCESS) {
        explain(library, status, lack);
        return NULL;
    }
    struct nvml *nvml = calloc(1, sizeof *nvml);
    if (!nvml) {
        shut_down();
        error_no_memory(&lack->why);
        return NULL;
    }
    nvml->shut_down = shut_down;

    uint32_t listed = 0;
    status = get_count(&listed);
    for (uint32_t i = 0; i < listed && nvml->count < DEVICES_MAX; i++) {
        struct nv_device *device = &nvml->devices[nvml->count];
        /* One that is forbidden or lost does not hide the others. */
        status = get_handle(i, &device->handle);
        if (status != NV_SUCCESS)
            continue;
        prepare(device, library);
        identify(device, i, &devices[nvml->count++]);
    }
    *count = nvml->count;
    if (nvml->count > 0)
        return nvml;
    if (status == NV_SUCCESS) {
        error_set(&lack->why, "NVML lists no GPU");
        lack->is_absent = true;
    } else {
        explain(library, status, lack);
    }
    nvml_close(nvml);
    return NULL;
}

/* Gives the percentage of time that any kernel ran, or UNKNOWN. */
static int64_t read_utilization(struct nv_device *device, struct device_reading *reading)
{
    struct nv_utilization rates = {0};
    /* Without the main engine, an idle encoder would pass for the busiest. */
    if (!NV_ASK(device, NV_GET_UTILIZATION, (void *, struct nv_utilization *), &rates) ||
        rates.gpu > 100)
        return UNKNOWN;
    reading->whole.window_ns = device->window_ns;
    nv_set_engine(&reading->whole, NV_ENGINE_GPU, rates.gpu);
    if (rates.memory <= 100)
        reading->memory_utilization = (int64_t)rates.memory * (UTILIZATION_FULL / 100);
    uint32_t percent = 0, period_us = 0;
    if (NV_ASK(device, NV_GET_ENCODER, (void *, uint32_t *, uint32_t *), &percent, &period_us))
        nv_set_engine(&reading->whole, NV_ENGINE_ENCODER, percent);
    if (NV_ASK(device, NV_GET_DECODER, (void *, uint32_t *, uint32_t *), &percent, &period_us))
        nv_set_engine(&reading->whole, NV_ENGINE_DECODER, percent);
    return rates.gpu;
}

static void read_memory(struct nv_device *device, struct device_reading *reading)
{
    /* The first version counts what the driver reserves as used, and nvidia-smi does not. */
    struct nv_memory_v2 split = {.version = NV_MEMORY_V2};
    struct nv_memory memory = {0};
    if (NV_ASK(device, NV_GET_MEMORY_V2, (void *, struct nv_memory_v2 *), &split))
        memory = (struct nv_memory){.total = split.total, .used = split.used};
    else if (device->calls[NV_GET_MEMORY_V2] ||
             !NV_ASK(device, NV_GET_MEMORY, (void *, struct nv_memory *), &memory))
        return;
    if (memory.total == 0 || memory.total > INT64_MAX || memory.used > memory.total)
        return;
    reading->memory_total_bytes = (int64_t)memory.total;
    reading->whole.memory_used_bytes = (int64_t)memory.used;
}

static void read_power(struct nv_device *device, struct device_reading *reading)
{
    struct nv_field field = {.id = NV_FIELD_POWER_INSTANT};
    uint32_t milliwatts = 0;
    if (NV_ASK(device, NV_GET_FIELDS, (void *, int, struct nv_field *), 1, &field) &&
        nv_check(device, NV_GET_FIELDS, field.status) && field.type == NV_VALUE_UNSIGNED_INT) {
        reading->power_uw = (int64_t)field.value.unsigned_int * 1000;
    } else if (NV_ASK(device, NV_GET_POWER, (void *, uint32_t *), &milliwatts)) {
        reading->power_uw = (int64_t)milliwatts * 1000;
        reading->power_window_ns = device->power_window_ns;
    }
    uint64_t millijoules = 0;
    if (NV_ASK(device, NV_GET_ENERGY, (void *, uint64_t *), &millijoules) &&
        millijoules <= INT64_MAX / 1000)
        reading->energy_uj = (int64_t)millijoules * 1000;
}

static int64_t throttle_reasons(uint64_t reasons)
{
    int64_t known = (reasons & NV_REASONS_POWER ? THROTTLE_POWER : 0) |
                    (reasons & NV_REASONS_THERMAL ? THROTTLE_THERMAL : 0) |
                    (reasons & NV_REASONS_SETTING ? THROTTLE_CLOCK_SETTING : 0);
    /* The hardware's flag comes along with its thermal and power ones. */
    if (known & (THROTTLE_POWER | THROTTLE_THERMAL))
        reasons &= ~(uint64_t)NV_REASON_HARDWARE;
    reasons &=
        ~(uint64_t)(NV_REASON_IDLE | NV_REASONS_POWER | NV_REASONS_THERMAL | NV_REASONS_SETTING);
    return known | (reasons ? THROTTLE_OTHER : 0);
}

static void read_temperature(struct nv_device *device, struct device_reading *reading)
{
    uint32_t value = 0;
    if (NV_ASK(device, NV_GET_TEMPERATURE, (void *, int, uint32_t *), NV_TEMPERATURE_GPU, &value))
        reading->temperature_mk = (int64_t)value * 1000 + ZERO_CELSIUS_MK;
}

static void read_clocks(struct nv_device *device, struct device_reading *reading)
{
    uint32_t value = 0;
    if (NV_ASK(device, NV_GET_GRAPHICS_CLOCK, (void *, int, uint32_t *), NV_CLOCK_GRAPHICS, &value))
        device_add_clock(reading, "core", (int64_t)value * 1000000);
    if (NV_ASK(device, NV_GET_MEMORY_CLOCK, (void *, int, uint32_t *), NV_CLOCK_MEMORY, &value))
        device_add_clock(reading, "memory", (int64_t)value * 1000000);
    uint64_t reasons = 0;
    if (NV_ASK(device, NV_GET_EVENT_REASONS, (void *, uint64_t *), &reasons) ||
        NV_ASK(device, NV_GET_THROTTLE_REASONS, (void *, uint64_t *), &reasons))
        reading->throttle_reasons = throttle_reasons(reasons);
}

static enum device_state nvml_read(void *state, size_t index, const struct device_request *request,
                                   struct device_reading *reading)
{
    struct nv_device *device = &((struct nvml *)state)->devices[index];
    unsigned wanted = ~request->left_out;
    int64_t percent =
        wanted & DEVICE_FIGURE_UTILIZATION ? read_utilization(device, reading) : UNKNOWN;
    if (wanted & DEVICE_FIGURE_MEMORY)
        read_memory(device, reading);
    if (wanted & DEVICE_FIGURE_POWER)
        read_power(device, reading);
    if (wanted & DEVICE_FIGURE_TEMPERATURE)
        read_temperature(device, reading);
    if (wanted & DEVICE_FIGURE_CLOCKS)
        read_clocks(device, reading);
    if (wanted & (DEVICE_FIGURE_UTILIZATION | DEVICE_FIGURE_MEMORY))
        nv_read_share(device, request, percent, reading);
    if (device->is_mig && (wanted & DEVICE_FIGURE_UTILIZATION) && percent == UNKNOWN) {
        reading->lack = "the driver gives no utilisation while the GPU is split by MIG";
        reading->lack_fix = NULL;
    }
    return device->is_lost ? DEVICE_LOST : DEVICE_READ;
}

const struct device_backend nvml_backend = {
    .name = "nvml",
    .open = nvml_open,
    .read = nvml_read,
    .close = nvml_close,
};
