/* What processes used that ended before they could be read: the totals that the OS keeps for the
 * whole tree, less those of the processes that were read. */
#pragma once

#include "timeline/metrics.h"

/* Counters by metric. One that is not kept is 0. */
struct account {
    int64_t values[METRIC_COUNT];
};

/* All zeros at first. */
struct ledger {
    struct account departed; /* of processes that were read, and have gone */
    struct account unseen;   /* never falls */
};

void account_add(struct account *sum, const struct account *more);

/* `present` sums the processes that are read and have not departed. Take it after `whole`, and
 * after looking for new processes: what they use meanwhile then never counts as unseen. */
void ledger_settle(struct ledger *ledger, const struct account *whole,
                   const struct account *present);
