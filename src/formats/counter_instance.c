#include "formats/counter_instance.h"

#include <string.h>

#include "base/ascii.h"
#include "base/text.h"
#include "formats/scan.h"

#define ENGINES_PER_LINK 1000
#define LINKS_MAX 1000

/* The case of a name depends on who hands it out. `word` is in lower case. */
static bool take(const char **text, const char *word)
{
    size_t length = 0;
    for (; word[length]; length++)
        if (ascii_lower((*text)[length]) != word[length])
            return false;
    *text += length;
    return true;
}

static bool take_number(const char **text, int64_t limit, int64_t *number)
{
    *number = scan_number(text);
    return *number != UNKNOWN && *number < limit;
}

/* Shifts eight hexadecimal digits into `value`. */
static bool take_half(const char **text, uint64_t *value)
{
    static const char digits[] = "0123456789abcdef";
    for (int i = 0; i < 8; i++, (*text)++) {
        const char *digit = **text ? strchr(digits, ascii_lower(**text)) : NULL;
        if (!digit)
            return false;
        *value = *value << 4 | (uint64_t)(digit - digits);
    }
    return true;
}

bool gpu_instance_parse(const char *name, struct gpu_instance *instance)
{
    *instance = (struct gpu_instance){.pid = UNKNOWN, .engine = UNKNOWN};
    int64_t link, engine;
    if (take(&name, "pid_") && !(take_number(&name, INT32_MAX, &instance->pid) && take(&name, "_")))
        return false;
    if (!take(&name, "luid_0x") || !take_half(&name, &instance->luid) || !take(&name, "_0x") ||
        !take_half(&name, &instance->luid) || !take(&name, "_phys_") ||
        !take_number(&name, LINKS_MAX, &link))
        return false;
    if (!*name)
        return true;
    if (!take(&name, "_eng_") || !take_number(&name, ENGINES_PER_LINK, &engine) ||
        !take(&name, "_engtype_"))
        return false;
    instance->engine = link * ENGINES_PER_LINK + engine;
    /* "#1" marks the second instance of one name. */
    text_copy_bytes(instance->engine_type, sizeof instance->engine_type, name, strcspn(name, "#"));
    return true;
}

static bool is_word(const char *text, const char *word)
{
    return take(&text, word) && !*text;
}

enum energy_channel energy_channel_of(const char *name)
{
    if (is_word(name, "_total"))
        return ENERGY_CHANNEL_REDUNDANT;
    if (take(&name, "cpu_cluster_")) /* Snapdragon, which has no package */
        return scan_number(&name) != UNKNOWN && !*name ? ENERGY_CHANNEL_CPU : ENERGY_CHANNEL_OTHER;
    if (!take(&name, "rapl_package") || scan_number(&name) == UNKNOWN)
        return ENERGY_CHANNEL_OTHER;
    if (is_word(name, "_pkg"))
        return ENERGY_CHANNEL_CPU;
    if (is_word(name, "_dram"))
        return ENERGY_CHANNEL_DRAM;
    return take(&name, "_pp") || take(&name, "_core") ? ENERGY_CHANNEL_REDUNDANT
                                                      : ENERGY_CHANNEL_OTHER;
}

int64_t energy_meter_uj(int64_t picowatt_hours)
{
    /* 2500 pWh are 9 uJ. */
    return picowatt_hours > 0 ? picowatt_hours / 2500 * 9 + picowatt_hours % 2500 * 9 / 2500
                              : UNKNOWN;
}
