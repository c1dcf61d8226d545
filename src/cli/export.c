/* inferspy export: hands a recording to other tools. */
#include <inttypes.h>
#include <string.h>

#include "cli/recording_options.h"
#include "export/profiles.h"
#include "export/records.h"

#define FORMAT_NAMES "csv, jsonl, " PROFILE_FORMAT_NAMES

/* The options that choose and group stack samples, as they were given. */
struct stack_words {
    const char *session, *inside, *outside, *frames, *threads;
};

static void warn_of_losses(const struct losses *losses)
{
    if (losses->cut_short)
        fputs("inferspy: the recording was cut short, so its end is missing\n", stderr);
    if (losses->lost_chunks) {
        fprintf(stderr, "inferspy: the recording is damaged; chunks left out: %" PRId64 "\n",
                losses->lost_chunks);
    }
}

static bool read_stack_words(const struct stack_words *words, struct profile_options *wanted,
                             struct error *error)
{
    struct stack_filter *filter = &wanted->filter;
    if (words->inside && words->outside)
        return error_set(error, "choose one of --inside and --outside");
    if (words->frames && strcmp(words->frames, "native") != 0 &&
        strcmp(words->frames, "python") != 0)
        return error_set(error, "--frames takes native or python, not %s", words->frames);
    filter->session = words->session;
    if (words->inside || words->outside)
        filter->place = words->inside ? STACKS_INSIDE : STACKS_OUTSIDE;
    if (words->frames)
        filter->languages = strcmp(words->frames, "python") == 0 ? STACKS_PYTHON : STACKS_NATIVE;
    wanted->by_thread = words->threads != NULL;
    return true;
}

static int export_main(char **words)
{
    const char *format = NULL, *output = NULL, *force = NULL, *from = NULL, *to = NULL;
    struct stack_words stacks = {0};
    const struct cli_option options[] = {
        {"--format", NULL, "FORMAT", FORMAT_NAMES, &format},
        {"--output", "-o", "FILE", "write to FILE, and not to standard output", &output},
        {"--force", NULL, NULL, "overwrite FILE if it exists", &force},
        {"--from", NULL, "S", "start this many seconds into the recording", &from},
        {"--to", NULL, "S", "stop this many seconds into the recording", &to},
        {"--inside", NULL, NULL, "only the stacks inside inferences", &stacks.inside},
        {"--outside", NULL, NULL, "only the stacks outside inferences", &stacks.outside},
        {"--session", NULL, "ID|MODEL", "only the stacks of its inferences", &stacks.session},
        {"--frames", NULL, "KIND", "only native or only python stacks", &stacks.frames},
        {"--threads", NULL, NULL, "keep threads apart in flamegraph and folded", &stacks.threads},
    };
    const struct cli_syntax syntax = {&export_command, options, COUNT_OF(options), false};
    struct export_options rows = {0};
    int status;
    if (!cli_parse(&syntax, words, &status) ||
        !cli_recording_words(&export_command, words, from, to, &rows.from_ns, &rows.to_ns, &status))
        return status;
    rows.recording = words[0];
    rows.output = output && strcmp(output, "-") != 0 ? output : NULL;
    rows.overwrite = force != NULL;
    struct profile_options profile = {
        .recording = rows.recording,
        .output = rows.output,
        .overwrite = rows.overwrite,
        .filter = {.from_ns = rows.from_ns, .to_ns = rows.to_ns},
    };

    if (!format)
        return cli_wrong_use(&export_command, "choose a format with --format: " FORMAT_NAMES);
    bool is_profile = profile_format_named(format, &profile.format);
    if (!is_profile && strcmp(format, "csv") != 0 && strcmp(format, "jsonl") != 0)
        return cli_wrong_use(&export_command, "--format takes " FORMAT_NAMES ", not %s", format);
    rows.format = strcmp(format, "csv") == 0 ? ROWS_CSV : ROWS_JSONL;
    if (!is_profile &&
        (stacks.session || stacks.inside || stacks.outside || stacks.frames || stacks.threads))
        return cli_wrong_use(&export_command, "the options for stacks need --format %s",
                             PROFILE_FORMAT_NAMES);
    struct error error;
    if (!read_stack_words(&stacks, &profile, &error))
        return cli_wrong_use(&export_command, "%s", error.text);

    struct losses losses = {0};
    if (!(is_profile ? export_profile(&profile, &losses, &error)
                     : export_records(&rows, &losses, &error)))
        return cli_fail("%s", error.text);
    warn_of_losses(&losses);
    return EXIT_FINE;
}

const struct command export_command = {
    .name = "export",
    .arguments = "RECORDING --format FORMAT [-o FILE] [--force] [--from S] [--to S] [OPTION...]",
    .summary = "Write a recording as rows, a trace or a flame graph, for other tools",
    .main = export_main,
};
