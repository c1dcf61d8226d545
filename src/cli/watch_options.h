/* The options of every command that records a live program. */
#pragma once

#include "cli/cli.h"
#include "monitor/config.h"
#include "monitor/monitor.h"

/* As they were typed; NULL where not given. */
struct watch_options {
    const char *output, *force, *hz, *gpu, *device_hz, *etw, *etw_buffer, *etl, *config_path;
    /* Set by watch_options_read(): the file's settings, or the defaults. They last until exit. */
    const struct config *config;
};

/* Entries for a command's table of options. */
// clang-format off
#define CONFIG_OPTION(typed)                                                                       \
    {"--config", "-c", "FILE", "take settings from this YAML file; flags override it", &(typed).config_path}
#define SAMPLING_OPTIONS(typed)                                                                    \
    CONFIG_OPTION(typed),                                                                          \
    {"--hz", NULL, "N", "samples a second, from 1 to 1000 (default 100)", &(typed).hz},            \
    {"--gpu", NULL, "SOURCE", "read GPUs and NPUs through: auto (default), none, nvml, ...", &(typed).gpu},\
    {"--device-hz", NULL, "N", "device readings a second, from 1 to 30 (default 10)", &(typed).device_hz},\
    {"--etw", NULL, "[=LIST]", "Windows: trace ETW providers too, such as switches,gpu", &(typed).etw},\
    {"--etw-buffer", NULL, "MB", "Windows: memory for ETW's buffers (default 64)", &(typed).etw_buffer}
#define WATCH_OPTIONS(typed)                                                                       \
    {"--output", "-o", "FILE", "save the recording, to report on or export later", &(typed).output},\
    {"--force", "-f", NULL, "overwrite files that exist", &(typed).force},                         \
    SAMPLING_OPTIONS(typed),                                                                       \
    {"--etl", NULL, "FILE", "Windows: keep the raw ETW trace too, for WPA", &(typed).etl}
#define PAUSE_PYTHON_OPTION(found)                                                                 \
    {"--pause-python", NULL, NULL, "let py-spy pause the program, for exact Python stacks", &(found)}
// clang-format on

/* Reads the configuration file, and then the flags over it. False for wrong use. */
bool watch_options_read(struct watch_options *typed, struct monitor_options *options,
                        struct error *error);
