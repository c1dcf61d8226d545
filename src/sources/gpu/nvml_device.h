/* One GPU under NVML, and the calls that it still answers. */
#pragma once

#include "base/array.h"
#include "os/library.h"
#include "sources/devices/backend.h"
#include "sources/gpu/nvml_api.h"

enum nv_call {
    NV_GET_NAME,
    NV_GET_UUID,
    NV_GET_PCI,
    NV_GET_ARCHITECTURE,
    NV_GET_MIG_MODE,
    NV_GET_SAMPLES,
    NV_GET_UTILIZATION,
    NV_GET_ENCODER,
    NV_GET_DECODER,
    NV_GET_MEMORY_V2,
    NV_GET_MEMORY,
    NV_GET_TEMPERATURE,
    NV_GET_FIELDS,
    NV_GET_POWER,
    NV_GET_ENERGY,
    NV_GET_GRAPHICS_CLOCK,
    NV_GET_MEMORY_CLOCK,
    NV_GET_EVENT_REASONS,
    NV_GET_THROTTLE_REASONS,
    NV_GET_COMPUTE_PROCESSES,
    NV_GET_GRAPHICS_PROCESSES,
    NV_GET_PROCESS_SAMPLES,
    NV_CALLS,
};

enum nv_engine {
    NV_ENGINE_GPU,
    NV_ENGINE_ENCODER,
    NV_ENGINE_DECODER,
    NV_ENGINES
};

struct nv_device {
    void *handle;
    os_function calls[NV_CALLS]; /* NULL for one that is missing or has been refused */
    int status;                  /* of the last call */
    bool is_lost, is_mig, sees_our_pids, has_asked_for_samples;
    int64_t window_ns, power_window_ns;

    ARRAY(struct nv_process) processes;
    ARRAY(struct nv_process_sample) samples;
    uint64_t last_sample_us;
    int64_t own[NV_ENGINES], own_until_ns; /* the last share, and how long it stands */
};

/* True on success. Notes a lost device, and a call that is not worth making again. */
bool nv_check(struct nv_device *device, enum nv_call call, int status);

/* `types` is the call's parameter list, in brackets. The device's handle is passed first. */
#define NV_ASK(device, call, types, ...)                                                           \
    nv_check(device, call,                                                                         \
             (device)->calls[call] && !(device)->is_lost                                           \
                 ? ((int(*) types)(device)->calls[call])((device)->handle, __VA_ARGS__)            \
                 : NV_FUNCTION_NOT_FOUND)

/* An UNKNOWN one is left out. */
void nv_set_engine(struct device_load *load, enum nv_engine engine, int64_t percent);

/* Fills in reading->own. `whole_percent` is the device's utilisation, or UNKNOWN. */
void nv_read_share(struct nv_device *device, const struct device_request *request,
                   int64_t whole_percent, struct device_reading *reading);
