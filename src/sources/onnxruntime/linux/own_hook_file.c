/* Finds the hook from where the library lies, and loads it into this process. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/machine.h"
#include "sources/onnxruntime/own_hook.h"

#define HOOK_FILE "libinferspy_hook.so"

static bool find_near(const char *folder, char path[PATH_MAX])
{
    /* From a build, lib/, lib/x86_64-linux-gnu/, and lib64/ or bin/. */
    static const char *const places[] = {"", "/inferspy", "/../inferspy", "/../lib/inferspy"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char candidate[PATH_MAX + 64];
        snprintf(candidate, sizeof candidate, "%s%s/" HOOK_FILE, folder, places[i]);
        if (realpath(candidate, path))
            return true;
    }
    return false;
}

static bool find_hook(char path[PATH_MAX], struct error *error)
{
    char folder[PATH_MAX];
    Dl_info library = {0};
    /* A program that is linked statically gives its own name here, which may be no path. */
    if (dladdr(&own_hook_source, &library) && strstr(library.dli_fname, "libinferspy.so") &&
        realpath(library.dli_fname, folder))
        *strrchr(folder, '/') = '\0';
    else if (!os_program_folder(folder, sizeof folder, error))
        return false;
    return find_near(folder, path) || find_near("/usr/local/lib", path) ||
           find_near("/usr/lib", path) ||
           error_set(error, HOOK_FILE " is neither near %s nor installed", folder);
}

lodge_function *own_hook_load(const char *path, struct error *error)
{
    /* A second copy would wrap the first one's wrappers. */
    void *hook = RTLD_DEFAULT;
    char found[PATH_MAX];
    if (!dlsym(hook, "inferspy_channel_version")) {
        if (!path && !find_hook(found, error))
            return NULL;
        /* Global, so that libraries which are loaded later announce themselves to it. */
        hook = dlopen(path ? path : found, RTLD_NOW | RTLD_GLOBAL);
        if (!hook) {
            error_set(error, "the hook does not load: %s", dlerror());
            return NULL;
        }
    }
    const uint32_t *version = dlsym(hook, "inferspy_channel_version");
    lodge_function *lodge = (lodge_function *)dlsym(hook, LODGE_FUNCTION);
    if (lodge && version && *version == CHANNEL_VERSION)
        return lodge;
    error_set(error, "the hook comes from another version of inferspy");
    return NULL;
}

struct channel *own_hook_make_channel(void)
{
    void *channel = mmap(NULL, sizeof(struct channel), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (channel == MAP_FAILED)
        return NULL;
    madvise(channel, sizeof(struct channel), MADV_NOHUGEPAGE);
    return channel;
}

double own_hook_ns_per_cycle(void)
{
    return 0;
}
