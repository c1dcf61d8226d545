/* One process's code as dbghelp sees it. dbghelp serves one thread at a time, so use only one. */
#pragma once

#include "base/error.h"
#include "os/windows/windows.h"
#include "timeline/records.h"

/* A thread at one moment. */
struct thread_copy {
    CONTEXT registers;
    uint64_t stack_address;
    size_t stack_size;
    uint8_t stack[256 << 10];
};

/* False, with the cause, if this machine has no usable dbghelp.dll. */
bool symbols_load_library(struct error *error);

struct symbols;

/* NULL, with the cause, for a process that may not be read or is of another architecture. */
struct symbols *symbols_open(int32_t pid, struct error *error);
/* Takes NULL. */
void symbols_close(struct symbols *symbols);
/* It can read the process's memory. */
HANDLE symbols_process(const struct symbols *symbols);

/* Learns which modules are loaded, unless it has just done so. They are remembered when the
 * process ends. */
void symbols_refresh(struct symbols *symbols, int64_t now_ns);
/* Gives at least one address, innermost first, and returns how many. */
size_t symbols_unwind(struct symbols *symbols, const struct thread_copy *copy,
                      uint64_t addresses[STACK_MAX_FRAMES]);
/* Returns the number of frames. Their text lasts until the next call for this process. */
size_t symbols_name(struct symbols *symbols, const uint64_t *addresses, size_t count,
                    struct stack_frame frames[STACK_MAX_FRAMES]);
