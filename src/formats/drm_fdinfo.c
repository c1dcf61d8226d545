#include "formats/drm_fdinfo.h"

#include <string.h>

#include "base/text.h"
#include "formats/scan.h"

#define REGIONS_MAX 16

/* A region may be described by all three. The last one given here is believed. */
enum memory_key {
    MEMORY_NONE,
    MEMORY_TOTAL,
    MEMORY_LEGACY,
    MEMORY_RESIDENT
};

struct region {
    char name[DRM_NAME_SIZE];
    enum memory_key key;
    int64_t bytes;
};

struct parser {
    struct drm_fdinfo *info;
    struct region regions[REGIONS_MAX];
    size_t region_count;
};

int64_t drm_add_known(int64_t a, int64_t b)
{
    if (a == UNKNOWN || b == UNKNOWN)
        return max_i64(a, b);
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

/* Copies the next word of the line; "" if there is none, and false if it does not fit. */
static bool take_word(const char *text, char word[DRM_NAME_SIZE])
{
    text += strspn(text, " \t");
    size_t length = strcspn(text, " \t\n");
    text_copy_bytes(word, DRM_NAME_SIZE, text, length);
    return length < DRM_NAME_SIZE;
}

static int64_t number_in(const char *value, const char *wanted_unit)
{
    int64_t number = scan_number(&value);
    char unit[DRM_NAME_SIZE];
    return take_word(value, unit) && strcmp(unit, wanted_unit) == 0 ? number : UNKNOWN;
}

static int64_t bytes_in(const char *value)
{
    static const char *const units[] = {"", "KiB", "MiB"};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        int64_t number = number_in(value, units[i]);
        if (number != UNKNOWN)
            return scan_scale(number, INT64_C(1) << (10 * i));
    }
    return UNKNOWN;
}

/* The value of a line "PREFIXname: value", or NULL for any other line. */
static const char *named_value(const char *line, const char *prefix, char name[DRM_NAME_SIZE])
{
    if (!text_starts_with(line, prefix))
        return NULL;
    line += strlen(prefix);
    size_t length = strcspn(line, ":\n");
    if (line[length] != ':' || length == 0 || length >= DRM_NAME_SIZE)
        return NULL;
    text_copy_bytes(name, DRM_NAME_SIZE, line, length);
    return line + length + 1;
}

/* `spare` takes the figures of engines past the limit. */
static struct drm_engine *engine_named(struct drm_fdinfo *info, const char *name,
                                       struct drm_engine *spare)
{
    for (size_t i = 0; i < info->engine_count; i++)
        if (strcmp(info->engines[i].name, name) == 0)
            return &info->engines[i];
    if (info->engine_count == DRM_ENGINES_MAX)
        return spare;
    struct drm_engine *engine = &info->engines[info->engine_count++];
    *engine = (struct drm_engine){
        .busy_ns = UNKNOWN, .cycles = UNKNOWN, .total_cycles = UNKNOWN, .capacity = 1};
    text_copy(engine->name, sizeof engine->name, name);
    return engine;
}

static bool parse_engine_line(struct drm_fdinfo *info, const char *line)
{
    char name[DRM_NAME_SIZE];
    struct drm_engine spare;
    const char *value = named_value(line, "drm-engine-capacity-", name);
    if (value) {
        engine_named(info, name, &spare)->capacity = max_i64(number_in(value, ""), 1);
        return true;
    }
    value = named_value(line, "drm-engine-", name);
    if (value) {
        engine_named(info, name, &spare)->busy_ns = number_in(value, "ns");
        return true;
    }
    value = named_value(line, "drm-total-cycles-", name);
    if (value) {
        engine_named(info, name, &spare)->total_cycles = number_in(value, "");
        return true;
    }
    value = named_value(line, "drm-cycles-", name);
    if (value)
        engine_named(info, name, &spare)->cycles = number_in(value, "");
    return value != NULL;
}

static void parse_memory_line(struct parser *parser, const char *line, const char *prefix,
                              enum memory_key key)
{
    struct region found = {.key = key};
    const char *value = named_value(line, prefix, found.name);
    found.bytes = value ? bytes_in(value) : UNKNOWN;
    if (found.bytes == UNKNOWN)
        return;
    size_t i = 0;
    while (i < parser->region_count && strcmp(parser->regions[i].name, found.name) != 0)
        i++;
    if (i == REGIONS_MAX || parser->regions[i].key > key)
        return;
    parser->regions[i] = found;
    if (i == parser->region_count)
        parser->region_count++;
}

static void parse_line(struct parser *parser, const char *line)
{
    struct drm_fdinfo *info = parser->info;
    if (text_starts_with(line, "drm-driver:")) {
        take_word(strchr(line, ':') + 1, info->driver);
    } else if (text_starts_with(line, "drm-pdev:")) {
        take_word(strchr(line, ':') + 1, info->pdev);
    } else if (text_starts_with(line, "drm-client-id:")) {
        info->client_id = number_in(strchr(line, ':') + 1, "");
    } else if (!parse_engine_line(info, line)) {
        parse_memory_line(parser, line, "drm-total-", MEMORY_TOTAL);
        parse_memory_line(parser, line, "drm-memory-", MEMORY_LEGACY);
        parse_memory_line(parser, line, "drm-resident-", MEMORY_RESIDENT);
    }
}

/* Regions of neither kind, such as amdgpu's gds and doorbell, hold no buffers of a model's. */
static void add_region(struct drm_fdinfo *info, const struct region *region)
{
    const char *name = region->name;
    if (text_starts_with(name, "vram") || text_starts_with(name, "local"))
        info->device_memory_bytes = drm_add_known(info->device_memory_bytes, region->bytes);
    else if (text_starts_with(name, "system") || strcmp(name, "gtt") == 0 ||
             strcmp(name, "cpu") == 0 || strcmp(name, "memory") == 0)
        info->system_memory_bytes = drm_add_known(info->system_memory_bytes, region->bytes);
}

bool drm_fdinfo_parse(const char *text, struct drm_fdinfo *info)
{
    *info = (struct drm_fdinfo){
        .client_id = UNKNOWN, .device_memory_bytes = UNKNOWN, .system_memory_bytes = UNKNOWN};
    struct parser parser = {.info = info};
    for (const char *line = text; line; line = scan_next_line(line))
        parse_line(&parser, line);
    for (size_t i = 0; i < parser.region_count; i++)
        add_region(info, &parser.regions[i]);

    size_t kept = 0;
    for (size_t i = 0; i < info->engine_count; i++) {
        const struct drm_engine engine = info->engines[i];
        if (engine.busy_ns != UNKNOWN ||
            (engine.cycles != UNKNOWN && engine.total_cycles != UNKNOWN))
            info->engines[kept++] = engine;
    }
    info->engine_count = kept;
    return info->driver[0] != '\0';
}
