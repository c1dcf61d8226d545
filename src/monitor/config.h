/* The settings of a configuration file, as docs/configuration.md describes them. Each field is
 * named as its key is, and is in that key's unit. Text that was not given is NULL. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#define CONFIG_MAX_TARGETS 64
#define CONFIG_MAX_TRIGGERS 32
#define CONFIG_MAX_WORDS 32

struct config_words {
    size_t count;
    const char *items[CONFIG_MAX_WORDS];
};

struct config_pairs {
    size_t count;
    struct config_pair {
        const char *name, *value;
    } items[CONFIG_MAX_WORDS];
};

struct config_process {
    int backend; /* there is one sampler, by several names */
    int sampling_rate_hz;
    unsigned metrics; /* of enum process_figure */
};

struct config_gpu {
    const char *backend;  /* NULL for auto */
    int sampling_rate_hz; /* 0 for the default */
    unsigned metrics;     /* of enum device_figure */
};

enum config_profiler {
    CONFIG_PROFILER_AUTO,
    CONFIG_PROFILER_PY_SPY,
    CONFIG_PROFILER_NATIVE
};

enum config_profile_trigger {
    CONFIG_PROFILE_MANUAL,     /* when asked, and by a trigger that says `stacks: true` */
    CONFIG_PROFILE_TRIGGERS,   /* also by each trigger that does not say `stacks: false` */
    CONFIG_PROFILE_CONTINUOUS, /* from a recording's start to its end */
};

enum config_profile_format {
    CONFIG_FORMAT_SPEEDSCOPE,
    CONFIG_FORMAT_FLAMEGRAPH,
    CONFIG_FORMAT_FOLDED,
};

struct config_profiling {
    int backend; /* enum config_profiler */
    int trigger; /* enum config_profile_trigger */
    double duration_seconds;
    int output_format;    /* enum config_profile_format */
    int sampling_rate_hz; /* never 0 */
};

struct config_etw {
    bool enabled;
    struct config_words providers;
    int buffer_size_mb; /* 0 for the default */
    const char *list;   /* the providers, as --etw takes them */
};

enum config_compression {
    CONFIG_COMPRESSION_LZ4,
    CONFIG_COMPRESSION_NONE
};

struct config_storage {
    int backend;          /* there is one: the ring */
    int max_samples;      /* 0 for no such limit */
    double max_memory_mb; /* 0 for the default */
    int compression;      /* enum config_compression */
};

/* Exactly one of the first five is set. */
struct config_target {
    const char *name, *path, *cgroup;
    int pid;
    bool all_ort;
    const char *label; /* by default the name, the path's last part, and so on; "" for all_ort */
};

struct config_server {
    const char *listen, *token_file, *chat;
};

struct config_adaptive {
    bool enabled;
    double high_percent, low_percent;
    int min_rate_hz;
};

struct config_prometheus {
    bool enabled;       /* true by default */
    const char *listen; /* a listener of its own */
};

struct config_otlp {
    const char *endpoint;
    struct config_pairs headers;
    double interval_seconds;  /* 0 if not given, so that OTEL_* may say */
    double slow_inference_ms; /* negative if not given */
};

struct config_exporters {
    struct config_prometheus prometheus;
    struct config_otlp otlp;
};

/* Exactly one of latency_ms, memory_mb and target_exit is set. */
struct config_trigger {
    double latency_ms;
    const char *model; /* only with latency_ms */
    double memory_mb;
    bool target_exit;
    double after_seconds, cooldown_seconds;
    bool stacks; /* as given, or else as profiling.trigger implies */
};

struct config_snapshots {
    const char *directory;
    double quota_mb;
};

struct config_trades {
    const char *file;
    double capital, periods_per_year, risk_free_percent;
    bool prometheus; /* on unless the file sets it */
};

/* Where the file set a field. */
struct config_place {
    size_t offset; /* in struct config */
    int line;
};

struct config {
    const char *path; /* of the file; NULL if these are the defaults */
    struct config_process process;
    struct config_gpu gpu;
    struct config_profiling profiling;
    struct config_etw etw;
    struct config_storage storage;
    struct config_targets {
        size_t count;
        struct config_target items[CONFIG_MAX_TARGETS];
    } targets;
    const char *hook_socket;
    struct config_server server;
    struct config_adaptive adaptive;
    struct config_exporters exporters;
    struct config_triggers {
        size_t count;
        struct config_trigger items[CONFIG_MAX_TRIGGERS];
    } triggers;
    struct config_snapshots snapshots;
    struct config_trades trades;

    ARRAY(char *) texts; /* what the fields point to */
    ARRAY(struct config_place) places;
};

/* Reads a file over the defaults. The error reads "FILE:LINE: what is wrong; the likely fix".
 * Call config_free() afterwards, whatever it returns. */
bool config_load(struct config *config, const char *path, struct error *error);
/* The same for text. `path` is only for messages, and for the paths that are relative to it. */
bool config_parse(struct config *config, const char *path, const char *text, size_t size,
                  struct error *error);
void config_free(struct config *config);

/* The line that set a field of `config`, such as &config->server.listen; or 0. */
int config_line(const struct config *config, const void *field);
/* For a value that its user refuses: puts "FILE:LINE: " before the error. Returns false. */
bool config_blame(const struct config *config, const void *field, struct error *error);
