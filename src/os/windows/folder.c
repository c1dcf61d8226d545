#include "os/folder.h"

#include <stdio.h>
#include <stdlib.h>

#include "os/windows/windows.h"

bool os_folder_each(const char *path, void (*visit)(void *context, const char *name), void *context)
{
    char text[4096];
    bool fits = (size_t)snprintf(text, sizeof text, "%s\\*", path) < sizeof text;
    wchar_t *pattern = fits ? windows_wide(text) : NULL;
    WIN32_FIND_DATAW entry;
    HANDLE search = pattern ? FindFirstFileW(pattern, &entry) : INVALID_HANDLE_VALUE;
    free(pattern);
    if (search == INVALID_HANDLE_VALUE)
        return false;
    do {
        windows_copy_text(text, sizeof text, entry.cFileName);
        visit(context, text);
    } while (FindNextFileW(search, &entry));
    FindClose(search);
    return true;
}
