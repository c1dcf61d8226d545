/* inferspy attach: records a program that is already running. */
#include "cli/attachment.h"

static int attach_main(char **words)
{
    struct attachment attachment = {0};
    const char *all = NULL;
    const struct cli_option options[] = {
        {"--all", NULL, NULL, "take every process that matches, not just the oldest", &all},
        ATTACHMENT_OPTIONS(attachment),
    };
    int status;
    if (!cli_parse(&(struct cli_syntax){&attach_command, options, COUNT_OF(options), false}, words,
                   &status))
        return status;
    struct error error;
    if (!attachment_read_options(&attachment, &error))
        return cli_wrong_use(&attach_command, "%s", error.text);
    if (!words[0] || !*words[0] || words[1])
        return cli_wrong_use(&attach_command, "attach needs one process id, name or path");

    if (attachment_open(&attachment, &error) &&
        targets_find(&attachment.targets,
                     &(struct target_wish){.text = words[0], .all = all != NULL}, &error))
        status = attachment_record(&attachment, UNKNOWN);
    else
        status = cli_fail("%s", error.text);
    attachment_close(&attachment);
    return status;
}

const struct command attach_command = {
    .name = "attach",
    .arguments = "TARGET [--all] [--duration S] [-o FILE]",
    .summary = "Record a running program and its children, and print the report",
    .details = "TARGET is a process id, the name of a program or script, or a path. It stops on\n"
               "Ctrl-C, after --duration or when the program exits. Counters need no privilege;\n"
               "if inference events do, it prints the command that gives it.",
    .main = attach_main,
};
