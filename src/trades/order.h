/* The order in which trades count. */
#pragma once

#include "trades/tracker.h"

/* Places in tracker.trades. */
struct trade_order {
    uint32_t *all;
    uint32_t *grouped; /* the same, with each strategy's together */
    size_t *starts;    /* strategy n has grouped[starts[n]] up to grouped[starts[n + 1]] */
    bool is_by_time;
};

/* False when out of memory. It is to be freed either way. */
bool trade_order_make(struct trade_order *order, const struct tracker *tracker);
void trade_order_free(struct trade_order *order);
