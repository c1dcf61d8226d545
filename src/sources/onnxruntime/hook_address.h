/* The name under which programs that were started with the hook find a lasting recording. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* False where programs cannot be started with the hook, other than by inferspy. */
extern const bool hook_socket_is_offered;
/* False if a socket cannot have that name. */
bool hook_socket_check(const char *name, struct error *error);
/* Writes the variables with which a program reports on that socket, a NAME=VALUE to each line. */
bool hook_socket_print_environment(const char *name, FILE *out, struct error *error);
