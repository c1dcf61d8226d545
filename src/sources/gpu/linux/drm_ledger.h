/* Running totals of one device's engines, over clients that come and go. */
#pragma once

#include "base/array.h"
#include "formats/drm_fdinfo.h"
#include "sources/devices/backend.h"

struct drm_client {
    struct drm_fdinfo highest; /* each counter's high-water mark, and the latest memory */
    int64_t read_ns;
    bool is_seen; /* in this round */
};

/* All zeros to begin with; `free(ledger.clients.items)` releases it. */
struct drm_ledger {
    ARRAY(struct drm_client) clients;
    struct device_load totals; /* of engines only */
    bool has_device_memory, has_system_memory;
    bool omits_idle_engines; /* the driver prints no line for an engine whose count is 0 */
};

/* Gives the engine a total, of 0, if it has none. */
void drm_ledger_expect(struct drm_ledger *ledger, const char *engine);

/* Counts a client once in a round, from when it was first seen. False when out of memory. */
bool drm_ledger_add(struct drm_ledger *ledger, const struct drm_fdinfo *info, int64_t now_ns);

/* Forgets the clients that were not added in this round. Their time stays in the totals. */
void drm_ledger_end_round(struct drm_ledger *ledger);

/* The GPU's clock may stop or start again while it sleeps, so cycles are counted afresh after. */
void drm_ledger_sleep(struct drm_ledger *ledger);

void drm_ledger_report(const struct drm_ledger *ledger, struct device_load *load);
