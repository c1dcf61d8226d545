/* The calls that read processes and threads, each in a thin wrapper. */
#pragma once

#include "base/buffer.h"
#include "os/windows/windows.h"

struct native_memory {
    int64_t working_set_bytes, private_bytes, virtual_bytes;
    uint32_t page_faults; /* it wraps */
};

/* With the rights that the calls below need, or as many as are granted. NULL with the last error
 * set. While the handle is open, the pid goes to no other process. */
HANDLE native_open_process(int32_t pid);
/* NULL unless the thread is that process's. */
HANDLE native_open_thread(int32_t pid, int32_t tid);
/* Opens the thread that was created after `previous`, or the first for NULL. NULL if none was. */
HANDLE native_next_thread(HANDLE process, HANDLE previous);

bool native_has_ended(HANDLE process_or_thread);
/* As a FILETIME, or 0. */
int64_t native_creation_time(HANDLE process);
/* Or 0. */
int32_t native_parent_pid(HANDLE process);
bool native_memory(HANDLE process, struct native_memory *memory);
/* Or UNKNOWN. */
int64_t native_handle_count(HANDLE process);

/* Both leave `out` alone and return false if there is no name. */
bool native_process_name(HANDLE process, char *out, size_t capacity);
bool native_thread_name(HANDLE thread, char *out, size_t capacity);
