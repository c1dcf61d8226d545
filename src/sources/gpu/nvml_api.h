/* The part of NVML's interface that is used. tests/standins/nvml.c holds it to NVIDIA's header. */
#pragma once

#include <stdint.h>

enum nv_status {
    NV_SUCCESS = 0,
    NV_NOT_SUPPORTED = 3,
    NV_NO_PERMISSION = 4,
    NV_NOT_FOUND = 6,
    NV_INSUFFICIENT_SIZE = 7,
    NV_DRIVER_NOT_LOADED = 9,
    NV_FUNCTION_NOT_FOUND = 13,
    NV_GPU_IS_LOST = 15,
    NV_LIBRARY_MISMATCH = 18,
    NV_ARGUMENT_VERSION_MISMATCH = 25,
    NV_DEPRECATED = 26,
};

enum {
    NV_CLOCK_GRAPHICS = 0,
    NV_CLOCK_MEMORY = 2
};
enum {
    NV_TEMPERATURE_GPU = 0,
    NV_UTILIZATION_SAMPLES = 1,
    NV_MIG_ENABLED = 1,
    NV_AMPERE = 7
};
enum {
    NV_FIELD_POWER_INSTANT = 186,
    NV_VALUE_UNSIGNED_INT = 1
};

enum {
    NV_REASON_IDLE = 0x1,
    NV_REASONS_SETTING = 0x2 | 0x100,
    NV_REASONS_POWER = 0x4 | 0x80,
    NV_REASON_HARDWARE = 0x8,
    NV_REASONS_THERMAL = 0x20 | 0x40,
};

struct nv_pci {
    char short_address[16];
    uint32_t domain, bus, device, device_id, subsystem_id;
    char address[32];
};

struct nv_utilization {
    uint32_t gpu, memory;
};

struct nv_memory {
    uint64_t total, free, used;
};

struct nv_memory_v2 {
    uint32_t version;
    uint64_t total, reserved, free, used;
};
#define NV_MEMORY_V2 ((uint32_t)sizeof(struct nv_memory_v2) | 2U << 24)

union nv_value {
    uint32_t unsigned_int;
    uint64_t widest;
};

struct nv_field {
    uint32_t id, scope;
    int64_t time_us, latency_us;
    int type, status;
    union nv_value value;
};

struct nv_sample {
    uint64_t time_us;
    union nv_value value;
};

struct nv_process {
    uint32_t pid;
    uint64_t memory_bytes;
    uint32_t gpu_instance, compute_instance;
};

struct nv_process_sample {
    uint32_t pid;
    uint64_t time_us;
    uint32_t gpu, memory, encoder, decoder;
};
