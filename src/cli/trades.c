/* inferspy trades: how trading strategies did, from a file of their closed trades. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "os/file.h"
#include "trades/from_files.h"
#include "trades/outputs.h"

#define LEAST_AMOUNT 1e-9

struct request {
    const char *path, *benchmark, *json, *html, *force;
    const char *capital, *periods, *risk_free;
    struct sheet_options reading;
    struct trade_settings settings;
};

static bool read_request(struct request *request, char **operands, struct error *error)
{
    struct trade_settings *settings = &request->settings;
    if (!operands[0] || operands[1])
        return error_set(error, "name one file of trades, or - for standard input");
    request->path = operands[0];
    if (request->benchmark && strcmp(request->benchmark, "-") == 0 &&
        strcmp(request->path, "-") == 0)
        return error_set(error, "the trades and the benchmark cannot share standard input");
    if (request->html && request->json && strcmp(request->html, "-") == 0)
        return error_set(error, "--json and --html cannot share standard output");
    if (request->html && (os_file_same(request->html, request->path) ||
                          (request->benchmark && os_file_same(request->html, request->benchmark))))
        return error_set(error, "--html would overwrite %s, which is an input", request->html);
    return sheet_options_check(&request->reading, error) &&
           (!request->capital || cli_number("--capital", request->capital, LEAST_AMOUNT,
                                            TRADE_NUMBER_MAX, &settings->capital, error)) &&
           (!request->periods || cli_number("--periods-per-year", request->periods, LEAST_AMOUNT,
                                            1e9, &settings->periods_per_year, error)) &&
           (!request->risk_free || cli_number("--risk-free", request->risk_free, -100, 100,
                                              &settings->risk_free_percent, error));
}

static bool print_json(const struct trade_score *score, const struct trade_origin *origin,
                       struct error *error)
{
    struct trade_score without_curves = *score;
    struct json *json = json_create(stdout, true);
    if (!json)
        return error_no_memory(error);
    without_curves.settings.with_curves = false;
    json_begin_object(json, NULL);
    trades_write_json(json, &without_curves, origin);
    json_end_object(json);
    json_end_line(json);
    json_destroy(json);
    return true;
}

static bool save_page(const struct request *request, const struct trade_score *score,
                      const struct trade_origin *origin, struct error *error)
{
    FILE *file = os_file_create(request->html, request->force != NULL, error);
    if (!file)
        return false;
    trades_write_html(file, score, origin);
    if (!os_file_close(file, request->html, error)) {
        os_file_remove(request->html);
        return false;
    }
    cli_say("Wrote %s", request->html);
    return true;
}

static bool show(const struct request *request, const struct trade_score *score,
                 const struct sheet_notes *notes, struct error *error)
{
    const struct trade_origin origin = {
        .name = strcmp(request->path, "-") == 0 ? NULL : text_file_name(request->path),
        .notes = (const char *const *)notes->lines.items,
        .note_count = notes->lines.count,
    };
    if (request->html && strcmp(request->html, "-") == 0)
        trades_write_html(stdout, score, &origin);
    else if (request->html && !save_page(request, score, &origin, error))
        return false;
    else if (!request->json)
        trades_write_text(stdout, score, &origin);
    return (!request->json || print_json(score, &origin, error)) &&
           os_file_close(stdout, "standard output", error);
}

static int carry_out(const struct request *request)
{
    struct tracker tracker = {0};
    struct trade_score score = {0};
    struct sheet_notes notes = {0};
    struct error error;
    bool is_done =
        tracker_import_trades(&tracker, request->path, &request->reading, &notes, &error) &&
        (!request->benchmark || tracker_import_benchmark(&tracker, request->benchmark,
                                                         &request->reading, &notes, &error)) &&
        (trade_score_make(&score, &tracker, &request->settings) || error_no_memory(&error)) &&
        show(request, &score, &notes, &error);
    sheet_notes_free(&notes);
    trade_score_free(&score);
    tracker_free(&tracker);
    return is_done ? EXIT_FINE : cli_fail("%s", error.text);
}

static int trades_main(char **words)
{
    struct request request = {0};
    const struct cli_option options[] = {
        {"--json", NULL, NULL, "print JSON, for scripts", &request.json},
        {"--html", NULL, "FILE", "write a page with equity and drawdown curves", &request.html},
        {"--force", NULL, NULL, "overwrite that page if it exists", &request.force},
        {"--capital", NULL, "AMOUNT", "work out returns as profits on this capital",
         &request.capital},
        {"--periods-per-year", NULL, "N", "annualise the ratios, at N trades a year",
         &request.periods},
        {"--risk-free", NULL, "PERCENT", "the rate for a trade, or a year if annualised",
         &request.risk_free},
        {"--benchmark", NULL, "FILE", "prices or returns to set the trades against",
         &request.benchmark},
        SHEET_FLAGS(request.reading),
    };
    const struct cli_syntax syntax = {&trades_command, options, COUNT_OF(options), false};
    struct error error;
    int status;
    if (!cli_parse(&syntax, words, &status))
        return status;
    if (!read_request(&request, words, &error))
        return cli_wrong_use(&trades_command, "%s", error.text);
    request.settings.with_curves = request.html != NULL;
    return carry_out(&request);
}

const struct command trades_command = {
    .name = "trades",
    .arguments = "FILE [--json] [--html FILE] [--capital AMOUNT] [OPTION...]",
    .summary = "Score trading strategies from their closed trades",
    .details = "FILE is a CSV with columns such as strategy,pnl,pnl_percent,exit_time,\n"
               "or a trading tool's export. Columns are found by their meaning.",
    .main = trades_main,
};
