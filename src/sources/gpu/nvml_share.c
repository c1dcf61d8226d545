/* The watched processes' share of an NVIDIA GPU. */
#include "sources/gpu/nvml_device.h"

/* A list can grow between the call that sizes it and the one that fills it. */
#define LIST_TRIES 4
#define LIST_SLACK 16
#define LIST_MAX 65536
/* The driver samples at least once a second. */
#define SAMPLE_LIFE_NS (1200 * NS_PER_MS)

static bool is_watched(const struct device_request *request, uint32_t pid)
{
    for (size_t i = 0; i < request->pid_count; i++)
        if ((uint32_t)request->pids[i] == pid)
            return true;
    return false;
}

/* Appends to device->processes. */
static bool list_processes(struct nv_device *device, enum nv_call call)
{
    size_t start = device->processes.count;
    uint32_t count = 0;
    for (int i = 0; i < LIST_TRIES && count <= LIST_MAX; i++) {
        if (!ARRAY_RESERVE(device->processes, start + count + LIST_SLACK))
            return false;
        uint32_t room = (uint32_t)(device->processes.capacity - start);
        count = room;
        if (NV_ASK(device, call, (void *, uint32_t *, struct nv_process *), &count,
                   device->processes.items + start)) {
            device->processes.count += count < room ? count : room;
            return true;
        }
        if (device->status != NV_INSUFFICIENT_SIZE)
            return false;
    }
    return false;
}

static bool is_among(const struct nv_process *processes, size_t count, uint32_t pid)
{
    for (size_t i = 0; i < count; i++)
        if (processes[i].pid == pid)
            return true;
    return false;
}

static int64_t own_memory(struct nv_device *device, const struct device_request *request)
{
    device->processes.count = 0;
    if (!list_processes(device, NV_GET_COMPUTE_PROCESSES))
        return UNKNOWN;
    size_t compute_count = device->processes.count;
    if (!list_processes(device, NV_GET_GRAPHICS_PROCESSES) &&
        device->calls[NV_GET_GRAPHICS_PROCESSES])
        return UNKNOWN;

    int64_t total = 0;
    bool is_withheld = false, is_listed = false;
    for (size_t i = 0; i < device->processes.count; i++) {
        const struct nv_process *process = &device->processes.items[i];
        /* All ones under WDDM, where Windows and not the driver manages the memory. */
        bool has_size = process->memory_bytes <= (uint64_t)(INT64_MAX - total);
        is_withheld |= !has_size;
        /* One that both computes and draws is in both lists, with all its memory in each. */
        if (!is_watched(request, process->pid) ||
            (i >= compute_count && is_among(device->processes.items, compute_count, process->pid)))
            continue;
        device->sees_our_pids = is_listed = true;
        if (!has_size)
            return UNKNOWN;
        total += (int64_t)process->memory_bytes;
    }
    return is_listed || (device->sees_our_pids && !is_withheld) ? total : UNKNOWN;
}

/* With none new, it is true and the list is empty. */
static bool list_samples(struct nv_device *device)
{
    device->samples.count = 0;
    uint32_t count = 0;
    for (int i = 0; i < LIST_TRIES; i++) {
        /* The first call only asks for the size. */
        struct nv_process_sample *items = i == 0 ? NULL : device->samples.items;
        uint32_t room = items ? (uint32_t)device->samples.capacity : 0;
        count = room;
        bool is_filled = NV_ASK(device, NV_GET_PROCESS_SAMPLES,
                                (void *, struct nv_process_sample *, uint32_t *, uint64_t), items,
                                &count, device->last_sample_us);
        if (is_filled && items) {
            device->samples.count = count < room ? count : room;
            return true;
        }
        if (device->status == NV_NOT_FOUND)
            return true;
        if ((!is_filled && device->status != NV_INSUFFICIENT_SIZE) || count > LIST_MAX ||
            !ARRAY_RESERVE(device->samples, (size_t)count + LIST_SLACK))
            return false;
    }
    return false;
}

static bool has_later_sample(const struct nv_device *device, const struct nv_process_sample *sample)
{
    for (size_t i = 0; i < device->samples.count; i++)
        if (device->samples.items[i].pid == sample->pid &&
            device->samples.items[i].time_us > sample->time_us)
            return true;
    return false;
}

static void take_samples(struct nv_device *device, const struct device_request *request)
{
    int64_t own[NV_ENGINES] = {0};
    uint64_t seen_us = device->last_sample_us;
    for (size_t i = 0; i < device->samples.count; i++) {
        const struct nv_process_sample *sample = &device->samples.items[i];
        if (sample->time_us > device->last_sample_us)
            device->last_sample_us = sample->time_us;
        if (sample->time_us <= seen_us || !is_watched(request, sample->pid) ||
            has_later_sample(device, sample))
            continue;
        device->sees_our_pids = true;
        own[NV_ENGINE_GPU] += sample->gpu;
        own[NV_ENGINE_ENCODER] += sample->encoder;
        own[NV_ENGINE_DECODER] += sample->decoder;
    }
    /* The first answer is the driver's whole history. */
    if (device->has_asked_for_samples && device->last_sample_us > seen_us) {
        for (size_t i = 0; i < NV_ENGINES; i++)
            device->own[i] = own[i];
        device->own_until_ns = request->now_ns + SAMPLE_LIFE_NS;
    }
    device->has_asked_for_samples = true;
}

void nv_read_share(struct nv_device *device, const struct device_request *request,
                   int64_t whole_percent, struct device_reading *reading)
{
    if (request->pid_count == 0)
        return;
    reading->own.memory_used_bytes = own_memory(device, request);
    bool has_samples = list_samples(device);
    if (has_samples)
        take_samples(device, request);
    if (!device->sees_our_pids) {
        reading->lack = "the driver does not list the program, and in a container it may know it "
                        "by another pid, so its share is unknown";
        reading->lack_fix = "share the host's pids, as with docker run --pid=host";
        return;
    }
    if (!has_samples)
        return;
    reading->own.window_ns = device->window_ns;
    if (request->now_ns < device->own_until_ns) {
        for (enum nv_engine engine = 0; engine < NV_ENGINES; engine++)
            nv_set_engine(&reading->own, engine, device->own[engine]);
    } else if (whole_percent == 0) {
        /* Idle processes get no samples, but silence proves nothing while the device is busy. */
        nv_set_engine(&reading->own, NV_ENGINE_GPU, 0);
    }
}
