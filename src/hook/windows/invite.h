/* Gets the hook into a new process. The collector does it for the target, and hooks for children.
 */
#pragma once

#include "formats/pe.h"
#include "hook/windows/handover.h"

/* Has a process that is yet to start load the hook on its first thread, before its entry point.
 * One that is refused is left as it was. */
struct refusal invite_process(HANDLE process, HANDLE thread, const struct invitation *invitation);

/* The invitation that this process was given, or NULL. */
const struct invitation *invitation_find(void);

/* The tables of a loaded module. Takes NULL. */
bool module_open(HMODULE module, struct pe_image *image);
/* What that very module exports, or 0. Unlike GetProcAddress, it takes no lock, and never answers
 * with a compatibility shim. */
uintptr_t module_export(HMODULE module, const char *name);
