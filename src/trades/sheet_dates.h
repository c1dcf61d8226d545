/* Dates and times in their many spellings. One without a zone is taken as UTC. */
#pragma once

#include "trades/sheet_rows.h"

/* Of a date that is all numbers and does not start with a year of four digits. */
enum date_order {
    DATE_MDY,
    DATE_DMY,
    DATE_YMD,
    DATE_ORDERS
};

struct sheet_date {
    int64_t ns;
    bool has_clock;
    bool by_order; /* another order would have been read otherwise */
};

bool sheet_parse_date(struct sheet_cell cell, enum date_order order, struct sheet_date *date);
/* A time of day alone, as the time since midnight. */
bool sheet_parse_clock(struct sheet_cell cell, int64_t *ns);
