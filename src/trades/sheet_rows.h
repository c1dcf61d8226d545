/* Splits separated text into rows of cells, which point into the text. */
#pragma once

#include "base/common.h"

#define SHEET_MAX_COLUMNS 1024

/* Without its quotes and the spaces around it. A doubled quote is still doubled. */
struct sheet_cell {
    const char *text;
    size_t size;
};

struct sheet_row {
    size_t line, count, filled;
    const char *fault; /* why it could not be split; or NULL */
    struct sheet_cell cells[SHEET_MAX_COLUMNS];
};

/* A copy of it is a bookmark. */
struct sheet_rows {
    const char *at, *end;
    size_t line;
    char separator;
};

/* Passes over rows with nothing in them. False at the end. */
bool sheet_next_row(struct sheet_rows *rows, struct sheet_row *row);

/* Empty for a column that is negative, or that the row lacks. */
static inline struct sheet_cell sheet_cell_at(const struct sheet_row *row, int column)
{
    return (size_t)column < row->count ? row->cells[column] : (struct sheet_cell){"", 0};
}

/* Whether it is one of the lower-case words in `list`, which are set apart by '|'. Case and a
 * final colon or point do not count. A '*' that ends a word stands for any rest. */
bool sheet_cell_is(struct sheet_cell cell, const char *list);
/* Empty, or a word for nothing, such as "n/a". */
bool sheet_cell_is_blank(struct sheet_cell cell);
bool sheet_cell_has_digit(struct sheet_cell cell);

struct sheet_text {
    char text[256];
};

/* As valid UTF-8, cut to fit. Other bytes are taken for Latin-1, as older exports write. */
struct sheet_text sheet_cell_text(struct sheet_cell cell);
/* The same, in at most 60 bytes, for a message. */
struct sheet_text sheet_cell_short(struct sheet_cell cell);
