/*
 * Tells a signal sent to inferspy alone from one sent to its whole process group or cgroup, which
 * the child gets anyway. A signal does not say which it was, so an idle process beside us takes
 * note of what reaches it too.
 */
#pragma once

#include <sys/types.h>

#include "base/common.h"

struct witness {
    pid_t pid;
    int socket;
};

/* The signals to be asked about must be blocked. Without a witness, no signal counts as seen. */
struct witness witness_start(void);
bool witness_saw(const struct witness *witness, int signal);
void witness_stop(struct witness *witness);
