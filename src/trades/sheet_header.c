/* From bytes to a table: the encoding, the separator, the header and its columns. */
#include <stdlib.h>
#include <string.h>

#include "base/ascii.h"
#include "base/utf16.h"
#include "trades/sheet.h"

#define HEADER_WITHIN_ROWS 100
#define HEADER_WITHIN_BYTES ((size_t)1 << 18)
#define ROWS_SAMPLED 200

static bool starts_with(const char *bytes, size_t size, const char *prefix)
{
    return size >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

static bool convert_utf16(struct sheet *sheet, const char *bytes, size_t size, bool big_endian)
{
    size_t units = size / 2;
    char *little = malloc(size);
    sheet->converted = malloc(UTF16_TEXT_BYTES(units));
    if (!little || !sheet->converted) {
        free(little);
        return error_no_memory(sheet->error);
    }
    for (size_t i = 0; i < 2 * units; i += 2) {
        char low = bytes[i + big_endian], high = bytes[i + !big_endian];
        little[i] = (char)(low || high ? low : ' '); /* a NUL would end the text */
        little[i + 1] = high;
    }
    sheet->rows.at = sheet->converted;
    sheet->rows.end =
        sheet->converted + utf16_to_text(sheet->converted, UTF16_TEXT_BYTES(units), little, units);
    free(little);
    return true;
}

static bool take_text(struct sheet *sheet, const char *bytes, size_t size)
{
    if (size > SHEET_MAX_BYTES)
        return error_set(sheet->error, "it is larger than 1 GiB");
    if (starts_with(bytes, size, "PK\3\4") || starts_with(bytes, size, "\xD0\xCF\x11\xE0"))
        return error_set(sheet->error, "it is a workbook or an archive: save the trades as CSV");
    if (starts_with(bytes, size, "\x1F\x8B"))
        return error_set(sheet->error, "it is compressed: unpack it first");
    sheet->rows = (struct sheet_rows){.at = bytes, .end = bytes + size};
    bool big = starts_with(bytes, size, "\xFE\xFF") || (size >= 4 && !bytes[0] && !bytes[2]);
    bool little = starts_with(bytes, size, "\xFF\xFE") || (size >= 4 && !bytes[1] && !bytes[3]);
    if ((big || little) && !convert_utf16(sheet, bytes, size, big))
        return false;
    struct sheet_rows *rows = &sheet->rows;
    while (starts_with(rows->at, (size_t)(rows->end - rows->at), "\xEF\xBB\xBF"))
        rows->at += 3;
    if (sheet_cell_is((struct sheet_cell){rows->at, (size_t)(rows->end - rows->at)},
                      "<!doctype*|<html*|<?xml*|{*|[{*|[\n*|[\r*|%pdf*"))
        return error_set(sheet->error, "it is HTML, XML, JSON or PDF: save the table as CSV");
    return true;
}

struct sheet *sheet_open(const char *bytes, size_t size, const struct sheet_options *options,
                         struct sheet_notes *notes, struct error *error)
{
    static const struct sheet_options NO_FLAGS = {0};
    struct sheet *sheet = calloc(1, sizeof *sheet);
    if (!sheet) {
        error_no_memory(error);
        return NULL;
    }
    sheet->options = options ? options : &NO_FLAGS;
    sheet->notes = notes;
    sheet->error = error;
    if (sheet_options_check(sheet->options, error) && take_text(sheet, size ? bytes : "", size))
        return sheet;
    sheet_close(sheet);
    return NULL;
}

void sheet_close(struct sheet *sheet)
{
    if (sheet)
        free(sheet->converted);
    free(sheet);
}

static bool same_name(struct sheet_cell a, struct sheet_cell b)
{
    size_t i = 0;
    while (a.size == b.size && i < a.size && ascii_lower(a.text[i]) == ascii_lower(b.text[i]))
        i++;
    return a.size == b.size && i == a.size;
}

/* Gives the cells of the current row their meanings. Returns how much it looks like a header. */
static int read_header(struct sheet *sheet, bool of_benchmark)
{
    const struct sheet_row *row = &sheet->row;
    unsigned meanings = 0;
    sheet->width = row->count;
    sheet->header_line = row->line;
    for (size_t i = 0; i < row->count; i++) {
        struct sheet_column *column = &sheet->columns[i];
        *column =
            (of_benchmark ? sheet_column_of_benchmark : sheet_column_of_trades)(row->cells[i]);
        const char *list = sheet->options->columns;
        for (struct named_column named; sheet_next_named(&list, &named);)
            if (named.of_benchmark == of_benchmark && same_name(named.name, column->name)) {
                column->meaning = named.meaning;
                column->rank = COLUMN_NAMED;
            }
        meanings |= column->meaning == COLUMN_OTHER ? 0 : 1u << column->meaning;
    }
    if (!of_benchmark && !(meanings & 1u << COLUMN_PNL))
        return 0;
    return meanings ? 2 * __builtin_popcount(meanings) + (row->filled > 1) : 0;
}

/* A summary above the table has values beside its words. */
static bool has_values(const struct sheet_row *row)
{
    size_t values = 0;
    for (size_t i = 0; i < row->count; i++)
        values += sheet_is_number(row->cells[i]) || sheet_holds_date(row->cells[i]);
    return 4 * values >= row->filled;
}

static bool check_named(struct sheet *sheet, bool of_benchmark)
{
    const char *list = sheet->options->columns;
    for (struct named_column named; sheet_next_named(&list, &named);) {
        bool found = named.of_benchmark != of_benchmark;
        for (size_t i = 0; i < sheet->width; i++)
            found |= same_name(named.name, sheet->columns[i].name);
        if (!found)
            return error_set(sheet->error,
                             "line %zu: the header has no \"%s\", which --columns names",
                             sheet->header_line, sheet_cell_text(named.name).text);
    }
    return true;
}

bool sheet_find_header(struct sheet *sheet, bool of_benchmark)
{
    struct sheet_rows best = {0}, widest = {0};
    int best_score = 0;
    size_t most_cells = 0;
    /* The comma is last, so that a lone column may have decimal commas. */
    for (const char *separator = ";\t|,"; *separator; separator++) {
        struct sheet_rows rows = sheet->rows;
        rows.separator = *separator;
        if ((size_t)(rows.end - rows.at) > HEADER_WITHIN_BYTES)
            rows.end = rows.at + HEADER_WITHIN_BYTES;
        for (int i = 0, best_at = -2; i < HEADER_WITHIN_ROWS; i++) {
            struct sheet_rows before = rows;
            if (!sheet_next_row(&rows, &sheet->row))
                break;
            if (most_cells < 2 && sheet->row.filled > most_cells) {
                most_cells = sheet->row.filled;
                widest = before;
            }
            int score = has_values(&sheet->row) ? 0 : read_header(sheet, of_benchmark);
            /* A report may hold several tables, and the first full one has the trades. */
            bool is_other_table = best_at >= 0 && i > best_at + 1 && best_score >= 10;
            if (score > best_score && !is_other_table) {
                best = before;
                best_score = score;
                best_at = i;
            }
        }
    }
    if (!most_cells)
        return error_set(sheet->error, "it is empty");
    const char *end = sheet->rows.end;
    sheet->rows = best_score ? best : widest;
    sheet->rows.end = end;
    struct sheet_rows before = sheet->rows;
    sheet_next_row(&sheet->rows, &sheet->row);
    if (sheet->row.fault)
        return error_set(sheet->error, "line %zu: %s", sheet->row.line, sheet->row.fault);
    read_header(sheet, of_benchmark);
    if (before.line > 0)
        sheet_note(sheet, "The %sheader is on line %zu; what is above it was left out.",
                   of_benchmark ? "benchmark's " : "", sheet->header_line);
    if (of_benchmark && !best_score && has_values(&sheet->row)) /* it has no header */
        sheet->rows = before;
    return check_named(sheet, of_benchmark);
}

int sheet_best_column(const struct sheet *sheet, enum column_meaning meaning, int except)
{
    int best = -1;
    for (int i = 0; i < (int)sheet->width; i++)
        if (sheet->columns[i].meaning == meaning && i != except &&
            (best < 0 || sheet->columns[i].rank > sheet->columns[best].rank))
            best = i;
    return best;
}

struct sheet_text sheet_column_name(const struct sheet *sheet, int column)
{
    return sheet_cell_text(sheet->columns[column].name);
}

bool sheet_column_has(struct sheet *sheet, int column, bool (*fits)(struct sheet_cell))
{
    struct sheet_rows rows = sheet->rows;
    for (int i = 0; i < ROWS_SAMPLED && sheet_next_row(&rows, &sheet->row); i++)
        if (fits(sheet_cell_at(&sheet->row, column)))
            return true;
    return false;
}

bool sheet_holds_date(struct sheet_cell cell)
{
    struct sheet_date date;
    for (int order = 0; order < DATE_ORDERS; order++)
        if (sheet_parse_date(cell, (enum date_order)order, &date))
            return !sheet_is_number(cell) || cell.size >= 8;
    return false;
}

static bool holds_clock(struct sheet_cell cell)
{
    int64_t ns;
    return sheet_parse_clock(cell, &ns);
}

struct sheet_moment sheet_find_moment(struct sheet *sheet, enum column_meaning meaning)
{
    struct sheet_moment moment = {-1, -1};
    for (int i = 0; i < (int)sheet->width; i++) {
        const struct sheet_column *column = &sheet->columns[i];
        if (column->meaning != meaning)
            continue;
        if (sheet_column_has(sheet, i, holds_clock) &&
            !sheet_column_has(sheet, i, sheet_holds_date))
            moment.clock = moment.clock < 0 ? i : moment.clock;
        else if (moment.date < 0 || column->rank > sheet->columns[moment.date].rank)
            moment.date = i;
    }
    return moment;
}
