/* Files under /proc and /sys. INFERSPY_SYSROOT=DIR makes them DIR/proc and DIR/sys. */
#pragma once

#include <sys/types.h>

#include "base/common.h"

#define KERNEL_FILE_LIMIT_FIX "raise the limit of open files (ulimit -n)"

/* Opens a file or a folder to read, by a path such as "/proc/%d/statm". -1 with errno set. */
int kernel_file_open(const char *format, ...) PRINTF_LIKE(1, 2);

/* For a descriptor that is to stay open for each of many things. Gives it back, unless it is one
 * of the last few, which are left for brief uses: then it is closed, and errno is EMFILE. */
int kernel_file_keep(int descriptor);

/* How many opens have failed so far for want of a descriptor. */
uint32_t kernel_file_shortages(void);

/* Reads an open file from its start, in one call, and terminates the text. Returns its length, or
 * -1 with errno set. */
ssize_t kernel_file_read(int descriptor, char *text, size_t capacity);

/* Opens, reads and closes. */
ssize_t kernel_file_read_once(char *text, size_t capacity, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Takes -1 too, and leaves -1 behind. */
void kernel_file_close(int *descriptor);

/* Calls `visit`, which may be NULL, for each entry of a folder whose name is a number, and closes
 * the descriptor. Returns how many there are, or UNKNOWN with errno set. */
int64_t kernel_folder_each_number(int descriptor, void (*visit)(void *context, int32_t number),
                                  void *context);
