/* inferspy run: starts a program, records it, and prints the report. */
#include "base/text.h"
#include "cli/capture.h"
#include "cli/cli.h"
#include "cli/otlp_tap.h"
#include "cli/run_server.h"
#include "cli/status_line.h"
#include "cli/watch_options.h"
#include "export/report_text.h"
#include "monitor/monitor.h"
#include "os/child.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/thread.h"
#include "sources/stacks/stacks.h"

#define STATUS_PERIOD_NS NS_PER_S
/* ONNX Runtime keeps no more events than this. */
#define MOST_PROFILED_RUNS 1000000

struct run {
    struct watch_options typed;
    const char *operators, *no_status, *serve, *stay, *no_stay, *metrics_listen;
    const char *stacks, *pause_python;
    struct listen_words listen;
    struct server_options server_options;
    struct metrics_options metrics_options;
    struct monitor_options options;
    char **arguments;
    char program[4096];
    struct capture *capture;
    struct monitor *monitor;
    struct os_child *child;
    struct run_server *server;
    struct otlp_tap otlp;
};

static bool read_server_options(struct run *run, struct error *error)
{
    if (!run->serve && run->metrics_listen)
        return error_set(error, "--metrics-listen goes with --serve");
    if (!run->serve)
        return !(run->listen.listen || run->listen.token_file || run->stay || run->no_stay) ||
               error_set(error, "--listen, --token-file, --stay and --no-stay go with --serve");
    if (run->stay && run->no_stay)
        return error_set(error, "choose one of --stay and --no-stay");
    run->listen = listen_words_over(run->listen, run->typed.config);
    return listen_options_read(&run->listen, true, &run->server_options, error) &&
           listen_metrics_read(run->metrics_listen, run->typed.config, &run->metrics_options,
                               error);
}

static bool read_operators(struct run *run, struct error *error)
{
    struct source_options *sources = &run->options.sources;
    sources->operators = run->operators != NULL;
    return !run->operators || !*run->operators ||
           cli_whole_number("--operators", run->operators, 1, MOST_PROFILED_RUNS,
                            &sources->operator_runs, error);
}

static bool read_stack_options(struct run *run, struct error *error)
{
    struct source_options *sources = &run->options.sources;
    sources->pause_python = run->pause_python != NULL;
    if (!run->stacks)
        return !run->pause_python || run->serve || sources->stacks_hz ||
               error_set(error, "--pause-python goes with --stacks or --serve");
    sources->stacks_hz = run->options.profile_hz;
    return !*run->stacks ||
           cli_whole_number("--stacks", run->stacks, 1, STACKS_MAX_HZ, &sources->stacks_hz, error);
}

static bool parse(struct run *run, char **words, int *status)
{
    const struct cli_option options[] = {
        WATCH_OPTIONS(run->typed),
        {"--operators", NULL, "[=N]",
         "time each operator, in each session's first N inferences or all", &run->operators},
        {"--stacks", NULL, "[=HZ]",
         "sample stacks too, from 1 to 1000 times a second (default 100)", &run->stacks},
        PAUSE_PYTHON_OPTION(run->pause_python),
        {"--no-status", NULL, NULL, "show no live status line on the terminal", &run->no_status},
        {"--serve", NULL, NULL, "show the recording live in the dashboard", &run->serve},
        LISTEN_OPTIONS(run->listen),
        METRICS_OPTION(run->metrics_listen),
        {"--stay", NULL, NULL, "serve on after the program ends (default on a terminal)",
         &run->stay},
        {"--no-stay", NULL, NULL, "stop serving when the program ends", &run->no_stay},
    };
    if (!cli_parse(&(struct cli_syntax){&run_command, options, COUNT_OF(options), true}, words,
                   status))
        return false;
    struct error error;
    if (!watch_options_read(&run->typed, &run->options, &error) || !read_operators(run, &error) ||
        !read_stack_options(run, &error) || !read_server_options(run, &error))
        *status = cli_wrong_use(&run_command, "%s", error.text);
    else if (!words[0])
        *status = cli_wrong_use(&run_command, "run needs a command to start");
    run->arguments = words;
    return *status == EXIT_FINE;
}

