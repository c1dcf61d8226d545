/* Waits with probes where it may, and otherwise watches for the runtime being loaded. */
#include "sources/waiter.h"

#include <errno.h>
#include <stdlib.h>

#include "sources/load_watch.h"
#include "sources/uprobes/linux/tracer.h"
#include "sources/uprobes/linux/uprobes.h"

struct waiter {
    struct tracer *tracer;
    struct load_watch *loads; /* where there is no tracer */
    struct error why, fix;
    struct probe_result lack;
};

struct waiter *waiter_open(const struct source_options *options, struct error *error)
{
    (void)options;
    struct waiter *waiter = calloc(1, sizeof *waiter);
    if (!waiter) {
        error_no_memory(error);
        return NULL;
    }
    waiter->tracer = tracer_open(true, &waiter->why);
    if (waiter->tracer)
        return waiter;
    uprobes_fix(errno == EPERM || errno == EACCES, &waiter->fix);
    waiter->lack = (struct probe_result){"sessions", false, waiter->why.text, waiter->fix.text};
    waiter->loads = load_watch_open(error);
    if (waiter->loads)
        return waiter;
    free(waiter);
    return NULL;
}

const struct probe_result *waiter_lack(const struct waiter *waiter)
{
    return waiter->tracer ? NULL : &waiter->lack;
}

struct tracer *waiter_tracer(const struct waiter *waiter)
{
    return waiter->tracer;
}

bool waiter_wait(struct waiter *waiter, int64_t deadline_ns, struct newcomer *newcomer)
{
    return waiter->tracer ? tracer_wait(waiter->tracer, deadline_ns, newcomer)
                          : load_watch_wait(waiter->loads, deadline_ns, newcomer);
}

void waiter_close(struct waiter *waiter)
{
    if (!waiter)
        return;
    tracer_close(waiter->tracer);
    if (waiter->loads)
        load_watch_close(waiter->loads);
    free(waiter);
}
