/* Files for the runtime's profiler. Bare system calls keep clear of points of cancellation. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "hook/linux/handover.h"
#include "hook/linux/linux.h"
#include "hook/trace.h"

/* A profile of a million events stays under this. */
#define LARGEST_PROFILE_BYTES (UINT64_C(4) << 30)
#define COPIED_AT_ONCE (1 << 30)

static struct profile_order order;

void profile_files_read_order(void)
{
    const char *text = order.folder[0] ? NULL : getenv(PROFILE_VARIABLE);
    if (!text)
        return;
    for (order.run_limit = 0; *text >= '0' && *text <= '9'; text++)
        order.run_limit = order.run_limit * 10 + (uint32_t)(*text - '0');
    if (*text == '/' && strlen(text) < sizeof order.folder)
        copy_text(order.folder, sizeof order.folder, text);
}

const struct profile_order *platform_profile_order(void)
{
    return &order;
}

void platform_native_path(void *out, size_t bytes, const char *path)
{
    copy_text(out, bytes, path);
}

bool platform_can_write_in(const char *folder)
{
    int saved_errno = errno;
    /* Going past the limit would raise SIGXFSZ. */
    struct rlimit limit;
    bool can = getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= LARGEST_PROFILE_BYTES &&
               access(folder, W_OK | X_OK) == 0;
    errno = saved_errno;
    return can;
}

void platform_working_folder(char *out, size_t capacity)
{
    int saved_errno = errno;
    if (syscall(SYS_getcwd, out, capacity) < 0)
        *out = '\0';
    errno = saved_errno;
}

static int open_at(int folder, const char *path, int flags)
{
    return (int)syscall(SYS_openat, folder, path, flags | O_CLOEXEC, 0600);
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        syscall(SYS_close, descriptor);
}

bool platform_copy_file(const char *folder, const char *path, const char *to)
{
    int saved_errno = errno;
    int base = open_at(AT_FDCWD, folder, O_PATH);
    int input = open_at(base, path, O_RDONLY | O_NONBLOCK);
    int output = input < 0 ? -1 : open_at(AT_FDCWD, to, O_WRONLY | O_CREAT | O_EXCL);
    long copied = output < 0 ? -1 : 1;
    while (copied > 0)
        copied = syscall(SYS_sendfile, output, input, NULL, COPIED_AT_ONCE);
    close_if_open(output);
    close_if_open(input);
    close_if_open(base);
    errno = saved_errno;
    return copied == 0;
}

/* -1 if none is open. */
static int descriptor_with_prefix(const char *prefix)
{
    DIR *list = opendir("/proc/self/fd");
    if (!list)
        return -1;
    int found = -1;
    size_t length = strlen(prefix);
    for (const struct dirent *entry; found < 0 && (entry = readdir(list));) {
        char path[PROFILE_PREFIX_MAX];
        if (readlinkat(dirfd(list), entry->d_name, path, sizeof path) < (ssize_t)length ||
            memcmp(path, prefix, length) != 0)
            continue;
        found = 0;
        for (const char *digit = entry->d_name; *digit; digit++)
            found = found * 10 + (*digit - '0');
    }
    closedir(list);
    return found;
}

bool platform_redirect_file(const char *prefix, const char *path)
{
    int saved_errno = errno;
    int old = descriptor_with_prefix(prefix);
    int file = old >= 0 && path ? open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL) : -1;
    bool is_kept = file >= 0;
    if (old >= 0 && !is_kept)
        file = open_at(AT_FDCWD, "/dev/null", O_WRONLY);
    is_kept = file >= 0 && syscall(SYS_dup3, file, old, O_CLOEXEC) >= 0 && is_kept;
    close_if_open(file);
    errno = saved_errno;
    return is_kept;
}

void platform_at_exit(void (*function)(void))
{
    atexit(function);
}

void platform_pause(void)
{
    int saved_errno = errno;
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
    errno = saved_errno;
}

int64_t platform_wall_clock_ns(void)
{
    struct timespec time = {0};
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}
