/* What the Linux code for processes shares. */
#pragma once

#include "formats/proc_task.h"
#include "os/processes.h"

bool process_read_stat(int32_t pid, struct proc_stat *stat);
/* A first thread that has ended is a zombie while the others run on. */
bool process_is_zombie(const struct proc_stat *stat);
/* Reads the start of /proc/PID/NAME, terminated. Returns its length, or -1 with errno set. */
int64_t process_read_file(int32_t pid, const char *name, char *text, size_t capacity);
bool process_read_link(int32_t pid, const char *name, char path[OS_PATH_BYTES]);

/* Sets `signal_name` from `signal`. */
void ending_name_signal(struct os_ending *ending);
