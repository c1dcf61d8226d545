/* Starts and stops the recordings of a server, one after another, into its feed. Any thread may
 * call these. Each that starts or stops returns once that has happened. */
#pragma once

#include "monitor/monitor.h"
#include "monitor/target_rules.h"
#include "monitor/targets.h"

struct control;
struct feed;
struct stack_switch;

/* `options` gives the rate and the sources' options. The feed outlives the control. */
struct control *control_create(struct feed *feed, const struct monitor_options *options,
                               struct error *error);
/* Stops any recording. Takes NULL. No other call may be in progress. */
void control_destroy(struct control *control);

/* It is connected to each recording in turn. */
struct stack_switch *control_stack_switch(struct control *control);

/* All but the first come with a reason. */
enum control_outcome {
    CONTROL_STARTED,
    CONTROL_BUSY,      /* a recording is under way, and goes on */
    CONTROL_NO_TARGET, /* nothing has changed */
    CONTROL_FAILED,
};

/* Ends any wait, and replaces the recording that the feed holds. */
enum control_outcome control_start(struct control *control, const struct target_wish *wish,
                                   struct error *error);
/* Waits for the next program that creates a session. The feed keeps its recording until then. */
enum control_outcome control_start_next(struct control *control, struct error *error);
/* Begins a recording that lasts until control_stop(), of whatever the rules take and whatever
 * reports on the hook's socket, which may be NULL. Their text outlasts the control. */
bool control_stand(struct control *control, const struct target_rules *rules,
                   const char *hook_socket, struct error *error);
bool control_is_standing(struct control *control);
/* Ends the recording or the wait, if there is one. */
void control_stop(struct control *control);

/* Makes sure that `pid` is being recorded, and starts on it if nothing else is being recorded or
 * waited for. False, with the reason and the fix, if it is not. It can take a second, and the
 * first sample has then been taken. */
bool control_ensure_watching(struct control *control, int32_t pid, struct error *error);
/* Adds a mark to the live recording. False if there is none. */
bool control_mark(struct control *control, const struct mark *mark);
