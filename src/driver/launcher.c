#include "driver/launcher.h"

#include <inttypes.h>

#include "driver/progress.h"
#include "os/machine.h"
#include "os/processes.h"
#include "os/scratch.h"
#include "os/thread.h"

bool launcher_open(struct launcher *launcher, char **arguments, struct error *error)
{
    launcher->arguments = arguments;
    os_children_are_workers();
    if (!os_process_program(os_own_pid(), launcher->program))
        return error_set(error, "cannot find inferspy's own file, to start it again");
    launcher->scratch = os_scratch_create(error);
    /* Measuring a model is no reason to tell anybody about it. */
    return launcher->scratch &&
           (os_environment_get("ORT_DISABLE_TELEMETRY") ||
            os_environment_set("ORT_DISABLE_TELEMETRY", "1", error)) &&
           os_environment_set(JOB_FOLDER_VARIABLE, os_scratch_path(launcher->scratch), error);
}

void launcher_close(struct launcher *launcher)
{
    os_scratch_destroy(launcher->scratch);
}

struct os_child *launcher_create(struct launcher *launcher, const struct job *job,
                                 struct error *error)
{
    struct os_child *child = NULL;
    if (job_file_write(os_scratch_path(launcher->scratch), "job", job, sizeof *job, error))
        os_child_create(launcher->program, launcher->arguments, &child, error);
    return child;
}

void launcher_wait(struct launcher *launcher, struct os_child *child, const struct job *job,
                   struct job_result *result)
{
    const struct os_ending *ending = &launcher->ending;
    while (os_child_wait(child, OS_FOREVER, &launcher->ending) != CHILD_ENDED)
        os_suspend();
    if (*job->label)
        progress_hide();
    if (job_file_take(os_scratch_path(launcher->scratch), "result", result, sizeof *result, NULL) &&
        !ending->was_interrupted)
        return;
    *result = (struct job_result){0};
    if (ending->was_interrupted)
        error_set(&result->error, "interrupted");
    else if (ending->signal)
        error_set(&result->error, "the process that ran the model died of %s", ending->signal_name);
    else
        error_set(&result->error, "the process that ran the model ended with status 0x%" PRIx64,
                  (uint64_t)ending->code);
}

bool launcher_run(struct launcher *launcher, const struct job *job, struct job_result *result)
{
    *result = (struct job_result){0};
    struct os_child *child = launcher_create(launcher, job, &result->error);
    if (child && os_child_start(child, &result->error) == LAUNCH_OK)
        launcher_wait(launcher, child, job, result);
    os_child_destroy(child);
    return result->done;
}
