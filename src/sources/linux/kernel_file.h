/* Files under /proc and /sys. INFERSPY_SYSROOT=DIR makes them DIR/proc and DIR/sys. */
#pragma once

#include <sys/types.h>

#include "base/common.h"

/* Opens a file or a folder to read, by a path such as "/proc/%d/statm". -1 with errno set. */
int kernel_file_open(const char *format, ...) PRINTF_LIKE(1, 2);

/* Reads an open file from its start, in one call, and terminates the text. Returns its length, or
 * -1 with errno set. */
ssize_t kernel_file_read(int descriptor, char *text, size_t capacity);

/* Opens, reads and closes. */
ssize_t kernel_file_read_once(char *text, size_t capacity, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Takes -1 too, and leaves -1 behind. */
void kernel_file_close(int *descriptor);
