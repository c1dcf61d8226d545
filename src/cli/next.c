/* inferspy next: waits for the next program that creates a session, and records it. */
#include "cli/attachment.h"
#include "os/clock.h"
#include "sources/waiter.h"

#define STOP_CHECK_NS (200 * NS_PER_MS)

static void announce(struct attachment *attachment)
{
    const struct probe_result *lack = waiter_lack(attachment->options.sources.waiter);
    cli_say("Waiting for a new program to %s. Ctrl-C stops.",
            lack ? "load ONNX Runtime" : "create an ONNX Runtime session");
    if (!lack)
        return;
    cli_say("It will get counters only, and no inference events: %s", lack->detail);
    if (lack->fix)
        cli_say("To get them: %s", lack->fix);
    attachment->fix_given = lack->fix;
}

static bool wait_for_newcomer(struct waiter *waiter, struct newcomer *newcomer)
{
    while (!waiter_wait(waiter, os_clock_ns() + STOP_CHECK_NS, newcomer)) {
        enum os_wake wake = os_wait(NULL, 0);
        if (wake == WAKE_STOP)
            return false;
        if (wake == WAKE_SUSPEND)
            os_suspend();
    }
    return true;
}

static int record_next(struct attachment *attachment)
{
    struct source_options *sources = &attachment->options.sources;
    struct error error;
    if (!attachment_open(attachment, &error) || !(sources->waiter = waiter_open(sources, &error)))
        return cli_fail("%s", error.text);
    announce(attachment);
    struct newcomer newcomer;
    if (!wait_for_newcomer(sources->waiter, &newcomer)) {
        cli_say("Stopped before any program came, so nothing was recorded.");
        return EXIT_FINE;
    }
    if (!targets_take(&attachment->targets, newcomer.pid, &error))
        return cli_fail("%s", error.text);
    return attachment_record(attachment, newcomer.since_ns);
}

static int next_main(char **words)
{
    struct attachment attachment = {0};
    const struct cli_option options[] = {ATTACHMENT_OPTIONS(attachment)};
    int status;
    if (!cli_parse(&(struct cli_syntax){&next_command, options, COUNT_OF(options), false}, words,
                   &status))
        return status;
    struct error error;
    if (!attachment_read_options(&attachment, &error))
        return cli_wrong_use(&next_command, "%s", error.text);
    if (words[0])
        return cli_wrong_use(&next_command, "next takes whichever program comes, so not '%s'",
                             words[0]);

    status = record_next(&attachment);
    waiter_close(attachment.options.sources.waiter);
    attachment_close(&attachment);
    return status;
}

const struct command next_command = {
    .name = "next",
    .arguments = "[--duration S] [-o FILE]",
    .summary = "Wait for the next program that creates a session, and record it",
    .details = "Programs that are already running are ignored, and --duration counts from the\n"
               "catch. Without the privilege for inference events, it waits for ONNX Runtime to\n"
               "be loaded, and records counters.",
    .main = next_main,
};
