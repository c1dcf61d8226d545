#include "cli/watch_options.h"

#include <string.h>

#include "monitor/config_options.h"
#include "os/file.h"
#include "os/machine.h"
#include "sources/devices/devices.h"
#include "sources/etw/etw.h"

static bool read_config(struct watch_options *typed, struct monitor_options *options,
                        struct error *error)
{
    static struct config config;
    typed->config = &config;
    config_free(&config);
    if (typed->config_path && !config_load(&config, typed->config_path, error))
        return false;
    config_to_options(&config, options);
    if (os_is_windows()) {
        options->sources.etw = config.etw.enabled ? config.etw.list : NULL;
        options->sources.etw_buffer_mb = config.etw.buffer_size_mb;
    } else if (config.etw.enabled) {
        /* One file may serve a fleet of both systems. */
        cli_say("%s:%d: ETW is for Windows, so it stays off here.", config.path,
                config_line(&config, &config.etw.enabled));
    }
    return true;
}

static bool read_etw(const struct watch_options *typed, struct source_options *sources,
                     struct error *error)
{
    if (!os_is_windows())
        return error_set(error, "--etw, --etw-buffer and --etl are for Windows");
    if (typed->etl && typed->output &&
        (strcmp(typed->etl, typed->output) == 0 || os_file_same(typed->etl, typed->output)))
        return error_set(error, "--etl and --output name the same file");
    if (typed->etw)
        sources->etw = typed->etw;
    sources->etl_path = typed->etl;
    return (!typed->etw || etw_options_check(typed->etw, error)) &&
           (!typed->etw_buffer ||
            cli_whole_number("--etw-buffer", typed->etw_buffer, 1, ETW_MAX_BUFFER_MB,
                             &sources->etw_buffer_mb, error));
}

static bool read_devices(const struct watch_options *typed, struct source_options *sources,
                         struct error *error)
{
    if (typed->gpu)
        sources->gpu = strcmp(typed->gpu, "auto") != 0 ? typed->gpu : NULL;
    return (!sources->gpu || devices_check_choice(sources->gpu, error)) &&
           (!typed->device_hz || cli_whole_number("--device-hz", typed->device_hz, 1,
                                                  DEVICES_MAX_HZ, &sources->device_hz, error));
}

bool watch_options_read(struct watch_options *typed, struct monitor_options *options,
                        struct error *error)
{
    if (!read_config(typed, options, error))
        return false;
    options->sources.overwrite = typed->force != NULL;
    if (typed->hz && !cli_whole_number("--hz", typed->hz, 1, MONITOR_MAX_HZ, &options->hz, error))
        return false;
    options->retention = config_retention(typed->config, options->hz);
    if (!read_devices(typed, &options->sources, error))
        return false;
    return !(typed->etw || typed->etw_buffer || typed->etl) ||
           read_etw(typed, &options->sources, error);
}
