#include "formats/meters.h"

#include <string.h>

#include "base/text.h"
#include "formats/scan.h"

#define ZERO_CELSIUS_MK 273150
/* A Jetson's sensor says -256 C while it has no power. */
#define BELIEVABLE_MILLIDEGREES 200000

static bool skip(const char **text, const char *word)
{
    *text += strspn(*text, " ");
    if (!text_starts_with(*text, word))
        return false;
    *text += strlen(word);
    return true;
}

size_t rknpu_parse_load(const char *text, int64_t percent[RKNPU_CORES_MAX])
{
    if (!skip(&text, "NPU load:"))
        return 0;
    size_t count = 0;
    while (*text && !skip(&text, "\n")) {
        if (skip(&text, "Core") && (scan_number(&text) != (int64_t)count || !skip(&text, ":")))
            return 0;
        int64_t load = scan_number(&text);
        if (load == UNKNOWN || !skip(&text, "%") || count == RKNPU_CORES_MAX)
            return 0;
        /* Older drivers can print far more than 100. */
        percent[count++] = load > 100 ? 100 : load;
        skip(&text, ",");
    }
    return count;
}

enum rapl_zone rapl_zone_from_name(const char *name)
{
    if (text_starts_with(name, "package-"))
        return RAPL_PACKAGE;
    if (strcmp(name, "dram") == 0)
        return RAPL_DRAM;
    return text_starts_with(name, "psys") ? RAPL_PLATFORM : RAPL_OTHER;
}

int64_t thermal_parse_temperature(const char *text)
{
    bool is_negative = skip(&text, "-");
    int64_t size = scan_number(&text);
    if (size == UNKNOWN || size > BELIEVABLE_MILLIDEGREES)
        return UNKNOWN;
    return ZERO_CELSIUS_MK + (is_negative ? -size : size);
}
