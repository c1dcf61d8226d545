/* inferspy bench: measures a model file, by recording a copy of this program that runs it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/capture.h"
#include "cli/watch_options.h"
#include "driver/input_shapes.h"
#include "driver/locate.h"
#include "driver/outcome.h"
#include "os/file.h"

#define DEFAULT_DURATION_S 3
#define DEFAULT_WARMUP_S 0.5
#define LONGEST_S 86400
#define MOST_RUNS 1000000000
#define MOST_THREADS 1024
/* Below any real vocabulary's size. */
#define FIRST_ID_LIMIT 100

struct bench {
    struct watch_options typed;
    const char *library, *provider, *threads, *no_spin, *concurrency, *duration, *runs, *warmup;
    const char *tune, *json, *operators, *no_status;
    const char *shapes[CLI_REPEATS_MAX + 1], *fills[CLI_REPEATS_MAX + 1];
    const char *provider_options[CLI_REPEATS_MAX + 1];
    char **arguments; /* as they were typed, from the program's name on */
    struct monitor_options options;
    struct launcher launcher;
    struct job job;
    struct job_result probe, result;
    struct tuning tuning;
};

static bool keep_arguments(struct bench *bench, char **words)
{
    size_t count = 0;
    while (words[count])
        count++;
    if (!(bench->arguments = calloc(count + 3, sizeof *words)))
        return false;
    bench->arguments[0] = "inferspy";
    bench->arguments[1] = "bench";
    memcpy(bench->arguments + 2, words, count * sizeof *words);
    return true;
}

/* Shapes may also be listed with commas. */
static bool read_pairs(const char *const *values, const char *option, bool is_shape,
                       struct job_pairs *pairs, struct error *error)
{
    for (; *values; values++)
        for (const char *text = *values; text;) {
            size_t size = strcspn(text, is_shape ? "," : "");
            if (!job_pairs_add(pairs, option, text, size, !is_shape, error))
                return false;
            text = text[size] ? text + size + 1 : NULL;
        }
    int64_t sizes[INPUT_MAX_RANK];
    for (size_t i = 0, rank; is_shape && i < pairs->count; i++)
        if (!input_shape_parse(pairs->items[i].value, sizes, &rank, error))
            return false;
    return true;
}

static bool read_lengths(struct bench *bench, struct error *error)
{
    double duration_s = DEFAULT_DURATION_S, warmup_s = DEFAULT_WARMUP_S;
    int runs = 0;
    if (bench->duration && bench->runs)
        return error_set(error, "choose one of --duration and --runs");
    if ((bench->duration &&
         !cli_number("--duration", bench->duration, 0.01, LONGEST_S, &duration_s, error)) ||
        (bench->warmup && !cli_number("--warmup", bench->warmup, 0, LONGEST_S, &warmup_s, error)) ||
        (bench->runs && !cli_whole_number("--runs", bench->runs, 1, MOST_RUNS, &runs, error)))
        return false;
    bench->job.runs = runs;
    bench->job.duration_ns = runs ? 0 : llround(duration_s * NS_PER_S);
    bench->job.warmup_ns = llround(warmup_s * NS_PER_S);
    return true;
}

