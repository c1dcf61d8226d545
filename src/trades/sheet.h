/* What the readers of trades and of benchmarks share: a table's header, how its numbers and dates
 * are spelled, and what is said about its rows. */
#pragma once

#include "trades/reader.h"
#include "trades/sheet_columns.h"
#include "trades/sheet_dates.h"
#include "trades/sheet_numbers.h"

/* Rows that one note is about. */
struct sheet_lines {
    size_t count, first[8];
};

/* Where a moment is: in one column, or with its time of day in a second. -1 for none. */
struct sheet_moment {
    int date, clock;
};

struct sheet {
    const struct sheet_options *options;
    struct sheet_notes *notes;
    struct error *error;
    char *converted;        /* the text, if it was UTF-16 */
    struct sheet_rows rows; /* those after the header */
    struct sheet_row row;
    struct sheet_column columns[SHEET_MAX_COLUMNS];
    size_t width, header_line;
    enum date_order order;
    size_t bad_rows;
    char complaints[800];
};

/* NULL with the cause in `error`. */
struct sheet *sheet_open(const char *bytes, size_t size, const struct sheet_options *options,
                         struct sheet_notes *notes, struct error *error);
void sheet_close(struct sheet *sheet);

/* Finds the separator and the header, and gives each column its meaning. If no row looks like a
 * header, the first of several cells is taken. False if there is no row. */
bool sheet_find_header(struct sheet *sheet, bool of_benchmark);
/* The best column of that meaning other than `except`, or -1. */
int sheet_best_column(const struct sheet *sheet, enum column_meaning meaning, int except);
struct sheet_text sheet_column_name(const struct sheet *sheet, int column);
/* Whether any of the first rows has a cell there that `fits`. */
bool sheet_column_has(struct sheet *sheet, int column, bool (*fits)(struct sheet_cell));
bool sheet_holds_date(struct sheet_cell cell);
/* Adds a column of clock times to the best column of dates. */
struct sheet_moment sheet_find_moment(struct sheet *sheet, enum column_meaning meaning);

/* These two look through the rows. False if it takes a flag to tell. */
bool sheet_settle_decimal(struct sheet *sheet, int main_column);
void sheet_settle_dates(struct sheet *sheet, int main_column, int other_column);

/* Of the current row. A blank date gives SHEET_NO_TIME. */
bool sheet_read_moment(const struct sheet *sheet, struct sheet_moment moment,
                       struct sheet_date *date);
bool sheet_read_number(const struct sheet *sheet, int column, struct sheet_number *number);

void sheet_note(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2, 3);
void sheet_lines_add(struct sheet_lines *lines, size_t line);
/* "WHAT: 2 (lines 3, 4).", if there are any. */
void sheet_note_lines(struct sheet *sheet, const struct sheet_lines *lines, const char *what);

void sheet_bad_row(struct sheet *sheet, size_t line, const char *format, ...) PRINTF_LIKE(3, 4);
/* For a cell of the current row that is no number, or no date. */
void sheet_bad_number(struct sheet *sheet, int column);
void sheet_bad_date(struct sheet *sheet, struct sheet_moment moment);
/* Calls the current row bad if it could not be split, or if its cells have slipped sideways. */
bool sheet_row_is_sound(struct sheet *sheet, int main_column);
/* False if there were bad rows, and the user did not ask to skip them. */
bool sheet_finish(struct sheet *sheet);

/* What a column of returns shows of its unit. */
struct return_signs {
    size_t count, with_sign, above_one, compared, like_fraction, like_percent;
    bool below_minus_one;
};

/* Returns its value, in the unit that the user has `given` if it has a percent sign. */
double sheet_see_return(struct return_signs *signs, struct sheet_number number, const char *given);
/* What its numbers must be multiplied by to be percent. `given` is the value of `flag`. */
double sheet_settle_returns(struct sheet *sheet, int column, const struct return_signs *signs,
                            const char *flag, const char *given);

/* One MEANING=HEADER of --columns. */
struct named_column {
    enum column_meaning meaning;
    bool of_benchmark;
    struct sheet_cell name;
};

/* Takes the next one from `*list`. False at the end, or at one that is wrong. */
bool sheet_next_named(const char **list, struct named_column *named);
