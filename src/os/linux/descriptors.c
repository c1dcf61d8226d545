#include "os/linux/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define TRIED_MAX 4096

static void for_each_descriptor(void (*visit)(int descriptor, int argument), int argument)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder) { /* there is no /proc, or no descriptor is left to list it with */
        long limit = sysconf(_SC_OPEN_MAX);
        for (int descriptor = 0; descriptor < limit && descriptor < TRIED_MAX; descriptor++)
            visit(descriptor, argument);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && descriptor != dirfd(folder))
            visit(descriptor, argument);
    }
    closedir(folder);
}

static void close_unless(int descriptor, int kept)
{
    if (descriptor != kept)
        close(descriptor);
}

void descriptors_close_all_but(int kept)
{
    for_each_descriptor(close_unless, kept);
}

/* Each descriptor that inferspy opens itself closes on exec. */
static void replace_if_inherited(int descriptor, int replacement)
{
    if (descriptor != STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0)
        dup3(replacement, descriptor, O_CLOEXEC);
}

void descriptors_release_inherited(void)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0)
        return;
    for_each_descriptor(replace_if_inherited, nothing);
    close(nothing);
}

void descriptors_raise_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}