static bool read_job(struct bench *bench, char **operands, struct error *error)
{
    struct job *job = &bench->job;
    if (!operands[0])
        return error_set(error, "name a model");
    if (operands[1])
        return error_set(error, "one model at a time: %s is one too many", operands[1]);
    if (strlen(operands[0]) >= sizeof job->model)
        return error_set(error, "the model's path is too long");
    if (bench->typed.output && os_file_same(bench->typed.output, operands[0]))
        return error_set(error, "--output %s would overwrite the model", bench->typed.output);
    memcpy(job->model, operands[0], strlen(operands[0]) + 1);
    text_copy(job->settings.provider, sizeof job->settings.provider,
              bench->provider ? bench->provider : CPU_PROVIDER);
    job->settings.spins = !bench->no_spin;
    job->callers = 1;
    job->id_limit = FIRST_ID_LIMIT;
    return read_lengths(bench, error) &&
           (!bench->threads || cli_whole_number("--threads", bench->threads, 1, MOST_THREADS,
                                                &job->settings.threads, error)) &&
           (!bench->concurrency || cli_whole_number("--concurrency", bench->concurrency, 1,
                                                    JOB_MAX_CALLERS, &job->callers, error)) &&
           read_pairs(bench->shapes, "--shape", true, &job->shapes, error) &&
           read_pairs(bench->fills, "--fill", false, &job->fills, error) &&
           read_pairs(bench->provider_options, "--provider-option", false, &job->provider_options,
                      error) &&
           (bench->provider || !job->provider_options.count ||
            error_set(error, "--provider-option goes with --provider"));
}

static bool parse(struct bench *bench, char **words, int *status)
{
    const struct cli_option options[] = {
        {"--shape", NULL, "SHAPE...", "free dimensions: batch=8, or INPUT=1x3x224x224",
         bench->shapes},
        {"--fill", NULL, "INPUT=V...", "give all of an input one value", bench->fills},
        {"--provider", NULL, "NAME", "an execution provider, such as cuda (default cpu)",
         &bench->provider},
        {"--provider-option", NULL, "K=V...", "an option of that provider",
         bench->provider_options},
        {"--threads", NULL, "N", "threads for one inference (default: the runtime's choice)",
         &bench->threads},
        {"--no-spin", NULL, NULL, "let idle threads sleep at once", &bench->no_spin},
        {"--concurrency", NULL, "N", "parallel callers, from 1 to 256 (default 1)",
         &bench->concurrency},
        {"--duration", NULL, "S", "seconds to measure for (default 3)", &bench->duration},
        {"--runs", NULL, "N", "measure this many inferences instead", &bench->runs},
        {"--warmup", NULL, "S", "seconds to warm up for (default 0.5)", &bench->warmup},
        {"--tune", NULL, NULL, "try threads, spinning and providers, and measure the best",
         &bench->tune},
        {"--ort", NULL, "PATH", "ONNX Runtime's library, or a folder that holds it",
         &bench->library},
        {"--operators", NULL, NULL, "time each operator, which slows the model", &bench->operators},
        {"--json", NULL, NULL, "print the figures as JSON, and the report to standard error",
         &bench->json},
        {"--no-status", NULL, NULL, "show no progress bar", &bench->no_status},
        WATCH_OPTIONS(bench->typed),
    };
    if (!cli_parse(&(struct cli_syntax){&bench_command, options, COUNT_OF(options), false}, words,
                   status))
        return false;
    struct error error;
    if (!watch_options_read(&bench->typed, &bench->options, &error) ||
        !read_job(bench, words, &error))
        *status = cli_wrong_use(&bench_command, "%s", error.text);
    bench->options.sources.operators = bench->operators != NULL;
    return *status == EXIT_FINE;
}

static void label_job(struct bench *bench, const char *label)
{
    text_copy(bench->job.label, sizeof bench->job.label, bench->no_status ? "" : label);
}

/* All that is not recorded: a first run that finds what works, and any tuning. */
static bool prepare(struct bench *bench, struct error *error)
{
    struct job *job = &bench->job;
    const struct job_result *probe = &bench->probe;
    job->is_probe = true;
    label_job(bench, "checking");
    if (!launcher_run(&bench->launcher, job, &bench->probe)) {
        if (*probe->inputs)
            cli_say("Inputs, which --shape and --fill change: %s", probe->inputs);
        return error_set(error, "%s", probe->error.text);
    }
    job->is_probe = false;
    job->id_limit = probe->id_limit;
    text_copy(job->settings.provider, sizeof job->settings.provider, probe->provider);
    if (!bench->tune)
        return true;
    struct tune_limits fixed = {bench->provider != NULL, bench->threads != NULL,
                                bench->no_spin != NULL};
    if (!tune_run(&bench->launcher, job, probe, &fixed, &bench->tuning, error))
        return false;
    job->settings = bench->tuning.best->settings;
    return true;
}

