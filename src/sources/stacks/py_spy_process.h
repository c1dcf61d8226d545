/* One run of py-spy. It leaves no file, and ends when this program does. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "os/processes.h"

#define PY_SPY_MAX_OUTPUT_MB 64
#define PY_SPY_MAX_OUTPUT_BYTES ((size_t)PY_SPY_MAX_OUTPUT_MB << 20)

/* What to do when py-spy may not read a process. */
extern const char py_spy_permission_fix[];

/* Looks on the PATH only. */
bool py_spy_find(char path[OS_PATH_BYTES]);
/* True if the process has a CPython interpreter in it now. */
bool py_spy_suits(int32_t pid);

struct py_spy_process;

/* Adds --output to `arguments`: plain words that follow the program's name, up to a NULL. `pauses`
 * says that it stops its target. The thread that starts it must outlive it. */
struct py_spy_process *py_spy_process_start(const char *path, const char *const *arguments,
                                            bool pauses, struct error *error);
/* Waits for output until the deadline, and adds what came. False once there can be no more. */
bool py_spy_process_read(struct py_spy_process *process, struct buffer *output,
                         int64_t deadline_ns);
/* Asks it to write what it has and end. False if it cannot be asked. */
bool py_spy_process_interrupt(struct py_spy_process *process);
/* Ends it if need be, gives the start of its standard error, and frees it. */
void py_spy_process_finish(struct py_spy_process *process, struct error *complaint);
