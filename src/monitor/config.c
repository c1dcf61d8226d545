#include "monitor/config.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "monitor/config_schema.h"
#include "monitor/monitor.h"
#include "os/file.h"
#include "sources/devices/backend.h"
#include "sources/stacks/stacks.h"

/* A file is for a service, which must stay small. */
#define FILE_RING_MB 8

/* What holds without a file. It needs no config_free(). */
static void config_defaults(struct config *config)
{
    *config = (struct config){
        .process = {.sampling_rate_hz = MONITOR_DEFAULT_HZ, .metrics = PROCESS_FIGURES_ALL},
        .gpu.metrics = DEVICE_FIGURES_ALL,
        .profiling = {.duration_seconds = (double)STACKS_DEFAULT_NS / NS_PER_S,
                      .sampling_rate_hz = STACKS_DEFAULT_HZ},
        .etw.list = "",
        .adaptive = {.high_percent = 5, .low_percent = 2, .min_rate_hz = 1},
        .exporters = {.prometheus.enabled = true, .otlp.slow_inference_ms = -1},
        .snapshots.quota_mb = 1024,
    };
}

const char *config_keep(struct config *config, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : malloc((size_t)length + 1);
    if (!text || !ARRAY_PUSH(config->texts, text)) {
        free(text);
        return NULL;
    }
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

/* They come with text from a web page, and look like any other. */
static bool point_out_odd_space(const char *text, size_t size, struct error *error)
{
    int line = 1;
    for (size_t i = 0; error && i + 1 < size; line += text[i++] == '\n') {
        if (memcmp(text + i, "\xC2\xA0", 2) != 0)
            continue;
        struct error cause = *error;
        return error_set(error, "%s (line %d has a no-break space: type it again as a plain one)",
                         cause.text, line);
    }
    return false;
}

bool config_parse(struct config *config, const char *path, const char *text, size_t size,
                  struct error *error)
{
    config_defaults(config);
    config->adaptive.enabled = true;
    config->storage.max_memory_mb = FILE_RING_MB;
    if (!(config->path = config_keep(config, "%s", path)))
        return error_no_memory(error);
    if (size > CONFIG_MAX_BYTES)
        return error_set(error, "%s is larger than %zu KiB, the limit for a configuration file",
                         path, CONFIG_MAX_BYTES / 1024);
    return config_read_yaml(config, text, size, error) || point_out_odd_space(text, size, error);
}

bool config_load(struct config *config, const char *path, struct error *error)
{
    config_defaults(config);
    FILE *file = os_file_open(path, error);
    if (!file)
        return false;
    char *text = malloc(CONFIG_MAX_BYTES + 1);
    size_t size = text ? fread(text, 1, CONFIG_MAX_BYTES + 1, file) : 0;
    bool loaded = !text          ? error_no_memory(error)
                  : ferror(file) ? error_set(error, "cannot read %s: %s", path, strerror(errno))
                                 : config_parse(config, path, text, size, error);
    fclose(file);
    free(text);
    return loaded;
}

void config_free(struct config *config)
{
    for (size_t i = 0; i < config->texts.count; i++)
        free(config->texts.items[i]);
    free((void *)config->texts.items);
    free(config->places.items);
    config_defaults(config);
}

int config_line(const struct config *config, const void *field)
{
    for (size_t i = config->places.count; i-- > 0;)
        if ((const char *)config + config->places.items[i].offset == field)
            return config->places.items[i].line;
    return 0;
}

bool config_blame(const struct config *config, const void *field, struct error *error)
{
    int line = config_line(config, field);
    if (!line || !error)
        return false;
    struct error cause = *error;
    return error_set(error, "%s:%d: %s", config->path, line, cause.text);
}
