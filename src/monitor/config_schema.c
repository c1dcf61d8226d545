/* To add a key: give it a field in config.h, a row here, and a row in docs/configuration.md. */
#include "monitor/config_schema.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "monitor/monitor.h"
#include "sources/devices/devices.h"
#include "sources/etw/etw.h"
#include "sources/stacks/stacks.h"

#define DAY_S 86400
#define DEFAULT_AFTER_S 5
#define DEFAULT_COOLDOWN_S 300

#define KEY(section, field, key_kind)                                                              \
    .name = #field, .kind = (key_kind), .offset = offsetof(struct section, field)
#define WORDS(...) .words = ((const struct key_word[]){__VA_ARGS__, {0}})
#define ITEMS(list, item, limit) .items = {offsetof(struct list, items), sizeof(struct item), limit}

/* Checks of one text. */

/* The same values can be given as flags, whose checks name the flag. */
static bool without_flag(struct error *error, const char *flag)
{
    struct error cause = *error;
    return text_starts_with(cause.text, flag) && error_set(error, "%s", cause.text + strlen(flag));
}

static bool check_gpu(const char *text, struct error *error)
{
    return strcmp(text, "auto") == 0 || devices_check_choice(text, error) ||
           without_flag(error, "--gpu ");
}

static bool check_provider(const char *text, struct error *error)
{
    return etw_options_check(text, error) || without_flag(error, "--etw: ");
}

static bool check_address(const char *text, struct error *error)
{
    const char *bracket = *text == '[' ? strchr(text, ']') : NULL;
    const char *colon = strchr(bracket ? bracket : text, ':');
    bool is_port = !text[strspn(text, "0123456789")];
    const char *port = is_port ? text : colon ? colon + 1 : "0";
    if (*port && !port[strspn(port, "0123456789")] && strlen(port) <= 5 &&
        strtol(port, NULL, 10) <= 65535 && !strpbrk(text, " /") && (bracket || *text != '['))
        return true;
    return error_set(error,
                     "takes HOST:PORT, \"[IPV6]:PORT\", HOST or PORT, with a port up to 65535, as "
                     "in 127.0.0.1:9464; not '%.80s'",
                     text);
}

static bool check_url(const char *text, struct error *error)
{
    if (text_starts_with(text, "http://") || text_starts_with(text, "https://"))
        return true;
    return error_set(error, "takes a URL that begins with http:// or https://");
}

/* Checks of a whole section. */

static bool finish_gpu(struct config *config, void *section, struct error *error)
{
    (void)config, (void)error;
    struct config_gpu *gpu = section;
    if (gpu->backend && strcmp(gpu->backend, "auto") == 0)
        gpu->backend = NULL;
    return true;
}

static bool finish_etw(struct config *config, void *section, struct error *error)
{
    struct config_etw *etw = section;
    for (size_t i = 0; i < etw->providers.count && etw->list; i++)
        etw->list = config_keep(config, "%s%s%s", etw->list, i ? "," : "", etw->providers.items[i]);
    return etw->list ? check_provider(etw->list, error) : error_no_memory(error);
}

static const char *last_part(const char *path)
{
    return *text_file_name(path) ? text_file_name(path) : path;
}

static bool finish_target(struct config *config, void *section, struct error *error)
{
    struct config_target *target = section;
    int rules =
        !!target->name + !!target->path + !!target->cgroup + !!target->pid + target->all_ort;
    if (rules != 1)
        return error_set(error,
                         "each needs exactly one of name, path, cgroup, pid and all_ort: true%s",
                         rules ? "; begin each target with a \"- \" of its own" : "");
    if (target->name && strpbrk(target->name, "/\\"))
        return error_set(error, "'%.80s' is no name; write path: in place of name:", target->name);
    if (!target->label)
        target->label = target->name     ? target->name
                        : target->path   ? last_part(target->path)
                        : target->cgroup ? last_part(target->cgroup)
                        : target->pid    ? config_keep(config, "%d", target->pid)
                                         : ""; /* each program goes by its own name */
    return target->label || error_no_memory(error);
}

static bool finish_adaptive(struct config *config, void *section, struct error *error)
{
    struct config_adaptive *adaptive = section;
    /* One bound alone takes the other along, rather than cross it. */
    if (adaptive->low_percent >= adaptive->high_percent &&
        !config_line(config, &adaptive->low_percent))
        adaptive->low_percent = adaptive->high_percent * 2 / 5;
    return adaptive->low_percent < adaptive->high_percent ||
           error_set(error, "low_percent (%g) must be below high_percent (%g)",
                     adaptive->low_percent, adaptive->high_percent);
}

