/* POST /api/v1/stacks, which turns stack sampling on in whichever recording is live. */
#pragma once

#include "monitor/monitor.h"
#include "server/feed.h"
#include "server/http.h"

struct stack_switch;

/* The feed outlives it, and it outlives the server. NULL when out of memory. */
struct stack_switch *stack_switch_create(struct feed *feed);
/* Takes NULL. */
void stack_switch_destroy(struct stack_switch *stacks);
/* False when out of memory. */
bool stack_switch_add_route(struct stack_switch *stacks, struct http_server *server);
/* As monitor_start_stacks(), in the live recording. */
bool stack_switch_start(struct stack_switch *stacks, int hz, int64_t duration_ns,
                        struct error *error);
/* Give it a monitor that has begun, and NULL before that one stops. */
void stack_switch_connect(struct stack_switch *stacks, struct monitor *monitor);
