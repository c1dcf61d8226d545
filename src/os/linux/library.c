#include "os/library.h"

#include <dlfcn.h>

struct os_library *os_library_load(const char *name, struct error *error)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        error_set(error, "%s", dlerror());
    return library;
}

os_function os_library_function(struct os_library *library, const char *name)
{
    return (os_function)dlsym(library, name);
}
