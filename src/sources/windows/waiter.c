/* Waits on ETW for a session's creation, or failing that for the runtime being loaded. */
#include "sources/waiter.h"

#include <stdlib.h>

#include "base/array.h"
#include "os/clock.h"
#include "os/processes.h"
#include "sources/etw/lookout.h"
#include "sources/etw/windows/controller.h"
#include "sources/etw/windows/trace.h"
#include "sources/load_watch.h"

#define LOOK_PERIOD_MS 50

struct identity {
    int32_t pid;
    int64_t birth;
};

struct waiter {
    struct etw_trace *trace;
    struct lookout *lookout;
    ARRAY(struct identity) ignored;
    bool ran_out_of_memory;
    /* While it is open, the newcomer can be read after its end, and its pid is no other's. */
    HANDLE held;

    struct load_watch *load_watch;
    struct probe_result lack;
    struct error why, fix;
};

static void ignore(void *context, const struct os_process_info *info)
{
    struct waiter *waiter = context;
    waiter->ran_out_of_memory |=
        !ARRAY_PUSH(waiter->ignored, (struct identity){info->pid, info->birth});
}

static void find_birth(void *context, const struct os_process_info *info)
{
    struct identity *now = context;
    if (info->pid == now->pid)
        now->birth = info->birth;
}

static bool is_new(void *context, int32_t pid)
{
    struct waiter *waiter = context;
    for (size_t i = 0; i < waiter->ignored.count; i++) {
        struct identity then = waiter->ignored.items[i], now = then;
        if (then.pid == pid &&
            (!os_processes_each(find_birth, &now, NULL) || now.birth == then.birth))
            return false;
    }
    HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, (DWORD)pid);
    windows_close(&waiter->held);
    waiter->held = process;
    return true;
}

static bool watch_creations(struct waiter *waiter, struct error *error)
{
    if (!os_processes_each(ignore, waiter, error))
        return false;
    waiter->lookout = lookout_create(
        &(struct lookout_options){.since_ns = os_clock_ns(),
                                  .has_switches = etw_session_has_switches(waiter->trace->session),
                                  .is_new = is_new,
                                  .context = waiter});
    return (waiter->lookout && !waiter->ran_out_of_memory) || error_no_memory(error);
}

static bool watch_loads(struct waiter *waiter, struct error *error)
{
    waiter->why = waiter->trace->failure.why;
    etw_trace_fix_for_sessions(waiter->trace, &waiter->fix);
    waiter->lack = (struct probe_result){"sessions", false, waiter->why.text, waiter->fix.text};
    waiter->load_watch = load_watch_open(error);
    return waiter->load_watch != NULL;
}

struct waiter *waiter_open(const struct source_options *options, struct error *error)
{
    struct waiter *waiter = calloc(1, sizeof *waiter);
    if (!waiter || !(waiter->trace = etw_trace_create())) {
        error_no_memory(error);
    } else if (etw_trace_request_sessions(waiter->trace, options, error)) {
        /* A newcomer has no older session, so a rundown could only harm other programs. */
        waiter->trace->request.rundown = false;
        controller_stop_stale_sessions();
        etw_trace_start(waiter->trace, options);
        if (waiter->trace->session ? watch_creations(waiter, error) : watch_loads(waiter, error))
            return waiter;
    }
    waiter_close(waiter);
    return NULL;
}

const struct probe_result *waiter_lack(const struct waiter *waiter)
{
    return waiter->lack.what ? &waiter->lack : NULL;
}

static void outlive_session(struct waiter *waiter)
{
    etw_trace_stop(waiter->trace);
    error_set(&waiter->trace->failure.why, "the trace session was stopped during the wait");
    watch_loads(waiter, NULL);
}

bool waiter_wait(struct waiter *waiter, int64_t deadline_ns, struct newcomer *newcomer)
{
    while (!waiter->load_watch) {
        enum lookout_result result = lookout_step(waiter->lookout, waiter->trace->queue, newcomer);
        int64_t left_ns = deadline_ns - os_clock_ns();
        if (result == LOOKOUT_FOUND || left_ns <= 0)
            return result == LOOKOUT_FOUND;
        if (result == LOOKOUT_ENDED)
            outlive_session(waiter);
        Sleep((DWORD)min_i64(left_ns / NS_PER_MS + 1, LOOK_PERIOD_MS));
    }
    return load_watch_wait(waiter->load_watch, deadline_ns, newcomer);
}

struct etw_trace *waiter_take_trace(struct waiter *waiter)
{
    struct etw_trace *trace = waiter->trace;
    waiter->trace = NULL;
    return trace;
}

void waiter_close(struct waiter *waiter)
{
    if (!waiter)
        return;
    etw_trace_destroy(waiter->trace);
    lookout_destroy(waiter->lookout);
    load_watch_close(waiter->load_watch);
    windows_close(&waiter->held);
    free(waiter->ignored.items);
    free(waiter);
}
