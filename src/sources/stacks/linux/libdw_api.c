#include "sources/stacks/linux/libdw_api.h"

#include <fcntl.h>
#include <unistd.h>

#include "os/library.h"

struct libdw_api libdw;

bool libdw_load(struct error *error)
{
    struct error cause;
    struct os_library *library = os_library_load("libdw.so.1", &cause);
    if (!library)
        return error_set(error, "libdw cannot be loaded: %s", cause.text);
#define LIBDW_FIND(name)                                                                           \
    libdw.name = (__typeof__(libdw.name))os_library_function(library, #name);                      \
    if (!libdw.name)                                                                               \
        return error_set(error, "libdw is too old: it lacks " #name);
    LIBDW_FUNCTIONS(LIBDW_FIND)
    return true;
}

Dwfl_Module *libdw_add_file(Dwfl *session, const char *name, int descriptor, uint64_t bias)
{
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return NULL;
    libdw.dwfl_report_begin_add(session);
    Dwfl_Module *module = libdw.dwfl_report_elf(session, name, name, copy, bias, true);
    libdw.dwfl_report_end(session, NULL, NULL);
    if (!module)
        close(copy);
    return module;
}
