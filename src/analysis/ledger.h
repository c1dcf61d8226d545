/* Divides the devices' busy time and energy among runs. A run is known only once it has ended, so
 * readings and runs wait here for a while. docs/report.md gives the rules. */
#pragma once

#include "analysis/models.h"

/* A run, or a few short ones of a session that came close together. */
struct claim {
    struct session *session; /* held */
    int64_t start_ns, end_ns;
    double runs, in_flight_ns, cpu_ns;
    bool has_cpu, may_use_accelerator;
    bool is_reported; /* otherwise it only keeps its part from going to others */
};

/* One that is all zeros is empty. */
struct ledger {
    ARRAY(struct claim) claims;
    struct tally machine_cpu;
    int64_t settled_ns;
};

/* Those that return bool are false when out of memory. Call this one after models_span(). */
bool ledger_add_run(struct ledger *ledger, const struct range *range, struct session *session,
                    const struct span *span);
/* Call before each chunk's records. Charges what has waited long enough. */
bool ledger_advance(struct ledger *ledger, const device_list *devices, struct models *models,
                    int64_t now_ns);
/* Charges the rest, and lets go of its sessions. */
bool ledger_finish(struct ledger *ledger, const device_list *devices, struct models *models);
void ledger_free(struct ledger *ledger);

/* False if all of a session's providers are known to run on the CPU. */
bool ledger_may_use_accelerator(const char *providers);
