#include "os/folder.h"

#include <dirent.h>

bool os_folder_each(const char *path, void (*visit)(void *context, const char *name), void *context)
{
    DIR *list = opendir(path);
    if (!list)
        return false;
    for (const struct dirent *entry; (entry = readdir(list));)
        visit(context, entry->d_name);
    closedir(list);
    return true;
}
