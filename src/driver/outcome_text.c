#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/display.h"
#include "base/units.h"
#include "driver/outcome.h"
#include "driver/providers.h"

PRINTF_LIKE(3, 4) static void put_field(FILE *stream, const char *name, const char *format, ...)
{
    char text[JOB_PATH_BYTES + 256], harmless[2 * sizeof text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    display_text(harmless, sizeof harmless, text);
    fprintf(stream, "  %-10s %s\n", name, harmless);
}

static struct quantity threads_text(const struct job_settings *settings)
{
    return settings->threads ? format_count(settings->threads) : (struct quantity){"default"};
}

static void put_placement(FILE *stream, const char *asked, const struct job_providers *placed)
{
    int64_t own = providers_operators(placed, asked), all = providers_operators(placed, NULL);
    if (!all && strcmp(asked, CPU_PROVIDER) != 0)
        put_field(stream, "warning", "which provider ran the model is not known");
    else if (all && !own)
        put_field(stream, "warning", "%s ran none of the model: these figures are not its own",
                  asked);
    for (size_t i = 0; i < placed->count; i++)
        put_field(stream, i ? "" : "ran on", "%s, %s of %s operator%s", placed->items[i].name,
                  format_count((double)placed->items[i].operators).text,
                  format_count((double)all).text, plural((double)all));
}

static void put_trial(FILE *stream, const struct tuning *tuning, const struct trial *trial)
{
    const struct job_settings *settings = &trial->settings;
    const struct job_timing *timing = &trial->timing;
    struct provider_name provider = providers_short_name(settings->provider);
    if (*trial->failure.text) {
        put_field(stream, provider.text, "%-7s left out: %s", threads_text(settings).text,
                  trial->failure.text);
        return;
    }
    put_field(stream, provider.text, "%-7s %-4s %9s %9s %9s %8s %7s%s%s",
              threads_text(settings).text,
              settings->threads == 1 ? "-"
              : settings->spins      ? "on"
                                     : "off",
              format_duration(timing->mean_ns).text, format_duration(timing->p95_ns).text,
              format_duration(timing->cpu_ns).text, format_number(timing->per_s).text,
              format_percent(100 * trial->spread).text, trial == tuning->best ? "  best" : "",
              trial == tuning->cheapest && trial != tuning->best ? "  least CPU" : "");
}

static void put_tuning(FILE *stream, const struct bench_outcome *outcome)
{
    const struct tuning *tuning = outcome->tuning;
    const struct trial *best = tuning->best, *usual = tuning->usual;
    fputs("\nTuning\n", stream);
    put_field(stream, "provider", "%-7s %-4s %9s %9s %9s %8s %7s", "threads", "spin", "mean", "p95",
              "CPU each", "a second", "noise");
    for (size_t i = 0; i < tuning->count; i++)
        put_trial(stream, tuning, &tuning->trials[i]);
    fprintf(stream, "\n  The best takes the least CPU of those within %.0f%% of the fastest.\n",
            100 * (TUNE_TIE - 1));
    if (usual && usual != best) {
        double latency = best->timing.mean_ns / usual->timing.mean_ns - 1;
        double cpu = best->timing.cpu_ns / usual->timing.cpu_ns - 1;
        fprintf(stream, "  Against the defaults: latency %+.0f%%%s", 100 * latency,
                fabs(latency) <= fmax(best->spread, usual->spread) ? " (within the noise)" : "");
        if (!isnan(cpu))
            fprintf(stream, ", CPU %+.0f%%", 100 * cpu);
        fputs(".\n", stream);
    }
    if (best->settings.spins && best->settings.threads != 1)
        fputs("  It ran flat out. With pauses between inferences, spinning costs more CPU.\n",
              stream);
    outcome_write_code(stream, outcome->job);
}

void outcome_write_text(FILE *stream, const struct bench_outcome *outcome)
{
    const struct job *job = outcome->job;
    const struct job_result *probe = outcome->probe;
    const struct job_timing *timing = outcome->timing;
    fputs("\nBenchmark\n", stream);
    put_field(stream, "model", "%s", job->model);
    put_field(stream, "runtime", "ONNX Runtime %s, from %s", probe->version,
              *job->library ? job->library : "the system");
    put_field(stream, "inputs", "%s", *probe->inputs ? probe->inputs : "none");
    if (*probe->guesses)
        put_field(stream, "assumed", "--shape %s", probe->guesses);
    put_field(stream, "settings", "%s, threads %s, spinning %s, %d caller%s",
              job->settings.provider, threads_text(&job->settings).text,
              job->settings.spins ? "on" : "off", job->callers, plural(job->callers));
    put_placement(stream, job->settings.provider, outcome->placed);
    put_field(stream, "timed", "%s inference%s after %s to warm up, %s a second",
              format_count((double)timing->runs).text, plural((double)timing->runs),
              format_count((double)timing->warmup_runs).text, format_number(timing->per_s).text);
    put_field(stream, "latency", "mean %s, p50 %s, p95 %s, p99 %s",
              format_duration(timing->mean_ns).text, format_duration(timing->p50_ns).text,
              format_duration(timing->p95_ns).text, format_duration(timing->p99_ns).text);
    if (isnan(timing->cpu_ns))
        put_field(stream, "CPU", "unavailable: the run was shorter than the CPU clock's step");
    else
        put_field(stream, "CPU", "%s an inference", format_duration(timing->cpu_ns).text);
    if (outcome->tuning)
        put_tuning(stream, outcome);
}
