/* The socket on which a lasting recording hears from programs that were started with the hook. */
#pragma once

#include "base/error.h"

/* Returns a listening descriptor, or -1. It replaces a socket's file that nobody listens on. */
int hook_socket_listen(const char *name, int backlog, struct error *error);
/* True if that process has the hook, and is not known to report elsewhere. It can block. */
bool hook_socket_is_used_by(const char *name, int32_t pid);
