/* Adds up one adapter's running times, which Windows keeps for each process and engine and drops
 * when the process ends, into totals that never step back. One that is all zeros is empty. */
#pragma once

#include "base/map.h"
#include "sources/devices/backend.h"

enum {
    LEDGER_WHOLE = 1 << 0,
    LEDGER_OWN = 1 << 1
};

struct ledger_engine {
    int64_t number, whole_ns, own_ns;
    char name[32];
};

struct engine_ledger {
    struct ledger_engine engines[DEVICE_ENGINES_MAX];
    size_t engine_count;
    bool has_more_engines;
    struct map counters;
    int64_t round, round_ns, elapsed_ns;
};

/* Names an engine, unless it is known. Engines of one type are told apart by their numbers. */
void engine_ledger_name(struct engine_ledger *ledger, int64_t number, const char *type);
/* Starts a round of readings, and forgets the counters that the last one did not have. */
void engine_ledger_begin(struct engine_ledger *ledger, int64_t now_ns);
/* A running time in units of 100 ns, for an engine that has been named. `totals` says which of
 * the two it counts towards. */
void engine_ledger_note(struct engine_ledger *ledger, int64_t pid, int64_t number, int64_t ticks,
                        unsigned totals);
void engine_ledger_report(const struct engine_ledger *ledger, unsigned totals,
                          struct device_reading *reading);
void engine_ledger_free(struct engine_ledger *ledger);
