/* inferspy report: summarises a recording. */
#include <string.h>

#include "cli/recording_options.h"
#include "export/report_json.h"
#include "export/report_text.h"
#include "os/file.h"
#include "timeline/file.h"

static bool write_report(struct analysis *analysis, const char *path, bool as_json,
                         struct error *error)
{
    struct consumer consumer = analysis_consumer(analysis);
    struct losses losses = {0};
    if (!recording_file_read(path, &consumer, &losses, error))
        return false;
    const struct summary *summary = analysis_finish(analysis, &losses, error);
    if (!summary)
        return false;
    if (!as_json) {
        struct text_style style = text_style_of(stdout);
        report_text_write(stdout, summary, &style);
    } else if (!report_json_write(stdout, summary)) {
        return error_no_memory(error);
    }
    return os_file_close(stdout, "standard output", error);
}

static int report_main(char **words)
{
    const char *json = NULL, *by = NULL, *from = NULL, *to = NULL;
    const struct cli_option options[] = {
        {"--json", NULL, NULL, "print JSON, for scripts", &json},
        {"--by", NULL, "WHAT", "give figures by `model` (the default) or by `session`", &by},
        {"--from", NULL, "S", "start this many seconds into the recording", &from},
        {"--to", NULL, "S", "stop this many seconds into the recording", &to},
    };
    const struct cli_syntax syntax = {&report_command, options, COUNT_OF(options), false};
    struct analysis_options wanted = {0};
    int status;
    if (!cli_parse(&syntax, words, &status) ||
        !cli_recording_words(&report_command, words, from, to, &wanted.from_ns, &wanted.to_ns,
                             &status))
        return status;
    wanted.by_session = by && strcmp(by, "session") == 0;
    if (by && !wanted.by_session && strcmp(by, "model") != 0)
        return cli_wrong_use(&report_command, "--by takes model or session, not %s", by);

    struct error error;
    struct analysis *analysis = analysis_create(&wanted);
    bool done =
        analysis ? write_report(analysis, words[0], json != NULL, &error) : error_no_memory(&error);
    analysis_destroy(analysis);
    return done ? EXIT_FINE : cli_fail("%s", error.text);
}

const struct command report_command = {
    .name = "report",
    .arguments = "RECORDING [--json] [--by session] [--from S] [--to S]",
    .summary = "summarise a recording",
    .main = report_main,
};
