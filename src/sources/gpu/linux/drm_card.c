#include "sources/gpu/linux/drm_card.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "formats/scan.h"
#include "sources/linux/kernel_file.h"

#define HZ_PER_MHZ 1000000
#define ZERO_CELSIUS_MK 273150

int64_t drm_card_number(const struct drm_card *card, const char *format, ...)
{
    char name[128], text[32];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    errno = 0;
    kernel_file_read_once(text, sizeof text, "%s/%s", card->folder, name);
    const char *at = text;
    return scan_number(&at);
}

/* Recent kernels refuse to read a sleeping card's sensors. */
static bool was_refused(int64_t number)
{
    return number == UNKNOWN && (errno == EPERM || errno == EBUSY);
}

/* The first of two sensors that answers: which one a card has depends on its age. */
static int64_t sensor(const struct drm_card *card, const char *name, const char *other)
{
    int64_t value = drm_card_number(card, "device/hwmon/%s/%s", card->hwmon, name);
    if (value == UNKNOWN && other)
        value = drm_card_number(card, "device/hwmon/%s/%s", card->hwmon, other);
    return value;
}

static void read_hwmon(const struct drm_card *card, struct device_reading *reading)
{
    if (!card->hwmon[0])
        return;
    int64_t millicelsius = sensor(card, "temp1_input", "temp2_input");
    if (millicelsius != UNKNOWN && millicelsius < INT32_MAX)
        reading->temperature_mk = millicelsius + ZERO_CELSIUS_MK;
    reading->power_uw = sensor(card, "power1_input", "power1_average");
    reading->energy_uj = sensor(card, "energy1_input", "energy2_input");
    if (card->family == DRM_AMDGPU) {
        device_add_clock(reading, "graphics", sensor(card, "freq1_input", NULL));
        device_add_clock(reading, "memory", sensor(card, "freq2_input", NULL));
    }
}

static int64_t from_percent(int64_t percent)
{
    return percent > 100 ? UNKNOWN : scan_scale(percent, UTILIZATION_FULL / 100);
}

/* The driver keeps these counts itself, so they do not wake the card. */
static void read_amdgpu_memory(const struct drm_card *card, struct device_reading *reading)
{
    reading->memory_total_bytes = drm_card_number(card, "device/mem_info_vram_total");
    reading->whole.memory_used_bytes = drm_card_number(card, "device/mem_info_vram_used");
    reading->whole.shared_memory_used_bytes = drm_card_number(card, "device/mem_info_gtt_used");
}

/* False if it turns out to be asleep. */
static bool read_amdgpu_load(const struct drm_card *card, struct device_reading *reading)
{
    int64_t percent = drm_card_number(card, "device/gpu_busy_percent");
    if (was_refused(percent))
        return false;
    int64_t utilization = from_percent(percent);
    struct engine_reading *engine =
        utilization == UNKNOWN ? NULL : device_engine(&reading->whole, "gpu");
    if (engine)
        engine->utilization = utilization;
    reading->memory_utilization = from_percent(drm_card_number(card, "device/mem_busy_percent"));
    return true;
}

static int64_t intel_throttle_reasons(const struct drm_card *card, const char *status_file,
                                      const char *reason_prefix)
{
    static const struct {
        const char *name;
        int64_t bit;
    } reasons[] = {
        {"pl1", THROTTLE_POWER},       {"pl2", THROTTLE_POWER},
        {"pl4", THROTTLE_POWER},       {"vr_tdc", THROTTLE_POWER},
        {"thermal", THROTTLE_THERMAL}, {"prochot", THROTTLE_THERMAL},
        {"ratl", THROTTLE_THERMAL},    {"vr_thermalert", THROTTLE_THERMAL},
    };
    int64_t status = drm_card_number(card, "%s", status_file);
    if (status <= 0)
        return status;
    int64_t bits = 0;
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (drm_card_number(card, "%s%s", reason_prefix, reasons[i].name) > 0)
            bits |= reasons[i].bit;
    return bits ? bits : THROTTLE_OTHER;
}

static void read_intel(const struct drm_card *card, const char *clock_file, const char *status_file,
                       const char *reason_prefix, struct device_reading *reading)
{
    int64_t mhz = drm_card_number(card, "%s", clock_file);
    device_add_clock(reading, "graphics", scan_scale(mhz, HZ_PER_MHZ));
    reading->throttle_reasons = intel_throttle_reasons(card, status_file, reason_prefix);
}

static enum device_state power_state(const struct drm_card *card)
{
    char text[32];
    if (kernel_file_read_once(text, sizeof text, "%s/device/power/runtime_status", card->folder) >
        0)
        return text_starts_with(text, "suspend") ? DEVICE_ASLEEP : DEVICE_READ;
    /* A kernel without power management has no such file. */
    bool is_gone = kernel_file_read_once(text, sizeof text, "%s/device/uevent", card->folder) < 0 &&
                   (errno == ENOENT || errno == ENODEV);
    return is_gone ? DEVICE_LOST : DEVICE_READ;
}

enum device_state drm_card_read(const struct drm_card *card, struct device_reading *reading)
{
    enum device_state state = power_state(card);
    if (state != DEVICE_LOST && card->family == DRM_AMDGPU)
        read_amdgpu_memory(card, reading);
    if (state != DEVICE_READ)
        return state;
    if (card->family == DRM_AMDGPU && !read_amdgpu_load(card, reading))
        return DEVICE_ASLEEP;
    if (card->family == DRM_I915)
        read_intel(card, "gt_act_freq_mhz", "gt/gt0/throttle_reason_status",
                   "gt/gt0/throttle_reason_", reading);
    if (card->family == DRM_XE)
        read_intel(card, "device/tile0/gt0/freq0/act_freq",
                   "device/tile0/gt0/freq0/throttle/status",
                   "device/tile0/gt0/freq0/throttle/reason_", reading);
    read_hwmon(card, reading);
    return DEVICE_READ;
}
