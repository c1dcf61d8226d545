#include "sources/etw/windows/trace.h"

#include <stdlib.h>
#include <string.h>

#include "os/thread.h"
#include "os/windows/windows.h"
#include "sources/etw/ort_events.h"

static void set_gap(struct trace_gap *gap, const char *what, const char *why, const char *fix)
{
    error_set(&gap->what, "%s", what);
    error_set(&gap->why, "%s", why);
    error_set(&gap->fix, "%s", fix);
}

static void take_gap(void *context, const char *what, const char *why, const char *fix)
{
    struct etw_trace *trace = context;
    os_mutex_lock(trace->mutex);
    if (strcmp(what, ETW_WHAT) == 0)
        set_gap(&trace->failure, what, why, fix);
    else if (trace->recorder)
        recorder_unavailable(trace->recorder, what, why, fix);
    else if (trace->early_gap_count < COUNT_OF(trace->early_gaps))
        set_gap(&trace->early_gaps[trace->early_gap_count++], what, why, fix);
    os_mutex_unlock(trace->mutex);
}

void etw_trace_report_to(struct etw_trace *trace, struct recorder *recorder)
{
    os_mutex_lock(trace->mutex);
    trace->recorder = recorder;
    for (size_t i = 0; i < trace->early_gap_count; i++) {
        const struct trace_gap *gap = &trace->early_gaps[i];
        recorder_unavailable(recorder, gap->what.text, gap->why.text, gap->fix.text);
    }
    os_mutex_unlock(trace->mutex);
}

bool etw_trace_request_sessions(struct etw_trace *trace, const struct source_options *options,
                                struct error *error)
{
    const char *list = options->etw ? options->etw : options->etl_path ? "" : "ort";
    struct etw_request *request = &trace->request, sessions;
    if (!etw_request_parse(list, request, error) || !etw_request_parse("ort", &sessions, error))
        return false;
    if (etw_request_has(request, &ort_provider))
        return true;
    if (request->provider_count == ETW_MAX_PROVIDERS)
        return error_set(error, "--etw takes at most %d providers, with ort", ETW_MAX_PROVIDERS);
    request->providers[request->provider_count++] = sessions.providers[0];
    return true;
}

void etw_trace_start(struct etw_trace *trace, const struct source_options *options)
{
    trace->session = etw_session_start(&trace->request, options, trace->queue,
                                       (struct session_gaps){take_gap, trace});
}

void etw_trace_fix_for_sessions(const struct etw_trace *trace, struct error *fix)
{
    char command[sizeof fix->text], user[256] = "YOUR_NAME";
    wchar_t name[257];
    windows_copy_text(command, sizeof command, GetCommandLineW());
    if (GetUserNameW(name, &(DWORD){COUNT_OF(name)}))
        windows_copy_text(user, sizeof user, name);
    const char *own = trace->failure.fix.text;
    if (strstr(own, ETW_GROUP))
        error_set(fix,
                  "as administrator, run once: net localgroup \"" ETW_GROUP "\" \"%s\" /add, then "
                  "sign out and in. Or, from a terminal started as administrator, run: %s",
                  user, command);
    else if (*own)
        error_set(fix, "%s; then run: %s", own, command);
    else
        error_set(fix, "%sfrom a terminal started as administrator, run: %s",
                  windows_wine_version() ? "on Windows itself, " : "", command);
}

void etw_trace_stop(struct etw_trace *trace)
{
    etw_session_finish(trace->session);
    trace->session = NULL;
}

struct etw_trace *etw_trace_create(void)
{
    struct etw_trace *trace = calloc(1, sizeof *trace);
    if (trace && (trace->mutex = os_mutex_create()) &&
        (trace->queue = event_queue_create(TRACE_QUEUE_BYTES)))
        return trace;
    etw_trace_destroy(trace);
    return NULL;
}

void etw_trace_destroy(struct etw_trace *trace)
{
    if (!trace)
        return;
    etw_trace_stop(trace);
    event_queue_destroy(trace->queue);
    os_mutex_destroy(trace->mutex);
    free(trace);
}
