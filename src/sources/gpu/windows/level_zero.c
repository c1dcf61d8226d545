#include "sources/gpu/windows/level_zero.h"

#include <stdio.h>
#include <stdlib.h>

#include "os/library.h"
#include "sources/gpu/windows/level_zero_api.h"

#define HANDLES_MAX 32
#define ZERO_CELSIUS_MK 273150

typedef int (*list_function)(void *parent, uint32_t *count, void **handles);
typedef int (*get_function)(void *handle, void *result);

/* A handle is NULL where the device has no such part, or has refused to read it. */
struct gpu {
    void *power, *sensor, *core_clock, *memory_clock;
    bool is_lost, is_forbidden;
};

struct sysman {
    struct os_library *library;
    get_function get_energy, get_temperature, get_clock;
    struct gpu gpus[DEVICES_MAX];
};

static get_function getter(const struct sysman *sysman, const char *name)
{
    return (get_function)os_library_function(sysman->library, name);
}

static bool get(const struct sysman *sysman, const char *name, void *handle, void *result)
{
    get_function function = getter(sysman, name);
    return function && function(handle, result) == SYSMAN_SUCCESS;
}

static uint32_t list(const struct sysman *sysman, const char *name, void *parent,
                     void *handles[HANDLES_MAX])
{
    list_function function = (list_function)os_library_function(sysman->library, name);
    uint32_t count = 0;
    if (!function || function(parent, &count, NULL) != SYSMAN_SUCCESS || count == 0)
        return 0;
    uint32_t room = count = count < HANDLES_MAX ? count : HANDLES_MAX;
    if (function(parent, &count, handles) != SYSMAN_SUCCESS)
        return 0;
    return count < room ? count : room;
}

/* Domains overlap, so it takes the widest: the card, the package, or one that does not say. */
static void *find_power(const struct sysman *sysman, void *device)
{
    void *handles[HANDLES_MAX] = {0}, *best = NULL;
    uint32_t count = list(sysman, "zesDeviceEnumPowerDomains", device, handles);
    for (uint32_t i = 0; i < count; i++) {
        struct sysman_power_kind domain = {.tag = SYSMAN_POWER_KIND};
        struct sysman_power power = {.tag = SYSMAN_POWER, .next = &domain};
        if (!get(sysman, "zesPowerGetProperties", handles[i], &power) || power.is_on_part)
            continue;
        if (domain.kind == SYSMAN_POWER_CARD)
            return handles[i];
        if (domain.kind == SYSMAN_POWER_PACKAGE || (!best && domain.kind == 0))
            best = handles[i];
    }
    return best;
}

static void *find_part(const struct sysman *sysman, void *device, int tag, int kind)
{
    bool is_clock = tag == SYSMAN_CLOCK;
    const char *lister =
        is_clock ? "zesDeviceEnumFrequencyDomains" : "zesDeviceEnumTemperatureSensors";
    const char *describer = is_clock ? "zesFrequencyGetProperties" : "zesTemperatureGetProperties";
    void *handles[HANDLES_MAX] = {0};
    uint32_t count = list(sysman, lister, device, handles);
    for (uint32_t i = 0; i < count; i++) {
        struct sysman_part part = {.tag = tag};
        if (get(sysman, describer, handles[i], &part) && part.kind == kind && !part.is_on_part)
            return handles[i];
    }
    return NULL;
}

static bool add_gpu(const struct sysman *sysman, void *device, struct gpu *gpu,
                    struct device_identity *identity)
{
    /* Without its address it would be shown twice. */
    struct sysman_pci pci = {.tag = SYSMAN_PCI};
    if (!get(sysman, "zesDevicePciGetProperties", device, &pci))
        return false;
    *identity = (struct device_identity){.kind = DEVICE_GPU, .name = "Intel GPU"};
    snprintf(identity->id, sizeof identity->id, "%04x:%02x:%02x.%x", (unsigned)pci.domain,
             (unsigned)pci.bus, (unsigned)pci.device, (unsigned)pci.function);
    *gpu = (struct gpu){
        .power = find_power(sysman, device),
        .sensor = find_part(sysman, device, SYSMAN_SENSOR, SYSMAN_SENSOR_GPU),
        .core_clock = find_part(sysman, device, SYSMAN_CLOCK, SYSMAN_CLOCK_GPU),
        .memory_clock = find_part(sysman, device, SYSMAN_CLOCK, SYSMAN_CLOCK_MEMORY),
    };
    if (!gpu->sensor)
        gpu->sensor = find_part(sysman, device, SYSMAN_SENSOR, SYSMAN_SENSOR_HOTTEST);
    return gpu->power || gpu->sensor || gpu->core_clock || gpu->memory_clock;
}

