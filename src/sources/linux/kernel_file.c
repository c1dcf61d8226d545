#include "sources/linux/kernel_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "formats/scan.h"
#include "os/machine.h"

#define SPARE_DESCRIPTORS 8

static _Atomic uint32_t shortages;

PRINTF_LIKE(1, 0) static int open_under_root(const char *format, va_list arguments)
{
    const char *root = os_environment_get("INFERSPY_SYSROOT");
    char path[PATH_MAX];
    size_t length = (size_t)snprintf(path, sizeof path, "%s", root ? root : "");
    if (length < sizeof path)
        length += (size_t)vsnprintf(path + length, sizeof path - length, format, arguments);
    if (length >= sizeof path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && (errno == EMFILE || errno == ENFILE))
        shortages++;
    return descriptor;
}

uint32_t kernel_file_shortages(void)
{
    return shortages;
}

int kernel_file_keep(int descriptor)
{
    /* An open takes the lowest free number, so a high one means that all below are in use. */
    struct rlimit files;
    if (descriptor < 0 || getrlimit(RLIMIT_NOFILE, &files) != 0 ||
        (rlim_t)descriptor + SPARE_DESCRIPTORS < files.rlim_cur)
        return descriptor;
    close(descriptor);
    errno = EMFILE;
    return -1;
}

int kernel_file_open(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int descriptor = open_under_root(format, arguments);
    va_end(arguments);
    return descriptor;
}

ssize_t kernel_file_read(int descriptor, char *text, size_t capacity)
{
    ssize_t length = pread(descriptor, text, capacity - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return length;
}

ssize_t kernel_file_read_once(char *text, size_t capacity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int descriptor = open_under_root(format, arguments);
    va_end(arguments);
    text[0] = '\0';
    if (descriptor < 0)
        return -1;
    ssize_t length = kernel_file_read(descriptor, text, capacity);
    kernel_file_close(&descriptor);
    return length;
}

void kernel_file_close(int *descriptor)
{
    int cause = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = cause;
}

int64_t kernel_folder_each_number(int descriptor, void (*visit)(void *context, int32_t number),
                                  void *context)
{
    DIR *folder = descriptor >= 0 ? fdopendir(descriptor) : NULL;
    if (!folder) {
        kernel_file_close(&descriptor);
        return UNKNOWN;
    }
    int64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        int64_t number = scan_number(&name);
        if (number == UNKNOWN || number > INT32_MAX || *name)
            continue;
        count++;
        if (visit)
            visit(context, (int32_t)number);
    }
    closedir(folder);
    return count;
}
