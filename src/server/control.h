/* Starts and stops the recordings of a server, one after another, into its feed. Any thread may
 * call these. Each that starts or stops returns once that has happened. */
#pragma once

#include "monitor/monitor.h"

struct control;
struct feed;
struct mark;

/* `options` gives the rate and the sources' options. The feed outlives the control. */
struct control *control_create(struct feed *feed, const struct monitor_options *options,
                               struct error *error);
/* Stops any recording. Takes NULL. No other call may be in progress. */
void control_destroy(struct control *control);

/* Makes sure that `pid` is being recorded, and starts on it if nothing else is being recorded or
 * waited for. False, with the reason and the fix, if it is not. It can take a second. */
bool control_ensure_watching(struct control *control, int32_t pid, struct error *error);
/* Adds a mark to the live recording. False if there is none. */
bool control_mark(struct control *control, const struct mark *mark);
