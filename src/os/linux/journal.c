#include "os/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct os_journal {
    int descriptor;
    bool has_lasting_name;
    char path[];
};

static enum os_journal_opening take(int descriptor, const char *path, struct error *error)
{
    struct stat status;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set(error, "cannot write %s: it is not a regular file", path);
        return JOURNAL_FAILED;
    }
    if (descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0)
        return JOURNAL_OPEN;
    if (descriptor >= 0 && errno == EWOULDBLOCK)
        return JOURNAL_TAKEN;
    error_set(error, "cannot write %s: %s", path, strerror(errno));
    return JOURNAL_FAILED;
}

enum os_journal_opening os_journal_open(const char *path, bool creates, struct os_journal **journal,
                                        struct error *error)
{
    int flags = O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK | (creates ? O_CREAT : 0);
    int descriptor = open(path, flags, 0600);
    if (descriptor < 0 && !creates && (errno == ENOENT || errno == ENOTDIR))
        return JOURNAL_ABSENT;
    enum os_journal_opening result = take(descriptor, path, error);
    if (result == JOURNAL_OPEN) {
        if ((*journal = calloc(1, sizeof **journal + strlen(path) + 1))) {
            (*journal)->descriptor = descriptor;
            memcpy((*journal)->path, path, strlen(path) + 1);
            return result;
        }
        error_no_memory(error);
        result = JOURNAL_FAILED;
    }
    if (descriptor >= 0)
        close(descriptor);
    return result;
}

void os_journal_close(struct os_journal *journal)
{
    if (journal)
        close(journal->descriptor);
    free(journal);
}

int64_t os_journal_read(struct os_journal *journal, void *bytes, size_t capacity,
                        struct error *error)
{
    ssize_t size = TEMP_FAILURE_RETRY(read(journal->descriptor, bytes, capacity));
    if (size < 0)
        error_set(error, "cannot read %s: %s", journal->path, strerror(errno));
    return size < 0 ? UNKNOWN : size;
}

/* A new file outlasts a power cut only if its name does, and those of any new folders above it. */
static bool sync_name(const char *path)
{
    char *folder = realpath(path, NULL);
    bool is_synced = folder != NULL;
    for (char *slash; is_synced && (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        int descriptor = open(*folder ? folder : "/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (descriptor < 0)
            break;
        /* Some file systems cannot sync a folder. */
        is_synced = fsync(descriptor) == 0 || (errno != EIO && errno != ENOSPC);
        close(descriptor);
    }
    free(folder);
    return is_synced;
}

static bool write_all(int descriptor, int64_t offset, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pwrite(descriptor, bytes + done, size - done, offset + (off_t)done));
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool os_journal_write(struct os_journal *journal, int64_t offset, const void *bytes, size_t size,
                      struct error *error)
{
    int descriptor = journal->descriptor;
    struct stat held, named;
    /* The next start would not find what is written to such a file. */
    if (fstat(descriptor, &held) != 0 || stat(journal->path, &named) != 0 ||
        held.st_dev != named.st_dev || held.st_ino != named.st_ino || held.st_size < offset)
        return error_set(error, "%s was removed, replaced or cut short while in use",
                         journal->path);
    if ((held.st_size == offset || ftruncate(descriptor, offset) == 0) &&
        write_all(descriptor, offset, bytes, size) && fdatasync(descriptor) == 0 &&
        (journal->has_lasting_name || sync_name(journal->path))) {
        journal->has_lasting_name = true;
        return true;
    }
    error_set(error, "cannot write %s: %s", journal->path, strerror(errno));
    if (ftruncate(descriptor, offset) == 0)
        fdatasync(descriptor);
    return false;
}
