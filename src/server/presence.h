/* How a running `serve` is found by its user's other commands: through a private state file. */
#pragma once

#include "base/array.h"
#include "os/state.h"
#include "server/server.h"

struct presence {
    int pid;
    char origin[128]; /* such as "http://127.0.0.1:7477" */
    char token[GUARD_TOKEN_BYTES];
};

typedef ARRAY(struct presence) presence_list;

/* It lasts until os_claim_destroy(), or this process's end. */
struct os_claim *presence_announce(const struct server *server, struct error *error);
/* Adds each server that is running. `passed_over` says why a folder that exists was not read, or
 * is "". False when out of memory. */
bool presence_find(presence_list *found, struct error *passed_over);
