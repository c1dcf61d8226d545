#include "os/scratch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "os/file.h"
#include "os/random.h"
#include "os/windows/private.h"

#define PATH_BYTES 2048
#define CREATION_TRIES 8
/* Held open while the folder is in use, and gone with its process. */
#define LOCK_NAME "lock"

struct os_scratch {
    HANDLE lock;
    char path[PATH_BYTES];
};

/* Visits until `visit` returns true, and returns whether it did. Links are passed over. */
static bool visit_entries(const char *folder, const char *prefix, bool folders,
                          bool (*visit)(const char *path), char *path, size_t capacity)
{
    snprintf(path, capacity, "%s\\%s*", folder, prefix);
    wchar_t *pattern = windows_wide(path);
    WIN32_FIND_DATAW entry;
    HANDLE search = pattern ? FindFirstFileW(pattern, &entry) : INVALID_HANDLE_VALUE;
    free(pattern);
    if (search == INVALID_HANDLE_VALUE)
        return false;
    bool stopped = false;
    do {
        char name[PATH_BYTES / 2];
        windows_copy_text(name, sizeof name, entry.cFileName);
        DWORD kind =
            entry.dwFileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT);
        if (kind == (folders ? FILE_ATTRIBUTE_DIRECTORY : 0) &&
            snprintf(path, capacity, "%s\\%s", folder, name) < (int)capacity)
            stopped = !visit || visit(path);
    } while (!stopped && FindNextFileW(search, &entry));
    FindClose(search);
    return stopped;
}

static HANDLE lock_folder(const char *folder)
{
    char path[PATH_BYTES + 8];
    snprintf(path, sizeof path, "%s\\" LOCK_NAME, folder);
    wchar_t *wide = windows_wide(path);
    HANDLE lock = wide ? CreateFileW(wide, GENERIC_WRITE, 0, NULL, OPEN_ALWAYS,
                                     FILE_FLAG_DELETE_ON_CLOSE, NULL)
                       : INVALID_HANDLE_VALUE;
    free(wide);
    return lock == INVALID_HANDLE_VALUE ? NULL : lock;
}

static bool remove_file(const char *path)
{
    os_file_remove(path);
    return false;
}

/* Takes the lock. */
static void remove_folder(const char *folder, HANDLE lock)
{
    char path[PATH_BYTES];
    visit_entries(folder, "", false, remove_file, path, sizeof path);
    CloseHandle(lock);
    wchar_t *wide = windows_wide(folder);
    if (wide)
        RemoveDirectoryW(wide);
    free(wide);
}

static bool remove_if_abandoned(const char *folder)
{
    HANDLE lock = lock_folder(folder);
    if (lock)
        remove_folder(folder, lock);
    return false;
}

static bool make_folder(const char *path)
{
    SECURITY_ATTRIBUTES security;
    if (!windows_private_begin(&security))
        return false;
    wchar_t *wide = windows_wide(path);
    bool made = wide && CreateDirectoryW(wide, &security);
    DWORD cause = GetLastError();
    free(wide);
    windows_private_end(&security);
    SetLastError(cause);
    return made;
}

struct os_scratch *os_scratch_create(struct error *error)
{
    wchar_t wide[MAX_PATH + 2] = L"";
    DWORD units = GetTempPathW(COUNT_OF(wide), wide);
    wide[units && units < COUNT_OF(wide) ? units - 1 : 0] = L'\0';
    char parent[PATH_BYTES / 2];
    windows_copy_text(parent, sizeof parent, wide);
    struct os_scratch *scratch = malloc(sizeof *scratch);
    if (scratch && *parent) {
        visit_entries(parent, OS_SCRATCH_PREFIX, true, remove_if_abandoned, scratch->path,
                      sizeof scratch->path);
        /* Until it is locked, another inferspy may take it for abandoned. */
        uint64_t name = 0;
        for (int i = 0; i < CREATION_TRIES && os_random(&name, sizeof name, error); i++) {
            snprintf(scratch->path, sizeof scratch->path, "%s\\" OS_SCRATCH_PREFIX "%016" PRIx64,
                     parent, name);
            if (!make_folder(scratch->path))
                break;
            if ((scratch->lock = lock_folder(scratch->path)))
                return scratch;
        }
    }
    error_set(error, "cannot make a folder in %s: %s", parent,
              windows_message(GetLastError()).text);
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
    return visit_entries(scratch->path, prefix, false, NULL, out, capacity);
}

void os_scratch_destroy(struct os_scratch *scratch)
{
    if (scratch)
        remove_folder(scratch->path, scratch->lock);
    free(scratch);
}
