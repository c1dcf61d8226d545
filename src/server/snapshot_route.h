/* POST /api/v1/snapshot. */
#pragma once

#include <stdatomic.h>

#include "server/snapshot_job.h"

#define SNAPSHOT_MAX_AFTER_S 3600

struct snapshot_route {
    const struct snapshot_means *means;
    atomic_int under_way;
};

/* `route` outlives the server. False when out of memory. */
bool snapshot_route_add(struct snapshot_route *route, struct http_server *server);
