/* Processes that are already running. */
#pragma once

#include "base/buffer.h"
#include "os/child.h"

#define OS_PATH_BYTES 4096

struct os_process_info {
    int32_t pid, parent_pid;
    /* Orders processes by age, and with the pid identifies one. No clock step changes it. */
    int64_t birth;
    const char *name; /* the OS's own, which Linux cuts at 15 bytes */
    /* The same in a process and its forks, until they start another program. 0 if not known. */
    int64_t lineage;
};

/* Visits each live process but this one and the kernel's. `info` is valid during the call. */
bool os_processes_each(void (*visit)(void *context, const struct os_process_info *info),
                       void *context, struct error *error);
/* The same for one process. It visits nothing if that has ended, or may not be asked. */
void os_process_visit(int32_t pid, void (*visit)(void *context, const struct os_process_info *info),
                      void *context);
/* Much cheaper. It gives a birth where pids are soon reused, and UNKNOWN elsewhere. */
bool os_pids_each(void (*visit)(void *context, int32_t pid, int64_t birth), void *context,
                  struct error *error);
/* How far a caller has got. All zeros at first. */
struct os_pid_cursor {
    int64_t older, previous;
};
/* Cheaper still: those that started since the last call, and perhaps others. On Windows, for one
 * thread. */
bool os_new_pids_each(struct os_pid_cursor *cursor,
                      void (*visit)(void *context, int32_t pid, int64_t birth), void *context,
                      struct error *error);

int32_t os_own_pid(void);
int32_t os_own_parent_pid(void);

/* True if the process has ONNX Runtime's library or Python module loaded. It can block. */
bool os_process_has_runtime(int32_t pid);
/* A number that changes when it loads a library, and is cheaper to read; or UNKNOWN. */
int64_t os_process_mapped_size(int32_t pid);
/* Its lineage if it is a fork, and otherwise 0. */
int64_t os_process_forked_from(int32_t pid);

/* The file that it runs, even one that has been deleted, and its working folder. */
bool os_process_program(int32_t pid, char path[OS_PATH_BYTES]);
bool os_process_folder(int32_t pid, char path[OS_PATH_BYTES]);
/* Adds each argument that can be read, from the program's name on, with a NUL after it. */
void os_process_arguments(int32_t pid, struct buffer *arguments);

/* The one absolute spelling of a path, with links followed. Only the file's folder need exist.
 * A relative path starts at `folder`, or at this program's for NULL. */
bool os_real_path(const char *folder, const char *path, char real[OS_PATH_BYTES]);

/* Stands for one process, whatever becomes of its pid. */
struct os_process;

/* `birth` is from a listing, or UNKNOWN. NULL, with the reason and any fix, for a process that has
 * ended or may not be read. */
struct os_process *os_process_open(int32_t pid, int64_t birth, struct error *error);
/* For one that has ended. False if the OS does not say how. */
bool os_process_ending(struct os_process *process, struct os_ending *ending);
bool os_process_has_ended(struct os_process *process);
/* Takes NULL. */
void os_process_close(struct os_process *process);

/* From here on, Ctrl-C and its like end os_wait() and not this program, which may also open as
 * many files as the OS allows. Call it before any thread starts. */
bool os_wait_prepare(struct error *error);

enum os_wake {
    WAKE_NOTHING, /* the deadline came, or the terminal needs drawing again */
    WAKE_ENDED,
    WAKE_STOP,
    WAKE_SUSPEND, /* Ctrl-Z: tidy the terminal, then call os_suspend() */
};

/* `process` may be NULL. */
enum os_wake os_wait(struct os_process *process, int64_t deadline_ns);
