/* What a column holds, told from the words in its name. */
#pragma once

#include "trades/sheet_rows.h"

enum column_meaning {
    COLUMN_PNL,
    COLUMN_RETURN,
    COLUMN_ENTRY_PRICE,
    COLUMN_EXIT_PRICE,
    COLUMN_PRICE,
    COLUMN_SIZE,
    COLUMN_BALANCE,
    COLUMN_FEE,
    COLUMN_SWAP,
    COLUMN_LAST_NUMBER = COLUMN_SWAP,
    COLUMN_ENTRY_TIME,
    COLUMN_EXIT_TIME,
    COLUMN_TIME,
    COLUMN_STRATEGY,
    COLUMN_SYMBOL,
    COLUMN_ID,
    COLUMN_KIND, /* buy, exit, deposit and the like */
    COLUMN_STATUS,
    COLUMN_IS_OPEN,
    COLUMN_SIGNAL,
    COLUMN_CURRENCY,
    COLUMN_OTHER,
};

#define COLUMN_NAMED 1000 /* the rank of a column that the user named */

struct sheet_column {
    struct sheet_cell name;
    enum column_meaning meaning;
    int rank; /* the highest wins among those of one meaning */
    bool says_net, says_gross, says_percent, says_fraction, says_total;
    char decimal; /* set once the rows have been seen */
};

struct sheet_column sheet_column_of_trades(struct sheet_cell name);
/* Only COLUMN_TIME, COLUMN_PRICE, COLUMN_RETURN or COLUMN_OTHER. */
struct sheet_column sheet_column_of_benchmark(struct sheet_cell name);
