#include "driver/tune.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "driver/providers.h"
#include "os/machine.h"

#define ROUNDS 2
/* Each round of a trial takes this part of the final measurement's length. */
#define ROUND_SHARE 6

struct tuner {
    struct launcher *launcher;
    const struct job *asked;
    const struct tune_limits *fixed;
    struct tuning *tuning;
    struct job job;
    struct job_result result;
};

static struct trial *add_trial(struct tuning *tuning, const char *provider, int threads, bool spins)
{
    if (tuning->count == TUNE_MAX_TRIALS)
        return NULL;
    struct trial *trial = &tuning->trials[tuning->count++];
    *trial = (struct trial){.settings = {.threads = threads, .spins = spins}};
    text_copy(trial->settings.provider, sizeof trial->settings.provider, provider);
    return trial;
}

static void add_threads(struct tuner *tuner, const char *provider, int threads)
{
    bool spins = tuner->asked->settings.spins;
    add_trial(tuner->tuning, provider, threads, spins);
    /* One thread is the caller alone, with no pool to spin. */
    if (!tuner->fixed->spinning && threads != 1)
        add_trial(tuner->tuning, provider, threads, !spins);
}

static void add_settings(struct tuner *tuner, const char *provider, bool does_work_on_cpu)
{
    add_threads(tuner, provider, tuner->asked->settings.threads);
    if (tuner->fixed->threads)
        return;
    struct os_machine machine;
    os_machine_describe(&machine);
    int most = does_work_on_cpu ? machine.cpu_count : 1;
    for (int threads = 1; threads < most; threads *= 2)
        add_threads(tuner, provider, threads);
    add_threads(tuner, provider, most);
}

/* A provider that takes none of the model would only be the CPU's under another name. */
static void add_other_provider(struct tuner *tuner, const char *provider)
{
    struct job *job = &tuner->job;
    *job = *tuner->asked;
    job->is_probe = true;
    text_copy(job->settings.provider, sizeof job->settings.provider, provider);
    if (*job->label)
        snprintf(job->label, sizeof job->label, "trying %s", providers_short_name(provider).text);
    const struct job_providers *placed = &tuner->result.placed;
    bool ran = launcher_run(tuner->launcher, job, &tuner->result);
    if (!ran || (placed->count && !providers_operators(placed, provider))) {
        struct trial *trial = add_trial(tuner->tuning, provider, 0, true);
        if (trial)
            error_set(&trial->failure, "%s",
                      ran ? "it ran none of the model" : tuner->result.error.text);
        return;
    }
    size_t first = tuner->tuning->count;
    add_settings(tuner, provider, false);
    for (size_t i = first; i < tuner->tuning->count; i++)
        tuner->tuning->trials[i].placed = *placed;
}

static void plan_trials(struct tuner *tuner, const struct job_result *probe)
{
    const char *first = probe->provider;
    add_settings(tuner, first, !providers_operators(&probe->placed, first));
    for (size_t i = 0; i < tuner->tuning->count; i++)
        tuner->tuning->trials[i].placed = probe->placed;
    for (size_t i = 0; !tuner->fixed->provider && i < probe->available.count; i++) {
        const char *provider = probe->available.items[i].name;
        /* Azure's only calls remote endpoints, and every wheel has it. */
        if (strcmp(provider, first) != 0 && strcmp(provider, "AzureExecutionProvider") != 0 &&
            !tuner->launcher->ending.was_interrupted)
            add_other_provider(tuner, provider);
    }
}

static void add_round(struct trial *trial, const struct job_timing *round)
{
    struct job_timing *sum = &trial->timing;
    if (sum->runs) {
        double earlier_ns = sum->mean_ns * ROUNDS;
        trial->spread = fabs(round->mean_ns - earlier_ns) / fmin(round->mean_ns, earlier_ns);
    }
    sum->runs += round->runs;
    sum->warmup_runs += round->warmup_runs;
    sum->mean_ns += round->mean_ns / ROUNDS;
    sum->p50_ns += round->p50_ns / ROUNDS;
    sum->p95_ns += round->p95_ns / ROUNDS;
    sum->p99_ns += round->p99_ns / ROUNDS;
    sum->cpu_ns += round->cpu_ns / ROUNDS;
    sum->per_s += round->per_s / ROUNDS;
}

static void run_trials(struct tuner *tuner)
{
    struct job *job = &tuner->job;
    *job = *tuner->asked;
    job->duration_ns = (job->duration_ns + ROUND_SHARE - 1) / ROUND_SHARE;
    job->warmup_ns = (job->warmup_ns + 2) / 3;
    job->runs = (job->runs + ROUND_SHARE - 1) / ROUND_SHARE;
    size_t count = tuner->tuning->count, steps = ROUNDS * count;
    for (size_t step = 0; step < steps && !tuner->launcher->ending.was_interrupted; step++) {
        /* There and back, so that a machine that drifts favours no trial. */
        struct trial *trial = &tuner->tuning->trials[step < count ? step : steps - 1 - step];
        if (*trial->failure.text)
            continue;
        job->settings = trial->settings;
        if (*job->label)
            snprintf(job->label, sizeof job->label, "trial %zu of %zu", step + 1, steps);
        if (launcher_run(tuner->launcher, job, &tuner->result))
            add_round(trial, &tuner->result.timing);
        else
            trial->failure = tuner->result.error;
    }
}

/* Sets `best`, `cheapest` and `usual`. False if no trial ran. */
static bool tune_choose(struct tuning *tuning)
{
    const struct trial *fastest = NULL, *end = tuning->trials + tuning->count;
    tuning->cheapest = tuning->usual = NULL;
    for (const struct trial *trial = tuning->trials; trial < end; trial++) {
        const struct job_settings *settings = &trial->settings;
        if (*trial->failure.text)
            continue;
        if (!fastest || trial->timing.mean_ns < fastest->timing.mean_ns)
            fastest = trial;
        if (!isnan(trial->timing.cpu_ns) &&
            (!tuning->cheapest || trial->timing.cpu_ns < tuning->cheapest->timing.cpu_ns))
            tuning->cheapest = trial;
        if (!tuning->usual && !settings->threads && settings->spins)
            tuning->usual = trial;
    }
    tuning->best = fastest;
    for (const struct trial *trial = tuning->trials; fastest && trial < end; trial++)
        if (!*trial->failure.text && trial->timing.mean_ns <= fastest->timing.mean_ns * TUNE_TIE &&
            trial->timing.cpu_ns < tuning->best->timing.cpu_ns)
            tuning->best = trial;
    return fastest != NULL;
}

bool tune_run(struct launcher *launcher, const struct job *job, const struct job_result *probe,
              const struct tune_limits *fixed, struct tuning *tuning, struct error *error)
{
    struct tuner *tuner = calloc(1, sizeof *tuner);
    if (!tuner)
        return error_no_memory(error);
    tuner->launcher = launcher;
    tuner->asked = job;
    tuner->fixed = fixed;
    tuner->tuning = tuning;
    plan_trials(tuner, probe);
    run_trials(tuner);
    free(tuner);
    if (launcher->ending.was_interrupted)
        return error_set(error, "interrupted");
    return tune_choose(tuning) || error_set(error, "%s", tuning->trials[0].failure.text);
}
