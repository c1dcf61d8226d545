#include "sources/etw/windows/session.h"

#include <stdlib.h>

#include "os/clock.h"
#include "os/file.h"
#include "os/thread.h"
#include "sources/etw/etw.h"
#include "sources/etw/ort_events.h"
#include "sources/etw/windows/consumer.h"
#include "sources/etw/windows/controller.h"

#define FLUSH_PERIOD_NS (100 * NS_PER_MS)
/* Each flush adds a whole buffer for each busy CPU to the file. */
#define FILE_FLUSH_PERIOD_NS (250 * NS_PER_MS)
#define PROOF_PERIOD_NS (20 * NS_PER_MS)
#define PROOF_PATIENCE_NS (3 * NS_PER_S)

#define WHAT_SAMPLES "CPU samples"
#define WHAT_FILE "raw trace"
#define FIX_ADMINISTRATOR "run inferspy from a terminal that was started as administrator"
#define FIX_RIGHT                                                                                  \
    "as administrator, run once: net localgroup \"" ETW_GROUP "\" YOUR_NAME /add; then "           \
    "sign out and in. Or " FIX_ADMINISTRATOR ", which context switches and CPU samples need"
#define FIX_TOO_MANY                                                                               \
    "stop another trace (`logman query -ets` lists them), or ask for less with --etw-buffer"

struct etw_session {
    struct event_queue *queue;
    struct session_gaps gaps;
    struct controller_settings settings;
    bool made_file, adds_stacks;
    struct consumer *consumer;
    struct os_thread *flusher;
    struct os_event *stop;
    struct controller_losses losses;
    int64_t counted_ns; /* when those were read */
};

static void report(const struct etw_session *session, const char *what, const char *why,
                   const char *fix)
{
    session->gaps.report(session->gaps.context, what, why, fix);
}

static void report_code(const struct etw_session *session, const char *what, const char *action,
                        ULONG code, const char *fix_if_denied)
{
    struct error why;
    bool is_denied = code == ERROR_ACCESS_DENIED || code == ERROR_PRIVILEGE_NOT_HELD;
    if (is_denied)
        error_set(&why, "this user may not %s", action);
    else
        error_set(&why, "cannot %s: %s", action, windows_message(code).text);
    report(session, what, why.text,
           is_denied                           ? fix_if_denied
           : code == ERROR_NO_SYSTEM_RESOURCES ? FIX_TOO_MANY
                                               : "");
}

static void count_losses(struct etw_session *session, const struct controller_losses *now)
{
    struct etw_loss loss = {.events = now->events - session->losses.events,
                            .buffers = now->buffers - session->losses.buffers,
                            .from_ns = session->counted_ns,
                            .until_ns = os_clock_ns()};
    if (loss.events || loss.buffers)
        event_queue_lose(session->queue, &loss);
    if (now->file_buffers && session->settings.file)
        report(session, "part of the " WHAT_FILE, "Windows could not write all of its buffers",
               "check the free space on its disk");
    session->losses = *now;
    session->counted_ns = loss.until_ns;
}

static ULONG flush(struct etw_session *session)
{
    struct controller_losses losses;
    consumer_mark(session->consumer);
    ULONG status = controller_flush(&losses);
    if (!status)
        count_losses(session, &losses);
    return status;
}

/* Left alone, Windows hands events over once a second. */
static void keep_flushing(void *argument)
{
    struct etw_session *session = argument;
    int64_t period_ns = session->settings.file ? FILE_FLUSH_PERIOD_NS : FLUSH_PERIOD_NS;
    while (!os_event_wait(session->stop, os_clock_ns() + period_ns)) {
        flush(session);
        if (consumer_has_ended(session->consumer)) {
            report(session, "the end of the ETW trace",
                   "the session was stopped before the program ended", "");
            event_queue_complete(session->queue, INT64_MAX);
            return;
        }
    }
}

/* Windows would replace any file, and let others read the new one. */
static void claim_file(struct etw_session *session, const struct source_options *options)
{
    struct error why;
    FILE *file = os_file_create(options->etl_path, false, &why);
    session->made_file = file && os_file_close(file, options->etl_path, &why);
    bool exists = os_file_same(options->etl_path, options->etl_path);
    if (session->made_file || (exists && options->overwrite))
        session->settings.file = options->etl_path;
    else
        report(session, WHAT_FILE, why.text, "");
}

static void report_kernel_gap(const struct etw_session *session, ULONG flags, ULONG code)
{
    static const char action[] = "trace the kernel";
    if (flags & EVENT_TRACE_FLAG_CSWITCH)
        report_code(session, ETW_WHAT_SWITCHES, action, code, FIX_ADMINISTRATOR);
    if (flags & EVENT_TRACE_FLAG_PROFILE)
        report_code(session, WHAT_SAMPLES, action, code, FIX_ADMINISTRATOR);
}

static ULONG kernel_flags_for(const struct etw_session *session, const struct etw_request *request)
{
    ULONG flags = request->switches ? EVENT_TRACE_FLAG_CSWITCH : 0;
    if (request->cpu_samples && controller_may_sample())
        flags |= EVENT_TRACE_FLAG_PROFILE | EVENT_TRACE_FLAG_IMAGE_LOAD;
    else if (request->cpu_samples)
        report_kernel_gap(session, EVENT_TRACE_FLAG_PROFILE, ERROR_PRIVILEGE_NOT_HELD);
    if (flags && session->settings.file)
        flags |= EVENT_TRACE_FLAG_IMAGE_LOAD;
    /* A switch or a sample names only a thread; these say whose it is. */
    return flags ? flags | EVENT_TRACE_FLAG_PROCESS | EVENT_TRACE_FLAG_THREAD : 0;
}

