/* inferspy export: hands a recording's records to other tools. */
#include <inttypes.h>
#include <string.h>

#include "cli/recording_options.h"
#include "export/records.h"

static void warn_of_losses(const struct losses *losses)
{
    if (losses->cut_short)
        fputs("inferspy: the recording was cut short, so its end is missing\n", stderr);
    if (losses->lost_chunks) {
        fprintf(stderr, "inferspy: the recording is damaged; chunks left out: %" PRId64 "\n",
                losses->lost_chunks);
    }
}

static int export_main(char **words)
{
    const char *format = NULL, *output = NULL, *force = NULL, *from = NULL, *to = NULL;
    const struct cli_option options[] = {
        {"--format", NULL, "FORMAT", "csv or jsonl", &format},
        {"--output", "-o", "FILE", "write to FILE, and not to standard output", &output},
        {"--force", NULL, NULL, "overwrite FILE if it exists", &force},
        {"--from", NULL, "S", "start this many seconds into the recording", &from},
        {"--to", NULL, "S", "stop this many seconds into the recording", &to},
    };
    const struct cli_syntax syntax = {&export_command, options, COUNT_OF(options), false};
    struct export_options wanted = {0};
    int status;
    if (!cli_parse(&syntax, words, &status) ||
        !cli_recording_words(&export_command, words, from, to, &wanted.from_ns, &wanted.to_ns,
                             &status))
        return status;
    if (!format)
        return cli_wrong_use(&export_command, "choose a format: --format csv or --format jsonl");
    if (strcmp(format, "csv") != 0 && strcmp(format, "jsonl") != 0)
        return cli_wrong_use(&export_command, "--format takes csv or jsonl, not %s", format);
    wanted.format = strcmp(format, "csv") == 0 ? ROWS_CSV : ROWS_JSONL;
    wanted.recording = words[0];
    wanted.output = output && strcmp(output, "-") != 0 ? output : NULL;
    wanted.overwrite = force != NULL;

    struct losses losses = {0};
    struct error error;
    if (!export_records(&wanted, &losses, &error))
        return cli_fail("%s", error.text);
    warn_of_losses(&losses);
    return EXIT_FINE;
}

const struct command export_command = {
    .name = "export",
    .arguments = "RECORDING --format csv|jsonl [-o FILE] [--force] [--from S] [--to S]",
    .summary = "write every sample, span and note, for other tools",
    .main = export_main,
};