static bool finish_trigger(struct config *config, void *section, struct error *error)
{
    struct config_trigger *trigger = section;
    int conditions = (trigger->latency_ms > 0) + (trigger->memory_mb > 0) + trigger->target_exit;
    if (conditions != 1)
        return error_set(error,
                         "each needs exactly one of latency_ms, memory_mb and target_exit: true%s",
                         conditions ? "; begin each trigger with a \"- \" of its own" : "");
    if (trigger->model && trigger->latency_ms <= 0)
        return error_set(error, "model goes only with latency_ms");
    if (!config_line(config, &trigger->after_seconds))
        trigger->after_seconds = DEFAULT_AFTER_S;
    if (!config_line(config, &trigger->cooldown_seconds))
        trigger->cooldown_seconds = DEFAULT_COOLDOWN_S;
    return true;
}

static bool finish_monitoring(struct config *config, void *section, struct error *error)
{
    (void)section;
    for (size_t i = 0; i < config->triggers.count; i++) {
        struct config_trigger *trigger = &config->triggers.items[i];
        if (!config_line(config, &trigger->stacks))
            trigger->stacks = config->profiling.trigger == CONFIG_PROFILE_TRIGGERS;
        if (trigger->memory_mb > 0 && !(config->process.metrics & PROCESS_FIGURE_MEMORY))
            return error_set(error,
                             "the trigger on line %d could never fire; add "
                             "memory to process.metrics",
                             config_line(config, &trigger->memory_mb));
    }
    return true;
}

/* The keys. */

static const struct key process_keys[] = {
    {KEY(config_process, backend, KEY_CHOICE), WORDS({"psutil", 0}, {"native", 0}, {"auto", 0})},
    {KEY(config_process, sampling_rate_hz, KEY_WHOLE), .low = 1, .high = MONITOR_MAX_HZ},
    {KEY(config_process, metrics, KEY_SET),
     WORDS({"cpu", PROCESS_FIGURE_CPU}, {"memory", PROCESS_FIGURE_MEMORY},
           {"io_counters", PROCESS_FIGURE_IO}, {"threads", PROCESS_FIGURE_THREADS},
           {"handles", PROCESS_FIGURE_HANDLES})},
    {0},
};

static const struct key gpu_keys[] = {
    {KEY(config_gpu, backend, KEY_TEXT), .check_text = check_gpu},
    {KEY(config_gpu, sampling_rate_hz, KEY_WHOLE), .low = 1, .high = DEVICES_MAX_HZ},
    {KEY(config_gpu, metrics, KEY_SET),
     WORDS({"utilization", DEVICE_FIGURE_UTILIZATION}, {"memory", DEVICE_FIGURE_MEMORY},
           {"temperature", DEVICE_FIGURE_TEMPERATURE}, {"power", DEVICE_FIGURE_POWER},
           {"clocks", DEVICE_FIGURE_CLOCKS})},
    {0},
};

static const struct key profiling_keys[] = {
    {KEY(config_profiling, backend, KEY_CHOICE),
     WORDS({"auto", CONFIG_PROFILER_AUTO}, {"py-spy", CONFIG_PROFILER_PY_SPY},
           {"native", CONFIG_PROFILER_NATIVE})},
    {KEY(config_profiling, trigger, KEY_CHOICE),
     WORDS({"manual", CONFIG_PROFILE_MANUAL}, {"triggers", CONFIG_PROFILE_TRIGGERS},
           {"continuous", CONFIG_PROFILE_CONTINUOUS})},
    {KEY(config_profiling, duration_seconds, KEY_NUMBER), .low = 0.1, .high = 3600},
    {KEY(config_profiling, output_format, KEY_CHOICE),
     WORDS({"speedscope", CONFIG_FORMAT_SPEEDSCOPE}, {"flamegraph", CONFIG_FORMAT_FLAMEGRAPH},
           {"folded", CONFIG_FORMAT_FOLDED})},
    {KEY(config_profiling, sampling_rate_hz, KEY_WHOLE), .low = 1, .high = STACKS_MAX_HZ},
    {0},
};

static const struct key etw_keys[] = {
    {KEY(config_etw, enabled, KEY_SWITCH)},
    {KEY(config_etw, providers, KEY_WORDS), .check_text = check_provider},
    {KEY(config_etw, buffer_size_mb, KEY_WHOLE), .low = 1, .high = ETW_MAX_BUFFER_MB},
    {0},
};

static const struct key storage_keys[] = {
    {KEY(config_storage, backend, KEY_CHOICE), WORDS({"circular_buffer", 0})},
    {KEY(config_storage, max_samples, KEY_WHOLE), .low = 1, .high = 1e9},
    {KEY(config_storage, max_memory_mb, KEY_NUMBER), .low = 0.01, .high = 16384},
    {KEY(config_storage, compression, KEY_CHOICE),
     WORDS({"lz4", CONFIG_COMPRESSION_LZ4}, {"none", CONFIG_COMPRESSION_NONE})},
    {0},
};

static const struct key target_keys[] = {
    {KEY(config_target, name, KEY_TEXT)},
    {KEY(config_target, path, KEY_TEXT)},
    {KEY(config_target, cgroup, KEY_TEXT)},
    {KEY(config_target, pid, KEY_WHOLE), .low = 1, .high = INT32_MAX},
    {KEY(config_target, all_ort, KEY_SWITCH)},
    {KEY(config_target, label, KEY_TEXT)},
    {0},
};

