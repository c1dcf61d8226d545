#include "trades/sheet_rows.h"

#include <string.h>

#include "base/ascii.h"
#include "base/text.h"

static bool is_padding(char c)
{
    return c == ' ' || c == '\t' || c == '\0';
}

static struct sheet_cell trimmed(const char *from, const char *to)
{
    while (from < to && is_padding(*from))
        from++;
    while (from < to && is_padding(to[-1]))
        to--;
    while (to - from >= 2 && from[0] == '\xC2' && from[1] == '\xA0')
        from += 2;
    while (to - from >= 2 && to[-2] == '\xC2' && to[-1] == '\xA0')
        to -= 2;
    return (struct sheet_cell){from, (size_t)(to - from)};
}

static const char *end_of_cell(const char *at, const char *end, char separator)
{
    /* Eight bytes at a step, lowest first. A byte below `n` borrows when `n` is taken from it. */
    const uint64_t ones = UINT64_C(0x0101010101010101);
    while (end - at >= 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        uint64_t same = word ^ ones * (uint8_t)separator;
        uint64_t found =
            (((same - ones) & ~same) | ((word - ones * ('\r' + 1)) & ~word)) & ones << 7;
        if (found) {
            at += __builtin_ctzll(found) / 8;
            break;
        }
        at += 8;
    }
    while (at < end && *at != separator && *at != '\n' && *at != '\r')
        at++;
    return at;
}

/* The quote that closes a cell, or NULL. Counts the line ends on the way. */
static const char *closing_quote(const char *at, const char *end, size_t *lines)
{
    for (; at < end; at++) {
        if (*at == '"' && (at + 1 == end || at[1] != '"'))
            return at;
        if (*at == '"')
            at++;
        else if (*at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n')))
            ++*lines;
    }
    return NULL;
}

/* From its opening quote. Returns where the cell ends. */
static const char *take_quoted(struct sheet_rows *rows, const char *at, struct sheet_row *row,
                               struct sheet_cell *cell)
{
    size_t lines = 0;
    const char *quote = closing_quote(at + 1, rows->end, &lines);
    const char *stop = quote ? end_of_cell(quote, rows->end, rows->separator) : NULL;
    if (quote && trimmed(quote + 1, stop).size == 0) {
        rows->line += lines;
        *cell = trimmed(at + 1, quote);
        return stop;
    }
    if (!quote || lines)
        row->fault = "a quote is never closed";
    stop = end_of_cell(at, rows->end, rows->separator);
    *cell = trimmed(at, stop);
    return stop;
}

static void split_row(struct sheet_rows *rows, struct sheet_row *row)
{
    const char *at = rows->at, *end = rows->end;
    size_t count = 0, filled = 0;
    row->line = ++rows->line;
    row->fault = NULL;
    for (;; at++) {
        struct sheet_cell cell;
        while (at < end && *at == ' ')
            at++;
        if (end - at > 1 && at[0] == '=' && at[1] == '"') /* keeps a spreadsheet's hands off */
            at++;
        if (at < end && *at == '"') {
            at = take_quoted(rows, at, row, &cell);
        } else {
            const char *from = at;
            at = end_of_cell(at, end, rows->separator);
            bool is_bare =
                at > from && from[0] > ' ' && at[-1] > ' ' && (uint8_t)(from[0] | at[-1]) < 0x80;
            cell = is_bare ? (struct sheet_cell){from, (size_t)(at - from)} : trimmed(from, at);
        }
        filled += cell.size > 0;
        if (count < SHEET_MAX_COLUMNS)
            row->cells[count++] = cell;
        else if (cell.size)
            row->fault = "it has more than 1024 columns";
        if (at == end || *at != rows->separator)
            break;
    }
    if (end - at > 1 && at[0] == '\r' && at[1] == '\n')
        at++;
    rows->at = at < end ? at + 1 : end;
    row->count = count;
    row->filled = filled;
}

bool sheet_next_row(struct sheet_rows *rows, struct sheet_row *row)
{
    while (rows->at < rows->end) {
        split_row(rows, row);
        if (row->filled)
            return true;
    }
    return false;
}

bool sheet_cell_is(struct sheet_cell cell, const char *list)
{
    if (cell.size > 1 && (cell.text[cell.size - 1] == ':' || cell.text[cell.size - 1] == '.'))
        cell.size--;
    for (const char *word = list; word && cell.size;) {
        size_t i = 0;
        while (i < cell.size && word[i] && word[i] != '|' && word[i] == ascii_lower(cell.text[i]))
            i++;
        if (word[i] == '*' || (i == cell.size && (!word[i] || word[i] == '|')))
            return true;
        word = strchr(word + i, '|');
        word = word ? word + 1 : NULL;
    }
    return false;
}

bool sheet_cell_is_blank(struct sheet_cell cell)
{
    return cell.size == 0 || sheet_cell_is(cell, "-|--|.|\xE2\x80\x94|\xE2\x80\x93|n/a|na|nan|nat|"
                                                 "null|none|<na>|#n/a");
}

bool sheet_cell_has_digit(struct sheet_cell cell)
{
    for (size_t i = 0; i < cell.size; i++)
        if (ascii_is_digit(cell.text[i]))
            return true;
    return false;
}

struct sheet_text sheet_cell_text(struct sheet_cell cell)
{
    struct sheet_text out;
    size_t size = 0;
    for (size_t at = 0; at < cell.size && size + 5 <= sizeof out.text;) {
        uint8_t byte = (uint8_t)cell.text[at];
        size_t length = byte < 0x80 ? 1 : text_character_length(cell.text + at, cell.size - at);
        if (length == 0) {
            out.text[size++] = (char)(0xC0 | byte >> 6);
            out.text[size++] = (char)(0x80 | (byte & 0x3F));
            at++;
        } else if (byte < ' ') {
            out.text[size++] = ' ';
            at++;
        } else {
            while (length--)
                out.text[size++] = cell.text[at++];
            at += byte == '"' && at < cell.size && cell.text[at] == '"';
        }
    }
    out.text[size] = '\0';
    return out;
}

struct sheet_text sheet_cell_short(struct sheet_cell cell)
{
    struct sheet_text out;
    text_copy(out.text, 61, sheet_cell_text(cell).text);
    return out;
}
