/* A temporary folder that only this user can enter. One that a killed inferspy left behind is
 * removed when the next is made. */
#pragma once

#include "base/error.h"

#define OS_SCRATCH_PREFIX "inferspy-scratch-"

struct os_scratch;

struct os_scratch *os_scratch_create(struct error *error);
/* Absolute, and through no link. */
const char *os_scratch_path(const struct os_scratch *scratch);
/* The path of a regular file in it whose name begins so. False if there is none. */
bool os_scratch_find(const struct os_scratch *scratch, const char *prefix, char *out,
                     size_t capacity);
/* Removes it with its files. Takes NULL. */
void os_scratch_destroy(struct os_scratch *scratch);
