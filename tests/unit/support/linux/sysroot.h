/* A made-up tree of /proc and /sys, which the sources read in place of the real one. */
#pragma once

/* Makes an empty one and points INFERSPY_SYSROOT at it. 0, or -1, as cmocka's set-up returns. */
int sysroot_create(void);
/* Removes `name` with all below it; "" is the whole tree. 0, or -1. */
int sysroot_remove(const char *name);

/* Both results last until the next call. sysroot_place() also makes the folders above it. */
const char *sysroot_path(const char *name);
const char *sysroot_place(const char *name);

/* Rewrites the file in place, so that a descriptor that is kept open sees the new text. */
void sysroot_put(const char *name, const char *text);
