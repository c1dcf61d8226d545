/* What the hook's Windows files share. */
#pragma once

#include "hook/platform.h"
#include "hook/windows/invite.h"

/* handover.c. Keeps the invitation, and tells the collector. False if that is gone. */
bool handover_start(const struct invitation *invitation);
/* NULL if the collector is gone. Close it with UnmapViewOfFile. */
struct lobby *handover_open_lobby(void);
/* Passes the invitation on to a child, or tells the collector why not. */
void handover_invite(struct lobby *lobby, const PROCESS_INFORMATION *child);

/* threads.c. False if the process has no thread-local slots left. */
bool threads_start(void);
void threads_use_cycles(double ns_per_cycle);

/* creation.c. Finds the system's functions that create processes and threads. */
void creation_start(void);
/* Has a module's calls to them go through the hook. */
void creation_wrap_imports(const struct pe_image *image);

/* python.c. Each is told of every module. */
void python_module_loaded(const struct pe_image *image);
void python_module_unloaded(const void *base);

/* profile_files.c */
void profile_files_take_order(const struct profile_order *given);
/* Called on the way into ExitProcess, while other threads and all DLLs still live. */
void profile_files_exiting(void);
