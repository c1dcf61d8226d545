#include "os/file.h"

#include <fcntl.h>
#include <io.h>
#include <stdlib.h>

#include "os/windows/private.h"

/* Others may read a recording while it is written, and rename it. */
#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

static HANDLE open_path(const char *path, DWORD access, DWORD disposition, DWORD flags,
                        SECURITY_ATTRIBUTES *security)
{
    wchar_t *wide = windows_wide(path);
    HANDLE file = wide ? CreateFileW(wide, access, SHARE_ALL, security, disposition, flags, NULL)
                       : INVALID_HANDLE_VALUE;
    DWORD cause = wide ? GetLastError() : ERROR_OUTOFMEMORY;
    free(wide);
    SetLastError(cause);
    return file == INVALID_HANDLE_VALUE ? NULL : file;
}

static DWORD attributes_of(const char *path)
{
    wchar_t *wide = windows_wide(path);
    DWORD attributes = wide ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
    free(wide);
    return attributes;
}

static FILE *refuse(const char *verb, const char *path, DWORD cause, struct error *error)
{
    DWORD attributes = attributes_of(path);
    bool is_folder = attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY;
    if (is_folder)
        error_set(error, "cannot %s %s: it is a folder", verb, path);
    else if (cause == ERROR_FILE_EXISTS)
        error_set(error, "%s already exists: choose another name, or add --force", path);
    else
        error_set(error, "cannot %s %s: %s", verb, path, windows_message(cause).text);
    return NULL;
}

/* Takes the handle, also on failure. */
static FILE *as_stream(HANDLE file, bool writes, struct error *error)
{
    int descriptor = _open_osfhandle((intptr_t)file,
                                     _O_BINARY | _O_NOINHERIT | (writes ? _O_WRONLY : _O_RDONLY));
    FILE *stream = descriptor >= 0 ? _fdopen(descriptor, writes ? "wb" : "rb") : NULL;
    if (stream)
        return stream;
    if (descriptor >= 0)
        _close(descriptor);
    else
        CloseHandle(file);
    error_no_memory(error);
    return NULL;
}

FILE *os_file_open(const char *path, struct error *error)
{
    HANDLE file = open_path(path, GENERIC_READ, OPEN_EXISTING, 0, NULL);
    return file ? as_stream(file, false, error) : refuse("read", path, GetLastError(), error);
}

/* A file that is overwritten would keep its old access list. */
static void make_private(const char *path, PSECURITY_DESCRIPTOR descriptor)
{
    HANDLE file = open_path(path, WRITE_DAC, OPEN_EXISTING, 0, NULL);
    if (file)
        SetKernelObjectSecurity(
            file, DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION, descriptor);
    windows_close(&file);
}

FILE *os_file_create(const char *path, bool overwrite, struct error *error)
{
    SECURITY_ATTRIBUTES security;
    if (!windows_private_begin(&security))
        return refuse("write", path, GetLastError(), error);
    HANDLE file =
        open_path(path, GENERIC_WRITE, overwrite ? CREATE_ALWAYS : CREATE_NEW, 0, &security);
    DWORD cause = GetLastError();
    if (file && cause == ERROR_ALREADY_EXISTS && GetFileType(file) == FILE_TYPE_DISK)
        make_private(path, security.lpSecurityDescriptor);
    windows_private_end(&security);
    return file ? as_stream(file, true, error) : refuse("write", path, cause, error);
}

static bool is_regular(const char *path)
{
    DWORD attributes = attributes_of(path);
    if (attributes &
        (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT | FILE_ATTRIBUTE_DEVICE))
        return false;
    HANDLE file = open_path(path, 0, OPEN_EXISTING, 0, NULL);
    bool is_on_disk = file && GetFileType(file) == FILE_TYPE_DISK;
    windows_close(&file);
    return is_on_disk;
}

void os_file_remove(const char *path)
{
    wchar_t *wide = is_regular(path) ? windows_wide(path) : NULL;
    if (wide)
        DeleteFileW(wide);
    free(wide);
}

bool os_file_move(const char *path, const char *to)
{
    wchar_t *wide_path = windows_wide(path), *wide_to = windows_wide(to);
    bool moved = wide_path && wide_to && is_regular(path) && MoveFileExW(wide_path, wide_to, 0);
    free(wide_path);
    free(wide_to);
    return moved;
}

static bool identify(const char *path, BY_HANDLE_FILE_INFORMATION *identity)
{
    HANDLE file = open_path(path, 0, OPEN_EXISTING, 0, NULL);
    bool found = file && GetFileInformationByHandle(file, identity);
    windows_close(&file);
    return found;
}

bool os_file_same(const char *path, const char *other)
{
    BY_HANDLE_FILE_INFORMATION a, b;
    return identify(path, &a) && identify(other, &b) &&
           a.dwVolumeSerialNumber == b.dwVolumeSerialNumber &&
           a.nFileIndexHigh == b.nFileIndexHigh && a.nFileIndexLow == b.nFileIndexLow;
}