static const struct key server_keys[] = {
    {KEY(config_server, listen, KEY_TEXT), .check_text = check_address},
    {KEY(config_server, token_file, KEY_PATH)},
    {KEY(config_server, chat, KEY_TEXT)},
    {0},
};

static const struct key adaptive_keys[] = {
    {KEY(config_adaptive, enabled, KEY_SWITCH)},
    {KEY(config_adaptive, high_percent, KEY_NUMBER), .low = 0.001, .high = 100},
    {KEY(config_adaptive, low_percent, KEY_NUMBER), .low = 0, .high = 100},
    {KEY(config_adaptive, min_rate_hz, KEY_WHOLE), .low = 1, .high = MONITOR_MAX_HZ},
    {0},
};

static const struct key prometheus_keys[] = {
    {KEY(config_prometheus, enabled, KEY_SWITCH)},
    {KEY(config_prometheus, listen, KEY_TEXT), .check_text = check_address},
    {0},
};

static const struct key otlp_keys[] = {
    {KEY(config_otlp, endpoint, KEY_TEXT), .check_text = check_url},
    {KEY(config_otlp, headers, KEY_PAIRS)},
    {KEY(config_otlp, interval_seconds, KEY_NUMBER), .low = 0.05, .high = DAY_S},
    {KEY(config_otlp, slow_inference_ms, KEY_NUMBER), .low = 0, .high = DAY_S * 1000},
    {0},
};

static const struct key exporter_keys[] = {
    {KEY(config_exporters, prometheus, KEY_SECTION), .keys = prometheus_keys},
    {KEY(config_exporters, otlp, KEY_SECTION), .keys = otlp_keys},
    {0},
};

static const struct key trigger_keys[] = {
    {KEY(config_trigger, latency_ms, KEY_NUMBER), .low = 0.001, .high = DAY_S * 1000},
    {KEY(config_trigger, model, KEY_TEXT)},
    {KEY(config_trigger, memory_mb, KEY_NUMBER), .low = 0.001, .high = 1e9},
    {KEY(config_trigger, target_exit, KEY_SWITCH)},
    {KEY(config_trigger, after_seconds, KEY_NUMBER), .low = 0, .high = 3600},
    {KEY(config_trigger, cooldown_seconds, KEY_NUMBER), .low = 0, .high = 365 * DAY_S},
    {KEY(config_trigger, stacks, KEY_SWITCH)},
    {0},
};

static const struct key snapshot_keys[] = {
    {KEY(config_snapshots, directory, KEY_PATH)},
    {KEY(config_snapshots, quota_mb, KEY_NUMBER), .low = 0.001, .high = 1e9},
    {0},
};

static const struct key trade_keys[] = {
    {KEY(config_trades, file, KEY_PATH)},
    {KEY(config_trades, capital, KEY_NUMBER), .low = 1e-9, .high = 1e18},
    {KEY(config_trades, periods_per_year, KEY_NUMBER), .low = 0.001, .high = 1e9},
    {KEY(config_trades, risk_free_percent, KEY_NUMBER), .low = -100, .high = 100},
    {KEY(config_trades, prometheus, KEY_SWITCH)},
    {0},
};

static const struct key monitoring_keys[] = {
    {KEY(config, process, KEY_SECTION), .keys = process_keys},
    {KEY(config, gpu, KEY_SECTION), .keys = gpu_keys, .finish = finish_gpu},
    {KEY(config, profiling, KEY_SECTION), .keys = profiling_keys},
    {KEY(config, etw, KEY_SECTION), .keys = etw_keys, .finish = finish_etw},
    {KEY(config, storage, KEY_SECTION), .keys = storage_keys},
    {KEY(config, targets, KEY_SECTIONS), .keys = target_keys, .finish = finish_target,
     ITEMS(config_targets, config_target, CONFIG_MAX_TARGETS)},
    {KEY(config, hook_socket, KEY_TEXT)},
    {KEY(config, server, KEY_SECTION), .keys = server_keys},
    {KEY(config, adaptive, KEY_SECTION), .keys = adaptive_keys, .finish = finish_adaptive},
    {KEY(config, exporters, KEY_SECTION), .keys = exporter_keys},
    {KEY(config, triggers, KEY_SECTIONS), .keys = trigger_keys, .finish = finish_trigger,
     ITEMS(config_triggers, config_trigger, CONFIG_MAX_TRIGGERS)},
    {KEY(config, snapshots, KEY_SECTION), .keys = snapshot_keys},
    {KEY(config, trades, KEY_SECTION), .keys = trade_keys},
    {0},
};

static const struct key file_keys[] = {
    {"monitoring", KEY_SECTION, .keys = monitoring_keys, .finish = finish_monitoring},
    {0},
};

const struct key config_schema = {"the file", KEY_SECTION, .keys = file_keys};
