/* The program that `run` starts. There is one at a time, and the main thread looks after it. */
#pragma once

#include "base/error.h"

enum os_launch {
    LAUNCH_OK,
    LAUNCH_NOT_FOUND,
    LAUNCH_NOT_EXECUTABLE,
    LAUNCH_FAILED,
};

/* Finds the file that a shell would run for `name`. */
enum os_launch os_find_program(const char *name, char *path, size_t capacity, struct error *error);

struct os_child;

/* Later children work for inferspy, which therefore keeps its standard streams. On Linux they print
 * to standard error, and do not outlive it. */
void os_children_are_workers(void);

/* Creates the process, and holds it before its program's first instruction. From here on, signals
 * sent to inferspy go to the child. Call it while no other thread runs. */
enum os_launch os_child_create(const char *path, char **arguments, struct os_child **child,
                               struct error *error);
int32_t os_child_pid(const struct os_child *child);
enum os_launch os_child_start(struct os_child *child, struct error *error);

enum os_child_state {
    CHILD_RUNNING,
    CHILD_SUSPENDING, /* Ctrl-Z: tidy the terminal, then call os_suspend() */
    CHILD_ENDED,      /* its counters stay readable until os_child_destroy() */
};

struct os_ending {
    int64_t code; /* if `signal` is 0 */
    int signal;
    char signal_name[16];
    bool was_interrupted; /* inferspy itself was asked to end meanwhile, as by Ctrl-C */
};

/* Passes signals on until the deadline. Sets `ending` when the child has ended. */
enum os_child_state os_child_wait(struct os_child *child, int64_t deadline_ns,
                                  struct os_ending *ending);
void os_suspend(void);

/* Takes NULL. A child that was never started ends without running. */
void os_child_destroy(struct os_child *child);

/* Dies of the child's signal, if it had one, so that the caller sees the same end. Otherwise, or
 * where that is not possible, returns the status to exit with. */
int os_end_like(const struct os_ending *ending);
