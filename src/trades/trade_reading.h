/* The steps from a table to trades, in the order in which reader.c takes them. */
#pragma once

#include "trades/sheet.h"

#define TRADE_COSTS_MAX 8
#define TRADE_KINDS_MAX 6

/* Columns, or -1. */
struct trade_layout {
    int pnl, returns, strategy, symbol, id, status, is_open, signal, size, balance, currency;
    int entry_price, exit_price;
    struct sheet_moment entry, exit;
    int costs[TRADE_COSTS_MAX], kinds[TRADE_KINDS_MAX];
    int cost_count, kind_count;
    bool times_unnamed; /* two columns say only "Time", so the earlier one is the entry */
};

enum trade_leg {
    LEG_WHOLE,
    LEG_ENTRY,
    LEG_EXIT,
    LEG_FILL, /* a buy or a sale with no profit, which may be an entry */
    LEG_GONE,
};

/* What a row has beyond its trade. A number that it lacks is NAN; a cost is 0. */
struct trade_detail {
    double entry_price, exit_price, size, balance, costs[TRADE_COSTS_MAX];
    struct sheet_cell id;
    size_t line;
    enum trade_leg leg;
    bool is_marked_open, signal_is_open;
};

struct trade_reading {
    struct sheet *sheet;
    struct trade_sheet *out;
    struct trade_layout layout;
    /* One for each trade; or none at all, in a file with nothing to pair or to cost. */
    ARRAY(struct trade_detail) details;
    bool has_details;
    struct return_signs returns;
    struct sheet_lines open;
};

bool trade_layout_find(struct sheet *sheet, struct trade_layout *layout);
bool trade_rows_read(struct trade_reading *reading);
/* Makes one trade of an entry row and its exit row. The rows must be oldest first. */
bool trade_legs_join(struct trade_reading *reading);
void trade_costs_apply(struct trade_reading *reading);