static enum os_launch launch(struct run *run, struct error *error)
{
    enum os_launch result =
        os_find_program(run->arguments[0], run->program, sizeof run->program, error);
    if (result != LAUNCH_OK)
        return result;
    run->capture = capture_open(run->typed.output, run->typed.force != NULL, error);
    if (!run->capture)
        return LAUNCH_FAILED;
    run->options.program = run->program;
    run->options.output = capture_chunk;
    run->options.output_context = run->capture;
    if (run->serve && !(run->server = run_server_create(&run->server_options, &run->metrics_options,
                                                        &run->options, error)))
        return LAUNCH_FAILED;
    if (!otlp_tap_open(&run->otlp, run->typed.config, &run->options, error))
        return LAUNCH_FAILED;
    run->monitor = monitor_create(&run->options, error);
    if (!run->monitor)
        return LAUNCH_FAILED;
    result = os_child_create(run->program, run->arguments, &run->child, error);
    if (result != LAUNCH_OK)
        return result;
    int32_t pid = os_child_pid(run->child);
    if (!run_server_start(run->server, run->arguments[0], pid, error) ||
        !otlp_tap_start(&run->otlp, text_file_name(run->arguments[0]), error) ||
        !monitor_watch(run->monitor, pid, error))
        return LAUNCH_FAILED;
    return os_child_start(run->child, error);
}

static struct os_ending wait_for_end(const struct run *run)
{
    bool shows_status = !run->no_status && os_terminal_columns(stderr) > 0;
    struct status_line line = {0};
    struct os_ending ending;
    for (;;) {
        int64_t deadline_ns = shows_status ? os_clock_ns() + STATUS_PERIOD_NS : OS_FOREVER;
        enum os_child_state state = os_child_wait(run->child, deadline_ns, &ending);
        if (state == CHILD_RUNNING) {
            struct analysis_status status;
            char text[256];
            capture_status(run->capture, &status);
            status_line_format(text, sizeof text, &status);
            status_line_show(&line, text);
            continue;
        }
        status_line_hide(&line);
        if (state == CHILD_ENDED)
            return ending;
        os_suspend();
    }
}

/* Only for a person who is there to look, and who has not asked for an end. */
static bool stays(const struct run *run, const struct os_ending *ending)
{
    bool has_audience = os_terminal_columns(stderr) > 0 && os_terminal_is_ours(stderr);
    return !ending->was_interrupted && !run->no_stay && (run->stay || has_audience);
}

static int run_main(char **words)
{
    struct run run = {0};
    int status;
    if (!parse(&run, words, &status))
        return status;

    struct error error;
    enum os_launch result = launch(&run, &error);
    if (result != LAUNCH_OK) {
        monitor_destroy(run.monitor);
        os_child_destroy(run.child);
        run_server_destroy(run.server);
        otlp_tap_close(&run.otlp);
        capture_discard(run.capture);
        cli_fail("%s", error.text);
        if (result == LAUNCH_FAILED)
            return EXIT_RUN_FAILED;
        return result == LAUNCH_NOT_FOUND ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
    }

    monitor_start(run.monitor);
    run_server_connect(run.server, run.monitor);
    capture_commit(run.capture);
    struct os_ending ending = wait_for_end(&run);
    run_server_connect(run.server, NULL);
    monitor_stop(run.monitor,
                 &(struct note){.kind = ending.signal ? NOTE_TARGET_SIGNAL : NOTE_TARGET_EXIT,
                                .value = ending.signal ? ending.signal : ending.code,
                                .text = ending.signal_name});
    monitor_destroy(run.monitor);
    os_child_destroy(run.child);
    run_server_tell_ending(run.server, &ending);
    otlp_tap_close(&run.otlp);
    bool captured = capture_finish(run.capture, stderr);
    if (run.server && stays(&run, &ending))
        run_server_stay(run.server);
    run_server_destroy(run.server);
    status = os_end_like(&ending);
    return status == EXIT_FINE && !captured ? EXIT_RUN_FAILED : status;
}

const struct command run_command = {
    .name = "run",
    .arguments = "[-o FILE] [--hz N] [--operators] [--stacks] [--serve] -- COMMAND [ARGUMENT...]",
    .summary = "Start a program, record it and its children, and print the report",
    .details = "The report goes to standard error. The exit status is the program's; or 125 if\n"
               "inferspy failed, 126 if COMMAND cannot be run, 127 if it was not found.",
    .main = run_main,
};