/* The kernel's events take more right than others, and few sessions can have them. */
static bool start_trace(struct etw_session *session)
{
    ULONG flags = session->settings.kernel_flags, status = controller_start(&session->settings);
    if (status && flags) {
        ULONG kernel_status = status;
        session->settings.kernel_flags = 0;
        status = controller_start(&session->settings);
        if (!status)
            report_kernel_gap(session, flags, kernel_status);
    }
    if (status)
        report_code(session, ETW_WHAT, "start a trace session", status, FIX_RIGHT);
    return !status;
}

/* Every call can succeed with nothing behind it, so only events that arrive count. */
static bool prove_delivery(struct etw_session *session)
{
    ULONG cause;
    session->consumer = consumer_start(session->queue, &cause);
    struct consumer *consumer = session->consumer;
    bool wants_switch = session->settings.kernel_flags & EVENT_TRACE_FLAG_CSWITCH;
    bool wants_sample = session->settings.kernel_flags & EVENT_TRACE_FLAG_PROFILE;
    int64_t deadline_ns = os_clock_ns() + PROOF_PATIENCE_NS;
    while (consumer && !consumer_has_ended(consumer) && os_clock_ns() < deadline_ns &&
           !(consumer_saw_marker(consumer) && (!wants_switch || consumer_saw_switch(consumer)) &&
             (!wants_sample || consumer_saw_sample(consumer)))) {
        flush(session);
        os_event_wait(session->stop, os_clock_ns() + PROOF_PERIOD_NS);
    }
    if (consumer && consumer_saw_marker(consumer)) {
        if (wants_switch && !consumer_saw_switch(consumer))
            report(session, ETW_WHAT_SWITCHES, "the kernel's trace started, but none arrived", "");
        if (wants_sample && !consumer_saw_sample(consumer))
            report(session, WHAT_SAMPLES, "the kernel's trace started, but none arrived", "");
        return true;
    }
    if (windows_wine_version() && !consumer)
        report(session, ETW_WHAT, "a session starts, but delivers no events: Wine has no ETW", "");
    else if (consumer)
        report(session, ETW_WHAT, "a session starts, but delivers no events", "");
    else
        report_code(session, ETW_WHAT, "read a trace session", cause, FIX_RIGHT);
    return false;
}

static void enable_providers(struct etw_session *session, struct etw_request *request)
{
    for (size_t i = 0; i < request->provider_count; i++) {
        struct etw_provider *provider = &request->providers[i];
        controller_find_registered(provider);
        ULONG status = controller_enable(provider);
        if (!status && request->rundown && guid_equal(&provider->guid, &ort_provider))
            status = controller_ask_for_rundown(provider, NULL, 0);
        if (!status)
            continue;
        struct error what;
        char guid[GUID_TEXT_BYTES];
        guid_format(guid, &provider->guid);
        error_set(&what, "events of %s", *provider->name ? provider->name : guid);
        report_code(session, what.text, "enable that provider", status, FIX_ADMINISTRATOR);
    }
    bool samples = session->settings.kernel_flags & EVENT_TRACE_FLAG_PROFILE;
    ULONG status = samples ? controller_add_stacks_to_samples() : ERROR_SUCCESS;
    session->adds_stacks = samples && !status;
    if (status)
        report_code(session, "stacks of " WHAT_SAMPLES, "ask for stacks", status,
                    FIX_ADMINISTRATOR);
}

struct etw_session *etw_session_start(struct etw_request *request,
                                      const struct source_options *options,
                                      struct event_queue *queue, struct session_gaps gaps)
{
    struct etw_session *session = calloc(1, sizeof *session);
    if (!session || !(session->stop = os_event_create())) {
        gaps.report(gaps.context, ETW_WHAT, "out of memory", "");
        free(session);
        return NULL;
    }
    session->queue = queue;
    session->gaps = gaps;
    session->counted_ns = os_clock_ns();
    if (options->etl_path)
        claim_file(session, options);
    session->settings.buffer_mb =
        options->etw_buffer_mb ? options->etw_buffer_mb : ETW_DEFAULT_BUFFER_MB;
    session->settings.kernel_flags = kernel_flags_for(session, request);
    if (start_trace(session) && prove_delivery(session)) {
        enable_providers(session, request);
        session->flusher = os_thread_start("etw flush", keep_flushing, session);
        if (session->flusher)
            return session;
        report(session, ETW_WHAT, "its thread could not start", "");
    }
    bool made_file = session->made_file;
    etw_session_finish(session);
    if (made_file)
        os_file_remove(options->etl_path);
    return NULL;
}

bool etw_session_has_switches(const struct etw_session *session)
{
    return consumer_saw_switch(session->consumer);
}

bool etw_session_has_stacks(const struct etw_session *session)
{
    return session->adds_stacks && consumer_saw_sample(session->consumer);
}

void etw_session_finish(struct etw_session *session)
{
    if (!session)
        return;
    bool was_live = session->flusher != NULL;
    os_event_signal(session->stop);
    os_thread_join(session->flusher);
    struct controller_losses losses;
    if (!controller_stop(&losses))
        count_losses(session, &losses);
    if (!consumer_finish(session->consumer) && was_live)
        report(session, "the end of the ETW trace", "its last events did not arrive in time", "");
    os_event_destroy(session->stop);
    free(session);
}
