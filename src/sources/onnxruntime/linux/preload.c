/* Finds the hook's file, and puts it in the environment of the program to come. */
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "hook/linux/handover.h"
#include "os/machine.h"
#include "sources/onnxruntime/linux/program.h"

#define HOOK_FILE "libinferspy_hook.so"
#define HOOK_FIX "put the " HOOK_FILE " of this build beside the inferspy program"
/* The loader splits its list at the first two, and expands the third. None can be escaped. */
#define SEPARATORS " :"
#define UNSAFE_IN_PRELOAD SEPARATORS "$"

static bool find_hook(char path[PATH_MAX], struct error *error)
{
    static const char *const places[] = {"", "/../lib/inferspy"};
    char folder[PATH_MAX];
    if (!os_program_folder(folder, sizeof folder, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char candidate[PATH_MAX + 64];
        snprintf(candidate, sizeof candidate, "%s%s/" HOOK_FILE, folder, places[i]);
        if (realpath(candidate, path) && access(path, R_OK) == 0)
            return true;
    }
    return error_set(error, HOOK_FILE " is neither in %s nor in ../lib/inferspy from there",
                     folder);
}

static bool make_own_folder(const char *path)
{
    struct stat status;
    if (mkdir(path, 0755) == 0)
        chmod(path, 0755); /* past the umask, for a child that changes its user */
    if (lstat(path, &status) != 0)
        return false;
    errno = EPERM;
    return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & 022);
}

/* Replaces a path that the loader would misread with a link to it. The link stays, for programs
 * that outlive inferspy, and later runs use it again. */
static bool make_preloadable(char path[PATH_MAX], struct error *error)
{
    if (!strpbrk(path, UNSAFE_IN_PRELOAD))
        return true;
    uint64_t hash = 0;
    for (const char *at = path; *at; at++)
        hash = (hash ^ (uint8_t)*at) * UINT64_C(1099511628211);
    char folder[64], link[128], target[PATH_MAX];
    snprintf(folder, sizeof folder, "/tmp/inferspy-%u", (unsigned)geteuid());
    snprintf(link, sizeof link, "%s/%016" PRIx64 "-" HOOK_FILE, folder, hash);
    if (!make_own_folder(folder) || (symlink(path, link) != 0 && errno != EEXIST) ||
        !realpath(link, target) || strcmp(target, path) != 0)
        return error_set(error, "%s has a space, colon or $ in it, and %s cannot link to it: %s",
                         path, link, strerror(errno));
    snprintf(path, PATH_MAX, "%s", link);
    return true;
}

static bool is_hook(const char *entry, size_t length)
{
    size_t name_length = strlen(HOOK_FILE);
    return length >= name_length &&
           memcmp(entry + length - name_length, HOOK_FILE, name_length) == 0;
}

/* The user's entries stay first. An outer inferspy's hook goes, or each run would count twice. */
static bool add_to_preload(const char *hook, struct error *error)
{
    const char *old = os_environment_get("LD_PRELOAD");
    old = old ? old : "";
    char *list = malloc(strlen(old) + strlen(hook) + 2);
    if (!list)
        return error_no_memory(error);
    char *end = list;
    while (*old) {
        size_t length = strcspn(old, SEPARATORS);
        if (length && !is_hook(old, length)) {
            end = mempcpy(end, old, length);
            *end++ = ':';
        }
        old += length + strspn(old + length, SEPARATORS);
    }
    memcpy(end, hook, strlen(hook) + 1);
    bool done = os_environment_set("LD_PRELOAD", list, error);
    free(list);
    return done;
}

/* The hook gives AddressSanitizer this default too, but a program's own defaults replace that. */
static bool allow_preload_under_asan(struct error *error)
{
    const char *old = os_environment_get("ASAN_OPTIONS");
    char *options = NULL;
    if (asprintf(&options, "verify_asan_link_order=0%s%s", old ? ":" : "", old ? old : "") < 0)
        return error_no_memory(error);
    bool done = os_environment_set("ASAN_OPTIONS", options, error);
    free(options);
    return done;
}

void hook_install(const char *program, struct obstacle *obstacle)
{
    char hook[PATH_MAX];
    if (!find_hook(hook, &obstacle->why) || !make_preloadable(hook, &obstacle->why))
        obstacle->fix = HOOK_FIX;
    else if ((!program || program_tolerates_hook(program, hook, obstacle)) &&
             allow_preload_under_asan(&obstacle->why))
        add_to_preload(hook, &obstacle->why);
}

const bool hook_socket_is_offered = true;

bool hook_socket_print_environment(const char *name, FILE *out, struct error *error)
{
    char hook[PATH_MAX];
    if (!hook_socket_check(name, error) || !find_hook(hook, error) ||
        !make_preloadable(hook, error))
        return false;
    fprintf(out, "LD_PRELOAD=%s\n" STANDING_VARIABLE "=%s\n", hook, name);
    return true;
}

bool hook_enter(struct port *port, int32_t pid, struct obstacle *obstacle)
{
    /* The loader does it. */
    (void)port;
    (void)pid;
    (void)obstacle;
    return true;
}

bool hook_is_overdue(const struct port *port, bool at_end, struct obstacle *obstacle)
{
    /* The loader says so itself when it cannot preload. */
    (void)port;
    (void)at_end;
    (void)obstacle;
    return false;
}

bool hook_probe(struct obstacle *detail)
{
    char hook[PATH_MAX];
    detail->fix = HOOK_FIX;
    if (!find_hook(hook, &detail->why) || !make_preloadable(hook, &detail->why))
        return false;
    void *library = dlopen(hook, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(&detail->why, "the hook does not load: %s", dlerror());
    const uint32_t *version = dlsym(library, "inferspy_channel_version");
    bool matches = version && *version == CHANNEL_VERSION;
    dlclose(library);
    if (!matches)
        return error_set(&detail->why, "%s comes from another version of inferspy", hook);
    detail->fix = NULL;
    error_set(&detail->why, "preloads %s, which reports through shared memory", hook);
    return true;
}
