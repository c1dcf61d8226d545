/* What each process has allocated, and how much of that came with each of its sessions. */
#pragma once

#include "monitor/state.h"

void allocations_take(struct join *join, struct process *process, const struct activity *activity);
void allocations_end_session(struct join *join, struct session *session);
void allocations_end_process(struct join *join, struct process *process);
