/* Files for the runtime's profiler. */
#include "hook/windows/hook.h"

#include <wchar.h>

#include "hook/profile.h"

/* 100 ns steps from 1601 to 1970. */
#define FILETIME_OF_1970 INT64_C(116444736000000000)

static struct profile_order order;
static void (*_Atomic at_exit)(void);

void profile_files_take_order(const struct profile_order *given)
{
    order = *given;
    order.folder[sizeof order.folder - 1] = '\0';
}

const struct profile_order *platform_profile_order(void)
{
    return &order;
}

void platform_native_path(void *out, size_t bytes, const char *path)
{
    DWORD saved_error = GetLastError();
    if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, out, (int)(bytes / sizeof(wchar_t))))
        *(wchar_t *)out = L'\0';
    SetLastError(saved_error);
}

bool platform_can_write_in(const char *folder)
{
    DWORD saved_error = GetLastError();
    wchar_t wide[PROFILE_FOLDER_MAX];
    platform_native_path(wide, sizeof wide, folder);
    bool exists = GetFileAttributesW(wide) != INVALID_FILE_ATTRIBUTES;
    SetLastError(saved_error);
    return exists;
}

void platform_working_folder(char *out, size_t capacity)
{
    DWORD saved_error = GetLastError();
    wchar_t wide[PROFILE_PATH_MAX];
    DWORD units = GetCurrentDirectoryW(COUNT_OF(wide), wide);
    if (!units || units >= COUNT_OF(wide) ||
        !WideCharToMultiByte(CP_UTF8, 0, wide, -1, out, (int)capacity, NULL, NULL))
        *out = '\0';
    SetLastError(saved_error);
}

bool platform_copy_file(const char *folder, const char *path, const char *to)
{
    DWORD saved_error = GetLastError();
    wchar_t from[2 * PROFILE_PATH_MAX] = L"", wide_to[PROFILE_PREFIX_MAX + 8];
    size_t used = 0;
    if (path[0] != '\\' && path[0] != '/' && path[1] != ':') {
        platform_native_path(from, sizeof from / 2, folder);
        used = wcslen(from);
        from[used++] = L'\\';
    }
    platform_native_path(from + used, sizeof from / 2, path);
    platform_native_path(wide_to, sizeof wide_to, to);
    bool copied = CopyFileW(from, wide_to, TRUE);
    SetLastError(saved_error);
    return copied;
}

bool platform_redirect_file(const char *prefix, const char *path)
{
    /* No process is forked. */
    (void)prefix;
    (void)path;
    return false;
}

/* The hook's own atexit would come after the runtime's DLL has been shut down. */
void platform_at_exit(void (*function)(void))
{
    at_exit = function;
}

void profile_files_exiting(void)
{
    void (*function)(void) = atomic_exchange(&at_exit, NULL);
    if (function)
        function();
}

void platform_pause(void)
{
    Sleep(1);
}

int64_t platform_wall_clock_ns(void)
{
    FILETIME time;
    GetSystemTimePreciseAsFileTime(&time);
    return ((int64_t)((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) -
            FILETIME_OF_1970) *
           100;
}
