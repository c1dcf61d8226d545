/* A program or library that sampled processes have mapped, and the names of its functions. */
#pragma once

#include "base/map.h"
#include "formats/elf_code.h"

/* Executable memory, as /proc/PID/maps and perf describe it. */
struct code_region {
    uint64_t start, end, offset;
    uint64_t device, inode;
    const char *path;
};

struct binary_names;

struct binary {
    char *name;     /* without its folder */
    int descriptor; /* -1 if the file could not be opened */
    size_t users;
    uint64_t key;
    struct binary_names *names; /* NULL until one is asked for */
};

/* Finds the region's file among `binaries`, or opens it as `pid` sees it and adds it. The caller
 * counts itself among the users. NULL for memory with no file, or when out of memory. */
struct binary *binary_of(struct map *binaries, int32_t pid, const struct code_region *region);
/* Closes those with no users. */
void binaries_sweep(struct map *binaries);

/* How far above its linked addresses the region's code lies. False if the file does not say. */
bool binary_bias(const struct binary *binary, const struct code_region *region, uint64_t *bias);
/* What its unwind index covers. NULL if it has none. */
const struct elf_code *binary_code(struct binary *binary);
/* The function at a linked address. The text lives as long as the binary. */
const char *binary_function(struct binary *binary, uint64_t address);
