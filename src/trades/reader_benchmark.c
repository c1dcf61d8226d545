/* A benchmark's prices or returns, with or without dates. */
#include <stdlib.h>

#include "trades/sheet.h"

struct series {
    struct sheet *sheet;
    struct benchmark_sheet *out;
    struct sheet_moment time;
    int values;
    bool is_unnamed; /* nothing says whether they are prices or returns */
    struct return_signs signs;
    size_t first_not_positive;
};

static bool find_columns(struct series *series)
{
    struct sheet *sheet = series->sheet;
    int numeric = -1, numeric_count = 0;
    bool has_time = sheet_best_column(sheet, COLUMN_TIME, -1) >= 0;
    for (int i = 0; i < (int)sheet->width; i++) {
        struct sheet_column *column = &sheet->columns[i];
        if (column->meaning == COLUMN_TIME || column->rank == COLUMN_NAMED)
            continue;
        /* Dates stand first, under no name or even under "Price". */
        if (!has_time && i == 0 && sheet->width > 1 &&
            sheet_column_has(sheet, i, sheet_holds_date)) {
            column->meaning = COLUMN_TIME;
        } else if (column->name.size && sheet_column_has(sheet, i, sheet_is_number)) {
            numeric = i;
            numeric_count++;
        }
    }
    series->time = sheet_find_moment(sheet, COLUMN_TIME);
    int prices = sheet_best_column(sheet, COLUMN_PRICE, -1);
    int returns = sheet_best_column(sheet, COLUMN_RETURN, -1);
    series->out->is_prices =
        prices >= 0 && (returns < 0 || sheet->columns[returns].rank != COLUMN_NAMED);
    series->values = series->out->is_prices ? prices : returns;
    if (series->values < 0 && numeric_count == 1)
        series->values = numeric;
    if (series->values < 0)
        return error_set(
            sheet->error,
            "line %zu: no one column of prices or returns is in the header; name it with "
            "--columns benchmark_price=HEADER or benchmark_return=HEADER",
            sheet->header_line);
    struct sheet_column *column = &sheet->columns[series->values];
    int rival = series->out->is_prices ? sheet_best_column(sheet, COLUMN_PRICE, prices) : -1;
    if (rival >= 0 && sheet->columns[rival].rank == column->rank)
        return error_set(sheet->error,
                         "line %zu: both \"%s\" and \"%s\" could be the price; keep one "
                         "series, or choose with --columns benchmark_price=HEADER",
                         sheet->header_line, sheet_column_name(sheet, prices).text,
                         sheet_column_name(sheet, rival).text);
    series->is_unnamed = column->meaning == COLUMN_OTHER || column->rank == 0;
    if (column->meaning == COLUMN_OTHER)
        column->meaning = COLUMN_PRICE;
    return true;
}

static bool read_points(struct series *series)
{
    struct sheet *sheet = series->sheet;
    struct benchmark_sheet *out = series->out;
    struct sheet_lines gaps = {0}, text = {0};
    out->whole_days = series->time.date >= 0;
    while (sheet_next_row(&sheet->rows, &sheet->row)) {
        if (!sheet_row_is_sound(sheet, series->values))
            continue;
        struct sheet_cell cell = sheet_cell_at(&sheet->row, series->values);
        struct sheet_cell time = sheet_cell_at(&sheet->row, series->time.date);
        struct sheet_number number;
        struct sheet_date date;
        bool has_value = sheet_read_number(sheet, series->values, &number);
        bool has_date = sheet_read_moment(sheet, series->time, &date) && date.ns != SHEET_NO_TIME;
        if (series->time.date >= 0 && !has_date) {
            if (!has_value && !sheet_cell_has_digit(time))
                sheet_lines_add(&text, sheet->row.line);
            else if (!has_value && sheet->row.filled == 1)
                sheet_lines_add(&gaps, sheet->row.line);
            else
                sheet_bad_date(sheet, series->time);
        } else if (!has_value && sheet_cell_is_blank(cell)) {
            sheet_lines_add(&gaps, sheet->row.line);
        } else if (!has_value) {
            sheet_bad_number(sheet, series->values);
        } else if (number.value <= 0 && out->is_prices && !series->is_unnamed) {
            sheet_bad_row(sheet, sheet->row.line, "a price must be above zero");
        } else {
            if (number.value <= 0 && !series->first_not_positive)
                series->first_not_positive = sheet->row.line;
            number.value =
                sheet_see_return(&series->signs, number, sheet->options->benchmark_returns);
            out->whole_days &= !date.has_clock;
            if (!ARRAY_PUSH(out->points, (struct sheet_point){date.ns, number.value}))
                return error_no_memory(sheet->error);
        }
    }
    sheet_note_lines(sheet, &text, "Benchmark rows of text alone, left out");
    sheet_note_lines(sheet, &gaps, "Benchmark rows with no value, left out");
    return true;
}

static int by_time(const void *a, const void *b)
{
    const struct sheet_point *one = a, *other = b;
    return (one->time_ns > other->time_ns) - (one->time_ns < other->time_ns);
}

static bool settle_values(struct series *series)
{
    struct sheet *sheet = series->sheet;
    struct benchmark_sheet *out = series->out;
    const char *unit = sheet->options->benchmark_returns;
    if (series->is_unnamed)
        out->is_prices = !unit && !series->first_not_positive && !series->signs.with_sign &&
                         2 * series->signs.above_one > series->signs.count;
    sheet_note(sheet, "The benchmark's \"%s\" was read as %s%s.",
               sheet_column_name(sheet, series->values).text, out->is_prices ? "prices" : "returns",
               series->is_unnamed
                   ? "; --columns benchmark_price=HEADER or benchmark_return=HEADER settles it"
                   : "");
    double factor = out->is_prices ? 1
                                   : sheet_settle_returns(sheet, series->values, &series->signs,
                                                          "--benchmark-returns", unit);
    for (size_t i = 0; i < out->points.count; i++)
        out->points.items[i].value *= factor;
    if (!out->points.count)
        return error_set(sheet->error, "it has no prices or returns");
    if (series->time.date >= 0)
        qsort(out->points.items, out->points.count, sizeof *out->points.items, by_time);
    return !sheet->notes->failed || error_no_memory(sheet->error);
}

static bool read_series(struct series *series)
{
    struct sheet *sheet = series->sheet;
    if (!sheet_find_header(sheet, true) || !find_columns(series) ||
        !sheet_settle_decimal(sheet, series->values))
        return false;
    sheet_settle_dates(sheet, series->time.date, -1);
    return read_points(series) && sheet_finish(sheet) && settle_values(series);
}

bool benchmark_sheet_parse(const char *bytes, size_t size, const struct sheet_options *options,
                           struct benchmark_sheet *sheet, struct error *error)
{
    *sheet = (struct benchmark_sheet){0};
    struct series series = {.sheet = sheet_open(bytes, size, options, &sheet->notes, error),
                            .out = sheet};
    bool fine = series.sheet && read_series(&series);
    sheet_close(series.sheet);
    if (!fine)
        benchmark_sheet_free(sheet);
    return fine;
}

void benchmark_sheet_free(struct benchmark_sheet *sheet)
{
    free(sheet->points.items);
    sheet_notes_free(&sheet->notes);
    *sheet = (struct benchmark_sheet){0};
}
