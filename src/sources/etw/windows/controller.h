/* Starts and stops this program's one ETW session, which Windows would keep after our end. */
#pragma once

#include "os/windows/windows.h"

#include <evntrace.h>

#include "sources/etw/request.h"

/* That one request can name. */
#define CONTROLLER_MAX_PIDS 8

struct controller_settings {
    ULONG kernel_flags; /* EVENT_TRACE_FLAG_*; any makes it a system logger */
    int buffer_mb;
    const char *file; /* or NULL */
};

/* Since the session began. */
struct controller_losses {
    ULONG events, buffers, file_buffers;
};

/* Stops the sessions of inferspy processes that were killed. */
void controller_stop_stale_sessions(void);

/* These give a Windows error code. */
ULONG controller_start(const struct controller_settings *settings);
ULONG controller_enable(const struct etw_provider *provider);
/* Of those processes, or with none, of all. */
ULONG controller_ask_for_rundown(const struct etw_provider *provider, const int32_t *pids,
                                 size_t count);
ULONG controller_add_stacks_to_samples(void);
ULONG controller_flush(struct controller_losses *losses);
ULONG controller_stop(struct controller_losses *losses);

const wchar_t *controller_session_name(void);

/* From now on inferspy outlasts Ctrl-C, so the session stays too. Call it after the console handler
 * that does so is set. */
void controller_outlast_interrupts(void);

/* Switches on the privilege that CPU sampling needs. False if this user does not have it. */
bool controller_may_sample(void);

/* Gives the provider the GUID under which its name is registered, if there is one. */
void controller_find_registered(struct etw_provider *provider);
