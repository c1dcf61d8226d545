/* inferspy report: summarises a recording. */
#include <string.h>

#include "cli/gate_options.h"
#include "cli/recording_options.h"
#include "export/html.h"
#include "export/report_causes.h"
#include "export/report_json.h"
#include "export/report_text.h"
#include "os/file.h"
#include "timeline/file.h"

struct outputs {
    const char *json, *html, *force;
};

static bool print_report(const struct summary *summary, bool as_json, struct error *error)
{
    if (!as_json) {
        struct text_style style = text_style_of(stdout);
        report_text_write(stdout, summary, &style);
    } else if (!report_json_write(stdout, summary)) {
        return error_no_memory(error);
    }
    return os_file_close(stdout, "standard output", error);
}

static bool is_standard_output(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static bool write_page(const struct outputs *outputs, const struct buffer *recording,
                       const struct summary *summary, struct error *error)
{
    bool is_file = !is_standard_output(outputs->html);
    FILE *stream = is_file ? os_file_create(outputs->html, outputs->force != NULL, error) : stdout;
    if (!stream)
        return false;
    bool whole = html_write(stream, recording, summary);
    bool written = os_file_close(stream, is_file ? outputs->html : "standard output", error) &&
                   (whole || error_no_memory(error));
    if (is_file && written)
        cli_say("Wrote %s: open it in a browser.", outputs->html);
    else if (is_file)
        os_file_remove(outputs->html);
    return written;
}

static bool write_report(struct analysis *analysis, const char *path, const struct outputs *outputs,
                         struct gate *gate, struct error *error)
{
    struct consumer consumer = analysis_consumer(analysis);
    struct losses losses = {0};
    struct buffer recording = {0};
    const struct summary *summary = NULL;
    if ((!outputs->html || html_read_recording(path, &recording, error)) &&
        recording_file_read(path, &consumer, &losses, error))
        summary = analysis_finish(analysis, &losses, error);
    bool done = summary && (gate_judge_summary(gate, summary) || error_no_memory(error)) &&
                (!outputs->html || write_page(outputs, &recording, summary, error));
    buffer_free(&recording);
    if (done && (outputs->json || !outputs->html))
        return print_report(summary, outputs->json != NULL, error);
    return done;
}

static int report_main(char **words)
{
    struct outputs outputs = {0};
    const char *by = NULL, *from = NULL, *to = NULL;
    const char *conditions[CLI_REPEATS_MAX + 1] = {0};
    const struct cli_option options[] = {
        {"--json", NULL, NULL, "print JSON, for scripts", &outputs.json},
        {"--html", NULL, "FILE", "write the dashboard and the recording as one page",
         &outputs.html},
        {"--force", NULL, NULL, "overwrite FILE if it exists", &outputs.force},
        {"--by", NULL, "WHAT", "give figures by `model` (the default) or by `session`", &by},
        {"--from", NULL, "S", "start this many seconds into the recording", &from},
        {"--to", NULL, "S", "stop this many seconds into the recording", &to},
        {"--fail-if", NULL, "COND...", "exit with 3 if it holds, such as 'p95>20ms'", conditions},
    };
    const struct cli_syntax syntax = {&report_command, options, COUNT_OF(options), false};
    struct analysis_options wanted = {.lacks_status = true};
    int status;
    if (!cli_parse(&syntax, words, &status) ||
        !cli_recording_words(&report_command, words, from, to, &wanted.from_ns, &wanted.to_ns,
                             &status))
        return status;
    wanted.explained_runs = outputs.html ? PAGE_EXPLAINS_A_MODEL : 0;
    wanted.by_session = by && strcmp(by, "session") == 0;
    if (by && !wanted.by_session && strcmp(by, "model") != 0)
        return cli_wrong_use(&report_command, "--by takes model or session, not %s", by);
    if (outputs.json && is_standard_output(outputs.html))
        return cli_wrong_use(&report_command, "--json and --html - cannot share standard output");
    if (outputs.html && os_file_same(words[0], outputs.html))
        return cli_wrong_use(&report_command, "--html %s would overwrite the recording",
                             outputs.html);

    struct gate gate = {0};
    if (!cli_gate_read(&report_command, conditions, &gate, &status))
        return status;

    struct error error;
    struct analysis *analysis = analysis_create(&wanted);
    bool done = analysis ? write_report(analysis, words[0], &outputs, &gate, &error)
                         : error_no_memory(&error);
    status = done ? cli_gate_status(&gate, true) : cli_fail("%s", error.text);
    gate_free(&gate);
    analysis_destroy(analysis);
    return status;
}

const struct command report_command = {
    .name = "report",
    .arguments =
        "RECORDING [--json] [--html FILE] [--by session] [--from S] [--to S] [--fail-if COND]",
    .summary = "Summarise a recording",
    .details =
        "COND is [MODEL:]FIGURE>LIMIT, such as 'p95>20ms' or 'rss>500MB'. FIGURE is p50, p95,\n"
        "p99, mean, cpu, energy or rss. A missing model or figure is an error.",
    .main = report_main,
};
