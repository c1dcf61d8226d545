/* Follows each session from its creation to its release. */
#pragma once

#include "monitor/state.h"

/* These two keep `queued->facts`. */
void join_session_begin(struct join *join, struct process *process, struct queued *queued);
void join_session_ready(struct join *join, struct process *process, struct queued *queued);
void join_session_release(struct join *join, struct process *process,
                          const struct activity *activity);

/* One of its runs has been recorded. That frees a session that waited for it to be released. */
void join_session_run_recorded(struct join *join, struct session *session);

/* Ends all of a process's sessions and pools, once its runs are recorded. */
void sessions_end(struct join *join, struct process *process);
void join_session_answer(const struct process *process, const struct activity *activity);
