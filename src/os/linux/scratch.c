#include "os/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define CREATION_TRIES 8

struct os_scratch {
    int folder; /* locked while it is in use */
    char path[PATH_MAX + 32];
};

static int lock_folder(int parent, const char *name)
{
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (folder >= 0 && (flock(folder, LOCK_EX | LOCK_NB) != 0 || fstat(folder, &status) != 0 ||
                        status.st_uid != geteuid() || !status.st_nlink)) {
        close(folder);
        return -1;
    }
    return folder;
}

/* Takes the descriptor. */
static void remove_folder(int folder, int parent, const char *name)
{
    DIR *list = fdopendir(folder);
    if (!list) {
        close(folder);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(list));)
        unlinkat(folder, entry->d_name, 0);
    unlinkat(parent, name, AT_REMOVEDIR);
    closedir(list);
}

static void remove_abandoned(const char *parent)
{
    DIR *list = opendir(parent);
    if (!list)
        return;
    for (const struct dirent *entry; (entry = readdir(list));) {
        if (!text_starts_with(entry->d_name, OS_SCRATCH_PREFIX))
            continue;
        int folder = lock_folder(dirfd(list), entry->d_name);
        if (folder >= 0)
            remove_folder(folder, dirfd(list), entry->d_name);
    }
    closedir(list);
}

struct os_scratch *os_scratch_create(struct error *error)
{
    const char *chosen = getenv("TMPDIR");
    chosen = chosen && *chosen ? chosen : "/tmp";
    char parent[PATH_MAX];
    struct os_scratch *scratch = malloc(sizeof *scratch);
    if (scratch && realpath(chosen, parent)) {
        remove_abandoned(parent);
        /* Until it is locked, another inferspy may take it for abandoned. */
        for (int i = 0; i < CREATION_TRIES; i++) {
            snprintf(scratch->path, sizeof scratch->path, "%s/" OS_SCRATCH_PREFIX "XXXXXX", parent);
            if (!mkdtemp(scratch->path))
                break;
            if ((scratch->folder = lock_folder(AT_FDCWD, scratch->path)) >= 0)
                return scratch;
            int cause = errno;
            rmdir(scratch->path);
            errno = cause;
        }
    }
    error_set(error, "cannot make a folder in %s: %s", chosen, strerror(errno));
    free(scratch);
    return NULL;
}

const char *os_scratch_path(const struct os_scratch *scratch)
{
    return scratch->path;
}

bool os_scratch_find(const struct os_scratch *scratch, const char *prefix, char *out,
                     size_t capacity)
{
    DIR *list = opendir(scratch->path);
    if (!list)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(list));) {
        struct stat status;
        found = text_starts_with(entry->d_name, prefix) &&
                snprintf(out, capacity, "%s/%s", scratch->path, entry->d_name) < (int)capacity &&
                lstat(out, &status) == 0 && S_ISREG(status.st_mode);
    }
    closedir(list);
    return found;
}

void os_scratch_destroy(struct os_scratch *scratch)
{
    if (scratch)
        remove_folder(scratch->folder, AT_FDCWD, scratch->path);
    free(scratch);
}
