/* Reads closed trades, or a benchmark, from a table as people have it. Columns are found by their
 * meaning. What was assumed or left out is in the notes, which the user must be shown; what cannot
 * be read is an error that names its line. */
#pragma once

#include "base/error.h"
#include "base/intern.h"

#define SHEET_NO_TIME INT64_MIN
#define SHEET_MAX_BYTES ((size_t)1 << 30)

/* Each holds the text of the flag with its name, or NULL to have it worked out from the file. */
struct sheet_options {
    const char *returns;           /* percent or fraction */
    const char *dates;             /* dmy, mdy or ymd */
    const char *decimal;           /* point or comma */
    const char *profit;            /* net or gross */
    const char *columns;           /* MEANING=HEADER,... */
    const char *benchmark_returns; /* percent or fraction */
    const char *skip_bad_rows;     /* any text */
};

/* The flags, as rows of a command's table of options. */
#define SHEET_FLAGS(o)                                                                             \
    {"--returns", NULL, "UNIT", "the return column holds: percent or fraction", &(o).returns},     \
        {"--benchmark-returns", NULL, "UNIT", "the same for the benchmark",                        \
         &(o).benchmark_returns},                                                                  \
        {"--dates", NULL, "ORDER", "the order within a date: dmy, mdy or ymd", &(o).dates},        \
        {"--decimal", NULL, "MARK", "the decimal mark: point or comma", &(o).decimal},             \
        {"--profit", NULL, "KIND", "the profit column is net or gross of the costs", &(o).profit}, \
        {"--columns", NULL, "LIST", "name columns, as in pnl=Result,strategy=Bot", &(o).columns},  \
    {                                                                                              \
        "--skip-bad-rows", NULL, NULL, "name unreadable rows and go on", &(o).skip_bad_rows        \
    }

/* False if a flag has a value that it does not take: a wrong use. */
bool sheet_options_check(const struct sheet_options *options, struct error *error);

/* Whole sentences. */
struct sheet_notes {
    ARRAY(char *) lines;
    bool failed; /* memory ran out */
};

void sheet_notes_free(struct sheet_notes *notes);

struct sheet_trade {
    double pnl;                /* net of costs */
    double return_percent;     /* or NAN */
    int64_t entry_ns, exit_ns; /* since 1970 in UTC, or SHEET_NO_TIME */
    uint32_t strategy, symbol; /* in `names`, or INTERN_NONE */
};

struct trade_sheet {
    ARRAY(struct sheet_trade)
    trades; /* in the file's order, turned round if that is newest first */
    struct intern_table names;
    size_t open_trades, bad_rows; /* left out */
    struct sheet_notes notes;
};

struct sheet_point {
    int64_t time_ns; /* or SHEET_NO_TIME, in all of them */
    double value;    /* a price above zero, or a return in percent */
};

struct benchmark_sheet {
    ARRAY(struct sheet_point) points; /* oldest first */
    bool is_prices;
    bool whole_days; /* no time of day was given: each point is at its day's first moment */
    struct sheet_notes notes;
};

/* Each fills `sheet` from nothing, and leaves it empty after a failure. A path of "-" is the
 * standard input. */
bool trade_sheet_read(const char *path, const struct sheet_options *options,
                      struct trade_sheet *sheet, struct error *error);
bool trade_sheet_parse(const char *bytes, size_t size, const struct sheet_options *options,
                       struct trade_sheet *sheet, struct error *error);
void trade_sheet_free(struct trade_sheet *sheet);

bool benchmark_sheet_read(const char *path, const struct sheet_options *options,
                          struct benchmark_sheet *sheet, struct error *error);
bool benchmark_sheet_parse(const char *bytes, size_t size, const struct sheet_options *options,
                           struct benchmark_sheet *sheet, struct error *error);
void benchmark_sheet_free(struct benchmark_sheet *sheet);
