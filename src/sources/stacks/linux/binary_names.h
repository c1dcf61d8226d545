/* The names of an ELF file's functions: from its symbols, or else from where they start. */
#pragma once

#include "formats/elf_code.h"

struct binary_names;

/* `module` must outlive the names. NULL when out of memory. libdw has been loaded. */
struct binary_names *binary_names_read(const char *module, int descriptor);
/* Takes NULL. */
void binary_names_destroy(struct binary_names *names);
/* What its unwind index covers. NULL if it has none. */
const struct elf_code *binary_names_code(const struct binary_names *names);
/* For a linked address. Code that cannot be placed has the module's name. */
const char *binary_names_find(struct binary_names *names, uint64_t address);
