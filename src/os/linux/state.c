#include "os/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Only root can make it, or give it to a service's user, as systemd's RuntimeDirectory= does. */
#define SYSTEM_FOLDER "/run/inferspy"

struct os_claim {
    int descriptor; /* locked, until this process ends in whatever way */
    char path[OS_PATH_BYTES];
};

static bool from_variable(char path[OS_PATH_BYTES], const char *name, const char *suffix)
{
    const char *value = getenv(name);
    return value && *value && snprintf(path, OS_PATH_BYTES, "%s%s", value, suffix) < OS_PATH_BYTES;
}

static bool in_home(char path[OS_PATH_BYTES])
{
    return from_variable(path, "XDG_STATE_HOME", "/inferspy") ||
           from_variable(path, "HOME", "/.local/state/inferspy");
}

static void in_temporary(char path[OS_PATH_BYTES])
{
    snprintf(path, OS_PATH_BYTES, "/tmp/inferspy-%u", (unsigned)geteuid());
}

void os_state_folders(struct os_state_folders *folders)
{
    folders->count = 1;
    if (from_variable(folders->paths[0], OS_STATE_VARIABLE, ""))
        return;
    strcpy(folders->paths[0], SYSTEM_FOLDER);
    folders->count += in_home(folders->paths[1]);
    in_temporary(folders->paths[folders->count++]);
}

void os_state_lasting_folder(char path[OS_PATH_BYTES])
{
    if (from_variable(path, OS_STATE_VARIABLE, ""))
        return;
    /* systemd's StateDirectory=, which may be a list. */
    if (from_variable(path, "STATE_DIRECTORY", ""))
        path[strcspn(path, ":")] = '\0';
    else if (!in_home(path))
        in_temporary(path);
}

bool os_state_make_folder(const char *path, struct error *error)
{
    char parent[OS_PATH_BYTES];
    snprintf(parent, sizeof parent, "%s", path);
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(parent, 0700);
        *slash = '/';
    }
    int cause = mkdir(path, 0700) == 0 ? 0 : errno;
    struct stat status;
    return (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) ||
           error_set(error, "cannot make the folder %s: %s", path,
                     strerror(cause == EEXIST ? ENOTDIR : cause));
}

bool os_state_is_trusted(const char *folder, struct error *error)
{
    struct stat name, status;
    if (lstat(folder, &name) != 0 || stat(folder, &status) != 0)
        return error_set(error, "cannot read %s: %s", folder, strerror(errno));
    bool is_ours = (name.st_uid == geteuid() || name.st_uid == 0) && status.st_uid == geteuid();
    if (!is_ours && strcmp(folder, SYSTEM_FOLDER) != 0)
        return error_set(error, "%s belongs to another user", folder);
    return !(status.st_mode & (S_IWGRP | S_IWOTH)) ||
           error_set(error, "other users can write to %s", folder);
}

int64_t os_state_file_size(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : UNKNOWN;
}

struct os_claim *os_claim_create(const char *path, const char *text, struct error *error)
{
    struct os_claim *claim = malloc(sizeof *claim);
    if (!claim) {
        error_no_memory(error);
        return NULL;
    }
    /* Under its own name it is never without the lock, so no reader takes it for abandoned. */
    char draft[OS_PATH_BYTES + 8];
    snprintf(claim->path, sizeof claim->path, "%s", path);
    snprintf(draft, sizeof draft, "%s.new", path);
    claim->descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (claim->descriptor >= 0 && flock(claim->descriptor, LOCK_EX | LOCK_NB) == 0 &&
        write(claim->descriptor, text, strlen(text)) == (ssize_t)strlen(text) &&
        rename(draft, path) == 0)
        return claim;
    error_set(error, "cannot write %s: %s", path, strerror(errno));
    if (claim->descriptor >= 0) {
        unlink(draft);
        close(claim->descriptor);
    }
    free(claim);
    return NULL;
}

void os_claim_destroy(struct os_claim *claim)
{
    if (!claim)
        return;
    unlink(claim->path);
    close(claim->descriptor);
    free(claim);
}

bool os_claim_read(const char *path, char *text, size_t capacity)
{
    int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    ssize_t size = -1;
    if (flock(descriptor, LOCK_SH | LOCK_NB) == 0)
        unlink(path);
    else if (errno == EWOULDBLOCK)
        size = read(descriptor, text, capacity - 1);
    close(descriptor);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}
