/*
 * A stand-in for NVML, for Linux and Windows, compiled against NVIDIA's header. It has two GPUs.
 * NVML_STANDIN holds words that change it, and NVML_STANDIN_PIDS names a file whose first number is
 * the process that uses them. NVML_STANDIN_DONE is a file that it makes after some readings.
 */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "same_layout.h"
#include "sources/gpu/nvml_api.h"

SAME(NV_SUCCESS, NVML_SUCCESS);
SAME(NV_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(NV_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
SAME(NV_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME(NV_INSUFFICIENT_SIZE, NVML_ERROR_INSUFFICIENT_SIZE);
SAME(NV_DRIVER_NOT_LOADED, NVML_ERROR_DRIVER_NOT_LOADED);
SAME(NV_FUNCTION_NOT_FOUND, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME(NV_GPU_IS_LOST, NVML_ERROR_GPU_IS_LOST);
SAME(NV_LIBRARY_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
SAME(NV_ARGUMENT_VERSION_MISMATCH, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
SAME(NV_DEPRECATED, NVML_ERROR_DEPRECATED);
SAME(NV_CLOCK_GRAPHICS, NVML_CLOCK_GRAPHICS);
SAME(NV_CLOCK_MEMORY, NVML_CLOCK_MEM);
SAME(NV_TEMPERATURE_GPU, NVML_TEMPERATURE_GPU);
SAME(NV_UTILIZATION_SAMPLES, NVML_GPU_UTILIZATION_SAMPLES);
SAME(NV_MIG_ENABLED, NVML_DEVICE_MIG_ENABLE);
SAME(NV_AMPERE, NVML_DEVICE_ARCH_AMPERE);
SAME(NV_FIELD_POWER_INSTANT, NVML_FI_DEV_POWER_INSTANT);
SAME(NV_VALUE_UNSIGNED_INT, NVML_VALUE_TYPE_UNSIGNED_INT);
SAME(NV_MEMORY_V2, nvmlMemory_v2);
SAME(NV_REASON_IDLE, nvmlClocksEventReasonGpuIdle);
SAME(NV_REASON_HARDWARE, nvmlClocksThrottleReasonHwSlowdown);
SAME(NV_REASONS_SETTING,
     nvmlClocksEventReasonApplicationsClocksSetting | nvmlClocksEventReasonDisplayClockSetting);
SAME(NV_REASONS_POWER,
     nvmlClocksEventReasonSwPowerCap | nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
SAME(NV_REASONS_THERMAL,
     nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown);
SIZE(nv_pci, nvmlPciInfo_t);
FIELD(nv_pci, domain, nvmlPciInfo_t, domain);
FIELD(nv_pci, bus, nvmlPciInfo_t, bus);
FIELD(nv_pci, device, nvmlPciInfo_t, device);
FIELD(nv_pci, address, nvmlPciInfo_t, busId);
SIZE(nv_utilization, nvmlUtilization_t);
FIELD(nv_utilization, memory, nvmlUtilization_t, memory);
SIZE(nv_memory, nvmlMemory_t);
FIELD(nv_memory, total, nvmlMemory_t, total);
FIELD(nv_memory, used, nvmlMemory_t, used);
FIELD(nv_memory_v2, total, nvmlMemory_v2_t, total);
FIELD(nv_memory_v2, used, nvmlMemory_v2_t, used);
SIZE(nv_field, nvmlFieldValue_t);
FIELD(nv_field, type, nvmlFieldValue_t, valueType);
FIELD(nv_field, status, nvmlFieldValue_t, nvmlReturn);
FIELD(nv_field, value, nvmlFieldValue_t, value);
SIZE(nv_sample, nvmlSample_t);
FIELD(nv_sample, time_us, nvmlSample_t, timeStamp);
SIZE(nv_process, nvmlProcessInfo_t);
FIELD(nv_process, memory_bytes, nvmlProcessInfo_t, usedGpuMemory);
SIZE(nv_process_sample, nvmlProcessUtilizationSample_t);
FIELD(nv_process_sample, time_us, nvmlProcessUtilizationSample_t, timeStamp);
FIELD(nv_process_sample, gpu, nvmlProcessUtilizationSample_t, smUtil);
FIELD(nv_process_sample, encoder, nvmlProcessUtilizationSample_t, encUtil);
FIELD(nv_process_sample, decoder, nvmlProcessUtilizationSample_t, decUtil);

#define MIB (1024ULL * 1024)
#define STRANGER 5000000 /* above every pid of Linux */
#define READINGS 8

struct nvmlDevice_st {
    unsigned bus, readings, readings_in_use;
    int has_refused;
};

static struct nvmlDevice_st gpus[] = {{.bus = 0x01}, {.bus = 0xAB}};

static int is(const char *word)
{
    const char *words = getenv("NVML_STANDIN");
    return words && strstr(words, word);
}

/* 0 until the program has written it. */
static unsigned user(void)
{
    const char *path = getenv("NVML_STANDIN_PIDS");
    FILE *file = path ? fopen(path, "r") : NULL;
    char line[32] = "";
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    return (unsigned)strtoul(line, NULL, 10);
}

static void finish(void)
{
    const char *path = getenv("NVML_STANDIN_DONE");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (file)
        fclose(file);
}

static unsigned long long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000ULL + now.tv_nsec / 1000;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return is("mismatch") ? NVML_ERROR_LIB_RM_VERSION_MISMATCH : NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    return result == NVML_ERROR_LIB_RM_VERSION_MISMATCH ? "versions differ" : "other";
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *deviceCount)
{
    *deviceCount = 2;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    *device = &gpus[index];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    snprintf(name, length, "Stand-in GPU %d", (int)(device - gpus));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    *pci = (nvmlPciInfo_t){.bus = device->bus};
    snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT, 0, device->bus, 0);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetArchitecture(nvmlDevice_t device, nvmlDeviceArchitecture_t *arch)
{
    (void)device;
    *arch = NVML_DEVICE_ARCH_HOPPER;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *currentMode, unsigned *pendingMode)
{
    (void)device;
    *currentMode = *pendingMode = is("mig") ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSamples(nvmlDevice_t device, nvmlSamplingType_t type,
                                  unsigned long long lastSeenTimeStamp,
                                  nvmlValueType_t *sampleValType, unsigned *sampleCount,
                                  nvmlSample_t *samples)
{
    (void)device;
    if (type != NVML_GPU_UTILIZATION_SAMPLES || *sampleCount < 3)
        return NVML_ERROR_INVALID_ARGUMENT;
    *sampleValType = NVML_VALUE_TYPE_UNSIGNED_INT;
    *sampleCount = 3;
    for (unsigned i = 0; i < 3; i++)
        samples[i] = (nvmlSample_t){.timeStamp = lastSeenTimeStamp + 200000ULL * (i + 1)};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    if (is("mig")) {
        /* It would show in the report if a refused call were made again. */
        if (!device->has_refused++)
            return NVML_ERROR_NOT_SUPPORTED;
    }
    *utilization = (nvmlUtilization_t){.gpu = 50, .memory = 20};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t device, unsigned *utilization,
                                             unsigned *samplingPeriodUs)
{
    (void)device;
    *utilization = 7;
    *samplingPeriodUs = 200000;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    (void)device;
    if (is("old") || memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    *memory = (nvmlMemory_v2_t){nvmlMemory_v2, 8192 * MIB, 256 * MIB, 5888 * MIB, 2048 * MIB};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    (void)device;
    *memory = (nvmlMemory_t){.total = 8192 * MIB, .free = 5888 * MIB, .used = 2304 * MIB};
    return NVML_SUCCESS;
}

/* Each reading comes here once. */
nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType,
                                      unsigned *temp)
{
    device->readings++;
    if (user() && ++device->readings_in_use == READINGS && device == gpus) {
        finish();
        while (is("hang"))
            nanosleep(&(struct timespec){.tv_sec = 1}, NULL);
    }
    if (is("lost") && device != gpus && device->readings > 3)
        return NVML_ERROR_GPU_IS_LOST;
    *temp = 61;
    return sensorType == NVML_TEMPERATURE_GPU ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount,
                                      nvmlFieldValue_t *values)
{
    (void)device;
    for (int i = 0; i < valuesCount; i++) {
        int is_known = values[i].fieldId == NVML_FI_DEV_POWER_INSTANT && !is("old");
        values[i].nvmlReturn = is_known ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        values[i].valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        values[i].value.uiVal = 100000;
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power)
{
    (void)device;
    *power = 90000;
    return NVML_SUCCESS;
}

/* 100 W. */
nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *energy)
{
    (void)device;
    *energy = now_us() / 10;
    return is("old") ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock)
{
    (void)device;
    *clock = type == NVML_CLOCK_MEM ? 7000 : 1500;
    return type == NVML_CLOCK_MEM && is("old") ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long *clocksThrottleReasons)
{
    (void)device;
    *clocksThrottleReasons = nvmlClocksEventReasonGpuIdle | nvmlClocksThrottleReasonHwSlowdown |
                             nvmlClocksThrottleReasonHwThermalSlowdown;
    return NVML_SUCCESS;
}

/* The program comes last, after enough others to outgrow a first buffer. */
static unsigned process_count(nvmlDevice_t device)
{
    return 100 + 40 * (device->readings % 8);
}

static unsigned pid_at(unsigned index, unsigned count)
{
    unsigned pid = index + 1 == count && !is("foreign") ? user() : 0;
    return pid ? pid : STRANGER + index;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_t *infos)
{
    unsigned room = *infoCount, count = *infoCount = process_count(device);
    if (room < count)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < count; i++)
        infos[i] = (nvmlProcessInfo_t){.pid = pid_at(i, count),
                                       .usedGpuMemory = is("wddm") ? ~0ULL : 512 * MIB};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                      nvmlProcessInfo_t *infos)
{
    return nvmlDeviceGetComputeRunningProcesses_v3(device, infoCount, infos);
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *utilization,
                                             unsigned *processSamplesCount,
                                             unsigned long long lastSeenTimeStamp)
{
    if (is("mig"))
        return NVML_ERROR_NOT_SUPPORTED;
    /* Every other reading finds nothing new. */
    unsigned long long time = 1 + device->readings / 2;
    if (!user() || time <= lastSeenTimeStamp)
        return NVML_ERROR_NOT_FOUND;
    unsigned room = *processSamplesCount, count = *processSamplesCount = process_count(device);
    if (!utilization)
        *processSamplesCount = 1; /* more start before the next call */
    if (!utilization || room < count)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < count; i++)
        utilization[i] = (nvmlProcessUtilizationSample_t){
            .pid = pid_at(i, count), .timeStamp = time, .smUtil = 30, .encUtil = 5};
    return NVML_SUCCESS;
}
