#include "os/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

struct os_library *os_library_load(const char *name, struct error *error)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        error_set(error, "%s", dlerror());
    return library;
}

struct os_library *os_library_load_file(const char *path, struct error *error)
{
    /* A name with no slash would be searched for. */
    char spelled[PATH_MAX + 2];
    snprintf(spelled, sizeof spelled, "%s%s", strchr(path, '/') ? "" : "./", path);
    return os_library_load(spelled, error);
}

os_function os_library_function(struct os_library *library, const char *name)
{
    return (os_function)dlsym(library, name);
}
