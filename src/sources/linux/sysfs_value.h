/* The one-value files of /sys, and the folders that list devices. */
#pragma once

#include "base/common.h"

#define SYSFS_NAME_SIZE 48
#define SYSFS_FOLDER_SIZE 128

/* UNKNOWN with errno set, to EINVAL where the file holds no unsigned number. */
int64_t sysfs_value_number(const char *folder, const char *file);

/* The file's first line; or false and "". */
bool sysfs_value_line(const char *folder, const char *file, char *line, size_t capacity);

/* Whether its device has been removed. */
bool sysfs_folder_is_gone(const char *folder);

/* Whether the kernel has powered down the device of this folder. Asking does not wake it. */
bool sysfs_folder_is_suspended(const char *folder);

/* Up to `capacity` of the entries whose names begin with `prefix`, sorted. Returns how many. */
size_t sysfs_folder_list(const char *folder, const char *prefix, char (*names)[SYSFS_NAME_SIZE],
                         size_t capacity);
