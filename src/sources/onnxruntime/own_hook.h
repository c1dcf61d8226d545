/* Sessions of the process that the library is in, from a hook that it loads there. */
#pragma once

#include "hook/lodging.h"
#include "sources/source.h"

extern const struct source own_hook_source;

/* The OS's part. `path` may be NULL. The hook stays loaded. NULL on failure. */
lodge_function *own_hook_load(const char *path, struct error *error);
/* Zeroed, and backed by memory only as it is written. NULL on failure. */
struct channel *own_hook_make_channel(void);
double own_hook_ns_per_cycle(void);