/* False if the worker never started. */
static bool record(struct bench *bench, struct capture *capture, struct error *error)
{
    label_job(bench, "measuring");
    bench->options.program = bench->launcher.program;
    bench->options.output = capture_chunk;
    bench->options.output_context = capture;
    struct monitor *monitor = monitor_create(&bench->options, error);
    struct os_child *child = monitor ? launcher_create(&bench->launcher, &bench->job, error) : NULL;
    bool started = child && monitor_watch(monitor, os_child_pid(child), error) &&
                   os_child_start(child, error) == LAUNCH_OK;
    if (started) {
        const struct os_ending *ending = &bench->launcher.ending;
        monitor_start(monitor);
        capture_commit(capture);
        launcher_wait(&bench->launcher, child, &bench->job, &bench->result);
        monitor_stop(monitor,
                     &(struct note){.kind = ending->signal ? NOTE_TARGET_SIGNAL : NOTE_TARGET_EXIT,
                                    .value = ending->signal ? ending->signal : ending->code,
                                    .text = ending->signal_name});
    }
    monitor_destroy(monitor);
    os_child_destroy(child);
    return started;
}

static bool print_outcome(const struct bench *bench, struct error *error)
{
    const struct bench_outcome outcome = {
        .job = &bench->job,
        .probe = &bench->probe,
        .placed = bench->tune ? &bench->tuning.best->placed : &bench->probe.placed,
        .timing = &bench->result.timing,
        .tuning = bench->tune ? &bench->tuning : NULL,
    };
    outcome_write_text(bench->json ? stderr : stdout, &outcome);
    if (bench->json && !outcome_write_json(stdout, &outcome))
        return error_no_memory(error);
    return os_file_close(stdout, "standard output", error);
}

static int measure(struct bench *bench)
{
    struct error error;
    FILE *model = os_file_open(bench->job.model, &error);
    if (!model)
        return cli_fail("%s", error.text);
    fclose(model);
    struct capture *capture = NULL;
    if (!locate_runtime(bench->library, bench->job.library, &error) ||
        !launcher_open(&bench->launcher, bench->arguments, &error) ||
        !(capture = capture_open(bench->typed.output, bench->typed.force != NULL, &error)) ||
        !prepare(bench, &error) || !record(bench, capture, &error)) {
        capture_discard(capture);
        return cli_fail("%s", error.text);
    }
    bool captured = capture_finish(capture, bench->json ? stderr : stdout);
    fflush(stdout);
    if (!bench->result.done)
        return cli_fail("%s", bench->result.error.text);
    if (!print_outcome(bench, &error))
        return cli_fail("%s", error.text);
    return captured ? EXIT_FINE : EXIT_FAILED;
}

static int bench_main(char **words)
{
    struct bench *bench = calloc(1, sizeof *bench);
    if (!bench || !keep_arguments(bench, words)) {
        free(bench);
        return cli_fail("out of memory");
    }
    int status;
    if (parse(bench, words, &status))
        status = measure(bench);
    struct os_ending ending = bench->launcher.ending;
    launcher_close(&bench->launcher);
    free(bench->arguments);
    free(bench);
    /* A shell loop around inferspy should stop too. */
    return ending.was_interrupted && ending.signal ? os_end_like(&ending) : status;
}

const struct command bench_command = {
    .name = "bench",
    .arguments = "MODEL.onnx [-o FILE] [--shape SHAPE] [--provider NAME] [--tune]",
    .summary = "Measure a model file, with no program written",
    .details = "Without --ort or INFERSPY_ORT, ONNX Runtime is looked for beside inferspy, in the\n"
               "active Python, in ./node_modules, and then on the system.",
    .main = bench_main,
};
