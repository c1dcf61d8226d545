#include "os/library.h"

#include <stdio.h>
#include <stdlib.h>

#include "os/windows/windows.h"

#define PATH_CHARACTERS 1024

/* A damaged file would otherwise bring up a dialog. */
static struct os_library *load_quietly(const wchar_t *wide, DWORD flags, const char *path,
                                       struct error *error)
{
    DWORD mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
    HMODULE module = LoadLibraryExW(wide, NULL, flags);
    if (!module)
        error_set(error, "%s: %s", path, windows_message(GetLastError()).text);
    SetThreadErrorMode(mode, NULL);
    return (struct os_library *)module;
}

struct os_library *os_library_load(const char *name, struct error *error)
{
    wchar_t wide_root[PATH_CHARACTERS];
    char root[3 * PATH_CHARACTERS] = "", path[4 * PATH_CHARACTERS];
    DWORD length = GetEnvironmentVariableW(L"INFERSPY_SYSROOT", wide_root, PATH_CHARACTERS);
    /* Anything but a full path would lead to the current folder. */
    if (length > 2 && length < PATH_CHARACTERS && wide_root[1] == L':' && wide_root[2] == L'\\')
        windows_copy_text(root, sizeof root, wide_root);
    snprintf(path, sizeof path, "%s%s%s", root, root[0] ? "\\System32\\" : "", name);

    wchar_t *wide = windows_wide(path);
    if (!wide) {
        error_no_memory(error);
        return NULL;
    }
    struct os_library *library = load_quietly(wide, LOAD_LIBRARY_SEARCH_SYSTEM32, path, error);
    free(wide);
    return library;
}

struct os_library *os_library_load_file(const char *path, struct error *error)
{
    wchar_t *wide = windows_wide(path), full[4 * PATH_CHARACTERS];
    DWORD length = wide ? GetFullPathNameW(wide, COUNT_OF(full), full, NULL) : 0;
    free(wide);
    if (!length || length >= COUNT_OF(full)) {
        error_set(error, "%s: the path is not valid", path);
        return NULL;
    }
    return load_quietly(full, LOAD_WITH_ALTERED_SEARCH_PATH, path, error);
}

os_function os_library_function(struct os_library *library, const char *name)
{
    return (os_function)GetProcAddress((HMODULE)library, name);
}
