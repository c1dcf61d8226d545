#include "os/journal.h"

#include <stdlib.h>
#include <string.h>

#include "os/windows/private.h"

struct os_journal {
    HANDLE file; /* shared for reading only, so nobody else writes, renames or removes it */
    char path[];
};

/* NULL with the cause. */
static HANDLE open_alone(const char *path, bool creates, DWORD *cause)
{
    SECURITY_ATTRIBUTES security;
    if (!windows_private_begin(&security)) {
        *cause = GetLastError();
        return NULL;
    }
    wchar_t *wide = windows_wide(path);
    HANDLE file = wide ? CreateFileW(wide, GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ, &security,
                                     creates ? OPEN_ALWAYS : OPEN_EXISTING, 0, NULL)
                       : INVALID_HANDLE_VALUE;
    *cause = wide ? GetLastError() : ERROR_OUTOFMEMORY;
    free(wide);
    windows_private_end(&security);
    return file == INVALID_HANDLE_VALUE ? NULL : file;
}

enum os_journal_opening os_journal_open(const char *path, bool creates, struct os_journal **journal,
                                        struct error *error)
{
    DWORD cause;
    HANDLE file = open_alone(path, creates, &cause);
    if (!file && !creates && (cause == ERROR_FILE_NOT_FOUND || cause == ERROR_PATH_NOT_FOUND))
        return JOURNAL_ABSENT;
    if (!file && cause == ERROR_SHARING_VIOLATION)
        return JOURNAL_TAKEN;
    if (!file) {
        error_set(error, "cannot write %s: %s", path, windows_message(cause).text);
    } else if (GetFileType(file) != FILE_TYPE_DISK) {
        error_set(error, "cannot write %s: it is not a regular file", path);
    } else if (!(*journal = malloc(sizeof **journal + strlen(path) + 1))) {
        error_no_memory(error);
    } else {
        (*journal)->file = file;
        memcpy((*journal)->path, path, strlen(path) + 1);
        return JOURNAL_OPEN;
    }
    windows_close(&file);
    return JOURNAL_FAILED;
}

void os_journal_close(struct os_journal *journal)
{
    if (journal)
        windows_close(&journal->file);
    free(journal);
}

int64_t os_journal_read(struct os_journal *journal, void *bytes, size_t capacity,
                        struct error *error)
{
    DWORD size;
    if (ReadFile(journal->file, bytes, (DWORD)capacity, &size, NULL))
        return size;
    error_set(error, "cannot read %s: %s", journal->path, windows_message(GetLastError()).text);
    return UNKNOWN;
}

static bool cut_at(HANDLE file, int64_t offset)
{
    return SetFilePointerEx(file, (LARGE_INTEGER){.QuadPart = offset}, NULL, FILE_BEGIN) &&
           SetEndOfFile(file);
}

static bool write_all(HANDLE file, const char *bytes, size_t size)
{
    DWORD count;
    for (size_t done = 0; done < size; done += count)
        if (!WriteFile(file, bytes + done, (DWORD)(size - done), &count, NULL) || !count)
            return false;
    return true;
}

bool os_journal_write(struct os_journal *journal, int64_t offset, const void *bytes, size_t size,
                      struct error *error)
{
    HANDLE file = journal->file;
    if (cut_at(file, offset) && write_all(file, bytes, size) && FlushFileBuffers(file))
        return true;
    error_set(error, "cannot write %s: %s", journal->path, windows_message(GetLastError()).text);
    if (cut_at(file, offset))
        FlushFileBuffers(file);
    return false;
}
