/* Facts about this machine and this program. */
#pragma once

#include "base/error.h"

struct os_machine {
    const char *os; /* "linux" or "windows" */
    char release[96];
    char architecture[32];
    int cpu_count; /* online */
};

void os_machine_describe(struct os_machine *machine);
bool os_is_windows(void);

/* Gives the OS back the heap's free pages, so that one burst does not count for months. */
void os_trim_heap(void);

/* This machine's name; "" if it is not known. */
void os_host_name(char *out, size_t capacity);

/* This program's resident memory; or UNKNOWN. */
int64_t os_own_resident_bytes(void);

/* Call first in main. Readies the standard streams, and returns the arguments as UTF-8. */
char **os_program_start(char **arguments);

/* The folder that holds the running program, with no slash at its end. */
bool os_program_folder(char *out, size_t capacity, struct error *error);

/* This program's environment, which a child inherits. Set it before any thread starts. A value
 * lasts until the same thread asks for another. */
const char *os_environment_get(const char *name);
bool os_environment_set(const char *name, const char *value, struct error *error);
void os_environment_remove(const char *name);
