#include "cli/attachment.h"

#include <string.h>

#include "base/text.h"
#include "cli/screen.h"
#include "export/live_table.h"
#include "os/clock.h"
#include "os/thread.h"
#include "server/target_phrases.h"

#define LONGEST_DURATION_S 1e9
/* The first looks come sooner, so that what is unavailable is said at once. */
#define FIRST_PAUSE_NS (20 * NS_PER_MS)
#define PAUSE_NS NS_PER_S

struct display {
    struct phrase title;
    struct screen screen;
    bool shows_table;
    struct live_view view;
    char problem_told[LIVE_PROBLEM_BYTES];
};

bool attachment_read_options(struct attachment *attachment, struct error *error)
{
    if (attachment->operators)
        return error_set(error, "a running program cannot give operators, as ONNX Runtime's "
                                "profiler must be on before a session is created: start it with "
                                "`inferspy run --operators`");
    double seconds = 0;
    if (attachment->duration &&
        !cli_number("--duration", attachment->duration, 0.001, LONGEST_DURATION_S, &seconds, error))
        return false;
    attachment->duration_ns = (int64_t)(seconds * NS_PER_S);
    return watch_options_read(&attachment->typed, &attachment->options, error);
}

bool attachment_open(struct attachment *attachment, struct error *error)
{
    if (!os_wait_prepare(error))
        return false;
    attachment->capture =
        capture_open(attachment->typed.output, attachment->typed.force != NULL, error);
    attachment->options.output = capture_chunk;
    attachment->options.output_context = attachment->capture;
    return attachment->capture &&
           otlp_tap_open(&attachment->otlp, attachment->typed.config, &attachment->options, error);
}

static void announce(const struct attachment *attachment, struct phrase *title)
{
    const struct targets *targets = &attachment->targets;
    *title = target_phrases_title(targets);
    if (attachment->stacks_hz)
        cli_say("Sampling %s at %d Hz for %g s. Ctrl-C stops.", title->text, attachment->stacks_hz,
                (double)attachment->duration_ns / NS_PER_S);
    else
        cli_say("Attached to %s. Ctrl-C stops.", title->text);
    if (targets->others.count)
        cli_say("%s Give a pid to pick one, or --all to take all.",
                target_phrases_others(targets).text);
    if (targets->refused)
        cli_say("%s", target_phrases_left_out(targets).text);
}

static void tell_problem(const struct attachment *attachment, struct display *display)
{
    const struct live_view *view = &display->view;
    if (attachment->report != CAPTURE_FULL || !*view->problem ||
        strcmp(view->problem, display->problem_told) == 0)
        return;
    memcpy(display->problem_told, view->problem, sizeof display->problem_told);
    if (attachment->fix_given && strcmp(attachment->fix_given, view->fix) == 0)
        return;
    screen_hide(&display->screen);
    cli_say("No inference events: %s", view->problem);
    if (*view->fix)
        cli_say("To get them: %s", view->fix);
}

static void refresh(const struct attachment *attachment, struct display *display)
{
    capture_live_view(attachment->capture, &display->view);
    tell_problem(attachment, display);
    if (!display->shows_table)
        return;
    struct text_style style = text_style_of(stderr);
    struct buffer lines = {0};
    live_table_write(&lines, display->title.text, &display->view, &style, screen_rows());
    screen_show(&display->screen, &lines);
    buffer_free(&lines);
}

static void wait_for_stop(const struct attachment *attachment, struct display *display)
{
    const struct targets *targets = &attachment->targets;
    int64_t now_ns = os_clock_ns(), pause_ns = FIRST_PAUSE_NS;
    int64_t end_ns = attachment->duration_ns ? now_ns + attachment->duration_ns : OS_FOREVER;
    for (size_t ended = 0; ended < targets->chosen.count && now_ns < end_ns;) {
        struct os_process *process = targets->chosen.items[ended].process;
        enum os_wake wake =
            process ? os_wait(process, min_i64(now_ns + pause_ns, end_ns)) : WAKE_ENDED;
        now_ns = os_clock_ns();
        if (wake == WAKE_STOP)
            break;
        if (wake == WAKE_ENDED) {
            ended++;
        } else if (wake == WAKE_SUSPEND) {
            screen_hide(&display->screen);
            os_suspend();
        } else if (now_ns < end_ns) {
            refresh(attachment, display);
            pause_ns = min_i64(2 * pause_ns, PAUSE_NS);
        }
    }
    screen_hide(&display->screen);
}

static bool runs_python(int32_t pid)
{
    char program[OS_PATH_BYTES];
    return os_process_program(pid, program) && text_starts_with(text_file_name(program), "python");
}

/* Without native stacks, a Python program may still give those of py-spy. */
static bool start_stacks(const struct attachment *attachment, struct monitor *monitor,
                         struct error *error)
{
    /* They end with the recording, so the duration is only an upper bound. */
    return !attachment->stacks_hz ||
           monitor_start_stacks(monitor, attachment->stacks_hz, 2 * attachment->duration_ns,
                                error) ||
           (monitor_stacks_until_ns(monitor) && runs_python(attachment->targets.pids.items[0]));
}

int attachment_record(struct attachment *attachment, int64_t start_ns)
{
    const struct targets *targets = &attachment->targets;
    struct error error;
    struct monitor *monitor = monitor_create(&attachment->options, &error);
    if (!monitor || !otlp_tap_start(&attachment->otlp, targets->chosen.items[0].label, &error) ||
        !monitor_attach(monitor, targets->pids.items, targets->pids.count,
                        start_ns == UNKNOWN ? os_clock_ns() : start_ns, &error) ||
        !start_stacks(attachment, monitor, &error)) {
        monitor_destroy(monitor);
        return cli_fail("%s", error.text);
    }
    monitor_start(monitor);
    capture_commit(attachment->capture);
    capture_choose_report(attachment->capture, attachment->report);

    struct display display = {.shows_table = !attachment->no_status && screen_rows() > 0};
    announce(attachment, &display.title);
    wait_for_stop(attachment, &display);
    struct os_ending ending;
    struct note note = targets_ending(targets, &ending);
    monitor_stop(monitor, &note);
    monitor_destroy(monitor);

    otlp_tap_close(&attachment->otlp);
    bool captured = capture_finish(attachment->capture, stdout);
    attachment->capture = NULL;
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_fail("cannot write the report to standard output");
    return captured ? EXIT_FINE : EXIT_FAILED;
}

void attachment_close(struct attachment *attachment)
{
    otlp_tap_close(&attachment->otlp);
    capture_discard(attachment->capture);
    targets_free(&attachment->targets);
}
