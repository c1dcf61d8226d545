/* Starts workers, one at a time, and collects their results. */
#pragma once

#include "driver/job.h"
#include "os/child.h"

struct launcher {
    /* This program's own command line, which is all that Windows passes on. */
    char **arguments;
    char program[JOB_PATH_BYTES];
    struct os_scratch *scratch;
    struct os_ending ending; /* of the latest worker */
};

bool launcher_open(struct launcher *launcher, char **arguments, struct error *error);
void launcher_close(struct launcher *launcher);

/* Gives a worker that has not started yet; or NULL. */
struct os_child *launcher_create(struct launcher *launcher, const struct job *job,
                                 struct error *error);
/* Waits for a worker that has started. A crash is a result that is not done. */
void launcher_wait(struct launcher *launcher, struct os_child *child, const struct job *job,
                   struct job_result *result);
/* All of that, unrecorded. Returns `result->done`. */
bool launcher_run(struct launcher *launcher, const struct job *job, struct job_result *result);
