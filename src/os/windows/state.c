#include "os/state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/machine.h"
#include "os/windows/private.h"

struct os_claim {
    HANDLE file; /* open to write, until this process ends in whatever way */
};

static bool from_variable(char path[OS_PATH_BYTES], const char *name, const char *suffix)
{
    const char *value = os_environment_get(name);
    return value && *value && snprintf(path, OS_PATH_BYTES, "%s%s", value, suffix) < OS_PATH_BYTES;
}

void os_state_lasting_folder(char path[OS_PATH_BYTES])
{
    if (!from_variable(path, OS_STATE_VARIABLE, "") &&
        !from_variable(path, "LOCALAPPDATA", "\\inferspy") &&
        !from_variable(path, "USERPROFILE", "\\AppData\\Local\\inferspy"))
        snprintf(path, OS_PATH_BYTES, "inferspy-state");
}

void os_state_folders(struct os_state_folders *folders)
{
    folders->count = 1;
    os_state_lasting_folder(folders->paths[0]);
}

bool os_state_make_folder(const char *path, struct error *error)
{
    wchar_t *wide = windows_wide(path);
    if (!wide)
        return error_no_memory(error);
    for (wchar_t *slash = wide; *slash && (slash = wcspbrk(slash + 1, L"\\/"));) {
        *slash = L'\0';
        CreateDirectoryW(wide, NULL);
        *slash = L'\\';
    }
    DWORD cause = CreateDirectoryW(wide, NULL) ? 0 : GetLastError();
    DWORD attributes = GetFileAttributesW(wide);
    free(wide);
    return (attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY) ||
           error_set(error, "cannot make the folder %s: %s", path, windows_message(cause).text);
}

/* A user's profile is closed to other users, and no shared folder is used unless one is named. */
bool os_state_is_trusted(const char *folder, struct error *error)
{
    (void)folder;
    (void)error;
    return true;
}

int64_t os_state_file_size(const char *path)
{
    wchar_t *wide = windows_wide(path);
    WIN32_FILE_ATTRIBUTE_DATA facts;
    bool found = wide && GetFileAttributesExW(wide, GetFileExInfoStandard, &facts);
    free(wide);
    if (!found ||
        facts.dwFileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT))
        return UNKNOWN;
    return (int64_t)((uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow);
}

struct os_claim *os_claim_create(const char *path, const char *text, struct error *error)
{
    struct os_claim *claim = calloc(1, sizeof *claim);
    wchar_t *wide = windows_wide(path);
    SECURITY_ATTRIBUTES security;
    DWORD cause = ERROR_OUTOFMEMORY, written;
    if (claim && wide && windows_private_begin(&security)) {
        claim->file = CreateFileW(wide, GENERIC_WRITE, FILE_SHARE_READ, &security, CREATE_NEW,
                                  FILE_FLAG_DELETE_ON_CLOSE, NULL);
        bool is_written = claim->file != INVALID_HANDLE_VALUE &&
                          WriteFile(claim->file, text, (DWORD)strlen(text), &written, NULL);
        cause = is_written ? 0 : GetLastError();
        windows_private_end(&security);
    }
    free(wide);
    if (!cause)
        return claim;
    error_set(error, "cannot write %s: %s", path, windows_message(cause).text);
    os_claim_destroy(claim);
    return NULL;
}

void os_claim_destroy(struct os_claim *claim)
{
    if (claim)
        windows_close(&claim->file);
    free(claim);
}

bool os_claim_read(const char *path, char *text, size_t capacity)
{
    wchar_t *wide = windows_wide(path);
    HANDLE file = INVALID_HANDLE_VALUE;
    /* Only one that a power cut left behind can be deleted. */
    if (wide && !DeleteFileW(wide) && GetLastError() == ERROR_SHARING_VIOLATION)
        file =
            CreateFileW(wide, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                        NULL, OPEN_EXISTING, 0, NULL);
    free(wide);
    DWORD size = 0;
    if (file != INVALID_HANDLE_VALUE && !ReadFile(file, text, (DWORD)capacity - 1, &size, NULL))
        size = 0;
    windows_close(&file);
    text[size] = '\0';
    return size > 0;
}
