#include "sources/process/ledger.h"

void account_add(struct account *sum, const struct account *more)
{
    for (size_t i = 0; i < METRIC_COUNT; i++)
        sum->values[i] += max_i64(0, more->values[i]);
}

void ledger_settle(struct ledger *ledger, const struct account *whole,
                   const struct account *present)
{
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        int64_t rest = whole->values[i] - present->values[i] - ledger->departed.values[i];
        ledger->unseen.values[i] = max_i64(ledger->unseen.values[i], rest);
    }
}
