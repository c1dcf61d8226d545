/* Asks running programs to replay their sessions, which names them, where that can do no harm. */
#pragma once

#include "base/array.h"
#include "sources/etw/request.h"

struct rundown {
    /* The caller's. */
    struct etw_provider provider;
    ARRAY(int32_t) pids;
    bool is_forced; /* by the user, whatever the versions */

    /* The outcome. Only those that were asked stay in `pids`. */
    bool may_have_runtime; /* any of them */
    struct error why_not;  /* some were not asked */
};

/* It looks at every process of the machine, so it takes a while. */
void rundown_ask(struct rundown *rundown);
