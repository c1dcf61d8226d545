/* What `attach` and `next` share: recording running processes until there is a reason to stop. */
#pragma once

#include "cli/capture.h"
#include "cli/otlp_tap.h"
#include "cli/watch_options.h"
#include "monitor/targets.h"

/* Start with all zeros. */
struct attachment {
    struct watch_options typed;
    const char *duration, *operators, *no_status;
    int64_t duration_ns; /* 0 for no limit */
    struct monitor_options options;
    int stacks_hz; /* 0 for no stacks */
    enum capture_report report;
    struct targets targets;
    struct capture *capture;
    struct otlp_tap otlp;
    const char *fix_given; /* a fix that the user has just been shown; or NULL */
};

// clang-format off
#define ATTACHMENT_OPTIONS(attachment)                                                             \
    {"--duration", "-d", "S", "stop after this many seconds", &(attachment).duration},             \
    WATCH_OPTIONS((attachment).typed),                                                             \
    {"--operators", NULL, "[=N]", "not possible here: only `run` can time operators", &(attachment).operators},\
    {"--no-status", NULL, NULL, "show no live table on the terminal", &(attachment).no_status}
// clang-format on

/* False for wrong use. */
bool attachment_read_options(struct attachment *attachment, struct error *error);
/* Takes over Ctrl-C, and creates the file. */
bool attachment_open(struct attachment *attachment, struct error *error);
/* Records the targets from `start_ns`, or from now if that is UNKNOWN, and prints the report.
 * Returns the exit status. */
int attachment_record(struct attachment *attachment, int64_t start_ns);
/* Removes the file if nothing was recorded. */
void attachment_close(struct attachment *attachment);
