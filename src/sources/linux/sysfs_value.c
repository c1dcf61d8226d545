#include "sources/linux/sysfs_value.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "formats/scan.h"
#include "sources/linux/kernel_file.h"

bool sysfs_value_line(const char *folder, const char *file, char *line, size_t capacity)
{
    if (kernel_file_read_once(line, capacity, "%s/%s", folder, file) < 0)
        return false;
    line[strcspn(line, "\n")] = '\0';
    return true;
}

int64_t sysfs_value_number(const char *folder, const char *file)
{
    char line[32];
    if (!sysfs_value_line(folder, file, line, sizeof line))
        return UNKNOWN;
    const char *rest = line;
    int64_t number = scan_number(&rest);
    if (number != UNKNOWN && !*rest)
        return number;
    errno = EINVAL;
    return UNKNOWN;
}

bool sysfs_folder_is_gone(const char *folder)
{
    int descriptor = kernel_file_open("%s", folder);
    bool is_gone = descriptor < 0 && (errno == ENOENT || errno == ENODEV);
    kernel_file_close(&descriptor);
    return is_gone;
}

bool sysfs_folder_is_suspended(const char *folder)
{
    char status[16];
    return sysfs_value_line(folder, "power/runtime_status", status, sizeof status) &&
           strcmp(status, "suspended") == 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

size_t sysfs_folder_list(const char *folder, const char *prefix, char (*names)[SYSFS_NAME_SIZE],
                         size_t capacity)
{
    int descriptor = kernel_file_open("%s", folder);
    DIR *entries = descriptor >= 0 ? fdopendir(descriptor) : NULL;
    if (!entries) {
        kernel_file_close(&descriptor);
        return 0;
    }
    size_t count = 0;
    for (const struct dirent *entry; count < capacity && (entry = readdir(entries));) {
        size_t size = strlen(entry->d_name) + 1;
        if (entry->d_name[0] != '.' && size <= SYSFS_NAME_SIZE &&
            text_starts_with(entry->d_name, prefix))
            memcpy(names[count++], entry->d_name, size);
    }
    closedir(entries);
    qsort(names, count, SYSFS_NAME_SIZE, compare_names);
    return count;
}
