/* Files and terminals. Paths are UTF-8, and no handle is passed on to a child. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Opens a file to read as bytes. NULL with the path and the cause in `error`. */
FILE *os_file_open(const char *path, struct error *error);

/* Creates a file that only its owner can read. An existing regular file is an error that names
 * --force, unless `overwrite` is set; a device or a pipe is simply opened. */
FILE *os_file_create(const char *path, bool overwrite, struct error *error);

/* True if a file that was just opened holds more than `limit` bytes, which is under 2 GiB. Only
 * reading a pipe can tell, so that is false. */
bool os_file_exceeds(FILE *file, size_t limit);

/* Flushes and closes, also after a failure. False if any write to `file` failed. */
bool os_file_close(FILE *file, const char *path, struct error *error);

/* Removes a regular file, and leaves anything else alone. */
void os_file_remove(const char *path);

/* Renames a regular file, unless that would replace something. True if it did. */
bool os_file_move(const char *path, const char *to);

/* True if both paths exist and lead to one file. */
bool os_file_same(const char *path, const char *other);

/* The terminal's width in columns, or 0 if `stream` is no terminal that takes escape codes. */
int os_terminal_columns(FILE *stream);

/* The same for its height. */
int os_terminal_rows(FILE *stream);

/* True if this program may draw on the terminal now: it is not a background job. */
bool os_terminal_is_ours(FILE *stream);
