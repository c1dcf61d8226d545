/* Numbers as spreadsheets and brokers write them: ($1,234.50), -1 234,5 EUR, 1.2e3, 4.5%. */
#pragma once

#include "trades/sheet_rows.h"

struct sheet_number {
    double value;
    bool is_percent;
    uint32_t currency; /* the same for the same sign or code; 0 for none */
};

/* `decimal` is '.' or ','. The other one is taken only where it sets thousands apart. */
bool sheet_parse_number(struct sheet_cell cell, char decimal, struct sheet_number *number);

/* The only decimal mark with which the cell is a number; '?' if both fit and give different
 * values, as in 1,234; otherwise 0. */
char sheet_decimal_mark_of(struct sheet_cell cell);
bool sheet_is_number(struct sheet_cell cell);
