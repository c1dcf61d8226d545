/* What is said about a file: notes, and bad rows. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/ascii.h"
#include "base/text.h"
#include "base/units.h"
#include "trades/sheet.h"

#define BAD_ROWS_IN_ERROR 5
#define BAD_ROWS_IN_NOTES 100

void sheet_note(struct sheet *sheet, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char *copy = text_duplicate(text);
    if (!copy || !ARRAY_PUSH(sheet->notes->lines, copy)) {
        free(copy);
        sheet->notes->failed = true;
    }
}

void sheet_notes_free(struct sheet_notes *notes)
{
    for (size_t i = 0; i < notes->lines.count; i++)
        free(notes->lines.items[i]);
    free(notes->lines.items);
    *notes = (struct sheet_notes){0};
}

void sheet_lines_add(struct sheet_lines *lines, size_t line)
{
    if (lines->count < COUNT_OF(lines->first))
        lines->first[lines->count] = line;
    lines->count++;
}

void sheet_note_lines(struct sheet *sheet, const struct sheet_lines *lines, const char *what)
{
    char list[COUNT_OF(lines->first) * 24] = "";
    size_t size = 0;
    for (size_t i = 0; i < lines->count && i < COUNT_OF(lines->first); i++)
        size += (size_t)snprintf(list + size, sizeof list - size, "%s%zu", i ? ", " : "",
                                 lines->first[i]);
    if (lines->count)
        sheet_note(sheet, "%s: %zu (line%s %s%s).", what, lines->count,
                   plural((double)lines->count), list,
                   lines->count > COUNT_OF(lines->first) ? " and more" : "");
}

void sheet_bad_row(struct sheet *sheet, size_t line, const char *format, ...)
{
    if (++sheet->bad_rows > BAD_ROWS_IN_NOTES)
        return;
    char why[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    size_t used = strlen(sheet->complaints);
    if (sheet->options->skip_bad_rows)
        sheet_note(sheet, "Bad row left out, line %zu: %s.", line, why);
    else if (sheet->bad_rows <= BAD_ROWS_IN_ERROR &&
             used + strlen(why) + 32 < sizeof sheet->complaints)
        snprintf(sheet->complaints + used, sizeof sheet->complaints - used, "%sline %zu: %s",
                 used ? "; " : "", line, why);
}

void sheet_bad_number(struct sheet *sheet, int column)
{
    struct sheet_cell cell = sheet_cell_at(&sheet->row, column);
    const char *why = "is not a number";
    struct sheet_number number;
    if (sheet_read_number(sheet, column, &number))
        why = "is a percentage, not an amount";
    else if (sheet_is_number(cell))
        why = sheet->columns[column].decimal == '.'
                  ? "does not fit a decimal point (see --decimal)"
                  : "does not fit a decimal comma (see --decimal)";
    sheet_bad_row(sheet, sheet->row.line, "\"%s\" in column \"%s\" %s", sheet_cell_short(cell).text,
                  sheet_cell_short(sheet->columns[column].name).text, why);
}

void sheet_bad_date(struct sheet *sheet, struct sheet_moment moment)
{
    struct sheet_date date;
    bool date_is_fine =
        sheet_parse_date(sheet_cell_at(&sheet->row, moment.date), sheet->order, &date);
    int column = date_is_fine && moment.clock >= 0 ? moment.clock : moment.date;
    struct sheet_cell cell = sheet_cell_at(&sheet->row, column);
    sheet_bad_row(sheet, sheet->row.line, "\"%s\" in column \"%s\" %s", sheet_cell_short(cell).text,
                  sheet_cell_short(sheet->columns[column].name).text,
                  sheet_holds_date(cell) ? "has its day and month in another order (see --dates)"
                                         : "is not a date or time");
}

bool sheet_row_is_sound(struct sheet *sheet, int main_column)
{
    const struct sheet_row *row = &sheet->row;
    if (row->fault) {
        sheet_bad_row(sheet, row->line, "%s", row->fault);
        return false;
    }
    if (row->count <= sheet->width)
        return true;
    /* Empty cells at the end are harmless, unless a number was cut at its comma. */
    struct sheet_cell cell = sheet_cell_at(row, main_column),
                      next = sheet_cell_at(row, main_column + 1);
    bool slipped = sheet->rows.separator == ',' && cell.size &&
                   !memchr(cell.text, '.', cell.size) && next.size >= 3 &&
                   sheet_is_number((struct sheet_cell){next.text, 3}) &&
                   ascii_is_digit(next.text[0]) && ascii_is_digit(next.text[1]) &&
                   ascii_is_digit(next.text[2]) && (next.size == 3 || next.text[3] == '.');
    for (size_t i = sheet->width; i < row->count; i++)
        slipped |= row->cells[i].size > 0;
    if (slipped)
        sheet_bad_row(
            sheet, row->line,
            "it has %zu cells and the header %zu; a value with the separator in it needs quotes",
            row->count, sheet->width);
    return !slipped;
}

bool sheet_finish(struct sheet *sheet)
{
    if (sheet->bad_rows && !sheet->options->skip_bad_rows)
        return error_set(sheet->error, "%s. Mend the %zu bad row%s, or give --skip-bad-rows",
                         sheet->complaints, sheet->bad_rows, plural((double)sheet->bad_rows));
    if (sheet->bad_rows > BAD_ROWS_IN_NOTES)
        sheet_note(sheet, "More bad rows left out: %zu.", sheet->bad_rows - BAD_ROWS_IN_NOTES);
    return !sheet->notes->failed || error_no_memory(sheet->error);
}
