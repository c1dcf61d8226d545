#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

FILE *os_file_open(const char *path, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    struct stat status;
    if (file && fstat(fileno(file), &status) == 0 && S_ISDIR(status.st_mode)) {
        fclose(file);
        file = NULL;
        errno = EISDIR;
    }
    if (!file)
        error_set(error, "cannot read %s: %s", path, strerror(errno));
    return file;
}

/* Opens what is already at `path`. -1 with EEXIST if that would lose data. */
static int open_existing(const char *path, bool overwrite)
{
    struct stat status;
    bool holds_data = stat(path, &status) != 0 || S_ISREG(status.st_mode);
    if (holds_data && !overwrite) {
        errno = EEXIST;
        return -1;
    }
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0600);
    if (descriptor >= 0 && holds_data)
        fchmod(descriptor, 0600);
    return descriptor;
}

FILE *os_file_create(const char *path, bool overwrite, struct error *error)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_new = descriptor >= 0;
    if (!is_new && errno == EEXIST)
        descriptor = open_existing(path, overwrite);
    FILE *file = descriptor >= 0 ? fdopen(descriptor, "wb") : NULL;
    if (file)
        return file;
    if (errno == EEXIST)
        error_set(error, "%s already exists: choose another name, or add --force", path);
    else
        error_set(error, "cannot write %s: %s", path, strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    if (is_new)
        unlink(path);
    return NULL;
}

void os_file_remove(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        unlink(path);
}

bool os_file_move(const char *path, const char *to)
{
    struct stat status;
    return lstat(to, &status) != 0 && lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           rename(path, to) == 0;
}

bool os_file_same(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static struct winsize terminal_size(FILE *stream)
{
    const char *type = getenv("TERM");
    struct winsize size;
    if ((type && strcmp(type, "dumb") == 0) || ioctl(fileno(stream), TIOCGWINSZ, &size) != 0)
        return (struct winsize){0};
    return size.ws_col && size.ws_row ? size : (struct winsize){.ws_col = 80, .ws_row = 24};
}

int os_terminal_columns(FILE *stream)
{
    return terminal_size(stream).ws_col;
}

int os_terminal_rows(FILE *stream)
{
    return terminal_size(stream).ws_row;
}

bool os_terminal_is_ours(FILE *stream)
{
    pid_t foreground = tcgetpgrp(fileno(stream));
    return foreground < 0 || foreground == getpgrp();
}