static uint32_t list_drivers(struct os_library *library, void *drivers[HANDLES_MAX],
                             struct backend_lack *lack)
{
    int (*start)(uint32_t) = (int (*)(uint32_t))os_library_function(library, "zesInit");
    int (*get_drivers)(uint32_t *, void **) =
        (int (*)(uint32_t *, void **))os_library_function(library, "zesDriverGet");
    if (!start || !get_drivers) {
        error_set(&lack->why, "ze_loader.dll is too old to have zesInit");
        return 0;
    }
    uint32_t count = HANDLES_MAX;
    int status = start(0);
    if (status == SYSMAN_SUCCESS)
        status = get_drivers(&count, drivers);
    if (status == SYSMAN_SUCCESS && count > 0)
        return count < HANDLES_MAX ? count : HANDLES_MAX;
    error_set(&lack->why, "Level Zero found no driver (result 0x%x)", (unsigned)status);
    lack->is_absent = status == SYSMAN_SUCCESS || status == SYSMAN_UNINITIALIZED;
    return 0;
}

static void *sysman_open(struct device_identity devices[DEVICES_MAX], size_t *count,
                         struct backend_lack *lack)
{
    lack->fix = "if there is an Intel GPU, install its newest driver";
    struct os_library *library = os_library_load("ze_loader.dll", &lack->why);
    lack->is_absent = !library;
    void *drivers[HANDLES_MAX] = {0};
    uint32_t driver_count = library ? list_drivers(library, drivers, lack) : 0;
    if (driver_count == 0)
        return NULL;
    struct sysman *sysman = calloc(1, sizeof *sysman);
    if (!sysman) {
        error_no_memory(&lack->why);
        return NULL;
    }
    sysman->library = library;
    sysman->get_energy = getter(sysman, "zesPowerGetEnergyCounter");
    sysman->get_temperature = getter(sysman, "zesTemperatureGetState");
    sysman->get_clock = getter(sysman, "zesFrequencyGetState");
    *count = 0;
    for (uint32_t i = 0; i < driver_count; i++) {
        void *handles[HANDLES_MAX] = {0};
        uint32_t listed = list(sysman, "zesDeviceGet", drivers[i], handles);
        for (uint32_t j = 0; j < listed && *count < DEVICES_MAX; j++)
            *count += add_gpu(sysman, handles[j], &sysman->gpus[*count], &devices[*count]);
    }
    if (*count > 0)
        return sysman;
    error_set(&lack->why, "Level Zero lists no GPU with a meter, a sensor or a clock");
    free(sysman);
    return NULL;
}

static bool ask(struct gpu *gpu, get_function function, void **handle, void *result)
{
    if (!function || !*handle || gpu->is_lost)
        return false;
    int status = function(*handle, result);
    gpu->is_lost = status == SYSMAN_DEVICE_LOST;
    gpu->is_forbidden |= status == SYSMAN_NO_PERMISSION;
    if (status == SYSMAN_UNSUPPORTED || status == SYSMAN_NO_PERMISSION)
        *handle = NULL;
    return status == SYSMAN_SUCCESS;
}

/* The driver gives a negative one where it does not know. */
static void add_clock(struct device_reading *reading, const char *name, double mhz)
{
    if (mhz >= 0 && mhz < 1e6)
        device_add_clock(reading, name, (int64_t)(mhz * 1e6));
}

static int64_t throttle_reasons(uint32_t reasons)
{
    const uint32_t named = SYSMAN_REASONS_POWER | SYSMAN_REASON_THERMAL | SYSMAN_REASON_SETTING;
    return (reasons & SYSMAN_REASONS_POWER ? THROTTLE_POWER : 0) |
           (reasons & SYSMAN_REASON_THERMAL ? THROTTLE_THERMAL : 0) |
           (reasons & SYSMAN_REASON_SETTING ? THROTTLE_CLOCK_SETTING : 0) |
           (reasons & ~named ? THROTTLE_OTHER : 0);
}

static enum device_state sysman_read(void *state, size_t index,
                                     const struct device_request *request,
                                     struct device_reading *reading)
{
    (void)request;
    struct sysman *sysman = state;
    struct gpu *gpu = &sysman->gpus[index];
    /* A meter or a sensor that is not wired up reads 0. */
    struct sysman_energy energy = {0};
    if (ask(gpu, sysman->get_energy, &gpu->power, &energy) && energy.energy_uj > 0 &&
        energy.energy_uj <= INT64_MAX)
        reading->energy_uj = (int64_t)energy.energy_uj;
    double celsius = 0;
    if (ask(gpu, sysman->get_temperature, &gpu->sensor, &celsius) && celsius > 0 && celsius < 1000)
        reading->temperature_mk = (int64_t)(celsius * 1000) + ZERO_CELSIUS_MK;

    struct sysman_clock_state core = {.tag = SYSMAN_CLOCK_STATE, .actual_mhz = -1}, memory = core;
    if (ask(gpu, sysman->get_clock, &gpu->core_clock, &core)) {
        add_clock(reading, "core", core.actual_mhz);
        reading->throttle_reasons = throttle_reasons(core.reasons);
    }
    if (ask(gpu, sysman->get_clock, &gpu->memory_clock, &memory))
        add_clock(reading, "memory", memory.actual_mhz);
    if (gpu->is_forbidden) {
        reading->lack = "Level Zero refuses this user some of the GPU's sensors";
        reading->lack_fix = "run inferspy as an administrator";
    }
    return gpu->is_lost ? DEVICE_LOST : DEVICE_READ;
}

const struct device_backend level_zero_backend = {
    .name = "level-zero",
    .supplements = true,
    .open = sysman_open,
    .read = sysman_read,
    .close = free,
};
