/* What `bench` asks of a worker process, and its answer. Both are the same program, so each passes
 * through a file as it lies in memory. */
#pragma once

#include "base/error.h"

#define JOB_PATH_BYTES 4096
#define JOB_MAX_PAIRS 64
#define JOB_MAX_CALLERS 256
#define PROVIDERS_MAX 24
#define PROVIDER_NAME_BYTES 64
#define CPU_PROVIDER "CPUExecutionProvider"

/* NAME=VALUE, as typed. */
struct job_pairs {
    size_t count;
    struct job_pair {
        char name[256], value[1024];
    } items[JOB_MAX_PAIRS];
};

struct job_settings {
    char provider[PROVIDER_NAME_BYTES];
    int threads; /* 0 leaves it to the runtime */
    bool spins;
};

struct job {
    /* Runs once, to learn whether the model runs at all, with which inputs, and where. */
    bool is_probe;
    char model[JOB_PATH_BYTES];
    char library[JOB_PATH_BYTES]; /* "" for the system's */
    struct job_settings settings;
    struct job_pairs shapes, fills, provider_options;
    int id_limit; /* made-up token ids and indices are below it */
    int callers;
    int64_t warmup_ns;
    int64_t duration_ns, runs; /* one of them is 0 */
    char label[96];            /* of the progress bar; "" for none */
};

struct job_providers {
    size_t count;
    struct job_provider {
        char name[PROVIDER_NAME_BYTES];
        int64_t operators;
    } items[PROVIDERS_MAX];
};

struct job_timing {
    int64_t runs, warmup_runs;
    double mean_ns, p50_ns, p95_ns, p99_ns, cpu_ns, per_s;
};

struct job_result {
    bool done;
    struct error error;
    /* From a probe. `placed` is empty for the CPU's provider, which needs no check. */
    char version[32], provider[PROVIDER_NAME_BYTES], inputs[2048], guesses[512];
    int id_limit;
    struct job_providers available, placed;
    /* From any other job. */
    struct job_timing timing;
};

/* Names the folder that holds the two files, and marks a process as a worker. */
#define JOB_FOLDER_VARIABLE "INFERSPY_BENCH_FOLDER"

/* Adds NAME=VALUE. Without an equals sign it is all value, if `needs_name` allows. */
bool job_pairs_add(struct job_pairs *pairs, const char *option, const char *text, size_t size,
                   bool needs_name, struct error *error);
/* The last of that name, or NULL. */
const struct job_pair *job_pairs_find(const struct job_pairs *pairs, const char *name);

bool job_file_write(const char *folder, const char *name, const void *bytes, size_t size,
                    struct error *error);
/* Removes the file too. */
bool job_file_take(const char *folder, const char *name, void *bytes, size_t size,
                   struct error *error);
